"""Checks of the arguments of composite functions, which may be known only at run time."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import (
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_ints,
    constant_value,
    convert_to_tensor,
)


def checked(x: TensorLike, holds: TensorLike, message: str, *shown: TensorLike) -> Tensor:
    """Return `x` if all of `holds` is true. The error comes now if that is known, or from a run."""
    tensor = convert_to_tensor(x)
    known = constant_value(holds) if isinstance(holds, Tensor) else holds
    if known is not None and not np.all(known):
        values = (constant_value(each) if isinstance(each, Tensor) else each for each in shown)
        raise ValueError(" ".join([message, *map(str, values)]))
    if not isinstance(holds, Tensor):
        return tensor
    everywhere = apply("All", apply("Reshape", holds, [-1], name="flat"), 0)
    check = apply_op("Assert", everywhere, [message, *shown], summarize=-1)
    with tensor.graph.control_dependencies([check]):
        return apply("Identity", tensor, name="checked")


def checked_shape(x: Tensor, shape: TensorLike, message: str) -> Tensor:
    """Return `x`, which must have exactly this shape."""
    shape = convert_to_tensor(shape)
    if x.dims is not None and constant_ints(shape) == x.dims:
        return x
    actual = apply("Shape", x, out_type=shape.dtype)
    # With the rank in front, shapes of different ranks can neither broadcast nor agree.
    ranked = [
        apply("ConcatV2", [apply("Shape", each, out_type=shape.dtype), each], 0)
        for each in (actual, shape)
    ]
    same = apply("Equal", *ranked, incompatible_shape_error=False)
    return checked(x, same, f"{message}; expected and actual shapes:", shape, actual)


def from_front(index: TensorLike, count: TensorLike, what: str) -> Tensor:
    """Return an index among `count`, such as an axis, counted from the front."""
    index = convert_to_tensor(index, name="index")
    count = apply("Cast", count, DstT=index.dtype, name="choices")
    message = f"{what} is out of range; it and the number of choices:"
    index = checked(index, (-count <= index) & (index < count), message, index, count)
    return apply("FloorMod", index, count)
