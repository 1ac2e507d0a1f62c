"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    Wire,
    dtypes,
    formula,
)
from dfgraph.backends.onnx.rows.reductions import top


def _suppressed(boxes: Term, scores: Term, count: Term, *thresholds: Term) -> Term:
    """Return a row of (image, class, box) for each box that stays."""
    settings = [each.to(dtypes.float32).reshape(1) for each in thresholds]
    return boxes.to(dtypes.float32).NonMaxSuppression(
        scores.to(dtypes.float32), boxes.vector(count), *settings
    )


def _greedy(
    scores: Term, count: Term, floor: Term, lower: Callable[[Term, Term], Term]
) -> list[Term]:
    """Take the best box again and again, and let `lower(best, scores)` punish its neighbours."""

    def has_more(left: Term) -> Term:
        return (left > floor).int64().sum() > 0

    def step(index: Wire, wire: Wire) -> list[Wire]:
        left = Term(scores.out, wire)
        best = (left > floor).Where(left, -np.inf).ArgMax(keepdims=0)
        stays = (left > floor) & ~left.length(0).counting().Equal(best)
        rest = stays.Where(lower(best, left), -np.inf)
        return [each.wire for each in (has_more(rest), rest, best, left.at(best))]

    _, *found = scores.out.loop(count.int64().wire, has_more(scores).wire, [scores.wire], step)
    return [Term(scores.out, each).reshape(-1) for each in found]


def _decayed(boxes: Term, sigma: Term, best: Term, scores: Term) -> Term:
    """Lower each score by how much its box overlaps the best one (Bodla et al., 2017)."""
    first, second = boxes.cut(1, 0, 2), boxes.cut(1, 2)
    lows, highs = first.Min(second), first.Max(second)
    areas = (highs - lows).ReduceProd([1], keepdims=0)
    sides = highs.Min(highs.at(best)) - lows.Max(lows.at(best))
    shared = sides.Max(0).ReduceProd([1], keepdims=0)
    overlap = (shared > 0).Where(shared / (areas + areas.at(best) - shared), 0)
    return scores * (-0.5 / sigma * overlap * overlap).Exp()


@formula("NonMaxSuppression", *[f"NonMaxSuppressionV{version}" for version in (2, 3, 4, 5)])
def suppress(node: Node, boxes: Term, scores: Term, count: Term, *settings: Term) -> list[Term]:
    is_v5 = node.type.endswith("5")
    overlap = settings[0] if settings else scores.constant(node.spec.iou_threshold)
    floor = settings[1] if len(settings) > 1 else scores.constant(-np.inf)
    if is_v5 and settings[2].known("soft_nms_sigma") > 0:
        results = _greedy(scores, count, floor, partial(_decayed, boxes, settings[2]))
    else:
        kept = _suppressed(boxes.unsqueeze(0), scores.unsqueeze(0, 1), count, overlap, floor)
        results = [kept.at(2, 1), scores.Gather(kept.at(2, 1))][: 1 + is_v5]
    found = results[0].length(0)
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


@formula("NonMaxSuppressionWithOverlaps")
def with_overlaps(
    node: Node, overlaps: Term, scores: Term, count: Term, most: Term, floor: Term
) -> Term:
    return _greedy(
        scores, count, floor, lambda best, left: (overlaps.at(best, 1) > most).Where(-np.inf, left)
    )[0]
