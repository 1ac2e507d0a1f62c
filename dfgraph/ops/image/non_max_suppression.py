"""Non-maximum suppression: keeping the best of the boxes that overlap."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_int,
    dims,
    dtypes,
    name_scope,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.nn.precision import widened
from dfgraph_proto.limits import limits

Overlap = Callable[[Array, Array], Array]
"""Given boxes by index, measures how much each of the first overlaps each of the second."""

_SCORE_TYPES = frozenset({dtypes.float16, dtypes.float32})
_BLOCK = 64  # The boxes that are compared at a time: one for each bit of a word.
_BITS = 1 << np.arange(_BLOCK, dtype=np.uint64)


def _intersection_over_union(boxes: Array) -> Overlap:
    first, second = np.ascontiguousarray(boxes.T).reshape(2, 2, -1)
    lows, highs = np.minimum(first, second), np.maximum(first, second)
    corners = np.vstack([lows, highs, (highs - lows).prod(0)])

    def overlap(some: Array, others: Array) -> Array:
        own, rest = corners.take(some, 1)[..., None], corners.take(others, 1)[:, None]
        sides = np.minimum(own[2:4], rest[2:4]) - np.maximum(own[:2], rest[:2])
        np.maximum(sides, 0, out=sides)
        shared = sides[0] * sides[1]
        ratios: Array = np.fmax(shared / (own[4] + rest[4] - shared), 0)  # 0 for empty boxes.
        return ratios

    return overlap


def _select(overlap: Overlap, scores: Array, count: Any, threshold: Any, floor: Any) -> Array:
    """Return the best boxes in order, without those that overlap a better one too much."""
    order = np.flatnonzero(scores > floor)
    order = order[np.argsort(-scores[order], kind="stable")]
    chosen, start = order[:0], 0
    while start < len(order) and len(chosen) < count:
        # Where few boxes survive, ever more are sifted at once.
        left = order[start : start + max(_BLOCK, start * _BLOCK // max(len(chosen), _BLOCK) // 2)]
        start += len(left)
        if len(chosen):
            left = left[~(overlap(chosen, left) > threshold).any(0)]
        while len(left) and len(chosen) < count:
            block, left = left[:_BLOCK], left[_BLOCK:]
            kept = block[_survivors(overlap(block, block) > threshold)]
            chosen = np.append(chosen, kept)
            if len(left):
                left = left[~(overlap(kept, left) > threshold).any(0)]
    return chosen[: max(count, 0)].astype(np.int32)


def _survivors(suppresses: Array) -> list[int]:
    """Return the rows of a block that no earlier survivor suppresses."""
    kept, gone = [], 0
    for row, bits in enumerate((suppresses @ _BITS[: len(suppresses)]).tolist()):
        if not gone >> row & 1:
            kept.append(row)
            gone |= bits
    return kept


def _select_softly(
    overlap: Overlap, scores: Array, count: Array, sigma: Array, floor: Array
) -> tuple[Array, Array]:
    """Lower the scores of overlapping boxes instead of dropping them (Bodla et al., 2017)."""
    scores, left = scores.copy(), np.flatnonzero(scores > floor)
    chosen: list[int] = []
    while left.size and len(chosen) < count:
        best = left[scores[left].argmax()]
        chosen.append(best)
        left = left[left != best]
        scores[left] *= np.exp(-0.5 / sigma * overlap(best[None], left)[0] ** 2)
        left = left[scores[left] > floor]
    return np.array(chosen, np.int32), scores[chosen]


def _check_shapes(boxes: Any, scores: Any, *settings: Any, columns: Dim = 4) -> None:
    """Check the inputs, be they tensors or arrays."""
    shapes = [x.dims if isinstance(x, Tensor) else x.shape for x in (boxes, scores, *settings)]
    (count,) = dims.with_rank(shapes[1], 1, "scores")
    dims.merge(dims.with_rank(shapes[0], 2, "boxes"), (count, columns))
    for shape in shapes[2:]:
        dims.with_rank(shape, 0, "a size or threshold")


def _check_threshold(iou_threshold: Any) -> None:
    if not 0 <= iou_threshold <= 1:
        raise ValueError(f"iou_threshold must be in [0, 1], got {iou_threshold}")


def _check_inputs(boxes: Array, scores: Array, count: Array, threshold: Any) -> None:
    _check_shapes(boxes, scores, count)
    _check_threshold(threshold)
    if count < 0:
        raise ValueError(f"max_output_size must not be negative, got {count}")


def _suppress(
    boxes: Array, scores: Array, count: Array, threshold: Any, floor: Any = -np.inf
) -> Array:
    _check_inputs(boxes, scores, count, threshold)
    overlap = _intersection_over_union(boxes.astype(np.float32, copy=False))
    return _select(overlap, scores, count, threshold, floor)


def _padded(values: Array, size: Any) -> Array:
    limits.check("tensor_bytes", int(size) * 4, "the padded result")
    return np.pad(values, (0, size - len(values)))


class Suppression(Op):
    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, *inputs: Tensor) -> Any:
        _check_shapes(*inputs)
        return (None,)


@op(
    "NonMaxSuppression",
    inputs="boxes:float32 scores:float32 max_output_size:int32",
    outputs="selected_indices:int32",
)
class NonMaxSuppression(Suppression):
    iou_threshold: float = 0.5

    def kernel(self) -> Kernel:
        return lambda boxes, scores, count: _suppress(boxes, scores, count, self.iou_threshold)


_V2_INPUTS = "boxes:T scores:T max_output_size:int32 iou_threshold:T_threshold"
_V3_INPUTS = f"{_V2_INPUTS} score_threshold:T_threshold"


@op("NonMaxSuppressionV2", inputs=_V2_INPUTS, outputs="selected_indices:int32")
class NonMaxSuppressionV2(Suppression):
    T: DType = one_of(_SCORE_TYPES, dtypes.float32)
    T_threshold: DType = one_of(_SCORE_TYPES, dtypes.float32)

    def kernel(self) -> Kernel:
        return _suppress


@op("NonMaxSuppressionV3", inputs=_V3_INPUTS, outputs="selected_indices:int32")
class NonMaxSuppressionV3(NonMaxSuppressionV2):
    pass


@op("NonMaxSuppressionV4", inputs=_V3_INPUTS, outputs="selected_indices:int32 valid_outputs:int32")
class NonMaxSuppressionV4(NonMaxSuppressionV2):
    pad_to_max_output_size: bool = False

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        _check_shapes(*inputs)
        return [(constant_int(inputs[2]) if self.pad_to_max_output_size else None,), ()]

    def kernel(self) -> Kernel:
        def suppress(boxes: Array, scores: Array, count: Array, *thresholds: Array) -> Any:
            chosen = _suppress(boxes, scores, count, *thresholds)
            size = count if self.pad_to_max_output_size else len(chosen)
            return _padded(chosen, size), np.int32(len(chosen))

        return suppress


@op(
    "NonMaxSuppressionV5",
    inputs="boxes:T scores:T max_output_size:int32 iou_threshold:T score_threshold:T "
    "soft_nms_sigma:T",
    outputs="selected_indices:int32 selected_scores:T valid_outputs:int32",
)
class NonMaxSuppressionV5(Suppression):
    T: DType = one_of(_SCORE_TYPES, dtypes.float32)
    pad_to_max_output_size: bool = False

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        _check_shapes(*inputs)
        size = constant_int(inputs[2]) if self.pad_to_max_output_size else None
        return [(size,), (size,), ()]

    def kernel(self) -> Kernel:
        def suppress(
            boxes: Array, scores: Array, count: Array, threshold: Array, floor: Array, sigma: Array
        ) -> Any:
            if sigma < 0:
                raise ValueError(f"soft_nms_sigma must not be negative, got {sigma}")
            if sigma > 0:
                _check_inputs(boxes, scores, count, threshold)
                overlap = _intersection_over_union(boxes)
                chosen, kept = _select_softly(overlap, scores, count, sigma, floor)
            else:
                chosen = _suppress(boxes, scores, count, threshold, floor)
                kept = scores[chosen]
            size = count if self.pad_to_max_output_size else len(chosen)
            return _padded(chosen, size), _padded(kept, size), np.int32(len(chosen))

        return widened(self, self.T, suppress)


@op(
    "NonMaxSuppressionWithOverlaps",
    inputs="overlaps:float32 scores:float32 max_output_size:int32 overlap_threshold:float32 "
    "score_threshold:float32",
    outputs="selected_indices:int32",
)
class NonMaxSuppressionWithOverlaps(Suppression):
    def infer_shape(self, *inputs: Tensor) -> Dims:
        _check_shapes(*inputs, columns=None)
        return (None,)

    def kernel(self) -> Kernel:
        def suppress(overlaps: Array, scores: Array, *settings: Array) -> Array:
            _check_shapes(overlaps, scores, *settings, columns=scores.size)
            return _select(lambda some, others: overlaps[others, some[:, None]], scores, *settings)

        return suppress


@op(
    "CombinedNonMaxSuppression",
    inputs="boxes:float32 scores:float32 max_output_size_per_class:int32 max_total_size:int32 "
    "iou_threshold:float32 score_threshold:float32",
    outputs="nmsed_boxes:float32 nmsed_scores:float32 nmsed_classes:float32 valid_detections:int32",
)
class CombinedNonMaxSuppression(Suppression):
    """Suppresses within each class of each image, then keeps the best of all classes."""

    pad_per_class: bool = False
    clip_boxes: bool = True

    def _shapes(self, boxes: Dims, scores: Dims, per_class: Dim, total: Dim) -> list[Any]:
        batch, count, classes = dims.with_rank(scores, 3, "scores")
        dims.merge(boxes, (batch, count, None, 4))
        if boxes is not None and boxes[2] != 1:
            dims.merge_dim(boxes[2], classes, "the classes of boxes and of scores")
        if any(size is not None and size < 1 for size in (per_class, total)):
            raise ValueError(f"the output sizes must be positive, got {per_class} and {total}")
        if self.pad_per_class:
            most = dims.product((per_class, classes))
            total = None if most is None or total is None else min(most, total)
        return [(batch, total, 4), (batch, total), (batch, total), (batch,)]

    def infer_shape(self, *inputs: Tensor) -> list[Dims]:
        return self._shapes(inputs[0].dims, inputs[1].dims, *map(constant_int, inputs[2:4]))

    def kernel(self) -> Kernel:
        return self._detect

    def _detect(
        self, boxes: Array, scores: Array, per_class: Array, total: Array, iou: Array, floor: Array
    ) -> list[Array]:
        shapes = self._shapes(boxes.shape, scores.shape, per_class.item(), total.item())
        _check_threshold(iou)
        limits.check("tensor_bytes", 4 * (dims.product(shapes[0]) or 0), "the padded result")
        best_boxes, best_scores, best_classes = (np.zeros(each, np.float32) for each in shapes[:3])
        counts = np.zeros(len(boxes), np.int32)
        boxes = np.broadcast_to(boxes, (*scores.shape, 4))
        for image in range(len(boxes)):
            kept = np.zeros(scores.shape[:0:-1], bool)
            for label in np.flatnonzero((scores[image] > floor).any(0)):
                overlap = _intersection_over_union(boxes[image, :, label])
                kept[label, _select(overlap, scores[image, :, label], per_class, iou, floor)] = True
            labels, rows = kept.nonzero()
            order = np.argsort(-scores[image, rows, labels], kind="stable")[: shapes[1][1]]
            labels, rows, counts[image] = labels[order], rows[order], len(order)
            best_boxes[image, : len(order)] = boxes[image, rows, labels]
            best_scores[image, : len(order)] = scores[image, rows, labels]
            best_classes[image, : len(order)] = labels
        if self.clip_boxes:
            best_boxes.clip(0, 1, out=best_boxes)
        return [best_boxes, best_scores, best_classes, counts]


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    name: str | None = None,
) -> Tensor:
    """Return the indices of the best boxes, without those that overlap a better one too much."""
    with name_scope(name, "non_max_suppression", [boxes, scores]):
        settings = (max_output_size, iou_threshold, score_threshold)
        return apply(NonMaxSuppressionV3, boxes, scores, *settings)


def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return the indices of `non_max_suppression`, padded if asked, and how many are real."""
    inputs = (boxes, scores, max_output_size, iou_threshold, score_threshold)
    with name_scope(name, "non_max_suppression_padded", inputs):
        padded = pad_to_max_output_size
        return tuple(apply_op(NonMaxSuppressionV4, *inputs, pad_to_max_output_size=padded).outputs)


def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return indices and scores. With `soft_nms_sigma`, overlap lowers a box's score instead."""
    inputs = (boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma)
    with name_scope(name, "non_max_suppression_with_scores", inputs):
        return tuple(apply_op(NonMaxSuppressionV5, *inputs).outputs[:2])


def non_max_suppression_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    overlap_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    name: str | None = None,
) -> Tensor:
    """Return the indices of the best boxes, given how much each overlaps each other."""
    inputs = (overlaps, scores, max_output_size, overlap_threshold, score_threshold)
    with name_scope(name, "non_max_suppression_overlaps", inputs):
        return apply(NonMaxSuppressionWithOverlaps, *inputs)


def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: TensorLike,
    max_total_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -np.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Return each image's best boxes, their scores, their classes, and how many are real."""
    sizes = (max_output_size_per_class, max_total_size)
    inputs = (boxes, scores, *sizes, iou_threshold, score_threshold)
    attrs: dict[str, Any] = {"pad_per_class": pad_per_class, "clip_boxes": clip_boxes}
    with name_scope(name, "combined_non_max_suppression", inputs):
        return tuple(apply_op(CombinedNonMaxSuppression, *inputs, **attrs).outputs)
