import numpy as np

from tests.converters.tflite.cases.values import given, result, whole
from tests.converters.tflite.writing import fed, made, op, options, sparse, stored
from tests.ops.harness import floats

X, V = fed(floats(2, 3, 4)), fed(floats(4))
MASK = fed(floats(2, 3, 4, seed=1) > 0)
PADDINGS = [[0, 0], [1, 2], [2, 0], [0, 0]]
BOXES = fed([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [0, 2, 1, 3], [0, 0.4, 1, 1.4]])
SCORES = fed([0.7, 0.9, 0.3, 0.8])
MOSTLY_ZERO = floats(4, 8) * np.repeat(floats(4, 2, seed=3) > -0.5, 4, 1)


def moves(dtype):
    x = given(dtype, 2, 3, 4, 4)
    halves = [made(dtype, x.scale, x.zero) for _ in range(6)]
    batched = op("SPACE_TO_BATCH_ND", x, [2, 2], [[1, 0], [1, 1]])
    deep = op("SPACE_TO_DEPTH", given(dtype, 1, 2, 4, 2), how=options("SpaceToDepth", blockSize=2))
    return [
        op("RESHAPE", x, [4, -1]),
        op("RESHAPE", x, how=options("Reshape", newShape=[-1])),
        op("TRANSPOSE", x, [3, 0, 2, 1]),
        op("PAD", x, PADDINGS),
        op("PADV2", x, PADDINGS, stored(x.value.flat[0], x.scale, x.zero)),
        *[op("MIRROR_PAD", x, PADDINGS, how=options("MirrorPad", mode=mode)) for mode in (0, 1)],
        op("SLICE", x, [1, 0, 1, 2], [1, -1, 2, 1]),
        op("GATHER", x, [[2, 0], [1, 1]], how=options("Gather", axis=2, batchDims=1)),
        op("CONCATENATION", x, x, how=options("Concatenation", axis=-1)),
        op("PACK", x, x, how=options("Pack", valuesCount=2, axis=1)),
        *op("SPLIT", 2, x, out=halves[:2], how=options("Split", numSplits=2)),
        *op("SPLIT_V", x, [-1, 1], 1, out=halves[2:4], how=options("SplitV", numSplits=2)),
        *op("UNPACK", x, out=halves[4:], how=options("Unpack", num=2, axis=0)),
        batched,
        op("BATCH_TO_SPACE_ND", batched, [2, 2], [[0, 1], [0, 0]]),
        deep,
        op("DEPTH_TO_SPACE", deep, how=options("DepthToSpace", blockSize=2)),
    ]


def sliced(begin, end, step, **masks):
    return op("STRIDED_SLICE", X, begin, end, step, how=options("StridedSlice", **masks))


def counted(kind, *inputs):
    return op(kind, *inputs, out=made("int32"))


