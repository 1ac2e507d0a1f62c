"""`InputSpec`: what a layer asks of an input."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields

from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.shapes import Dimension, ShapeLike, as_dims
from dfgraph.core.tensor import Tensor


@dataclass
class InputSpec:
    """Assign one to a layer's `input_spec`, or one for each input. `axes` gives sizes by axis."""

    dtype: DTypeLike = None
    shape: ShapeLike = None
    ndim: int | None = None
    max_ndim: int | None = None
    min_ndim: int | None = None
    axes: Mapping[int, int | None] | None = None

    def __post_init__(self) -> None:
        if (sizes := as_dims(self.shape)) is not None:
            self.ndim = len(sizes)

    def fits(self, x: Tensor) -> bool:
        """Whether `x` is as asked. An unknown size passes, but an unknown rank does not."""
        if self.dtype is not None and x.dtype.base_dtype != self.dtype:
            return False
        if x.rank is None:
            return self.ndim is None and self.max_ndim is None and self.min_ndim is None
        return (
            self.ndim in (None, x.rank)
            and (self.min_ndim or 0) <= x.rank <= (self.max_ndim or x.rank)
            and x.shape.is_compatible_with(self.shape)
            and all(
                Dimension(n).is_compatible_with(x.shape[axis])
                for axis, n in (self.axes or {}).items()
            )
        )

    def __repr__(self) -> str:
        given = ((each.name, getattr(self, each.name)) for each in fields(self))
        return f"InputSpec({', '.join(f'{name}={x}' for name, x in given if x is not None)})"
