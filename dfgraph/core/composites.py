"""Values made of several tensors: `SparseTensor` and `IndexedSlices`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from dfgraph.core import dims as dim_math
from dfgraph.core import dtypes
from dfgraph.core.building import apply, convert_to_tensor
from dfgraph.core.default_graph import name_scope
from dfgraph.core.default_stacks import Runner, run_in_session
from dfgraph.core.dtypes import DType
from dfgraph.core.graph import Graph
from dfgraph.core.operators import Operand
from dfgraph.core.shapes import TensorShape
from dfgraph.core.static import constant_dims
from dfgraph.core.tensor import Operation, Tensor, TensorLike


class SparseTensorValue(NamedTuple):
    """What fetching a `SparseTensor` gives, and what feeding one takes."""

    indices: Any
    values: Any
    dense_shape: Any


class IndexedSlicesValue(NamedTuple):
    """What fetching `IndexedSlices` gives."""

    values: Any
    indices: Any
    dense_shape: Any


class Composite:
    """Several tensors that are fed and fetched as one value."""

    values: Tensor

    def components(self) -> list[Tensor]:
        """Return the tensors, in the order of the fields of the fetched value."""
        raise NotImplementedError

    def with_components(self, tensors: Sequence[Tensor]) -> Self:
        """Return a value of this kind that is made of other tensors."""
        return type(self)(*tensors)

    def assemble(self, arrays: Sequence[Any]) -> Any:
        """Return the fetched value, given the value of each component."""
        raise NotImplementedError

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def graph(self) -> Graph:
        return self.values.graph

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def name(self) -> str:
        return self.values.name

    @property
    def device(self) -> str:
        return self.values.device

    def consumers(self) -> list[Operation]:
        """Return the operations that read any of the tensors."""
        return list(dict.fromkeys(x for each in self.components() for x in each.consumers()))

    def eval(self, feed_dict: Any = None, session: Runner | None = None) -> Any:
        return run_in_session(self, feed_dict, session)


class SparseTensor(Composite):
    """A tensor of shape `dense_shape` that is zero except for `values` at `indices`."""

    def __init__(
        self,
        indices: TensorLike,
        values: TensorLike,
        dense_shape: TensorLike = None,
        shape: TensorLike = None,
    ) -> None:
        dense_shape = shape if dense_shape is None else dense_shape
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, "dense_shape")
        count, rank = dim_math.with_rank(self.indices.dims, 2, "indices")
        dim_math.merge(self.values.dims, (count,))
        dim_math.merge(self.dense_shape.dims, (rank,))

    @classmethod
    def from_value(cls, sparse_tensor_value: SparseTensorValue | SparseTensor) -> SparseTensor:
        value = sparse_tensor_value
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(constant_dims(self.dense_shape))

    def get_shape(self) -> TensorShape:
        return self.shape

    def components(self) -> list[Tensor]:
        return [self.indices, self.values, self.dense_shape]

    def assemble(self, arrays: Sequence[Any]) -> SparseTensorValue:
        return SparseTensorValue(*arrays)

    def __str__(self) -> str:
        parts = f"indices={self.indices}, values={self.values}, dense_shape={self.dense_shape}"
        return f"SparseTensor({parts})"


class IndexedSlices(Composite, Operand):
    """A tensor that is zero except for some rows: the gradient of a gather.

    Repeated indices add up. An op that takes it as an input gets the dense tensor.
    """

    def __init__(self, values: Tensor, indices: Tensor, dense_shape: Tensor | None = None) -> None:
        self.values = values
        self.indices = indices
        self.dense_shape = dense_shape

    def as_tensor(self, as_ref: bool = False) -> Tensor:
        if self.dense_shape is None:
            raise ValueError(f"{self} cannot be made dense without a dense_shape")
        return apply("UnsortedSegmentSum", self.values, self.indices, self.dense_shape[0])

    def components(self) -> list[Tensor]:
        shape = [] if self.dense_shape is None else [self.dense_shape]
        return [self.values, self.indices, *shape]

    def assemble(self, arrays: Sequence[Any]) -> IndexedSlicesValue:
        return IndexedSlicesValue(arrays[0], arrays[1], arrays[2] if len(arrays) > 2 else None)

    def __neg__(self) -> IndexedSlices:  # type: ignore[override]
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def __str__(self) -> str:
        return f"IndexedSlices(indices={self.indices}, values={self.values})"


def values_of(grad: Tensor | IndexedSlices) -> Tensor:
    """Return the rows that a sparse gradient has, or a dense one as it is."""
    return grad.values if isinstance(grad, IndexedSlices) else grad
