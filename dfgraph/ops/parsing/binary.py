"""Tensors from bytes: raw, compressed, or as `TensorProto` messages."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterable, Iterator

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
    constant_int,
    dims,
    dtypes,
    errors,
    no_gradient,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.parsing.columns import parse_messages
from dfgraph.ops.sparse.indices import (
    check_parts,
    row_major_order,
)
from dfgraph.ops.sparse.partitions import coordinates, splits_of
from dfgraph.ops.sparse.tensors import SparseLike, parts_of
from dfgraph.ops.strings.elementwise import EachElement, mapped, scalar
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import decode_tensor, encode_tensor

_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS | 16}


@op("DecodeRaw", inputs="bytes:string", outputs="output:out_type")
class DecodeRaw(Op):
    out_type: DType = one_of(dtypes.NUMERIC | {dtypes.bool})
    little_endian: bool = True

    fresh = True
    grad = no_gradient

    def infer_shape(self, input: Tensor, *length: Tensor) -> Dims:
        size = constant_int(length[0]) if length else None
        count = None if size is None else size // self.out_type.numpy.itemsize
        return None if input.dims is None else (*input.dims, count)

    def numbers(self, rows: Iterable[bytes], shape: tuple[int, ...], length: int) -> Array:
        dtype = self.out_type.numpy
        if length % dtype.itemsize:
            raise ValueError(f"{length} bytes are no whole number of {self.out_type.name} values")
        flat = np.frombuffer(bytearray().join(rows), np.uint8)
        if not self.little_endian:
            flat = flat.reshape(-1, self.out_type.real_dtype.numpy.itemsize)[:, ::-1].flatten()
        values = flat.astype(bool) if dtype.kind == "b" else flat.view(dtype)
        return values.reshape(*shape, length // dtype.itemsize)

    def kernel(self) -> Kernel:
        def decode(input: Array) -> Array:
            lengths = set(map(len, input.flat)) or {0}
            if len(lengths) > 1:
                raise ValueError(
                    f"the strings must be of one length, got {min(lengths)} and {max(lengths)}"
                )
            return self.numbers(input.flat, input.shape, lengths.pop())

        return decode


@op("DecodePaddedRaw", inputs="input_bytes:string fixed_length:int32", outputs="output:out_type")
class DecodePaddedRaw(DecodeRaw):
    def kernel(self) -> Kernel:
        def decode(input: Array, fixed_length: Array) -> Array:
            length = scalar(fixed_length, "fixed_length")
            if length <= 0:
                raise ValueError(f"fixed_length must be positive, got {length}")
            limits.check("tensor_bytes", length * input.size, "the result")
            rows = (data[:length].ljust(length, b"\0") for data in input.flat)
            return self.numbers(rows, input.shape, length)

        return decode


@op("DecodeCompressed", inputs="bytes:string", outputs="output:string")
class DecodeCompressed(EachElement):
    compression_type: str = one_of(("", *_WINDOW_BITS), "")

    def kernel(self) -> Kernel:
        def inflate_all(input: Array) -> Array:
            total = 0

            def inflate(data: bytes) -> bytes:
                nonlocal total
                pieces = []
                while data:  # A GZIP file may be several streams, one after another.
                    stream = zlib.decompressobj(_WINDOW_BITS[self.compression_type])
                    try:
                        pieces.append(stream.decompress(data, limits.record_bytes - total + 1))
                    except zlib.error as error:
                        raise errors.DataLossError.of(f"The data is corrupt: {error}") from None
                    total += len(pieces[-1])
                    limits.check("record_bytes", total, "the decompressed data")
                    if not stream.eof:
                        raise errors.DataLossError.of("The compressed data is cut short.")
                    data = stream.unused_data if self.compression_type == "GZIP" else b""
                return b"".join(pieces)

            return mapped(inflate, input)

        return inflate_all if self.compression_type else np.copy


@op("SerializeTensor", inputs="tensor:T", outputs="serialized:string")
class SerializeTensor(Op):
    T: DType

    grad = no_gradient

    def infer_shape(self, tensor: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda tensor: np.array(_serialized(tensor, self.T), object)


def _serialized(array: Array, dtype: DType) -> bytes:
    message = encode_tensor(array, dtype.as_datatype_enum)
    if array.size == 1 and dtype is not dtypes.string:  # Here TensorFlow packs a lone value too.
        message = type(message)(
            dtype=message.dtype, tensor_shape=message.tensor_shape, tensor_content=array.tobytes()
        )
    data: bytes = message.SerializeToString()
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


@op("SerializeSparse", inputs=_SPARSE_INPUTS, outputs="serialized_sparse:out_type")
class SerializeSparse(Op):
    T: DType
    out_type: DType = one_of({dtypes.string, dtypes.variant}, dtypes.string)

    grad = no_gradient

    def infer_shape(self, *parts: Tensor) -> Dims:
        return (3,)

    def serialize(self, *parts: Array) -> Array:
        if self.out_type is not dtypes.string:
            raise NotImplementedError("sparse tensors can be serialized only to strings")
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
            limits.check("tensor_bytes", 256 * int(shape[0]), "the batch")
            order, splits = (
                row_major_order(indices),
                splits_of(np.bincount(indices[:, 0], minlength=shape[0])),
            )
            rows = [order[start:stop] for start, stop in itertools.pairwise(splits)]
            texts = [self.serialize(indices[row, 1:], values[row], shape[1:]) for row in rows]
            return np.array(texts, object).reshape(-1, 3)

        return serialize_rows


@op(
    "DeserializeManySparse",
    inputs="serialized_sparse:string",
    outputs="sparse_indices:int64 sparse_values:dtype sparse_shape:int64",
)
class DeserializeManySparse(Op):
    dtype: DType

    grad = no_gradient

    def infer_shape(self, serialized: Tensor) -> list[Dims]:
        dims.merge(serialized.dims, (None, 3))
        return [(None, None), (None,), (None,)]

    def kernel(self) -> Kernel:
        def stack(serialized: Array) -> tuple[Array, Array, Array]:
            dims.merge(serialized.shape, (None, 3))
            indices, values, shapes = (
                list(parts) for parts in map(_parsed, serialized.T, self.output_dtypes)
            )
            for parts in zip(indices, values, shapes, strict=True):
                check_parts(*parts)
            rows, _ = coordinates(list(map(len, values)))
            shape = np.append(np.int64(len(shapes)), np.max(shapes, 0))
            return np.column_stack([rows, np.concatenate(indices)]), np.concatenate(values), shape

        return stack


def decode_raw(
    input_bytes: TensorLike = None,
    out_type: DTypeLike = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: TensorLike = None,
    fixed_length: TensorLike = None,
) -> Tensor:
    """Read each string as a vector of numbers, first cut or padded to `fixed_length` if given."""
    data = renamed_argument("input_bytes", input_bytes, "bytes", bytes)
    op_type, extra = (DecodeRaw, []) if fixed_length is None else (DecodePaddedRaw, [fixed_length])
    return apply(op_type, data, *extra, out_type=out_type, little_endian=little_endian, name=name)


def decode_compressed(
    bytes: TensorLike, compression_type: str = "", name: str | None = None
) -> Tensor:
    """Decompress each string, from `"ZLIB"` or `"GZIP"`."""
    return apply(DecodeCompressed, bytes, compression_type=compression_type, name=name)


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
