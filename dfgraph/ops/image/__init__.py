"""Resizing images. `tf.image` has the functions."""

from dfgraph.ops.image import resize as resize

__all__: list[str] = []
