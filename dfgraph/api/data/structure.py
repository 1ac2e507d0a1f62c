"""The form of a dataset's elements: nested tuples and dicts, with a spec at each leaf.

Unlike elsewhere, a list is a leaf here: it stands for one tensor.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self

from dfgraph.api.toplevel.specs import IndexedSlicesSpec, TensorArraySpec
from dfgraph.core import nest
from dfgraph.core.composites import IndexedSlices, SparseTensor, SparseTensorValue
from dfgraph.core.shapes import TensorShape, as_dims
from dfgraph.ops import array, parsing
from dfgraph.ops.kit import (
    Dim,
    Dims,
    DType,
    Tensor,
    apply,
    apply_op,
    convert_to_tensor,
    dims,
    dtypes,
)
from dfgraph.ops.lists.elements import with_leading
from dfgraph.ops.lists.tensor_array import TensorArray

Structure = Any


@dataclass(frozen=True)
class Spec:
    """The type and shape of one component. In a dataset's ops it travels as one tensor."""

    dtype: Any
    dims: Dims

    value_type: ClassVar[type] = Tensor

    @property
    def shape(self) -> Any:
        return TensorShape(self.dims)

    def carrier(self) -> tuple[DType, Dims]:
        """Return the type and shape of the tensor that it travels as."""
        return self.dtype, self.dims

    def decode(self, tensor: Tensor) -> Any:
        tensor.set_shape(self.dims)
        return tensor

    def batched(self, size: Dim) -> Self:
        return replace(self, dims=with_leading(size, self.dims))

    def unbatched(self) -> Self:
        if self.dims == ():
            raise ValueError("Only components of rank 1 or more can be sliced or unbatched.")
        return replace(self, dims=self.dims and self.dims[1:])


@dataclass(frozen=True)
class SparseSpec(Spec):
    """A sparse tensor travels as three strings, with a leading axis for each batching since."""

    batchings: int = 0

    value_type = SparseTensor

    def carrier(self) -> tuple[DType, Dims]:
        return dtypes.string, (*[None] * self.batchings, 3)

    def decode(self, tensor: Tensor) -> SparseTensor:
        rows = parsing.deserialize_many_sparse(array.reshape(tensor, [-1, 3]), self.dtype)
        indices, shape = rows.indices, rows.dense_shape
        if self.batchings == 0:
            indices, shape = indices[:, 1:], shape[1:]
        elif self.batchings > 1:
            wanted = array.concat([array.shape(tensor, out_type=dtypes.int64)[:-1], shape[1:]], 0)
            indices, shape = apply_op("SparseReshape", indices, shape, wanted).outputs
        if self.dims is not None:
            indices.set_shape([None, len(self.dims)])
            shape.set_shape([len(self.dims)])
        return SparseTensor(indices, rows.values, shape)

    def batched(self, size: Dim) -> Self:
        return replace(super().batched(size), batchings=self.batchings + 1)

    def unbatched(self) -> Self:
        return replace(super().unbatched(), batchings=self.batchings - 1)


class VariantSpec(Spec):
    """A component that travels as one variant."""

    def carrier(self) -> tuple[DType, Dims]:
        return dtypes.variant, ()

    def batched(self, size: Dim) -> NoReturn:
        raise TypeError(f"{self.value_type.__name__} components cannot be batched.")

    def unbatched(self) -> NoReturn:
        raise TypeError(f"{self.value_type.__name__} components cannot be sliced or unbatched.")


def _unpacked(optional: Tensor, *parts: tuple[DType, Dims]) -> Sequence[Tensor]:
    types, shapes = zip(*parts, strict=True)
    return apply_op("OptionalGetValue", optional, output_types=types, output_shapes=shapes).outputs


@dataclass(frozen=True)
class _ArraySpec(VariantSpec):
    """A `TensorArray` travels stacked. `dims` are those of an element."""

    dynamic_size: bool

    value_type = TensorArray

    def decode(self, tensor: Tensor) -> TensorArray:
        (rows,) = _unpacked(tensor, (self.dtype, with_leading(None, self.dims)))
        size = array.shape(rows)[0]
        empty = TensorArray(self.dtype, size, self.dynamic_size, False, element_shape=self.dims)
        return empty.unstack(rows)


@dataclass(frozen=True)
class _SlicesSpec(VariantSpec):
    index_types: tuple[DType, ...]
    """Those of the indices, and of the dense shape if there is one."""

    value_type = IndexedSlices

    def decode(self, tensor: Tensor) -> IndexedSlices:
        rows = self.dtype, self.dims and (None, *self.dims[1:])
        return IndexedSlices(*_unpacked(tensor, rows, *[(x, (None,)) for x in self.index_types]))


class Component:
    """A leaf that says itself how it travels: a dataset or an optional."""

    def encoded(self) -> tuple[Spec, Tensor]:
        raise NotImplementedError


def _is_branch(value: object) -> bool:
    return isinstance(value, tuple | Mapping) and not isinstance(value, SparseTensorValue)


def leaves_along(structure: Structure, values: Any) -> list[Any]:
    """Return what `values` has at each leaf of `structure`, however that is nested in turn."""
    if not _is_branch(structure):
        return [values]
    alike = nest.is_nested(values) and len(values) == len(structure)
    if isinstance(structure, Mapping) or isinstance(values, Mapping):
        both = isinstance(structure, Mapping) and isinstance(values, Mapping)
        alike = both and set(structure) == set(values)
    if not alike:
        raise TypeError(f"Expected a value nested like {structure}, got {values!r}.")
    pairs = zip(nest.children(structure), nest.children(values), strict=True)
    return [leaf for pair in pairs for leaf in leaves_along(*pair)]


