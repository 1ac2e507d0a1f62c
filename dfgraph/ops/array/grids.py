"""Coordinates on a grid."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.array.arguments import int_vector
from dfgraph.ops.array.reshaping import broadcast_to, reshape
from dfgraph.ops.kit import (
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    dims,
    index_type,
    name_scope,
    no_gradient,
    op,
)


def meshgrid(
    *args: TensorLike, indexing: str = "xy", name: str | None = "meshgrid"
) -> list[Tensor]:
    """Return each vector spread over the grid of them all. "xy" swaps the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', got {indexing!r}")
    axes = list(range(len(args)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    with name_scope(name, "meshgrid", args):
        lines = [
            reshape(vector, [-1 if each == axis else 1 for each in range(len(args))])
            for vector, axis in zip(args, axes, strict=True)
        ]
        # Measured in the run: a fed constant can change a length that seemed to be known.
        sizes = [apply("Size", lines[axis]) for axis in axes]
        return [broadcast_to(line, sizes, "mul") for line in lines]


@op("UnravelIndex", inputs="indices:Tidx dims:Tidx", outputs="output:Tidx")
class UnravelIndex(Op):
    Tidx: DType = index_type()

    allocates_outputs = True
    grad = no_gradient

    def infer_shape(self, indices: Tensor, sizes: Tensor) -> Dims:
        return None if indices.dims is None else dims.with_rank(sizes.dims, 1) + indices.dims

    def kernel(self) -> Kernel:
        return lambda indices, sizes: np.array(
            np.unravel_index(indices, int_vector(sizes, "dims")), indices.dtype
        )


def unravel_index(indices: TensorLike, dims: TensorLike, name: str | None = None) -> Tensor:
    """Return the coordinates, a row per axis, of flat positions in a tensor of shape `dims`."""
    return apply(UnravelIndex, indices, dims, name=name)
