"""The MNIST digits."""

from dfgraph.api.examples.tutorials.mnist import input_data

__all__ = ["input_data"]
