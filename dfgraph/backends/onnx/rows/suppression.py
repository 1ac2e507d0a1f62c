"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
    require,
)
from dfgraph.backends.onnx.rows.reductions import top


def _suppressed(boxes: Term, scores: Term, count: Term, *thresholds: Term) -> Term:
    """Return a row of (image, class, box) for each box that stays."""
    settings = [each.to(dtypes.float32).reshape(1) for each in thresholds]
    return boxes.to(dtypes.float32).NonMaxSuppression(
        scores.to(dtypes.float32), boxes.vector(count), *settings
    )


@formula("NonMaxSuppression", *[f"NonMaxSuppressionV{version}" for version in (2, 3, 4, 5)])
def suppress(node: Node, boxes: Term, scores: Term, count: Term, *settings: Term) -> list[Term]:
    is_v5 = node.type.endswith("5")
    require(not is_v5 or settings[2].known("soft_nms_sigma") == 0, "its suppression is soft")
    overlap = settings[0] if settings else scores.constant(node.spec.iou_threshold)
    floor = settings[1] if len(settings) > 1 else scores.constant(-np.inf)
    chosen = _suppressed(boxes.unsqueeze(0), scores.unsqueeze(0, 1), count, overlap, floor).at(2, 1)
    results, found = [chosen, scores.Gather(chosen)][: 1 + is_v5], chosen.length(0)
    if getattr(node.spec, "pad_to_max_output_size", False):
        results = [each.Pad(each.vector(0, count.int64() - found)) for each in results]
    return [*results, found]


@formula("CombinedNonMaxSuppression")
def combined(
    node: Node, boxes: Term, scores: Term, per_class: Term, total: Term, *thresholds: Term
) -> list[Term]:
    batch, count, classes, kinds = *map(scores.length, range(3)), boxes.length(2)
    total = (
        total.int64().Min(per_class.int64() * classes) if node.spec.pad_per_class else total.int64()
    )
    # A class that has boxes of its own is an image of its own to ONNX.
    boxes = boxes.transpose(0, 2, 1, 3)
    scores = scores.transpose(0, 2, 1).reshape(batch * kinds, classes / kinds, count)
    kept = _suppressed(boxes.reshape(batch * kinds, count, 4), scores, per_class, *thresholds)
    left = scores.constant(-np.inf).Expand(scores.shape()).ScatterND(kept, scores.GatherND(kept))
    best, places = top(
        left.reshape(batch, classes * count).Pad(left.vector(0, 0, 0, total), -np.inf), total
    )
    is_valid = best > -np.inf
    rows = is_valid.Where(places % (kinds * count), 0).unsqueeze(2)
    found = boxes.reshape(batch, kinds * count, 4).GatherND(rows, batch_dims=1)
    found = is_valid.unsqueeze(2).Where(found.Clip(0, 1) if node.spec.clip_boxes else found, 0)
    return [
        found,
        is_valid.Where(best, 0),
        is_valid.Where(places / count, 0),
        is_valid.int64().sum(1),
    ]
