"""`TensorShape` and `Dimension`: static shapes as programs see them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, overload

import numpy as np

from dfgraph.core import dims as dim_math
from dfgraph.core.dims import Dim, Dims, Ranked
from dfgraph_proto import TensorShapeProto
from dfgraph_proto.tensors import decode_shape, encode_shape

ShapeLike = Any
"""A `TensorShape`, a `TensorShapeProto`, a sequence of sizes, one size, or None."""


def as_dim(size: Any) -> Dim:
    """Return a size as an int, or None if it is unknown."""
    if isinstance(size, Dimension):
        return size.value
    if size is None:
        return None
    value = int(size)
    if value != size and not isinstance(size, str):
        raise ValueError(f"Ambiguous dimension: {size!r}")
    if value < 0:
        raise ValueError(f"Dimension {value} must be >= 0")
    return value


def as_dims(shape: ShapeLike) -> Dims:
    """Return any spelling of a static shape as a tuple, or None if its rank is unknown."""
    if shape is None:
        return None
    if isinstance(shape, TensorShape):
        return shape.sizes
    if isinstance(shape, TensorShapeProto):
        return decode_shape(shape)
    if isinstance(shape, str | bytes):
        raise TypeError(f"A shape is a list of sizes, got {shape!r}.")
    return tuple([as_dim(size) for size in (shape if np.iterable(shape) else [shape])])


def _arithmetic(combine: Callable[[int, int], int]) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        size = other.value if isinstance(other, Dimension) else other
        if size is not None and not isinstance(size, int | np.integer):
            return NotImplemented
        unknown = self.value is None or size is None
        return Dimension(None if unknown else combine(int(self), int(size or 0)))

    return method


def _comparison(compare: Callable[[Any, Any], bool]) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        size = other.value if isinstance(other, Dimension) else other
        if size is not None and not isinstance(size, int | float | np.number):
            return NotImplemented
        return None if self.value is None or size is None else bool(compare(self.value, size))

    return method


def _equality(compare: Callable[[Any, Any], bool]) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        try:
            size = as_dim(other)
        except (OverflowError, TypeError, ValueError):  # What is no size equals no size.
            return NotImplemented
        return None if self.value is None or size is None else compare(self.value, size)

    return method


class Dimension:
    """One size in a shape. Arithmetic on an unknown size is unknown; comparing it gives None."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value: Dim = as_dim(value)

    def is_compatible_with(self, other: Any) -> bool:
        return dim_math.compatible((self.value,), (as_dim(other),))

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def merge_with(self, other: Any) -> Dimension:
        return Dimension(dim_math.merge_dim(self.value, as_dim(other)))

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("an unknown dimension has no value; use tf.shape() to get it in a run")
        return self.value

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda size, other: other - size)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(lambda size, other: other // size)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(lambda size, other: other % size)
    __eq__ = _equality(operator.eq)
    __ne__ = _equality(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __hash__(self) -> int:
        return hash(self.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Dimension, (self.value,)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)


class TensorShape:
    """What is known of a tensor's shape before it is computed."""

    __slots__ = ("sizes",)

    gives_ints: ClassVar[bool] = False
    """Whether its items are plain numbers and None, as in TensorFlow 2."""

    def __init__(self, dims: ShapeLike) -> None:
        self.sizes: Dims = as_dims(dims)

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    @property
    def ndims(self) -> int | None:
        return self.rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self.sizes is None else list(map(Dimension, self.sizes))

    def as_list(self) -> list[Dim]:
        return list(self._ranked("as_list()"))

    def as_proto(self) -> TensorShapeProto:
        return encode_shape(self.sizes)

    def num_elements(self) -> Dim:
        return dim_math.product(self.sizes)

    def is_fully_defined(self) -> bool:
        return dim_math.fully_known(self.sizes)

    def is_compatible_with(self, other: ShapeLike) -> bool:
        return dim_math.compatible(self.sizes, as_dims(other))

    def merge_with(self, other: ShapeLike) -> TensorShape:
        return TensorShape(dim_math.merge(self.sizes, as_dims(other)))

    def most_specific_compatible_shape(self, other: ShapeLike) -> TensorShape:
        return TensorShape(dim_math.relax(self.sizes, as_dims(other)))

    def concatenate(self, other: ShapeLike) -> TensorShape:
        tail = as_dims(other)
        return TensorShape(None if self.sizes is None or tail is None else self.sizes + tail)

    def with_rank(self, rank: int) -> TensorShape:
        if self.sizes is not None and len(self.sizes) != rank:
            raise ValueError(f"Shape {self} must have rank {rank}")
        return TensorShape(dim_math.with_rank(self.sizes, rank))

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self.sizes is not None and len(self.sizes) < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self.sizes is not None and len(self.sizes) > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def assert_same_rank(self, other: ShapeLike) -> None:
        if (sizes := as_dims(other)) is not None:
            self.with_rank(len(sizes))

    def assert_is_compatible_with(self, other: ShapeLike) -> None:
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    def _ranked(self, action: str) -> Ranked:
        if self.sizes is None:
            raise ValueError(f"{action} is not defined on an unknown TensorShape.")
        return self.sizes

    @overload
    def __getitem__(self, key: int) -> Dimension: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Any:
        if isinstance(key, slice):
            return TensorShape(None if self.sizes is None else self.sizes[key])
        size = None if self.sizes is None else self.sizes[key]
        return size if self.gives_ints else Dimension(size)

    def __iter__(self) -> Iterator[Any]:
        sizes = self._ranked("iteration")
        return iter(sizes) if self.gives_ints else map(Dimension, sizes)

    def __len__(self) -> int:
        return len(self._ranked("len()"))

    def __bool__(self) -> bool:
        return self.sizes is not None

    def __add__(self, other: ShapeLike) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: ShapeLike) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        try:
            return self.sizes == as_dims(other)
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorShape, (self.dims,)

    def __repr__(self) -> str:
        return f"TensorShape({list(self) if self else None!r})"

    def __str__(self) -> str:
        if self.sizes is None:
            return "<unknown>"
        return f"({', '.join(map(str, self))}{',' if len(self) == 1 else ''})"


def dimension_value(dimension: Dimension | int | None) -> int | None:
    """Return the size that a `Dimension` or a plain number stands for."""
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """Return one `Dimension` of a shape. It is unknown if the rank is."""
    return Dimension(shape[index])
