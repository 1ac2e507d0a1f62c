"""Cross-entropies, sampled losses and CTC."""

import numpy as np

from tests.ops.harness import Steps, case, floats

LOGITS, CHANCES = floats(3, 4), floats(3, 4, low=0, high=1, seed=1)
SHARES = CHANCES / CHANCES.sum(1, keepdims=True)
TRUE = np.array([[1, 8], [0, 3], [3, 3]], np.int64)
FRAMES, LENGTHS = floats(6, 3, 4), [6, 4, 5]
TIES = np.array([[1, 1, 0], [0, 1, 2], [np.nan, 0, 1], [0, 2, 1], [3, 2, 1]], np.float32)


def sampler(name, unique, size):
    def build(tf, true):
        sample = getattr(tf.nn, f"{name}_candidate_sampler")(true, 2, 7, unique, size, seed=4)
        return Steps([sample, sample])

    return case(f"{name}_{unique}_{size}", build, TRUE)


def fixed_unigram(tf, true):
    """Only the counts are compared, as TensorFlow draws from the same weights in another way."""
    options = {"distortion": 0.75, "num_reserved_ids": 1, "unigrams": [5, 1, 2, 9, 4, 4, 1, 3]}
    return tf.nn.fixed_unigram_candidate_sampler(true, 2, 5, False, 9, seed=1, **options)[1]


def sampled_loss(name, remove_hits):
    def build(tf, weights, biases, inputs):
        sample = [3, 5, 1], floats(3, 2, low=0.1, high=1), floats(3, low=0.1, high=1)
        labels = tf.constant([[1, 8], [0, 3], [2, 4]], tf.int64)
        return getattr(tf.nn, name)(weights, biases, labels, inputs, 3, 9, 2, sample, remove_hits)

    return case(f"{name}_{remove_hits}", build, floats(9, 4), floats(9), LOGITS)


def ctc(name, rows, lengths=LENGTHS, raises=None, grad=True, **options):
    def build(tf, frames):
        places = [[row, column] for row, each in enumerate(rows) for column in range(len(each))]
        labels = tf.SparseTensor(places, [label for row in rows for label in row], [3, 6])
        loss = tf.nn.ctc_loss(labels, frames, lengths, **options)
        return [loss, loss.op.outputs[1]] if not grad else loss

    return case(f"ctc_{name}", build, FRAMES, raises=raises, grad=grad)


LABELS = [[0, 0, 2], [1], [2, 1, 1]]
CASES = [
    case("l2_loss", lambda tf, x: tf.nn.l2_loss(x), LOGITS),
    case(
        "softmax",
        lambda tf, x: tf.nn.softmax_cross_entropy_with_logits(logits=x, labels=SHARES),
        LOGITS,
    ),
    case(
        "softmax_axis",
        lambda tf, x: tf.nn.softmax_cross_entropy_with_logits_v2(SHARES.T[None], x, 1),
        floats(1, 4, 3),
    ),
    case(
        "sparse",
        lambda tf, x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(logits=x, labels=y),
        floats(3, 2, 9),
        TRUE,
    ),
    case(
        "label_out_of_range",
        lambda tf, x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(logits=x, labels=y),
        LOGITS,
        [0, 4, 1],
        raises="InvalidArgumentError",
    ),
    case(
        "sigmoid",
        lambda tf, x, z: tf.nn.sigmoid_cross_entropy_with_logits(logits=x, labels=z),
        LOGITS,
        CHANCES,
    ),
    case(
        "weighted",
        lambda tf, x, z: tf.nn.weighted_cross_entropy_with_logits(z, x, 3.0),
        LOGITS,
        CHANCES,
    ),
    case(
        "poisson",
        lambda tf, x, z: [tf.nn.log_poisson_loss(z, x, full) for full in (False, True)],
        LOGITS,
        CHANCES * 5,
    ),
    case("in_top_k", lambda tf, x: [tf.nn.in_top_k(x, [1, 0, 2, 2, 7], k) for k in (1, 2)], TIES),
    case(
        "in_top_k_v1",
        lambda tf, x: tf.raw_ops.InTopK(predictions=x, targets=[0, 3, 1], k=2),
        LOGITS,
    ),
    *[
        sampler(name, unique, size)
        for name in ("uniform", "log_uniform", "learned_unigram")
        for unique, size in ((True, 9), (False, 1000), (True, 16))
    ],
    case("fixed_unigram", fixed_unigram, TRUE),
    case("all_candidates", lambda tf, true: tf.nn.all_candidate_sampler(true, 2, 9, True), TRUE),
    case(
        "too_few_classes",
        lambda tf, true: tf.nn.uniform_candidate_sampler(true, 2, 10, True, 9),
        TRUE,
        raises="InvalidArgumentError",
    ),
    case("hits", lambda tf, true: tf.nn.compute_accidental_hits(true, [3, 5, 1, 3], 2), TRUE),
    *[
        sampled_loss(name, hits)
        for name in ("nce_loss", "sampled_softmax_loss")
        for hits in (False, True)
    ],
    case(
        "ctc_dense",
        lambda tf, x: tf.nn.ctc_loss_v2([[1, 1, 3], [2, 0, 0], [3, 1, 0]], x, [3, 1, 2], LENGTHS),
        FRAMES,
        tolerance=1e-4,
    ),
    ctc("loss", LABELS),
    ctc("gradient", LABELS, grad=False),
    ctc("unmerged", LABELS, grad=False, ctc_merge_repeated=False),
    ctc("collapsed", LABELS, grad=False, preprocess_collapse_repeated=True),
    ctc(
        "no_frames", [[0], [1], [2]], [6, 4, 0], grad=False, ignore_longer_outputs_than_inputs=True
    ),
    ctc("padded", [[0], [1, 3], [2]], grad=False),
    ctc("impossible", LABELS, [3, 4, 2], grad=False, ignore_longer_outputs_than_inputs=True),
    ctc("too_short", LABELS, [2, 4, 5], raises="InvalidArgumentError"),
    ctc("blank_label", [[3, 1], [1], [2]], raises="InvalidArgumentError"),
    case(
        "greedy",
        lambda tf, x: [tf.nn.ctc_greedy_decoder(x, LENGTHS, merge) for merge in (True, False)],
        FRAMES,
        grad=False,
    ),
    case(
        "beam",
        lambda tf, x: tf.nn.ctc_beam_search_decoder(x, LENGTHS, top_paths=3),
        FRAMES,
        grad=False,
    ),
    case(
        "narrow_beam",
        lambda tf, x: tf.nn.ctc_beam_search_decoder_v2(x, LENGTHS, 4, 2),
        FRAMES,
        grad=False,
    ),
]
