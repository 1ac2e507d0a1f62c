import numpy as np

from tests.ops.harness import Steps, case, floats

CORNERS = floats(2, 12, 2, 2, low=-0.1, high=0.5)
CLASS_BOXES = np.concatenate([CORNERS, CORNERS + floats(2, 12, 2, 2, low=0.3, high=0.7)], -1)
CLASS_SCORES = floats(2, 12, 2, low=0, high=1)
BOXES, SCORES = CLASS_BOXES[0, :, 0], CLASS_SCORES[0, :, 0]


def suppressed(tf, boxes, scores):
    inputs = {"boxes": boxes, "scores": scores, "max_output_size": 9}
    return [
        tf.raw_ops.NonMaxSuppression(**inputs),
        tf.raw_ops.NonMaxSuppressionV2(iou_threshold=0.2, **inputs),
        tf.image.non_max_suppression(boxes[:, ::-1], scores, 3),
        tf.image.non_max_suppression(boxes, tf.round(scores), 9, 0.4, 0.0),
        tf.raw_ops.NonMaxSuppressionV4(
            iou_threshold=0.3, score_threshold=0.2, pad_to_max_output_size=True, **inputs
        ),
        tf.image.non_max_suppression_with_scores(boxes, scores, 9, 0.3, 0.1),
        tf.image.non_max_suppression_with_scores(boxes, scores, 9, 0.3, 0.1, 0.5),
    ]


def combined(tf, boxes, scores):
    suppress = tf.image.combined_non_max_suppression
    return [
        list(suppress(boxes, scores, 3, 5, 0.3, 0.2)),
        list(suppress(boxes[:, :, :1], scores, 4, 20, 0.2, 0.5, True, False)),
    ]


def drawn(tf, images):
    boxes = CLASS_BOXES[:1, :, 0] * 1.6 - 0.3
    return [
        [tf.image.draw_bounding_boxes(images[..., :depth], boxes) for depth in (1, 3, 4)],
        tf.image.draw_bounding_boxes(images[..., :3], boxes, colors=floats(2, 4)),
    ]


def distorted(tf):
    size, boxes = [40, 57, 3], [[[0.2, 0.3, 0.7, 0.6]]]
    inputs = {"image_size": size, "seed": 3, "seed2": 4}
    crops = [
        tf.raw_ops.SampleDistortedBoundingBox(bounding_boxes=boxes, **inputs),
        tf.raw_ops.SampleDistortedBoundingBoxV2(
            bounding_boxes=np.zeros((0, 0, 4), np.float32),
            min_object_covered=0.3,
            use_image_if_no_bounding_boxes=True,
            aspect_ratio_range=[0.3, 3],
            **inputs,
        ),
        tf.image.sample_distorted_bounding_box(
            size, boxes, 5, min_object_covered=1.0, max_attempts=3
        ),
    ]
    return Steps([crops] * 8)


CASES = [
    case("suppress", suppressed, BOXES, SCORES, grad=False),
    case("suppress_none", suppressed, BOXES[:0], SCORES[:0], grad=False),
    case(
        "suppress_threshold",
        lambda tf, t: tf.image.non_max_suppression(BOXES, SCORES, 2, t),
        np.float32(2),
        raises="InvalidArgumentError",
    ),
    case(
        "suppress_overlaps",
        lambda tf, o: tf.image.non_max_suppression_overlaps(o, SCORES, 9, 0.7),
        floats(12, 12, low=0, high=1),
    ),
    case("suppress_combined", combined, CLASS_BOXES, CLASS_SCORES, grad=False),
    case("draw", drawn, np.zeros((1, 12, 14, 4), np.float32), grad=False),
    case("distort", distorted),
]
