import numpy as np

from tests.ops.harness import Steps, case, floats

SCALARS = {"lr": 0.1, "alpha": 0.1, "momentum": 0.9, "rho": 0.8, "epsilon": 0.01, "l1": 0.3}
SCALARS |= {"l2": 0.2, "l2_shrinkage": 0.1, "lr_power": -0.4, "beta1": 0.9, "beta2": 0.95}
SCALARS |= {"beta1_power": 0.81, "beta2_power": 0.9, "global_step": 2}
ADAM = "beta1_power beta2_power lr beta1 beta2 epsilon grad"
DENSE = ("Apply", "ResourceApply")
ALL = (*DENSE, "SparseApply", "ResourceSparseApply")
# Each rule's variables, its other inputs, its forms, and an attribute's other value.
RULES = {
    "GradientDescent": ("var", "alpha delta", DENSE, {}),
    "ProximalGradientDescent": ("var", "alpha l1 l2 delta", ALL, {}),
    "Momentum": ("var accum", "lr momentum grad", ALL, {"use_nesterov": True}),
    "KerasMomentum": ("var accum", "lr momentum grad", ALL[1::2], {"use_nesterov": True}),
    "Adam": ("var m v", ADAM, DENSE, {"use_nesterov": True}),
    "AdamWithAmsgrad": ("var m v vhat", ADAM, ["ResourceApply"], {}),
    "AdaMax": ("var m v", "beta1_power lr beta1 beta2 epsilon grad", DENSE, {}),
    "RMSProp": ("var ms mom", "lr rho momentum epsilon grad", ALL, {}),
    "CenteredRMSProp": ("var mg ms mom", "lr rho momentum epsilon grad", ALL, {}),
    "Adagrad": ("var accum", "lr grad", ALL, {"update_slots": False}),
    "AdagradV2": ("var accum", "lr epsilon grad", ALL, {"update_slots": False}),
    "ProximalAdagrad": ("var accum", "lr l1 l2 grad", ALL, {}),
    "AdagradDA": (
        "var gradient_accumulator gradient_squared_accumulator",
        "lr l1 l2 global_step grad",
        ALL,
        {},
    ),
    "Adadelta": ("var accum accum_update", "lr rho epsilon grad", ALL, {}),
    "Ftrl": ("var accum linear", "lr l1 l2 lr_power grad", ALL, {"multiply_linear_by_lr": True}),
    "FtrlV2": (
        "var accum linear",
        "lr l1 l2 l2_shrinkage lr_power grad",
        ALL,
        {"multiply_linear_by_lr": True},
    ),
}


def two_steps(rule, form, indices=(2, 0, 2), **overrides):
    names, (*scalars, gradient) = RULES[rule][0].split(), RULES[rule][1].split()
    resource = form.startswith("Resource")

    def build(tf, start, grad):
        variables = {name: tf.Variable(start, use_resource=resource) for name in names}
        inputs = {name: v.handle if resource else v for name, v in variables.items()}
        if "Sparse" in form:
            inputs |= {"grad": grad, "indices": indices}
        else:
            inputs[gradient] = tf.placeholder_with_default(grad, None)
        for name in scalars:
            inputs[name] = tf.constant(SCALARS[name], tf.int64 if "step" in name else start.dtype)
        inputs |= overrides
        step = getattr(tf.raw_ops, form + rule)(**inputs)
        values = [v.value() for v in variables.values()]
        return Steps([tf.global_variables_initializer(), step, step, values])

    return build


def operands(*shape, dtype=np.float32):
    return floats(*shape, low=0.3, high=0.9, dtype=dtype), floats(*shape, seed=1, dtype=dtype)


def cases_of(rule):
    _, _, forms, attrs = RULES[rule]
    for form in forms:
        yield case(form + rule, two_steps(rule, form), *operands(3, 2), grad=False)
    if attrs:
        build = two_steps(rule, forms[0], **attrs)
        yield case(f"{rule}_{min(attrs)}", build, *operands(3, 2), grad=False)
    build = two_steps(rule, forms[0])
    yield case(f"{rule}_scalar", build, *operands(dtype=np.float64), grad=False, tolerance=1e-9)


CASES = [
    *(each for rule in RULES for each in cases_of(rule)),
    *(
        case(
            f"{rule}_half",
            two_steps(rule, "Apply"),
            *operands(3, dtype=np.float16),
            grad=False,
            tolerance=2e-3,
        )
        for rule in ("GradientDescent", "Momentum", "Adam", "RMSProp")
    ),
    case(
        "short_gradient",
        two_steps("Adam", "Apply"),
        floats(2),
        floats(1),
        raises="InvalidArgumentError",
    ),
    case(
        "vector_rate", two_steps("Momentum", "Apply", lr=[0.1]), *operands(1), raises="ValueError"
    ),
    case(
        "bad_row",
        two_steps("Adagrad", "SparseApply", [3]),
        floats(3),
        floats(1),
        raises="InvalidArgumentError",
    ),
    case(
        "too_few_rows",
        two_steps("Adagrad", "SparseApply"),
        floats(3),
        floats(2),
        raises="ValueError",
    ),
]
