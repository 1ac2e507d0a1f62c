"""`tf.contrib.training`: typed settings, buckets of sequences, and loops of evaluation."""

from dfgraph.api.contrib.layers.optimizers import add_gradients_summaries, multiply_gradients
from dfgraph.api.contrib.training.bucketing import bucket, bucket_by_sequence_length
from dfgraph.api.contrib.training.hparams import HParams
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
    "evaluate_once",
    "evaluate_repeatedly",
    "get_or_create_eval_step",
    "multiply_gradients",
]

declare_namespace(__name__)