def leaves(structure: Structure) -> list[Any]:
    return leaves_along(structure, structure)


def packed(structure: Structure, items: Iterable[Any]) -> Structure:
    """Return `structure` with `items` at its leaves."""
    remaining = iter(items)

    def fill(part: Any) -> Any:
        if not _is_branch(part):
            return next(remaining)
        filled = list(map(fill, nest.children(part)))
        level = dict.fromkeys(part) if isinstance(part, Mapping) else part
        if isinstance(level, dict):
            return nest.refill(level, iter(filled))
        return type(part)(*filled) if hasattr(part, "_fields") else tuple(filled)

    return fill(structure)


def mapped(function: Callable[[Any], Any], structure: Structure) -> Structure:
    return packed(structure, map(function, leaves(structure)))


def encode(value: Any, by_rows: bool = False) -> tuple[Structure, list[Tensor]]:
    """Return the specs of an element and the tensors that it travels as.

    With `by_rows`, each row of those tensors stands for a row of its component.
    """
    pairs = [_encode_leaf(leaf, i, by_rows) for i, leaf in enumerate(leaves(value))]
    return packed(value, [spec for spec, _ in pairs]), [tensor for _, tensor in pairs]


def _encode_leaf(leaf: Any, index: int, by_rows: bool) -> tuple[Spec, Tensor]:
    if isinstance(leaf, Component):
        return leaf.encoded()
    if isinstance(leaf, SparseTensor | SparseTensorValue):
        sparse = leaf if isinstance(leaf, SparseTensor) else SparseTensor.from_value(leaf)
        serialize = parsing.serialize_many_sparse if by_rows else parsing.serialize_sparse
        return SparseSpec(sparse.dtype, as_dims(sparse.shape), int(by_rows)), serialize(sparse)
    if isinstance(leaf, TensorArray):
        return from_specs(TensorArraySpec.from_value(leaf)), apply(
            "OptionalFromValue", [leaf.stack()]
        )
    if isinstance(leaf, IndexedSlices):
        parts = apply("OptionalFromValue", leaf.components())
        return from_specs(IndexedSlicesSpec.from_value(leaf)), parts
    tensor = convert_to_tensor(leaf, name=f"component_{index}")
    return Spec(tensor.dtype.base_dtype, tensor.dims), tensor


def decode(structure: Structure, tensors: Iterable[Tensor]) -> Any:
    """Return the element that travelled as `tensors`."""
    pairs = zip(leaves(structure), tensors, strict=True)
    return packed(structure, [spec.decode(tensor) for spec, tensor in pairs])


def attrs(structure: Structure) -> dict[str, Any]:
    """Return the attributes that tell an op the form of the elements."""
    carriers = [spec.carrier() for spec in leaves(structure)]
    return {
        "output_types": [dtype for dtype, _ in carriers],
        "output_shapes": [shape for _, shape in carriers],
    }


def declared(types: Any, shapes: Any = None, classes: Any = None) -> Structure:
    """Return the specs that `output_types`, `output_shapes` and `output_classes` describe."""
    kinds = leaves(types)
    sizes, wrappers = (
        [None] * len(kinds) if each is None else leaves_along(types, each)
        for each in (shapes, classes)
    )
    specs = [
        (SparseSpec if wrapper is SparseTensor else Spec)(dtypes.as_dtype(kind), as_dims(size))
        for kind, size, wrapper in zip(kinds, sizes, wrappers, strict=True)
    ]
    return packed(types, specs)


def from_specs(specs: Structure) -> Structure:
    """Return the specs that `tf.TensorSpec` objects and their kin describe."""

    def inner(x: Any) -> Any:
        if isinstance(x, TensorArraySpec):
            return _ArraySpec(x.dtype, as_dims(x.shape), bool(x.dynamic_size))
        if isinstance(x, IndexedSlicesSpec):
            return _SlicesSpec(x.dtype, as_dims(x.shape), x.index_types)
        return x if isinstance(x, Spec) else declared(x.dtype, x.shape, x.value_type)

    return mapped(inner, specs)


def relaxed(first: Structure, second: Structure) -> Structure:
    """Return the specs that cover elements of both forms, which may differ only in shapes."""
    pairs = list(zip(leaves(first), leaves_along(first, second), strict=True))
    if any(type(a) is not type(b) or a.dtype != b.dtype for a, b in pairs):
        types = [mapped(lambda spec: spec.dtype, each) for each in (first, second)]
        raise TypeError(f"The elements have different types: {types[0]} and {types[1]}")
    return packed(first, [replace(a, dims=dims.relax(a.dims, b.dims)) for a, b in pairs])


class HasElements:
    """A dataset or an iterator: the form of its elements, one aspect at a time."""

    element_spec: Structure

    @property
    def output_types(self) -> Any:
        return mapped(lambda spec: spec.dtype, self.element_spec)

    @property
    def output_shapes(self) -> Any:
        return mapped(lambda spec: spec.shape, self.element_spec)

    @property
    def output_classes(self) -> Any:
        return mapped(lambda spec: spec.value_type, self.element_spec)
