"""The rows that no recorded case reaches, against the NumPy kernels or their distributions."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.backends.onnx import engine
from dfgraph.backends.onnx.graph import Refusal
from dfgraph.backends.onnx.serializing import to_model
from dfgraph.ops.kit import apply_op
from tests.backends.onnx.harness import check, translated
from tests.ops import harness
from tests.ops.harness import case, complexes, floats, ints, strings

SQUARES = floats(2, 3, 3)
SQUARES = SQUARES @ SQUARES.mT + np.eye(3, dtype=np.float32)
WORDS = strings("one", "two", "none")


def raw(op_type, *inputs, given=(), **attrs):
    """Return the case of one node, which also takes the constants `given`."""

    def build(tf, *fed):
        return list(apply_op(op_type, *fed, *given, **attrs).outputs)[:3]

    return case(op_type, build, *inputs, tolerance=1e-4)


def cudnn(op_type, mode, direction, *lengths, **attrs):
    attrs |= {"rnn_mode": mode, "direction": direction}
    cells, gates = 4 if direction == "bidirectional" else 2, {"lstm": 4, "gru": 3}.get(mode, 1)
    params = floats(cells // 2 * gates * 4 * (3 + 4 + 2 + 2 * cells + 4 + 2), low=-1, high=1)
    state = floats(*((cells, 3, 4) if attrs.get("time_major", True) else (3, cells, 4)))
    return raw(op_type, floats(3, 3, 3), state, -state, params, *lengths, **attrs)


def beams(tf, ids, parents):
    return apply_op("GatherTree", ids, parents, [4, 2], 3).outputs[0]


def buckets(tf, x):
    return apply_op("BoostedTreesBucketize", [x], [[-1.0, 0.0, 1.0]]).outputs[0]


def fused_depthwise(tf, x):
    attrs = {"strides": [1] * 4, "padding": "SAME", "fused_ops": ["BiasAdd", "Relu"]}
    inputs = x, floats(2, 2, 2, 1), [floats(2)]
    return apply_op("_FusedDepthwiseConv2dNative", *inputs, name="fused", **attrs).outputs[0]


def pushed(tf, x):
    (items,) = apply_op("EmptyTensorList", [2], -1, element_dtype=x.dtype).outputs
    (items,) = apply_op("TensorListPushBack", items, x).outputs
    return apply_op("TensorListStack", items, [2], element_dtype=x.dtype).outputs[0]


def lowest_by(tf, x, y):
    return [each(x, y) for each in (tf.floordiv, tf.floormod, tf.truncatediv, tf.truncatemod)]


def old_arrays(op_type, version):
    """Return a case that sums rows in a loop, as `scan` did before TensorFlow 1.0."""

    def call(verb, *inputs, **attrs):
        name = f"TensorArray{verb}{'' if verb.endswith('ack') else version}"
        return apply_op(name, *inputs, **attrs).outputs[0]

    def build(tf, x):
        given, sums = (call("", 3, dtype=x.dtype) for _ in range(2))
        zero, every, typed = tf.constant(0.0), [0, 1, 2], {"dtype": x.dtype}
        fill = next((each for each in ("Unpack", "Split") if each in op_type), "Scatter")
        inputs = {"Unpack": [x], "Split": [x, np.int64([1, 1, 1])], "Scatter": [every, x]}[fill]
        filled = call(fill, given, *inputs, zero)

        def step(time, total, flow):
            total += tf.reshape(call("Read", given, time, filled, **typed), [2])
            return time + 1, total, call("Write", sums, time, total, flow)

        count = call("Size", given, filled)
        flow = tf.while_loop(lambda time, *_: time < count, step, [0, x[0], zero])[2]
        join = next((each for each in ("Pack", "Concat") if each in op_type), "Gather")
        return call(join, sums, *[every] * (join == "Gather"), flow, **typed)

    return case(op_type, build, floats(3, 2))


def ragged(shape, values, default, *parts):
    kinds = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"] if parts[1:] else ["ROW_SPLITS"]

    def build(tf, values, *parts):
        inputs = np.int64(shape), values, default, list(parts)
        return apply_op("RaggedTensorToTensor", *inputs, row_partition_types=kinds).outputs[0]

    return case("RaggedTensorToTensor", build, values, *map(np.int64, parts))


CASES = [
    ragged(-1, floats(3, 2), 7.0, [0, 2, 2, 3]),
    ragged([4, 1, 2], floats(3, 2), [7.0, 8.0], [0, 2, 2, 3]),
    ragged([-1, 3], WORDS, "", 4, [0, 2, 2]),
    ragged([-1, -1], floats(0), 7.0, [0]),
    *[old_arrays(f"TensorArray{verb}", "") for verb in ("Pack", "Unpack")],
    *[
        old_arrays(f"TensorArray{verb}{version}", version)
        for verb in ("Concat", "Gather", "Read", "Scatter", "Size", "Split", "Write")
        for version in ("", "V2")
    ],
    raw("ApproxTopK", floats(2, 5), k=2),
    raw("TopK", floats(2, 5), k=2),
    raw("QuantizeAndDequantize", floats(2, 5)),
    raw("ImageProjectiveTransform", floats(1, 4, 4, 2), floats(1, 8), interpolation="BILINEAR"),
    *[
        raw(f"Segment{x}V2", floats(3, 2), given=([0, 0, 2], 4))
        for x in ["Sum", "Prod", "Max", "Min"]
    ],
    *[raw(f"Batch{x}FFT{n}", complexes(2, 3, 4)) for x in ("", "I") for n in ("", "2D", "3D")],
    *[raw(f"BatchMatrix{x}", SQUARES) for x in ("Determinant", "Diag", "DiagPart", "Inverse")],
    *[raw(f"BatchMatrix{x}", SQUARES, floats(2, 3, 2)) for x in ("Solve", "TriangularSolve")],
    raw("BatchMatrixSolveLs", SQUARES, floats(2, 3, 2), np.float64(0.1)),
    raw("BatchMatrixSetDiag", SQUARES, floats(2, 3)),
    raw("BatchMatrixBandPart", SQUARES, given=(np.int64(1), np.int64(0))),
    raw("BatchCholesky", SQUARES),
    cudnn("CudnnRNN", "lstm", "bidirectional"),
    cudnn("CudnnRNN", "rnn_relu", "bidirectional"),
    cudnn("CudnnRNNV2", "rnn_tanh", "unidirectional"),
    cudnn("CudnnRNNV3", "gru", "bidirectional", np.int32([3, 0, 2]), time_major=False),
    case("GatherTree", beams, ints(4, 2, 3, low=0), ints(4, 2, 3, low=0, high=3)),
    case("BoostedTreesBucketize", buckets, np.float32([-2, -1, 0.5, 3, np.nan])),
    case("_FusedDepthwiseConv2dNative", fused_depthwise, floats(1, 3, 3, 2)),
    case("EmptyTensorList", pushed, floats(2)),
    case("FloorDiv", lowest_by, np.int32([-(2**31), 7, -7]), np.int32([-1, -1, 2])),
    case("Sum", lambda tf, x: tf.reduce_sum(x), np.int32([2**31 - 1, 2**31 - 3])),
    case("GatherV2", lambda tf, x: tf.gather(x, [1, 0]), np.stack([WORDS, WORDS[::-1]])),
]


@pytest.mark.parametrize("each", CASES, ids=lambda each: each.name)
def test_row_agrees_with_kernel(each):
    graph, feeds, runs = harness.build(tf, each)
    answers = map(harness.encode, harness.run(tf, graph, feeds, runs))
    tensors = map(graph.get_tensor_by_name, runs[0])
    assert each.name in check(each, graph, feeds, dict(zip(tensors, answers, strict=True)))


def in_onnx(*outputs):
    _, graph, _ = translated(outputs[0].graph, {}, outputs)
    model = to_model(graph, [], [f"y{i}" for i in range(len(outputs))])
    return engine.session(model.SerializeToString()).run(None, {})


KINDS = ("HashTable", "MutableHashTable", "MutableHashTableOfTensors", "MutableDenseHashTable")
TABLES = [name for kind in KINDS for name in (kind, f"{kind}V2", f"Anonymous{kind}")]
LOOKUPS = [
    name + suffix for name in ("LookupTableFind", "LookupTableSize") for suffix in ("", "V2")
]


def filled_table(op_type, keys, values):
    markers = ["", "gone"][: 1 if op_type in KINDS else 2] if "Dense" in op_type else []
    attrs = {"value_shape": values.shape[1:]} if "Tensors" in op_type else {}
    types = {"key_dtype": tf.constant(keys).dtype, "value_dtype": tf.constant(values).dtype}
    handle = apply_op(op_type, *markers, **types, **attrs).outputs[0]
    apply_op("LookupTableImport" + "V2" * (op_type not in KINDS), handle, keys, values)
    return handle


@pytest.mark.parametrize("op_type", TABLES)
def test_table_of_constants(op_type):
    values, suffix = (
        floats(2, 3) if "Tensors" in op_type else floats(2),
        "V2" * (op_type not in KINDS),
    )
    default = np.zeros_like(values[0])
    with tf.Graph().as_default():
        handle = filled_table(op_type, WORDS[:2], values)
        find = apply_op(f"LookupTableFind{suffix}", handle, WORDS[::-1], default)
        found, size = in_onnx(*find.outputs, *apply_op(f"LookupTableSize{suffix}", handle).outputs)
    np.testing.assert_array_equal(found, [default, values[1], values[0]])
    assert size == 2


def test_table_from_numbers_to_text_must_not_change():
    with tf.Graph().as_default():
        handle = filled_table("MutableHashTableV2", np.int64([5, -2, 2**40]), WORDS)
        (found,) = apply_op("LookupTableFindV2", handle, np.int64([[2**40, 0]]), "?").outputs
        assert in_onnx(found)[0].tolist() == [["none", "?"]]
        apply_op("LookupTableInsertV2", handle, np.int64([0]), ["zero"])
        with pytest.raises(Refusal, match="not filled once"):
            in_onnx(found)


COUNT = 40_000
DRAWS = {
    "RandomUniform": lambda: tf.random_uniform([COUNT], dtype=tf.float16),
    "RandomStandardNormal": lambda: tf.random_normal([COUNT]),
    "TruncatedNormal": lambda: tf.truncated_normal([COUNT]),
    "RandomUniformInt": lambda: tf.random_uniform([COUNT], -2, 3, tf.int32),
    "RandomShuffle": lambda: tf.random_shuffle(tf.range(3 * COUNT) % 5)[:COUNT],
    "Multinomial": lambda: tf.multinomial([[0.0, 1.0, -np.inf, 2.0]], COUNT)[0],
}


@pytest.mark.parametrize("op_type", DRAWS)
def test_random_row_has_the_kernels_distribution(op_type):
    with tf.Graph().as_default(), tf.Session() as session:
        draw = DRAWS[op_type]()
        (found,), wanted = in_onnx(draw), session.run(draw)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert (found != wanted).any()
    # Kolmogorov and Smirnov's distance, which chance makes this large once in 10**10 times.
    shares = [np.sort(each).searchsorted(wanted, "right") / COUNT for each in (found, wanted)]
    assert abs(shares[0] - shares[1]).max() < 0.025


TESTED = {each.name for each in CASES} | {*TABLES, *LOOKUPS, *DRAWS}
