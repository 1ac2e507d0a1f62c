"""`tf.contrib.tensorboard`."""

from dfgraph.api.contrib.tensorboard import plugins

__all__ = ["plugins"]
