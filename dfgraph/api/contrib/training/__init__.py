"""`tf.contrib.training`: typed settings, buckets of sequences, and loops that train or evaluate."""

from dfgraph.api.contrib.layers.optimizers import add_gradients_summaries, multiply_gradients
from dfgraph.api.contrib.training.bucketing import bucket, bucket_by_sequence_length
from dfgraph.api.contrib.training.hparams import HParams
from dfgraph.api.contrib.training.loops import (
    clip_gradient_norms,
    clip_gradient_norms_fn,
    create_train_op,
    train,
)
from dfgraph.api.importing import declare_namespace
from dfgraph.api.train.supervision.evaluation import (
    StopAfterNEvalsHook,
    SummaryAtEndHook,
    evaluate_once,
    evaluate_repeatedly,
    get_or_create_eval_step,
)
from dfgraph.api.train.watching import checkpoints_iterator

__all__ = [
    "HParams",
    "StopAfterNEvalsHook",
    "SummaryAtEndHook",
    "add_gradients_summaries",
    "bucket",
    "bucket_by_sequence_length",
    "checkpoints_iterator",
    "clip_gradient_norms",
    "clip_gradient_norms_fn",
    "create_train_op",
    "evaluate_once",
    "evaluate_repeatedly",
    "get_or_create_eval_step",
    "multiply_gradients",
    "train",
]

declare_namespace(__name__)
