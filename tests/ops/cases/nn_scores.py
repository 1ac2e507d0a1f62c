"""`tf.losses` and `tf.metrics`."""

import numpy as np

from tests.ops.harness import Steps, case, floats, ints

CHANCES, WEIGHTS = floats(6, 4, low=0.05, high=0.95), np.float32([[1], [0], [2], [0.5], [1], [3]])
TRUTH, GUESSES = ints(6, 4, low=0, high=2), ints(6, 4, low=0, high=2, seed=1)
TARGETS = floats(6, 4, seed=1)
CLASSES, OTHERS = (ints(6, 2, low=0, high=4, dtype=np.int64, seed=seed) for seed in (0, 1))
OUTCOMES = [
    "true_positives",
    "false_positives",
    "true_negatives",
    "false_negatives",
    "precision",
    "recall",
]


def loss(name, labels, weights=WEIGHTS, **options):
    def build(tf, x):
        function = getattr(tf.losses, name)
        reductions = sorted(set(tf.losses.Reduction.all()))
        each = [
            function(labels, x, weights=weights, reduction=how, **options) for how in reductions
        ]
        return [each, function(labels, x, weights=0.5, **options)]

    return case(name, build, CHANCES)


def metric(name, *inputs, label="", weights=WEIGHTS, **options):
    """Read the metric before any batch, and after a plain and a weighted version have had two."""

    def build(tf, *tensors):
        pairs = [
            getattr(tf.metrics, name)(*tensors, weights=each, **options)
            for each in (None, tf.constant(weights))
        ]
        values, updates = zip(*pairs, strict=True)
        return Steps([tf.local_variables_initializer(), values, updates, updates, values])

    return case(f"metric_{name}{label}", build, *inputs, grad=False)


def sparse_labels(tf, scores):
    labels = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [2, 0]], np.int64([0, 3, 2, 1]), [3, 2])
    functions = tf.metrics.precision_at_k, tf.metrics.recall_at_k, tf.metrics.average_precision_at_k
    updates = [function(labels, scores, 2)[1] for function in functions]
    return Steps([tf.local_variables_initializer(), updates])


CASES = [
    *[loss(name, TARGETS) for name in ("absolute_difference", "mean_squared_error")],
    *[loss(name, TRUTH) for name in ("hinge_loss", "log_loss")],
    loss("huber_loss", TARGETS, delta=0.7),
    loss("cosine_distance", TARGETS, axis=1),
    loss("sigmoid_cross_entropy", TRUTH, label_smoothing=0.2),
    loss("softmax_cross_entropy", np.eye(4)[CLASSES[:, 0]], WEIGHTS[:, 0], label_smoothing=0.2),
    loss("sparse_softmax_cross_entropy", CLASSES[:, :1]),
    case(
        "pairwise",
        lambda tf, x: [
            tf.losses.mean_pairwise_squared_error(TARGETS, x, w) for w in (2.0, WEIGHTS)
        ],
        CHANCES,
    ),
    case(
        "wrong_weights",
        lambda tf, x: tf.losses.mean_squared_error(x, x, [1.0] * 4),
        CHANCES,
        raises="ValueError",
    ),
    case(
        "wrong_labels", lambda tf, x: tf.losses.log_loss(TRUTH[0], x), CHANCES, raises="ValueError"
    ),
    metric("mean", CHANCES),
    metric("mean_tensor", CHANCES),
    metric("percentage_below", CHANCES, threshold=0.4),
    *[metric(name, TRUTH, GUESSES) for name in ("accuracy", *OUTCOMES)],
    metric("accuracy", TRUTH[:, :1], GUESSES[:, 0], label="_squeezed"),
    *[metric(f"{name}_at_thresholds", TRUTH, CHANCES, thresholds=[0.2, 0.6]) for name in OUTCOMES],
    *[
        metric(f"{name}_error", TARGETS, CHANCES)
        for name in ("mean_absolute", "mean_squared", "root_mean_squared")
    ],
    metric("mean_relative_error", TARGETS, CHANCES, TRUTH.astype(np.float32)),
    metric("mean_cosine_distance", TARGETS, CHANCES, dim=1),
    *[
        metric(
            "auc",
            TRUTH,
            CHANCES,
            label=f"_{curve}_{how}",
            curve=curve,
            summation_method=how,
            num_thresholds=9,
        )
        for curve in ("ROC", "PR")
        for how in ("trapezoidal", "minoring", "majoring", "careful_interpolation")
    ],
    metric("sensitivity_at_specificity", TRUTH, CHANCES, specificity=0.6),
    metric("specificity_at_sensitivity", TRUTH, CHANCES, sensitivity=0.6),
    *[
        metric(name, CLASSES, OTHERS, num_classes=5, weights=WEIGHTS.repeat(2, 1))
        for name in ("mean_iou", "mean_per_class_accuracy")
    ],
    *[
        metric(f"{name}_at_k", labels, CHANCES, label=f"_{labels.ndim}", k=2, weights=WEIGHTS[:, 0])
        for name in ("precision", "recall", "average_precision")
        for labels in (CLASSES, CLASSES[:, 0])
    ],
    *[
        metric(f"{name}_at_k", CLASSES, CHANCES, label="_class", k=2, class_id=1, weights=2.0)
        for name in ("precision", "recall")
    ],
    case("sparse_labels", sparse_labels, CHANCES[:3], grad=False),
]
