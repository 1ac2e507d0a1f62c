"""Setting up TensorBoard's dashboards."""

from dfgraph.contrib.tensorboard.plugins import projector

__all__ = ["projector"]
