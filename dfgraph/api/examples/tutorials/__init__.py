"""The helpers of TensorFlow's own tutorials."""

from dfgraph.api.examples.tutorials import mnist

__all__ = ["mnist"]
