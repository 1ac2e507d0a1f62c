"""`tf.contrib.staging`: holding tensors between runs."""

from dfgraph.ops.queues.staging import StagingArea

__all__ = ["StagingArea"]
