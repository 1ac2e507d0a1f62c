"""`cardinality`: the number of a dataset's elements, worked out from the ops that make it."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import dfgraph as tf
from dfgraph.api.data.dataset import Dataset
from dfgraph.ops.kit import Tensor, TensorLike

INFINITE_CARDINALITY = -1
UNKNOWN_CARDINALITY = -2

_SAME_COUNT = "BytesProducedStats Cache LatencyStats Map ParallelMap Prefetch Scan Shuffle"


def cardinality(dataset: Dataset) -> Tensor:
    """Return how many elements there are, `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`."""
    return _count(dataset._variant_tensor)


def _count(dataset: Tensor) -> Tensor:
    op_type, inputs = dataset.op.type, dataset.op.inputs
    if op_type.removesuffix("Dataset") in _SAME_COUNT.split():
        return _count(inputs[0])
    if op_type in _OF_SOURCE:
        return _OF_SOURCE[op_type](*inputs)
    if op_type in _OF_INPUT:
        return _OF_INPUT[op_type](_count(inputs[0]), *inputs[1:])
    return _int64(UNKNOWN_CARDINALITY)


def _one(*_: Tensor) -> Tensor:
    return _int64(1)


def _int64(value: TensorLike) -> Tensor:
    return tf.convert_to_tensor(value, tf.int64)


def _pick(condition: Tensor, x: TensorLike, y: TensorLike) -> Tensor:
    return tf.where_v2(condition, _int64(x), _int64(y))


def _steps(distance: Tensor, step: Tensor) -> Tensor:
    return tf.maximum(-(-distance // step), 0)


def _shorter(a: Tensor, b: Tensor) -> Tensor:
    is_endless = [tf.equal(each, INFINITE_CARDINALITY) for each in (a, b)]
    return _pick(is_endless[0], b, _pick(is_endless[1], a, tf.minimum(a, b)))


def _joined(a: Tensor, b: Tensor) -> Tensor:
    is_endless = tf.equal(a, INFINITE_CARDINALITY) | tf.equal(b, INFINITE_CARDINALITY)
    unless_endless = _pick((a < 0) | (b < 0), UNKNOWN_CARDINALITY, a + b)
    return _pick(is_endless, INFINITE_CARDINALITY, unless_endless)


def _repeated(n: Tensor, count: Tensor) -> Tensor:
    unless_empty = _pick(count < 0, INFINITE_CARDINALITY, _pick(n < 0, n, n * count))
    return _pick(tf.equal(n * count, 0), 0, unless_empty)


def _batched(n: Tensor, size: Tensor, *rest: Tensor) -> Tensor:
    return _pick(n < 0, n, _pick(rest[-1], n // size, _steps(n, size)))


def _windowed(n: Tensor, size: Tensor, shift: Tensor, stride: Tensor, drop: Tensor) -> Tensor:
    return _pick(n < 0, n, _steps(_pick(drop, n - (size - 1) * stride, n), shift))


_OF_SOURCE: dict[str, Callable[..., Tensor]] = {
    "ConcatenateDataset": lambda a, b: _joined(_count(a), _count(b)),
    "RandomDataset": lambda seed, seed2: _int64(INFINITE_CARDINALITY),
    "RangeDataset": lambda start, stop, step: _steps(stop - start, step),
    "TensorDataset": _one,
    "TensorSliceDataset": lambda *parts: tf.shape(parts[0], out_type=tf.int64)[0],
    "ZipDataset": lambda *parts: reduce(_shorter, map(_count, parts)),
}
_OF_INPUT: dict[str, Callable[..., Tensor]] = {
    "BatchDatasetV2": _batched,
    "PaddedBatchDatasetV2": _batched,
    "RepeatDataset": _repeated,
    "ShardDataset": lambda n, count, index: _pick(n < 0, n, _steps(n - index, count)),
    "ShuffleAndRepeatDataset": lambda n, *rest: _repeated(n, rest[-1]),
    "SkipDataset": lambda n, count: _pick(count < 0, 0, _pick(n < 0, n, tf.maximum(n - count, 0))),
    "TakeDataset": lambda n, count: _pick(count < 0, n, _shorter(n, count)),
    "WindowDataset": _windowed,
}
