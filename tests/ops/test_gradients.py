"""The gradient of every op case against finite differences, and every gradient against a case."""

import re

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.autodiff.walk import Walk
from dfgraph.core import registry
from tests.ops import harness
from tests.ops.tally import BUILT_IN, claims_of_other_files
from tests.ops.test_cases import ALL

SMOOTH = [
    pytest.param(case, id=f"{family}/{case.name}")
    for family in harness.families()
    for case in harness.cases_of(family)
    if case.grad and not case.raises and any(x.dtype.kind in "fc" for x in case.inputs)
]
# The step of the difference, and the error allowed relative to the size of the slope's terms.
PRECISION = {np.float64: (1e-6, 1e-5), np.float32: (2e-3, 2e-2)}

# TensorFlow no longer runs these, so test_media.py and test_lists.py check their gradients.
RETIRED = {"QuantizeAndDequantize", "TensorArrayPack", "TensorArrayUnpack"}
# These take and give floats and yet pass no gradient, as in TensorFlow. Updates pass none either.
WITHOUT_GRADIENT = re.compile(
    r"""Floor | Rint | Round | (Floor|Truncate)Div | OneHot | OnesLike | Unique | \w*Bincount
    | LinSpace | (Ragged)?Range | AudioSpectrogram | Mfcc | CTC\w+Decoder | DecodeCSV
    | Parse\w*Example | \w*NonMaxSuppression\w* | \w+BoundingBox\w* | ExtractGlimpse\w* | HSVToRGB
    | LookupTableFind\w* | PyFunc\w* | ParameterizedTruncatedNormal | RandomShuffle | StackPushV2
    | TensorArrayGrad\w+ | Dequantize | Quantize(d\w+|V2|DownAndShrinkRange) | Requantiz\w+""",
    re.VERBOSE,
)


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
    """Compare gradient and difference along random directions. Return the gradients."""
    generator, (step, tolerance) = np.random.default_rng(0), PRECISION[real]
    weights = [noise(generator, np.asarray(y)) for y in session.run(ys, feeds)]
    found = dict(zip([x.name for x in xs], tf.gradients(ys, xs, weights), strict=True))
    gradients = {name: tf.convert_to_tensor(g) for name, g in found.items() if g is not None}
    directions = {name: noise(generator, feeds[name]) for name in found}

    def objective(names, distance):
        moved = {name: feeds[name] + distance * directions[name] for name in names}
        values = session.run(ys, feeds | moved)
        return sum(
            np.vdot(w, np.asarray(y, complex)).real for w, y in zip(weights, values, strict=True)
        )

    def difference(*names):
        return (objective(names, step) - objective(names, -step)) / (2 * step)

    values = session.run(gradients, feeds)
    assert all(np.shape(g) == directions[name].shape for name, g in values.items())
    terms = [(np.conj(g) * directions[name]).real for name, g in values.items()]
    slope, size = sum(map(np.sum, terms)), sum(np.abs(term).sum() for term in terms)
    assert abs(slope - difference(*gradients)) <= tolerance * (size + 1)
    # A missing gradient means zero. Each moves alone, so that the others' slopes cannot hide it.
    missing = [name for name in found if name not in gradients]
    assert [name for name in missing if not abs(difference(name)) <= tolerance] == []
    return list(gradients.values())


def float_ends(graph, feeds, runs):
    """Return the float tensors among the last fetches, and among the feeds."""
    fetched = map(graph.as_graph_element, runs[-1])
    ys = [each for each in fetched if isinstance(each, tf.Tensor) and is_inexact(each)]
    return ys, list(filter(is_inexact, map(graph.get_tensor_by_name, feeds)))


@pytest.mark.parametrize("case", SMOOTH)
def test_agrees_with_finite_differences(case):
    (graph, feeds, runs), real = build_precisely(case)
    ys, xs = float_ends(graph, feeds, runs)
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
    """By finite differences, or against TensorFlow's in a case that takes gradients itself."""
    op_types = {name: registry.lookup(name) for name in BUILT_IN}
    rules = {name: cls.grad for name, cls in op_types.items()}
    checked, float_to_float = set(RETIRED), set()

    def noting_use(self, *args):
        checked.add(self.signature.type)
        return rules[self.signature.type](self, *args)

    for cls in op_types.values():
        monkeypatch.setattr(cls, "grad", noting_use)
    for _, case in ALL:
        if not case.raises:
            graph, feeds, runs = harness.build(tf, case)
            if case.grad:
                checked.update(x.type for x in Walk(*float_ends(graph, feeds, runs), ()).between)
            float_to_float.update(
                each.type
                for each in graph.get_operations()
                if any(map(is_inexact, each.inputs)) and any(map(is_inexact, each.outputs))
            )
    # Ref forms and retired forms fit in no case, but may share the rule of an op that does.
    shared = {rules[name] for name in checked & rules.keys()}

    def needs_check(name):
        rule = rules[name]
        if rule is registry.no_gradient:  # A gradient of zero, which is wrong in silence.
            is_known = op_types[name].mutates or WITHOUT_GRADIENT.fullmatch(name)
            return name in float_to_float and not is_known
        if rule is registry.Op.grad or rule.__annotations__.get("return") == "NoReturn":
            return False
        return not (rule in shared and (name.startswith("Ref") or name in claims_of_other_files()))

    assert sorted(filter(needs_check, rules.keys() - checked)) == []