CASES = {
    **{f"{dtype} moves": moves(dtype) for dtype in ("float32", "int8", "uint8")},
    "uint8 parts with other scales": op(
        "CONCATENATION",
        *[given("uint8", 9, reach=reach) for reach in (1.0, 3.1)],
        out=result("uint8"),
        how=options("Concatenation"),
    ),
    "slices": [
        sliced([1, 0, -1], [2, 0, 0], [1, 1, -2], endMask=2, shrinkAxisMask=1),
        sliced([0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsisMask=1, newAxisMask=2),
        sliced([0, 1, 1], [1, 2, 2], [1, 1, 1], offset=True),
        op("DYNAMIC_UPDATE_SLICE", X, fed(floats(1, 2, 2)), fed([1, 2, -1])),
    ],
    "shapes": [
        op("SHAPE", X, out=made("int64"), how=options("Shape", outType=4)),
        counted("RANK", X),
        counted("BROADCAST_ARGS", fed([2, 1]), [3]),
        op("BROADCAST_TO", V, [2, 4]),
        op("SQUEEZE", op("EXPAND_DIMS", X, [-1]), how=options("Squeeze", squeezeDims=[3])),
        op("SQUEEZE", fed(floats(1, 2, 1)), how=options("Squeeze")),
        op("TILE", X, [1, 2, 1]),
        op("FILL", fed([2, 1]), 1.5, out=made()),
        op("RANGE", fed(7), 1, -2),
        op("ZEROS_LIKE", X),
        op("BITCAST", V, out=made("int32")),
    ],
    "picks": [
        op("GATHER_ND", X, [[1, 2], [0, 0]]),
        op("GATHER", fed([b"a", b"bc"]), [1, 1, 0], how=options("Gather")),
        op("SELECT", fed([True, False]), X, floats(2, 3, 4, seed=2), out=made()),
        op("SELECT_V2", MASK, X, V, out=made()),
        op("WHERE", MASK, out=made("int64")),
        op("REVERSE_V2", X, [1]),
        op("REVERSE_SEQUENCE", X, [2, 3], how=options("ReverseSequence", seqDim=1)),
        *op("TOPK_V2", X, 2, out=[made(), made("int32")]),
        *op("UNIQUE", fed([3, 1, 3]), out=[made("int32"), made("int32")], how=options("Unique")),
        op("BUCKETIZE", V, out=made("int32"), how=options("Bucketize", boundaries=[-1.0, 0.5])),
    ],
    "spreads": [
        op("ONE_HOT", fed([2, 0, 5]), 3, 2.0, -1.0, out=made(), how=options("OneHot")),
        op("SCATTER_ND", [[1], [4], [1], [0]], V, [6], out=made()),
        op("SPARSE_TO_DENSE", [0, 2, 3, 5], [7], V, 9.0, out=made(), how=options("SparseToDense")),
        op("MATRIX_DIAG", V),
        op("MATRIX_SET_DIAG", X, floats(2, 3)),
        op("DILATE", X, [1, 2, 3], 0.5),
    ],
    "sums": [
        op("CUMSUM", X, 1, how=options("Cumsum", exclusive=True)),
        op("CUMSUM", X, -1, how=options("Cumsum", reverse=True)),
        op("SEGMENT_SUM", V, [0, 0, 1, 2]),
        *[
            op(f"UNSORTED_SEGMENT_{x}", V, [1, 0, 1, -1], [3])
            for x in ("MAX", "MIN", "PROD", "SUM")
        ],
    ],
    "RFFT2D": op("RFFT2D", X, [4, 4], out=made("complex64")),
    "embeddings": [
        op("EMBEDDING_LOOKUP", fed([2, 0]), table, out=made())
        for table in (
            floats(3, 4),
            stored(whole("int8", 3, 4), 0.1),
            stored(whole("int8", 3, 4), [0.1, 0.2, 0.3]),
        )
    ],
    "sparse embeddings": [
        op(
            "EMBEDDING_LOOKUP_SPARSE",
            *[fed([1, 2, 0]), [[0, 0], [2, 0], [2, 1]], [3, 2], [1.0, 2.0, 4.0], floats(3, 4)],
            out=made(),
            how=options("EmbeddingLookupSparse", combiner=combiner),
        )
        for combiner in range(3)
    ],
    "sorted keys": op(
        "HASHTABLE_LOOKUP",
        fed([7, 3, -2, 99]),
        [-2, 5, 7],
        floats(3, 2),
        out=[made(), made("uint8")],
    ),
    "sparse weights": [op("DENSIFY", sparse(MOSTLY_ZERO, block)) for block in (1, 4)],
    "NON_MAX_SUPPRESSION_V4": op(
        "NON_MAX_SUPPRESSION_V4", BOXES, SCORES, 4, 0.6, 0.1, out=[made("int32"), made("int32")]
    ),
    "NON_MAX_SUPPRESSION_V5": op(
        "NON_MAX_SUPPRESSION_V5",
        *[BOXES, SCORES, 4, 0.6, 0.35, 0.0],
        out=[made("int32"), made(), made("int32")],
    ),
    "random": [
        op("RANDOM_UNIFORM", [500], out=made(), how=options("Random", seed=1, seed2=2)),
        op("RANDOM_STANDARD_NORMAL", [500], out=made(), how=options("Random", seed=1, seed2=2)),
        op("MULTINOMIAL", fed([[0.0, 1.0]]), 500, out=made("int64"), how=options("Random", seed=1)),
    ],
}
