import numpy as np

from tests.ops.harness import Steps, case, floats, ints

TESTED_IN = dict.fromkeys(
    ["Stack", "StackPush", "StackPop", "RefMerge", "RefExit", "RefNextIteration"],
    "runtime/test_frames.py",
)
TESTED_IN |= {"_SwitchN": "runtime/test_frames.py", "StackClose": "ops/test_closing.py"}


def with_gradients(function):
    def build(tf, *inputs):
        y = function(tf, *inputs)
        xs = [x for x in inputs if x.dtype.is_floating]
        return y, [tf.convert_to_tensor(g) for g in tf.gradients(y, xs)]

    return build


def repeat(tf, count, step, start, **options):
    def body(i, value):
        return i + 1, step(i, value)

    return tf.while_loop(
        lambda i, value: i < count, body, [tf.constant(0), tf.convert_to_tensor(start)], **options
    )[1]


def branch(tf, p, x, y):
    return tf.cond(p, lambda: x * y, lambda: tf.sin(x))


def nested_branches(tf, p, x):
    return tf.cond(p, lambda: tf.cond(x[0] > 9, lambda: x, lambda: x * x * x), lambda: 2 * x)


def branch_updates(tf, p):
    v = tf.Variable(1)
    chosen = tf.cond(p, lambda: tf.assign_add(v, 10), lambda: tf.assign_sub(v, 1))
    only_op = tf.cond(p, lambda: tf.group(tf.assign_add(v, 5)), tf.no_op)
    return Steps([v.initializer, chosen, only_op, v])


def branch_structures(tf, p, x):
    def side(k):
        return {"a": [x * k, k], "b": tf.SparseTensor([[0]], [k], [3])}

    return tf.cond(p, lambda: side(2.0), lambda: side(3.0)), tf.cond(p, lambda: [1], lambda: [2])


def recurrence(tf, x, w):
    return repeat(tf, 3, lambda i, h: tf.tanh(tf.matmul(h, w)), x)


def two_variables(tf, x, y):
    def body(i, a, b):
        return i + 1, a * tf.cos(b), a + b

    return tf.while_loop(lambda i, a, b: i < 4, body, [0, x, y])[1]


def branch_in_loop(tf, x, w):
    def step(i, h):
        inner = lambda: tf.cond(i > 1, lambda: tf.exp(-h * h) * w, lambda: h * h)  # noqa: E731
        return tf.cond(tf.equal(i % 2, 0), inner, lambda: tf.sin(h * 2) + w)

    return repeat(tf, 5, step, x)


def loop_in_branch(tf, p, x):
    return tf.cond(p, lambda: repeat(tf, 3, lambda i, h: tf.sin(h) * x, x), lambda: -x)


def nested_loops(tf, x, w):
    return repeat(tf, 3, lambda i, h: repeat(tf, i + 1, lambda j, k: tf.sin(k * w + h), h), x)


def loop_in_branch_in_loop(tf, x, w):
    def step(i, h):
        return tf.cond(i > 0, lambda: repeat(tf, 2, lambda j, k: tf.sin(k * w), h), lambda: h * w)

    return repeat(tf, 3, step, x)


def growing(tf, x):
    shapes = [tf.TensorShape([]), tf.TensorShape([None])]
    return repeat(tf, 2, lambda i, h: tf.concat([h, h * h], 0), x, shape_invariants=shapes)


def gather_in_loop(tf, table):
    return repeat(tf, 3, lambda i, h: h * tf.gather(table, [i % 2]), tf.ones([1, 2]))


def variable_in_loop(use_resource):
    def build(tf, x):
        v = tf.Variable([0.5, -1.0], use_resource=use_resource)
        y = repeat(tf, 3, lambda i, h: tf.cond(i > 0, lambda: h * v, lambda: h), x)
        return Steps([v.initializer, [y, tf.gradients(y, [v, x])]])

    return build


def updates_in_loop(tf):
    v = tf.Variable(0)
    before = tf.assign(v, 100)

    def step(i, total):
        with tf.control_dependencies([before]):
            return total + tf.assign_add(v, 1) * 0

    return Steps([v.initializer, repeat(tf, 4, step, 0, parallel_iterations=1), v])


def gradient_in_loop(tf, x, w):
    def descend(i, h):
        loss = tf.square(repeat(tf, 2, lambda j, k: tf.sin(k) * w, h))
        return h - 0.1 * tf.gradients(loss, h)[0]

    return repeat(tf, 3, descend, x)


