"""Decoding, resizing, recolouring and cropping images. `tf.image` has the functions."""

from dfgraph.ops.image import boxes as boxes
from dfgraph.ops.image import codecs as codecs
from dfgraph.ops.image import color as color
from dfgraph.ops.image import crops as crops
from dfgraph.ops.image import non_max_suppression as non_max_suppression
from dfgraph.ops.image import resize as resize
from dfgraph.ops.image import warping as warping

__all__: list[str] = []
