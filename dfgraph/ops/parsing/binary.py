"""Tensors from bytes that are raw or compressed."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import numpy as np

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
    constant_int,
    dtypes,
    errors,
    no_gradient,
    one_of,
    op,
    renamed_argument,
)
from dfgraph.ops.strings.elementwise import EachElement, mapped, scalar_item, total_length
from dfgraph_proto.limits import limits

_WINDOW_BITS = {"ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS | 16}
_GREATEST_RATIO = 1032  # That deflate can reach.
_FED_BYTES = 1 << 12


@op("DecodeRaw", inputs="bytes:string", outputs="output:out_type")
class DecodeRaw(Op):
    out_type: DType = one_of(dtypes.NUMERIC | {dtypes.bool})
    little_endian: bool = True

    allocates_outputs = True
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
            length = scalar_item(fixed_length, "fixed_length")
            if length <= 0:
                raise ValueError(f"fixed_length must be positive, got {length}")
            limits.check("expanded_bytes", length * input.size - total_length(input), "the padding")
            rows = (data[:length].ljust(length, b"\0") for data in input.flat)
            return self.numbers(rows, input.shape, length)

        return decode


@op("DecodeCompressed", inputs="bytes:string", outputs="output:string")
class DecodeCompressed(EachElement):
    compression_type: str = one_of(("", *_WINDOW_BITS), "")

    def _pieces(self, data: bytes) -> Iterator[bytes]:
        at = 0
        while at < len(data):  # A GZIP file may be several streams, one after another.
            stream = zlib.decompressobj(_WINDOW_BITS[self.compression_type])
            while not stream.eof:
                if not (fed := data[at : at + _FED_BYTES]):
                    raise errors.DataLossError.of("The compressed data is cut short.")
                try:
                    yield stream.decompress(fed)
                except zlib.error as error:
                    raise errors.DataLossError.of(f"The data is corrupt: {error}") from None
                at += len(fed) - len(stream.unused_data)
            if self.compression_type == "ZLIB":
                return

    def kernel(self) -> Kernel:
        def inflate_all(input: Array) -> Array:
            # The data counts twice, since joining its pieces copies it.
            if 2 * total_length(input) * _GREATEST_RATIO > limits.expanded_bytes:
                # Measuring first keeps nothing, so a bomb is refused in little memory.
                pieces = chain.from_iterable(map(self._pieces, input.flat))
                for total in accumulate(map(len, pieces)):
                    limits.check("expanded_bytes", 2 * total, "the decompressed data with its copy")
            return mapped(lambda data: b"".join(self._pieces(data)), input)

        return inflate_all if self.compression_type else np.copy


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
