"""The helpers of TensorFlow's own tutorials."""

from dfgraph.examples.tutorials import mnist

__all__ = ["mnist"]
