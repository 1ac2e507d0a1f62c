import numpy as np

from tests.ops.harness import Steps, case, floats, ints, strings

KINDS = {"ref": False, "resource": True}
ROWS = np.array([[3, 0], [3, 1]])
POINTS = np.array([[3, 1], [0, 0], [3, 1]])


def changed(resource, change):
    """Build `change(tf, variable, *inputs)`, run it, and read the variable."""

    def build(tf, start, *inputs):
        v = tf.Variable(start, use_resource=resource)
        return Steps([v.initializer, change(tf, v, *inputs).op, v.value()])

    return build


def scattered(resource, how):
    return changed(resource, lambda tf, v, *inputs: getattr(tf, f"scatter_{how}")(v, *inputs))


def raw(resource, op_type):
    def build(tf, start, indices, updates):
        v = tf.Variable(start, use_resource=resource)
        scatter = getattr(tf.raw_ops, "Resource" * resource + op_type)
        first = "resource" if resource and "Nd" not in op_type else "ref"
        update = scatter(indices=indices, updates=updates, **{first: v.handle if resource else v})
        return Steps([v.initializer, update, v.value()])

    return build


def of_each_kind(kind, resource):
    def each(name, build, *inputs, **options):
        return case(f"{kind}_{name}", build, *inputs, grad=False, **options)

    for how in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max"):
        yield each(how, raw(resource, f"Scatter{how}"), floats(4, 2), ROWS, floats(2, 2, 2))
    for how in ("Update", "Add", "Sub", "Min", "Max"):
        yield each(f"Nd{how}", raw(resource, f"ScatterNd{how}"), floats(4, 2), POINTS, floats(3))
    yield each("int_div", raw(resource, "ScatterDiv"), ints(4) * 9, ROWS, ints(2, 2, low=2))
    yield each("scalar", scattered(resource, "add"), floats(4, 2), ROWS, floats())
    yield each("empty", scattered(resource, "sub"), floats(4, 2), ints(0), floats(0, 2))
    yield each("nd_rows", scattered(resource, "nd_add"), ints(4, 2), POINTS[:, :1], ints(3, 2))
    yield each(
        "bad_row",
        scattered(resource, "update"),
        floats(2),
        [2],
        floats(1),
        raises="InvalidArgumentError",
    )
    yield each(
        "bad_point",
        scattered(resource, "nd_update"),
        floats(2, 2),
        POINTS,
        floats(3),
        raises="InvalidArgumentError",
    )
    yield each(
        "slice", changed(resource, lambda tf, v, x: v[::-2, 1].assign(x)), floats(4, 2), floats(2)
    )


def gathered(op_type, **attrs):
    def build(tf, start, indices):
        v = tf.Variable(start, use_resource=True)
        gather = getattr(tf.raw_ops, op_type)
        rows = gather(resource=v.handle, indices=indices, dtype=v.dtype, **attrs)
        return Steps([v.initializer, tf.raw_ops.DisableCopyOnRead(resource=v.handle), rows])

    return build


def gradient_of(read):
    """The gradient by a variable cannot be had by moving a feed, so TensorFlow's is recorded."""

    def build(tf, start, weights):
        v = tf.Variable(start, use_resource=True)
        (grad,) = tf.gradients(read(tf, v) * weights, v)
        return Steps([v.initializer, tf.convert_to_tensor(grad)])

    return build


def read_points(tf, v):
    return tf.raw_ops.ResourceGatherNd(resource=v.handle, indices=POINTS, dtype=v.dtype)


def destroyed(tf):
    v = tf.Variable(1.0, use_resource=True)
    destroy = tf.raw_ops.DestroyResourceOp(resource=v.handle)
    return Steps([v.initializer, destroy, tf.is_variable_initialized(v)])


def temporary(tf, x):
    ref = tf.raw_ops.TemporaryVariable(shape=x.shape, dtype=x.dtype, var_name="sum")
    total = tf.assign_add(tf.assign(ref, x), x)
    return tf.raw_ops.DestroyTemporaryVariable(ref=total, var_name="sum")


CASES = [
    *(each for kind in KINDS.items() for each in of_each_kind(*kind)),
    case("strings", scattered(False, "update"), strings("a", "b"), [1], strings("c")),
    case(
        "bad_updates", scattered(False, "add"), floats(4, 2), [1], floats(1, 3), raises="ValueError"
    ),
    case("gather", gathered("ResourceGather"), ints(4, 2), ROWS),
    case("gather_batches", gathered("ResourceGather", batch_dims=1), ints(2, 4, 3), ROWS),
    case("gather_nd", gathered("ResourceGatherNd"), ints(4, 2), POINTS),
    case("read_gradient", gradient_of(lambda tf, v: v.read_value()), floats(2), floats(3, 2)),
    case(
        "gather_gradient",
        gradient_of(lambda tf, v: v.sparse_read(ROWS)),
        floats(4, 2),
        floats(2, 2, 2),
    ),
    case("gather_nd_gradient", gradient_of(read_points), floats(4, 2), floats(3)),
    case("destroyed", destroyed),
    case("temporary", temporary, ints(3)),
]
