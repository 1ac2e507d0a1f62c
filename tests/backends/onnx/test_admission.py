"""With regions forced on, each op that a session gives to ONNX Runtime keeps its meaning."""

import builtins
from collections import defaultdict
from contextlib import suppress
from functools import cache

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.backends.onnx import running
from dfgraph.backends.onnx.admission import ADMITTED
from dfgraph.ops.kit import apply_op
from tests.backends.onnx.forcing import force_regions
from tests.backends.onnx.test_departures import planted, regrouped
from tests.ops import harness
from tests.runtime.rewriting import config

FAMILIES = [
    each
    for each in harness.families()
    if each.startswith(("array", "basic", "flow", "math", "nn", "image_resiz", "linalg_products"))
]
SAMPLES_PER_TYPE = 4
TYPES = (tf.float32, tf.int32, tf.int64, tf.bool)

pytestmark = pytest.mark.filterwarnings("error:.*NumPy r(an|uns)")


@pytest.fixture(autouse=True)
def answered(monkeypatch):
    """Force regions on, and collect the op types of those that the engine answered."""
    force_regions(monkeypatch.setattr)
    types, call = set(), running.RegionKernel.__call__

    def spy(kernel, *arrays):
        if (results := call(kernel, *arrays)) is not None:
            types.update(node.type for node in kernel._region.nodes)
        return results

    monkeypatch.setattr(running.RegionKernel, "__call__", spy)
    return types


@pytest.mark.parametrize("family", FAMILIES)
def test_the_op_cases_get_tensorflows_answers(family):
    for case in harness.cases_of(family):
        answer = harness.recorded(family)[case.name]
        print(case.name)
        if case.raises:
            with pytest.raises(getattr(builtins, answer, None) or getattr(tf.errors, answer)):
                harness.run(tf, *harness.build(tf, case))
        else:
            values = harness.run(tf, *harness.build(tf, case))
            harness.assert_matches(values, answer, case.tolerance)


def plain(tf, x):
    image = tf.nn.conv2d_transpose(x[None, :, :, None], tf.ones([3, 3, 2, 1]), [1, 4, 8, 2], 2)
    return [image, tf.slice(x, [0, 1], [-1, 2]), tf.tile(x, [2, 1])]


@cache
def samples():
    """Return, by op type, some nodes of the op cases, each with the values of its inputs."""
    found = defaultdict(list)
    cases = [x for family in FAMILIES for x in harness.cases_of(family) if not x.raises]
    for case in (harness.case("plain", plain, harness.floats(2, 4)), *cases):
        graph, feeds, _ = harness.build(tf, case)
        for node in {x.type: x for x in graph.get_operations() if x.type in ADMITTED}.values():
            is_plain = all(each.dtype in TYPES for each in (*node.inputs, *node.outputs))
            if is_plain and len(found[node.type]) < SAMPLES_PER_TYPE:
                with suppress(tf.errors.OpError, ValueError):  # It is within a branch or a loop.
                    values = harness.run(tf, graph, feeds, [list(node.inputs)], config(1, False))
                    if all(each.size for each in values):
                        found[node.type].append((node, values))
    return found


def spoiled(x):
    """Yield arrays like this one but for odd values, or for the size of one axis."""
    if x.dtype == np.float32:
        yield from (planted(odd, 3)(x) for odd in (np.nan, np.inf, -np.inf, 0.0, -1.0))
    elif x.dtype != bool:
        yield from (np.asarray(each) for each in (x + 1, x - 1, -x - 2, x * 0, x * 3 + 7))
    for axis, size in enumerate(x.shape):
        for new in {0, 1, size + 1} - {size}:
            yield x.take(range(new), axis, mode="wrap")


def outcome(session, outputs, feeds):
    try:
        return session.run(outputs, feeds)
    except tf.errors.OpError as error:
        return type(error), error.op.name


def assert_agrees_on_odd_inputs(node, values, is_fed, shape_of):
    inputs = [
        tf.placeholder(x.dtype, shape_of(x)) if is_fed(i, x) else tf.constant(x)
        for i, x in enumerate(values)
    ]
    feeds = {x: value for x, value in zip(inputs, values, strict=True) if x.op.type != "Const"}
    operands, attrs = regrouped(node, inputs), node.spec.attrs
    with tf.control_dependencies([tf.no_op()]):  # Or else an identity would be bypassed.
        outputs = apply_op(type(node.spec), *operands, name="tested", **attrs).outputs
    outputs = list(outputs[: 1 if "BatchNorm" in node.type else None])
    changes = [{x: odd} for x in feeds for odd in spoiled(feeds[x])]
    with tf.Session(config=config(1)) as engine, tf.Session(config=config(1, False)) as numpy:
        for change in [{}, *changes]:
            if all(x.shape.is_compatible_with(odd.shape) for x, odd in change.items()):
                got, want = (outcome(each, outputs, feeds | change) for each in (engine, numpy))
                context = f"{node.spec.attrs} {[x.shape for x in values]} {change}".replace(
                    "\n", ""
                )
                if isinstance(want, tuple):
                    assert isinstance(got, tuple) and got == want, context
                for a, b in zip(got, want, strict=True) if isinstance(want, list) else ():
                    np.testing.assert_allclose(a, b, 1e-4, 1e-4, err_msg=context, strict=True)


WAYS = [
    (lambda i, x: True, lambda x: x.shape),
    (lambda i, x: True, lambda x: [None] * x.ndim),
    (lambda i, x: i == 0, lambda x: [None] * x.ndim),
    (lambda i, x: x.dtype == np.float32, lambda x: x.shape),
    (lambda i, x: x.dtype == np.float32, lambda x: [None] * x.ndim),
]


@pytest.mark.parametrize("op_type", sorted(ADMITTED.keys() - {"Prod"}))
def test_odd_values_and_wrong_sizes_give_numpys_results_and_errors(op_type, answered):
    for node, values in samples()[op_type]:
        for way in WAYS:
            with tf.Graph().as_default():
                assert_agrees_on_odd_inputs(node, values, *way)
    assert op_type in answered


def test_of_all_products_only_those_of_sizes_go_to_the_engine(answered):
    x, large = tf.placeholder(tf.float32, [None, None]), tf.placeholder(tf.int64, [2])
    with tf.Session() as session:
        assert session.run(tf.reduce_prod(large), {large: [2**31 + 1] * 2}) == (2**31 + 1) ** 2
        assert "Prod" not in answered
        assert session.run(tf.reduce_prod(tf.shape(x), [0]), {x: np.ones((3, 5))}) == 15
        assert "Prod" in answered
