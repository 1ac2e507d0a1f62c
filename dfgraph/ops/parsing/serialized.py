"""Dense and sparse tensors as `TensorProto` messages."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dfgraph.core.composites import SparseTensor
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    dims,
    dtypes,
    no_gradient,
    one_of,
    op,
)
from dfgraph.ops.parsing.columns import parse_messages
from dfgraph.ops.sparse.indices import check_parts, row_major_order
from dfgraph.ops.sparse.partitions import splits_of
from dfgraph.ops.sparse.tensors import SparseLike, parts_of
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import decode_tensor, encode_tensor

if TYPE_CHECKING:
    from dfgraph_proto import TensorProto


@op("SerializeTensor", inputs="tensor:T", outputs="serialized:string")
class SerializeTensor(Op):
    T: DType

    grad = no_gradient

    def infer_shape(self, tensor: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda tensor: np.array(_serialized(tensor, self.T), object)


def packed_message(array: Array, dtype: DType) -> TensorProto:
    """Return a message whose numbers are packed even if there is only one, as TensorFlow's are."""
    message = encode_tensor(np.asarray(array), dtype.as_datatype_enum)
    if array.size != 1 or dtype is dtypes.string:
        return message
    return type(message)(
        dtype=message.dtype, tensor_shape=message.tensor_shape, tensor_content=array.tobytes()
    )


def _serialized(array: Array, dtype: DType) -> bytes:
    data: bytes = packed_message(array, dtype).SerializeToString()
    return data


def _parsed(serialized: Array, dtype: DType) -> Iterator[Array]:
    for message in parse_messages("TensorProto", serialized):
        if message.dtype != dtype.as_datatype_enum:
            raise ValueError(
                f"the serialized tensor is {dtypes.from_enum(message.dtype).name}, not {dtype.name}"
            )
        yield decode_tensor(message)


@op("ParseTensor", inputs="serialized:string", outputs="output:out_type")
class ParseTensor(Op):
    out_type: DType

    grad = no_gradient

    def kernel(self) -> Kernel:
        def parse(serialized: Array) -> Array:
            dims.with_rank(serialized.shape, 0, "serialized")
            return next(_parsed(serialized, self.out_type))

        return parse


_SPARSE_INPUTS = "sparse_indices:int64 sparse_values:T sparse_shape:int64"
_SPARSE_OUTPUTS = "sparse_indices:int64 sparse_values:dtype sparse_shape:int64"
_CARRIERS = frozenset({dtypes.string, dtypes.variant})  # Either holds the same bytes in a run.


@op("SerializeSparse", inputs=_SPARSE_INPUTS, outputs="serialized_sparse:out_type")
class SerializeSparse(Op):
    T: DType
    out_type: DType = one_of(_CARRIERS, dtypes.string)

    grad = no_gradient

    def infer_shape(self, *parts: Tensor) -> Dims:
        return (3,)

    def serialize(self, *parts: Array) -> Array:
        return np.fromiter(map(_serialized, parts, self.input_dtypes), object)

    def kernel(self) -> Kernel:
        return self.serialize


@op("SerializeManySparse", inputs=_SPARSE_INPUTS, outputs="serialized_sparse:out_type")
class SerializeManySparse(SerializeSparse):
    def infer_shape(self, *parts: Tensor) -> Dims:
        return (None, 3)

    def kernel(self) -> Kernel:
        def serialize_rows(indices: Array, values: Array, shape: Array) -> Array:
            check_parts(indices, values, shape)
            dims.at_least_rank(tuple(shape), 2, "the sparse tensor")
            limits.check("expanded_bytes", 256 * int(shape[0]), "the batch")
            order = row_major_order(indices)
            splits = splits_of(np.bincount(indices[:, 0], minlength=shape[0]))
            rows = [order[start:stop] for start, stop in itertools.pairwise(splits)]
            texts = [self.serialize(indices[row, 1:], values[row], shape[1:]) for row in rows]
            return np.array(texts, object).reshape(-1, 3)

        return serialize_rows


@op("DeserializeManySparse", inputs="serialized_sparse:string", outputs=_SPARSE_OUTPUTS)
class DeserializeManySparse(Op):
    dtype: DType

    grad = no_gradient

    def check_shape(self, serialized: Dims) -> None:
        dims.merge(serialized, (None, 3))

    def infer_shape(self, serialized: Tensor) -> list[Dims]:
        self.check_shape(serialized.dims)
        return [(None, None), (None,), (None,)]

    def kernel(self) -> Kernel:
        def stack(serialized: Array) -> tuple[Array, Array, Array]:
            self.check_shape(serialized.shape)
            if not serialized.size or not all(isinstance(x, bytes) for x in serialized.flat):
                raise ValueError("the input must hold one or more serialized sparse tensors")
            indices, values, shapes = (
                list(parts)
                for parts in map(_parsed, serialized.reshape(-1, 3).T, self.output_dtypes)
            )
            for parts in zip(indices, values, shapes, strict=True):
                check_parts(*parts)
                dims.merge_dim(len(parts[2]), len(shapes[0]), "the ranks of the sparse tensors")
            batch = serialized.shape[:-1]
            places = np.argwhere(np.ones(batch, bool)).repeat(list(map(len, values)), 0)
            shape = np.array([*batch, *np.max(shapes, 0)], np.int64)
            return np.hstack([places, np.concatenate(indices)]), np.concatenate(values), shape

        return stack


@op("DeserializeSparse", inputs="serialized_sparse:Tserialized", outputs=_SPARSE_OUTPUTS)
class DeserializeSparse(DeserializeManySparse):
    """Stacks along any number of leading axes, or none."""

    Tserialized: DType = one_of(_CARRIERS, dtypes.string)

    def check_shape(self, serialized: Dims) -> None:
        dims.merge(serialized and serialized[-1:], (3,))


def serialize_tensor(tensor: TensorLike, name: str | None = None) -> Tensor:
    """Return a tensor as the bytes of a `TensorProto`."""
    return apply(SerializeTensor, tensor, name=name)


def parse_tensor(serialized: TensorLike, out_type: DTypeLike, name: str | None = None) -> Tensor:
    """Return the tensor in the bytes of a `TensorProto`."""
    return apply(ParseTensor, serialized, out_type=out_type, name=name)


def serialize_sparse(
    sp_input: SparseLike, name: str | None = None, out_type: DTypeLike = dtypes.string
) -> Tensor:
    """Return a sparse tensor as three strings."""
    return apply(SerializeSparse, *parts_of(sp_input), out_type=out_type, name=name)


def serialize_many_sparse(
    sp_input: SparseLike, name: str | None = None, out_type: DTypeLike = dtypes.string
) -> Tensor:
    """Return three strings for each item along the first axis of a sparse tensor."""
    return apply(SerializeManySparse, *parts_of(sp_input), out_type=out_type, name=name)


def deserialize_many_sparse(
    serialized_sparse: TensorLike,
    dtype: DTypeLike,
    rank: int | None = None,
    name: str | None = None,
) -> SparseTensor:
    """Stack serialized sparse tensors along a new first axis, to a result of `rank`."""
    indices, values, shape = apply_op(
        DeserializeManySparse, serialized_sparse, dtype=dtype, name=name
    ).outputs
    indices.set_shape([None, rank])
    shape.set_shape([rank])
    return SparseTensor(indices, values, shape)
