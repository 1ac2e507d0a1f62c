import numpy as np

from tests.ops.harness import Steps, case, floats

ADAM = {"beta1_power": 0.81, "beta2_power": 0.9, "lr": 0.1, "beta1": 0.9, "beta2": 0.95}
# The rule, its variables, the name of its gradient, and its other arguments.
RULES = {
    "descent": ("GradientDescent", "var", "delta", {"alpha": 0.1}),
    "momentum": ("Momentum", "var accum", "grad", {"lr": 0.1, "momentum": 0.9}),
    "nesterov": (
        "Momentum",
        "var accum",
        "grad",
        {"lr": 0.1, "momentum": 0.9, "use_nesterov": True},
    ),
    "adam": ("Adam", "var m v", "grad", {**ADAM, "epsilon": 0.01}),
    "nadam": ("Adam", "var m v", "grad", {**ADAM, "epsilon": 0.01, "use_nesterov": True}),
}


def two_steps(rule, prefix, **overrides):
    op_type, names, gradient, arguments = RULES[rule]

    def build(tf, start, grad):
        variables = {name: tf.Variable(start, use_resource=bool(prefix)) for name in names.split()}
        inputs = {name: v.handle if prefix else v for name, v in variables.items()}
        inputs[gradient] = tf.placeholder_with_default(grad, None)
        for name, x in (arguments | overrides).items():
            inputs[name] = x if isinstance(x, bool) else tf.constant(x, start.dtype)
        step = getattr(tf.raw_ops, f"{prefix}Apply{op_type}")(**inputs)
        values = [v.value() for v in variables.values()]
        return Steps([tf.global_variables_initializer(), step, step, values])

    return build


def operands(*shape, dtype=np.float32):
    return floats(*shape, low=0.5, dtype=dtype), floats(*shape, seed=1, dtype=dtype)


CASES = [
    *(
        case(f"{prefix}{rule}_{label}", two_steps(rule, prefix), *inputs, grad=False, tolerance=eps)
        for rule in RULES
        for prefix in ("", "Resource")
        for label, inputs, eps in (
            ("matrix", operands(2, 3), 1e-5),
            ("scalar", operands(dtype=np.float64), 1e-9),
            ("half", operands(3, dtype=np.float16), 2e-3),
        )
    ),
    case(
        "short_gradient", two_steps("adam", ""), floats(2), floats(1), raises="InvalidArgumentError"
    ),
    case("vector_rate", two_steps("momentum", "", lr=[0.1]), *operands(1), raises="ValueError"),
]
