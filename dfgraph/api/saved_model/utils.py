"""`tf.saved_model.utils`: tensors to and from the messages that signatures list."""

from dfgraph.formats.tensor_infos import build_tensor_info, get_tensor_from_tensor_info

__all__ = ["build_tensor_info", "get_tensor_from_tensor_info"]
