"""`tf.contrib.util`: arrays as messages."""

from dfgraph.api.toplevel.switches import get_static_value as constant_value
from dfgraph.api.toplevel.switches import make_ndarray, make_tensor_proto

__all__ = ["constant_value", "make_ndarray", "make_tensor_proto"]
