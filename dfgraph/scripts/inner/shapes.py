"""`tensor_shape`, `tensor_util`, and what other modules have about shapes."""

from __future__ import annotations

import dfgraph as tf
from dfgraph.api.compat import dimension_value as dimension_value
from dfgraph.core import dims
from dfgraph.core.shapes import Dimension, ShapeLike, TensorShape, as_dims
from dfgraph.core.shapes import dimension_at_index as dimension_at_index
from dfgraph.core.static import constant_dims
from dfgraph.core.tensor import Tensor

MakeNdarray = tf.make_ndarray
as_dimension = Dimension
as_shape = TensorShape
_tensor_shape_tensor_conversion_function = tf.convert_to_tensor


def constant_value(tensor: object, partial: bool = False) -> object:
    """Return the value of a tensor if it is known without a session, and otherwise None."""
    return tf.get_static_value(tensor)


def constant_value_as_shape(tensor: Tensor) -> TensorShape:
    """Return what is known of the sizes that a vector holds."""
    return TensorShape(constant_dims(tensor))


def shape_internal(
    input: object, name: str | None = None, optimize: bool = True, out_type: tf.DType = tf.int32
) -> Tensor:
    return tf.shape(input, name, out_type)


def TensorShapeProtoToList(shape: ShapeLike) -> list[int]:
    """Return the sizes in a message, with -1 for unknown ones."""
    return [each.size for each in shape.dim]


def broadcast_shape(shape_x: ShapeLike, shape_y: ShapeLike) -> TensorShape:
    """Return the shape that both broadcast to."""
    return TensorShape(dims.broadcast(as_dims(shape_x), as_dims(shape_y)))


def unknown_shape(ndims: int | None = None, rank: int | None = None) -> TensorShape:
    """Return a shape whose sizes are unknown, and without an argument its rank too."""
    count = rank if ndims is None else ndims
    return TensorShape(None if count is None else [None] * count)


def scalar() -> TensorShape:
    """Return the shape of a scalar."""
    return TensorShape([])


def vector(length: int | None) -> TensorShape:
    """Return the shape of a vector."""
    return TensorShape([length])


def matrix(rows: int | None, cols: int | None) -> TensorShape:
    """Return the shape of a matrix."""
    return TensorShape([rows, cols])
