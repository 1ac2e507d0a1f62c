"""Setting up TensorBoard's dashboards."""

from dfgraph.api.contrib.tensorboard.plugins import projector

__all__ = ["projector"]
