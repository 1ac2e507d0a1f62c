import numpy as np

from tests.ops.harness import Steps, case, complexes, floats, ints, strings

KINDS = {"ref": False, "resource": True}


def updates(resource):
    def build(tf, start, delta):
        v = tf.Variable(start, use_resource=resource)
        ready = tf.is_variable_initialized(v)
        changes = [tf.assign_add(v, delta), tf.assign_sub(v, v * delta), tf.assign(v, delta)]
        return Steps([ready, v.initializer, ready, *map(tf.convert_to_tensor, changes), v.value()])

    return build


def counter(resource, runs):
    def build(tf):
        v = tf.Variable(np.int64(1), use_resource=resource)
        return Steps([v.initializer, *[v.count_up_to(3)] * runs, v.value()])

    return build


def unset(resource, use):
    return lambda tf: use(tf, tf.Variable([1.0], use_resource=resource))


def text(tf, start, other):
    v = tf.Variable(start)
    return Steps([v.initializer, v.value(), tf.assign(v, other)])


def reshaped(validate_shape):
    def build(tf, x):
        v = tf.Variable([1.0])
        unknown = tf.placeholder_with_default(x, None)
        return Steps([v.initializer, tf.assign(v, unknown, validate_shape=validate_shape)])

    return build


def no_broadcast(tf, x):
    v = tf.Variable([1.0, 2.0])
    return Steps([v.initializer, tf.assign_add(v, tf.placeholder_with_default(x, None))])


def legacy(tf, x):
    ref = tf.raw_ops.Variable(shape=[], dtype=tf.float32)
    return tf.assign(ref, x, validate_shape=False)


def shared_name(tf, x):
    a, b = (tf.raw_ops.VarHandleOp(dtype=x.dtype, shape=x.shape, shared_name="v") for _ in "ab")
    seen = [tf.raw_ops.ReadVariableOp(resource=b, dtype=x.dtype), tf.raw_ops.VariableShape(input=b)]
    return Steps([tf.raw_ops.AssignVariableOp(resource=a, value=x), seen])


def dependent(tf, x):
    a = tf.Variable(x)
    b = tf.Variable(a * 2)
    now = a.initialized_value()
    return Steps([b.initializer, b.value(), now, tf.assign(a, -x).op, b.initializer, b + now])


def of_each_kind(kind, resource):
    return [
        case(f"{kind}_float", updates(resource), floats(2, 3), floats(2, 3, seed=1), grad=False),
        case(f"{kind}_scalar", updates(resource), ints(), ints(seed=1)),
        case(f"{kind}_empty", updates(resource), floats(0, 2), floats(0, 2), grad=False),
        case(f"{kind}_complex", updates(resource), complexes(2), complexes(2, seed=1), grad=False),
        case(f"{kind}_count", counter(resource, 2)),
        case(f"{kind}_count_too_far", counter(resource, 3), raises="OutOfRangeError"),
        case(
            f"{kind}_read_unset",
            unset(resource, lambda tf, v: -v),
            raises="FailedPreconditionError",
        ),
        case(
            f"{kind}_assign_shape",
            unset(resource, lambda tf, v: v.assign([1.0, 2.0])),
            raises="ValueError",
        ),
    ]


def resource_add_unset(tf):
    handle = tf.Variable(1.0, use_resource=True).handle
    return tf.raw_ops.AssignAddVariableOp(resource=handle, value=1.0)


CASES = [
    *(each for kind in KINDS.items() for each in of_each_kind(*kind)),
    case(
        "ref_add_unset", lambda tf: tf.Variable(1).assign_add(1), raises="FailedPreconditionError"
    ),
    case("resource_add_unset", resource_add_unset, raises="NotFoundError"),
    case("dependent", dependent, floats(2), grad=False),
    case("string", text, strings("a", "b\0"), strings("", "c")),
    case("new_shape", reshaped(False), floats(2, 2), grad=False),
    case("new_shape_refused", reshaped(True), floats(2, 2), raises="InvalidArgumentError"),
    case("no_broadcast", no_broadcast, floats(1), raises="InvalidArgumentError"),
    case("legacy_unknown_shape", legacy, floats(2), grad=False),
    case("shared_name", shared_name, floats(2, 3), grad=False),
]
