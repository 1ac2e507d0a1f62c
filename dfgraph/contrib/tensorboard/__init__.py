"""`tf.contrib.tensorboard`."""

from dfgraph.contrib.tensorboard import plugins

__all__ = ["plugins"]