def second_order_branch(tf, p, x):
    return tf.gradients(tf.gradients(nested_branches(tf, p, x), x), x)


def custom(tf, x):
    @tf.custom_gradient
    def clipped(value):
        return value * 3, lambda g: tf.minimum(g * value, 0.5)

    return tf.gradients(clipped(x), x)


def straight_through(tf, x):
    with tf.get_default_graph().gradient_override_map({"Round": "Identity"}):
        return tf.gradients(tf.round(x) * x, x)


def held_constant(tf, x):
    y = 2 * x
    return tf.gradients(x * y, [x, y], stop_gradients=[y])


def limited(tf, x):
    return tf.while_loop(lambda h: True, lambda h: h * 2, [x], maximum_iterations=2)


def stack(tf, x):
    handle = tf.raw_ops.StackV2(max_size=2, elem_type=x.dtype)
    with tf.control_dependencies([tf.raw_ops.StackPushV2(handle=handle, elem=x)]):
        top = tf.raw_ops.StackPopV2(handle=handle, elem_type=x.dtype)
    with tf.control_dependencies([top]):
        return top, tf.raw_ops.StackCloseV2(handle=handle)


def trigger(tf, p):
    with tf.control_dependencies([tf.identity(tf.raw_ops.Switch(data=p, pred=p)[0])]):
        fired = tf.raw_ops.ControlTrigger()
    with tf.control_dependencies([fired]):
        return tf.constant(1)


def ref_identity(tf):
    v = tf.Variable(1)
    return Steps([v.initializer, tf.assign_add(tf.raw_ops.RefIdentity(input=v.op.outputs[0]), 2)])


X, Y, W = floats(2), floats(2, seed=1), floats(2, 2)
CASES = [
    *(
        each
        for p in (True, False)
        for each in (
            case(f"branch_{p}", with_gradients(branch), p, X, Y),
            case(f"nested_branches_{p}", with_gradients(nested_branches), p, X),
            case(f"second_order_branch_{p}", second_order_branch, p, X),
            case(f"branch_updates_{p}", branch_updates, p),
            case(f"branch_structures_{p}", branch_structures, p, X),
            case(f"loop_in_branch_{p}", with_gradients(loop_in_branch), p, X, grad=False),
            case(f"variable_in_loop_{p}", variable_in_loop(p), X, grad=False),
        )
    ),
    *(
        case(function.__name__, with_gradients(function), *inputs, grad=False)
        for function, *inputs in [
            (recurrence, floats(3, 2), W),
            (two_variables, X, Y),
            (branch_in_loop, X, Y),
            (nested_loops, X, Y),
            (loop_in_branch_in_loop, X, Y),
            (growing, X),
            (gather_in_loop, W),
        ]
    ),
    case(
        "no_turns",
        with_gradients(lambda tf, x: repeat(tf, 0, lambda i, h: h * x, x)),
        X,
        grad=False,
    ),
    case("differenced", loop_in_branch_in_loop, X, Y),
    case("limited", limited, X),
    case(
        "one_variable", lambda tf, i: tf.while_loop(lambda i: i < 9, lambda i: i + 2, [i]), ints()
    ),
    case("updates_in_loop", updates_in_loop),
    case("gradient_in_loop", gradient_in_loop, X, Y, grad=False),
    case(
        "shape_varies", lambda tf, x: repeat(tf, 2, lambda i, h: h[1:], x), X, raises="ValueError"
    ),
    case(
        "types_differ", lambda tf, p: tf.cond(p, lambda: 1, lambda: 1.0), True, raises="ValueError"
    ),
    case("custom_gradient", custom, X, grad=False),
    case("straight_through", straight_through, X, grad=False),
    case("held_constant", held_constant, X),
    case("weighted", lambda tf, x, y: tf.gradients([x * x, x], x, [y, None]), X, Y),
    case("unconnected", lambda tf, x, y: tf.gradients(x, y, unconnected_gradients="zero"), X, Y),
    case(
        "hessians", lambda tf, x: tf.hessians(tf.reduce_sum(tf.matmul(x, x) ** 2), x), W, grad=False
    ),
    case("stack", stack, np.int32([1, 2])),
    case("trigger", trigger, True),
    case("ref_identity", ref_identity),
]
