"""Operators that make, move and pick values. Quantized ones stay as they are stored."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.converters.tflite.quantization import Operand, cast, quantize
from dfgraph.converters.tflite.rules import BUILTIN, Node, Rule, builtin
from dfgraph.core.building import apply, apply_op
from dfgraph.core.tensor import Tensor

# TensorFlow's op takes the same inputs, and has the options as attributes of these names.
_SAME = {
    "BATCH_TO_SPACE_ND": "BatchToSpaceND",
    "BROADCAST_ARGS": "BroadcastArgs",
    "BROADCAST_TO": "BroadcastTo",
    "BUCKETIZE": "Bucketize boundaries:[f4]",
    "CUMSUM": "Cumsum exclusive:b1 reverse:b1",
    "DEPTH_TO_SPACE": "DepthToSpace block_size:i4",
    "FILL": "Fill",
    "GATHER_ND": "GatherNd",
    "MATRIX_DIAG": "MatrixDiag",
    "MATRIX_SET_DIAG": "MatrixSetDiag",
    "MULTINOMIAL": "Multinomial seed:i8 seed2:i8",
    "ONE_HOT": "OneHot axis:i4",
    "RANGE": "Range",
    "RANK": "Rank",
    "REVERSE_SEQUENCE": "ReverseSequence seq_dim:i4 batch_dim:i4",
    "REVERSE_V2": "ReverseV2",
    "RFFT2D": "RFFT2D",
    "SCATTER_ND": "ScatterNd",
    "SEGMENT_SUM": "SegmentSum",
    "SELECT": "Select",
    "SELECT_V2": "SelectV2",
    "SHAPE": "Shape",
    "SLICE": "Slice",
    "SPACE_TO_DEPTH": "SpaceToDepth block_size:i4",
    "SPARSE_TO_DENSE": "SparseToDense validate_indices:b1",
    "SQUEEZE": "Squeeze squeeze_dims:[i4]",
    "TILE": "Tile",
    "TRANSPOSE": "Transpose",
    "UNIQUE": "Unique",
    "WHERE": "Where",
    "ZEROS_LIKE": "ZerosLike",
}
_MASKS = "begin_mask:i4 end_mask:i4 ellipsis_mask:i4 new_axis_mask:i4 shrink_axis_mask:i4"


def _attributes(node: Node, layout: str) -> dict[str, Any]:
    names = [field.partition(":")[0] for field in layout.split()]
    return {name: np.asarray(getattr(node.options, name)).tolist() for name in names}


def _same(op_type: str, layout: str, node: Node, *inputs: Operand) -> Sequence[Tensor]:
    return apply_op(op_type, *[each.raw for each in inputs], **_attributes(node, layout)).outputs


def _scalar(x: Operand) -> Tensor:
    """TFLite takes a vector of one item for a scalar."""
    return (x if x.array is None and x.raw.dims == () else x.reshaped(())).raw


@builtin("RESHAPE", "shape:[i4]")
def _reshape(node: Node, x: Operand, shape: Operand | None = None) -> Tensor:
    if shape and len(shape.info.shape) == 1 and shape.raw.dtype == tf.int32:
        return apply("Reshape", x.raw, shape.raw)
    if shape and not node.options:
        return apply("Reshape", x.raw, apply("Reshape", shape.raw, [-1]))
    sizes = node.options.shape
    return apply("Reshape", x.raw, sizes[:0] if sizes.tolist() == [0] else sizes)  # An old scalar.


@builtin("CONCATENATION", "axis:i4 activation:i1")
def _concatenation(node: Node, *parts: Operand) -> Tensor:
    def stored(x: Operand) -> Tensor:
        info, output = x.info, node.output
        if not (info.is_quantized and output.is_quantized):
            return x.raw
        is_same = info.scale == output.scale and info.zero_point == output.zero_point
        return x.raw if is_same else quantize(x.real(), output)

    values = list(map(stored, parts))
    return apply("ConcatV2", values, node.options.axis) if len(values) > 1 else values[0]


@builtin("PAD")
@builtin("PADV2")
def _pad(node: Node, x: Operand, paddings: Operand, value: Operand | None = None) -> Tensor:
    if value:
        return apply("PadV2", x.raw, paddings.raw, _scalar(value))
    if zero_point := int(node.output.zero_point):
        return apply("PadV2", x.raw, paddings.raw, zero_point)
    return apply("Pad", x.raw, paddings.raw)


@builtin("MIRROR_PAD", "is_symmetric:b1")
def _mirror_pad(node: Node, x: Operand, paddings: Operand) -> Tensor:
    mode = "SYMMETRIC" if node.options.is_symmetric else "REFLECT"
    return apply("MirrorPad", x.raw, paddings.raw, mode=mode)


@builtin("SPACE_TO_BATCH_ND")
def _space_to_batch(node: Node, x: Operand, block: Operand, paddings: Operand) -> Tensor:
    if not x.info.is_quantized:
        return apply("SpaceToBatchND", x.raw, block.raw, paddings.raw)
    return node.store(apply("SpaceToBatchND", x.steps(tf.float32), block.raw, paddings.raw))


@builtin("STRIDED_SLICE", f"{_MASKS} end_is_offset:b1")
def _strided_slice(node: Node, x: Operand, begin: Operand, end: Operand, step: Operand) -> Tensor:
    stop = begin.raw + end.raw if node.options.end_is_offset else end.raw
    return apply("StridedSlice", x.raw, begin.raw, stop, step.raw, **_attributes(node, _MASKS))


@builtin("GATHER", "axis:i4 batch_dims:i4")
def _gather(node: Node, x: Operand, indices: Operand) -> Tensor:
    places = indices.raw if indices.raw.dtype == tf.int64 else cast(indices.raw, tf.int32)
    return apply("GatherV2", x.raw, places, node.options.axis, batch_dims=node.options.batch_dims)


@builtin("EMBEDDING_LOOKUP")
def _embedding_lookup(node: Node, ids: Operand, table: Operand) -> Tensor:
    if not table.info.is_quantized or table.raw.dtype == node.output.dtype:
        return apply("GatherV2", table.raw, ids.raw, 0)
    rows, scale = apply("GatherV2", table.raw, ids.raw, 0), table.info.spread(table.info.scale)
    signed = cast(cast(rows, tf.int8), tf.float32)
    return signed * (apply("GatherV2", scale, ids.raw, 0) if scale.ndim else scale)


@builtin("EMBEDDING_LOOKUP_SPARSE", "combiner:i1")
def _sparse_embedding_lookup(
    node: Node, ids: Operand, places: Operand, shape: Operand, weights: Operand, table: Operand
) -> Tensor:
    """Combine the rows along the last axis of `shape`: 0 sums, 1 averages and 2 takes a norm."""
    sizes, row_shape = shape.raw[:-1], apply("Shape", table.raw)[1:]
    groups = tf.reduce_sum(places.raw[:, :-1] * tf.cumprod(sizes, 0, True, True), 1)
    total = partial(tf.unsorted_segment_sum, segment_ids=groups, num_segments=tf.reduce_prod(sizes))
    factors = weights.raw[:, None]
    y = total(tf.reshape(tf.gather(table.raw, ids.raw), [-1, tf.reduce_prod(row_shape)]) * factors)
    if combiner := node.options.combiner:
        y = tf.div_no_nan(y, total(factors) if combiner == 1 else tf.sqrt(total(factors * factors)))
    return apply("Reshape", y, tf.concat([sizes, row_shape], 0))


@builtin("HASHTABLE_LOOKUP")
def _sorted_lookup(node: Node, wanted: Operand, keys: Operand, values: Operand) -> list[Tensor]:
    places = tf.minimum(tf.searchsorted(keys.raw, wanted.raw), apply("Size", keys.raw) - 1)
    hits, rows = tf.equal(tf.gather(keys.raw, places), wanted.raw), tf.gather(values.raw, places)
    return [tf.where(hits, rows, tf.zeros_like(rows)), hits]


@builtin("DILATE")
def _dilate(node: Node, x: Operand, dilations: Operand, value: Operand) -> Tensor:
    """Pad each item along an axis of its own, and cut off what follows the last."""
    sizes, ones = apply("Shape", x.raw), tf.ones_like(dilations.raw)
    items = apply("Reshape", x.raw, tf.reshape(tf.stack([sizes, ones], 1), [-1]))
    paddings = tf.reshape(tf.pad(dilations.raw[:, None] - 1, [[0, 0], [3, 0]]), [-1, 2])
    spread = tf.reshape(apply("PadV2", items, paddings, _scalar(value)), sizes * dilations.raw)
    return apply("Slice", spread, ones - 1, (sizes - 1) * dilations.raw + 1)


@builtin("DYNAMIC_UPDATE_SLICE")
def _dynamic_update_slice(node: Node, x: Operand, update: Operand, start: Operand) -> Tensor:
    size = apply("Shape", update.raw)
    room = apply("Shape", x.raw) - size
    before = apply("Minimum", apply("Maximum", cast(start.raw, tf.int32), 0), room)
    paddings = apply("Pack", [before, room - before], axis=1)
    is_new = apply("Pad", apply("Fill", size, 1), paddings) > 0
    return apply("SelectV2", is_new, apply("Pad", update.raw, paddings), x.raw)


@builtin("NON_MAX_SUPPRESSION_V4")
@builtin("NON_MAX_SUPPRESSION_V5")
def _non_max_suppression(node: Node, boxes: Operand, scores: Operand, *rest: Operand) -> Any:
    op_type = "NonMaxSuppressionV4" if len(rest) == 3 else "NonMaxSuppressionV5"
    inputs = boxes.raw, scores.raw, *map(_scalar, rest)
    return apply_op(op_type, *inputs, pad_to_max_output_size=True).outputs


def _segments(op_type: str, node: Node, x: Operand, ids: Operand, count: Operand) -> Tensor:
    return apply(op_type, x.raw, ids.raw, _scalar(count))


def _random(op_type: str, node: Node, shape: Operand) -> Tensor:
    seeds = _attributes(node, "seed seed2")
    return apply(op_type, shape.raw, dtype=node.output.dtype, **seeds)


def _parts(op_type: str, node: Node, *inputs: Tensor) -> Sequence[Tensor]:
    return apply_op(op_type, *inputs, num_split=len(node.outputs)).outputs


for _kind, _row in _SAME.items():
    _op_type, _, _layout = _row.partition(" ")
    BUILTIN[_kind] = Rule(partial(_same, _op_type, _layout), _layout)

BUILTIN |= {
    "BITCAST": Rule(lambda node, x: apply("Bitcast", x.raw, type=node.output.dtype)),
    "DENSIFY": Rule(lambda node, x: x),
    "EXPAND_DIMS": Rule(lambda node, x, axis: apply("ExpandDims", x.raw, _scalar(axis))),
    "PACK": Rule(
        lambda node, *parts: apply("Pack", [x.raw for x in parts], axis=node.options.axis),
        "_ axis:i4",
    ),
    "RANDOM_STANDARD_NORMAL": Rule(partial(_random, "RandomStandardNormal"), "seed:i8 seed2:i8"),
    "RANDOM_UNIFORM": Rule(partial(_random, "RandomUniform"), "seed:i8 seed2:i8"),
    "SPLIT": Rule(lambda node, axis, x: _parts("Split", node, _scalar(axis), x.raw)),
    "SPLIT_V": Rule(
        lambda node, x, sizes, axis: _parts("SplitV", node, x.raw, sizes.raw, _scalar(axis))
    ),
    "TOPK_V2": Rule(
        lambda node, x, k: apply_op("TopKV2", x.raw, cast(_scalar(k), tf.int32)).outputs
    ),
    "UNPACK": Rule(
        lambda node, x: tf.unstack(x.raw, len(node.outputs), node.options.axis), "_ axis:i4"
    ),
    **{
        f"UNSORTED_SEGMENT_{each.upper()}": Rule(partial(_segments, f"UnsortedSegment{each}"))
        for each in ("Max", "Min", "Prod", "Sum")
    },
}
