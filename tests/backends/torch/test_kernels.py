"""The device kernels against TensorFlow's recorded answers, and on a device that holds no data."""

import builtins

import pytest

import dfgraph as tf
from tests.ops import harness

FAMILIES = [
    family
    for family in harness.families()
    if family.startswith(("array", "basic", "debugging", "flow", "math", "nn", "state"))
    or family == "linalg_products"
]


def unrecorded(tf, x):
    """The op types whose recorded cases have only inputs that stay on the host."""
    y, v = -x, tf.Variable(x, use_resource=True)
    fetches = [
        *(tf.argmax(y, 1), tf.logical_or(y > 1, y < -1), tf.raw_ops.OnesLike(x=y)),
        *(tf.raw_ops.Rank(input=y), tf.shape_n([y, x]), tf.raw_ops.TopK(input=y, k=2)),
        tf.raw_ops.Size(input=y),
        tf.raw_ops.ResourceGather(resource=v.handle, indices=[2, 0], dtype=tf.float32),
    ]
    return harness.Steps([v.initializer, fetches])


UNRECORDED = harness.case("unrecorded", unrecorded, harness.floats(3, 4))


def test_agrees_with_the_cpu(everywhere):
    built = harness.build(tf, UNRECORDED)
    on_cpu = harness.run(tf, *built, tf.ConfigProto(device_count={"GPU": 0}))
    harness.assert_matches(harness.run(tf, *built), list(map(harness.encode, on_cpu)), 0)


@pytest.mark.parametrize(
    ("family", "case"),
    [
        pytest.param(family, case, id=f"{family}/{case.name}")
        for family in FAMILIES
        for case in harness.cases_of(family)
    ],
)
def test_agrees_with_tensorflow(everywhere, family, case):
    answer = harness.recorded(family)[case.name]
    if case.raises:
        with pytest.raises(getattr(builtins, answer, None) or getattr(tf.errors, answer)):
            harness.run(tf, *harness.build(tf, case))
    else:
        values = harness.run(tf, *harness.build(tf, case))
        harness.assert_matches(values, answer, case.tolerance)


def test_max_pooling_passes_over_nan(everywhere):
    x = tf.placeholder(tf.float32, [1, 2, 2, 1])
    y = tf.nn.max_pool(x, 2, 2, "VALID")
    feeds = {x: [[[[9], [float("nan")]], [[2], [3]]]]}
    pooled, slopes = tf.Session().run([y, *tf.gradients(y, x)], feeds)
    assert (pooled.item(), slopes.ravel().tolist()) == (9, [1, 0, 0, 0])
