"""The gradient of every op case against finite differences, and every gradient against a case."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core import registry
from tests.ops import harness
from tests.ops.test_cases import ALL, covered_by_other_tests

SMOOTH = [
    pytest.param(case, id=f"{family}/{case.name}")
    for family in harness.families()
    for case in harness.cases_of(family)
    if case.grad and not case.raises and any(x.dtype.kind in "fc" for x in case.inputs)
]
# The step of the difference, and the error allowed relative to the size of the slope's terms.
PRECISION = {np.float64: (1e-6, 1e-5), np.float32: (2e-3, 2e-2)}

# TensorFlow no longer runs these, so other tests check their gradients.
CHECKED_IN = {
    "QuantizeAndDequantize": "test_media.py",
    "TensorArrayPack": "test_lists.py",
    "TensorArrayUnpack": "test_lists.py",
}


def widened(array, real):
    kinds = {"f": real, "c": np.result_type(real, np.complex64)}
    return array.astype(kinds.get(array.dtype.kind, array.dtype))


def noise(generator, like):
    values = generator.uniform(0.5, 1.5, like.shape) * generator.choice([-1, 1], like.shape)
    if like.dtype.kind == "c":
        values = values + 1j * generator.uniform(-1, 1, like.shape)
    return np.asarray(values, like.dtype)


def is_inexact(tensor):
    return tensor.dtype.base_dtype in (tf.float32, tf.float64, tf.complex64, tf.complex128)


def build_precisely(case):
    """Return the case in double precision or, where its ops or constants forbid that, as it is."""
    wide = harness.case(case.name, case.build, *(widened(x, np.float64) for x in case.inputs))
    try:
        built = harness.build(tf, wide)
    except (TypeError, ValueError):
        return harness.build(tf, case), np.float32
    narrows = any(
        tensor.dtype.base_dtype in (tf.float32, tf.complex64)
        for operation in built[0].get_operations()
        for tensor in operation.outputs
        if tensor.shape.rank != 0 or operation.type == "Cast"
    )
    return built, np.float32 if narrows else np.float64


def check_slope(session, ys, xs, feeds, real):
    """Compare gradient and difference along one random direction. Return the gradients."""
    generator, (step, tolerance) = np.random.default_rng(0), PRECISION[real]
    weights = [noise(generator, np.asarray(y)) for y in session.run(ys, feeds)]
    gradients = tf.gradients(ys, xs, weights)
    pairs = [
        (x, tf.convert_to_tensor(g)) for x, g in zip(xs, gradients, strict=True) if g is not None
    ]
    directions = {x.name: noise(generator, feeds[x.name]) for x, _ in pairs}

    def objective(distance):
        moved = {name: feeds[name] + distance * way for name, way in directions.items()}
        values = session.run(ys, feeds | moved)
        return sum(
            np.vdot(w, np.asarray(y, complex)).real for w, y in zip(weights, values, strict=True)
        )

    values = session.run([g for _, g in pairs], feeds)
    assert [np.shape(g) for g in values] == [way.shape for way in directions.values()]
    terms = [(np.conj(g) * way).real for g, way in zip(values, directions.values(), strict=True)]
    slope, size = sum(map(np.sum, terms)), sum(np.abs(term).sum() for term in terms)
    difference = (objective(step) - objective(-step)) / (2 * step)
    assert abs(slope - difference) <= tolerance * (size + 1)
    return [g for _, g in pairs]


@pytest.mark.parametrize("case", SMOOTH)
def test_agrees_with_finite_differences(case):
    (graph, feeds, runs), real = build_precisely(case)
    fetched = map(graph.as_graph_element, runs[-1])
    ys = [each for each in fetched if isinstance(each, tf.Tensor) and is_inexact(each)]
    xs = list(filter(is_inexact, map(graph.get_tensor_by_name, feeds)))
    with tf.Session(graph=graph) as session:
        for fetches in runs[:-1]:
            session.run(fetches, feeds)
        for order in (1, 2):
            try:
                ys = check_slope(session, ys, xs, feeds, real)
            except LookupError as error:
                if order == 1 or "radient" not in str(error):
                    raise


def test_every_gradient_is_checked(monkeypatch):
    """By finite differences or, if it is only an estimate, against TensorFlow's in a case."""
    op_types = registry.op_types()
    rules = {name: cls.grad for name, cls in op_types.items()}
    checked = set(CHECKED_IN)
    assert all(
        name in (harness.HERE / path).read_text("utf-8") for name, path in CHECKED_IN.items()
    )
    for each in SMOOTH:
        graph = harness.build(tf, *each.values)[0]
        checked.update(operation.type for operation in graph.get_operations())
    # Ref forms and retired forms fit in no case, but may share the rule of an op that does.
    shared = {rules[name] for name in checked & rules.keys()}
    forms = covered_by_other_tests() | {name for name in rules if name.startswith("Ref")}
    unchecked = {
        name
        for name, rule in rules.items()
        if rule not in (registry.Op.grad, registry.no_gradient)
        and rule.__annotations__.get("return") != "NoReturn"
        and name not in checked
        and not (name in forms and rule in shared)
    }

    def noting_use(self, *args):
        unchecked.discard(self.signature.type)
        return rules[self.signature.type](self, *args)

    for name in unchecked:
        monkeypatch.setattr(op_types[name], "grad", noting_use)
    for _, case in ALL:
        if unchecked and not case.raises:
            harness.build(tf, case)
    assert sorted(unchecked) == []
