"""`tf.version`. Under `dfg exec`, `VERSION` is that of the TensorFlow that dfgraph follows."""

from dfgraph import GRAPH_DEF_VERSION, VERSION

__all__ = ["GRAPH_DEF_VERSION", "VERSION"]
