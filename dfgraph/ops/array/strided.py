"""Python's slicing of tensors: `StridedSlice`, its gradient op, and `tensor[...]`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from dfgraph.core.dims import Ranked
from dfgraph.core.operators import OVERLOADS, Operand
from dfgraph.ops.array import measuring
from dfgraph.ops.array.arguments import filled, int_vector, known_vector, zero_of
from dfgraph.ops.array.filling import ones_like, zeros_like
from dfgraph.ops.array.selecting import boolean_mask
from dfgraph.ops.kit import (
    Array,
    Dim,
    Dims,
    DType,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_dims,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)

_UNKNOWN = object()  # In a key, a range whose bounds only a run can tell.
_UNKNOWN_INDEX = object()


class Strided(Op):
    """The attributes of a strided slice. Bit `i` of each mask is about item `i` of the key."""

    Index: DType = one_of(dtypes.INDEX)
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0

    def _key(self, begin: Ranked, end: Ranked, strides: Ranked) -> list[Any]:
        """Return the NumPy key, with one ellipsis so that indexing always gives an array."""
        if not len(begin) == len(end) == len(strides):
            lengths = f"{len(begin)}, {len(end)} and {len(strides)}"
            raise ValueError(f"begin, end and strides must be equally long, but have {lengths}")
        if self.ellipsis_mask.bit_count() > 1:
            raise ValueError("a slice may have only one ellipsis")
        key = [
            self._item(i, *bounds) for i, bounds in enumerate(zip(begin, end, strides, strict=True))
        ]
        return key if ... in key else [*key, ...]

    def _item(self, position: int, start: Dim, stop: Dim, step: Dim) -> Any:
        bit = 1 << position
        if self.ellipsis_mask & bit:
            return ...
        if self.new_axis_mask & bit:
            return None
        if step == 0:
            raise ValueError(f"strides[{position}] must not be 0")
        if self.shrink_axis_mask & bit:
            if step is not None and step < 0:
                raise ValueError(f"a single index needs a positive stride, got {step}")
            return _UNKNOWN_INDEX if start is None else start
        open_start, open_stop = self.begin_mask & bit, self.end_mask & bit
        if step is None or (start is None and not open_start) or (stop is None and not open_stop):
            return _UNKNOWN
        return slice(None if open_start else start, None if open_stop else stop, step)

    def key_reader(self) -> Kernel:
        """Return a function from the values of begin, end and strides to a NumPy key."""
        dtype = self.Index.numpy

        # Bounds are nearly always constants, and their bytes are the quickest thing to look up.
        @lru_cache(256)
        def decode(*bounds: bytes) -> tuple[Any, ...]:
            return tuple(
                self._key(*(tuple(np.frombuffer(each, dtype).tolist()) for each in bounds))
            )

        def read(begin: Array, end: Array, strides: Array) -> tuple[Any, ...]:
            if not begin.ndim == end.ndim == strides.ndim == 1:
                shapes = ", ".join(dims.show(each.shape) for each in (begin, end, strides))
                raise ValueError(f"begin, end and strides must be vectors, got shapes {shapes}")
            return decode(begin.tobytes(), end.tobytes(), strides.tobytes())

        return read


def _sliced(sizes: Ranked, key: Sequence[Any]) -> Ranked:
    """Return the shape of what `key` selects."""
    used = sum(item is not None and item is not ... for item in key)
    if used > len(sizes):
        raise ValueError(f"{used} indices are too many for rank {len(sizes)}")
    remaining = iter(sizes)
    result: list[Dim] = []
    for item in key:
        if item is None:
            result.append(1)
        elif item is ...:
            result += islice(remaining, len(sizes) - used)
        elif item is _UNKNOWN_INDEX:
            next(remaining)
        elif isinstance(item, int):
            size = next(remaining)
            if size is not None and not -size <= item < size:
                raise ValueError(f"index {item} is out of bounds for an axis of size {size}")
        else:
            size = next(remaining)
            result.append(None if size is None or item is _UNKNOWN else len(range(size)[item]))
    return tuple(result)


def _select(array: Array, key: tuple[Any, ...]) -> Any:
    try:
        return array[key]
    except IndexError as error:
        raise ValueError(str(error)) from None


@op("StridedSlice", inputs="input:T begin:Index end:Index strides:Index", outputs="output:T")
class StridedSlice(Strided):
    moves_elements_of = (0,)

    def infer_shape(self, input: Tensor, *bounds: Tensor) -> Dims:
        known = [known_vector(each, "each of begin, end and strides") for each in bounds]
        count = next((len(each) for each in known if each is not None), None)
        if input.dims is None or count is None:
            return None
        key = self._key(*((None,) * count if each is None else each for each in known))
        return _sliced(input.dims, key)

    def kernel(self) -> Kernel:
        read = self.key_reader()
        return lambda input, begin, end, strides: _select(input, read(begin, end, strides))

    def grad(self, g: Tensor, out: Tensor, input: Tensor, *bounds: Tensor) -> list[Tensor]:
        sizes = measuring.shape(input, out_type=self.Index)
        return [apply(StridedSliceGrad, sizes, *bounds, g, **self.attrs)]


@op(
    "StridedSliceGrad",
    inputs="shape:Index begin:Index end:Index strides:Index dy:T",
    outputs="output:T",
)
class StridedSliceGrad(Strided):
    T: DType

    allocates_outputs = True

    def infer_shape(self, shape: Tensor, *_: Tensor) -> Dims:
        return constant_dims(shape)

    def kernel(self) -> Kernel:
        read, zero = self.key_reader(), zero_of(self.T)

        def scatter(shape: Array, begin: Array, end: Array, strides: Array, dy: Array) -> Array:
            result = filled(int_vector(shape, "the shape"), zero)
            target = _select(result, read(begin, end, strides))
            dims.merge(target.shape, dy.shape)
            target[...] = dy
            return result

        return scatter

    def grad(self, g: Tensor, out: Tensor, *inputs: Tensor) -> list[Tensor | None]:
        return [None, None, None, None, apply(StridedSlice, g, *inputs[1:4], **self.attrs)]


@op(
    "TensorStridedSliceUpdate",
    inputs="input:T begin:Index end:Index strides:Index value:T",
    outputs="output:T",
)
class TensorStridedSliceUpdate(Strided):
    allocates_outputs = True

    def infer_shape(self, input: Tensor, *_: Tensor) -> Dims:
        return input.dims

    def kernel(self) -> Kernel:
        read = self.key_reader()

        def update(input: Array, begin: Array, end: Array, strides: Array, value: Array) -> Array:
            result = np.array(input)
            _select(result, read(begin, end, strides))[...] = value
            return result

        return update

    def grad(self, g: Tensor, out: Tensor, input: Tensor, *rest: Tensor) -> list[Tensor | None]:
        *bounds, value = rest
        covered = apply(StridedSlice, g, *bounds, **self.attrs)
        kept = apply(type(self), g, *bounds, zeros_like(covered), **self.attrs)
        sizes = measuring.shape(value)
        extra, _ = apply_op("BroadcastGradientArgs", sizes, measuring.shape(covered)).outputs
        summed = apply("Reshape", apply("Sum", covered, extra), sizes)
        return [kept, None, None, None, summed]


def strided_slice(
    input_: TensorLike,
    begin: TensorLike,
    end: TensorLike,
    strides: TensorLike = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """Return `input_[begin[0]:end[0]:strides[0], ...]`. Bit `i` of a mask changes item `i`."""
    if var is not None:
        raise NotImplementedError("Assigning to a slice through `var` is not supported.")
    return apply(
        StridedSlice,
        input_,
        begin,
        end,
        ones_like(begin) if strides is None else strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
        name=name,
    )


def _checked_index(index: Any) -> Any:
    if isinstance(getattr(index, "dtype", None), DType):  # A program's own kind of tensor too.
        tensor = convert_to_tensor(index)
        if tensor.dtype.base_dtype in dtypes.INDEX and not tensor.dims:
            return tensor
    elif not isinstance(index, bool) and np.ndim(index) == 0 and hasattr(index, "__index__"):
        return index.__index__()
    raise TypeError(
        "Only integers, slices (`:`), ellipsis (`...`), tf.newaxis (`None`) and scalar "
        f"integer tensors are valid indices, got {index!r}"
    )


def encode_key(key: Any) -> tuple[list[Tensor], dict[str, Any]]:
    """Return a subscript as the begin, end and strides of a strided slice, and its masks."""
    rows: list[tuple[Any, ...]] = []
    masks: Counter[str] = Counter()
    for position, item in enumerate(key if isinstance(key, list | tuple) else [key]):
        bit = 1 << position
        if isinstance(item, slice):
            masks["begin_mask"] += bit * (item.start is None)
            masks["end_mask"] += bit * (item.stop is None)
            parts = zip((item.start, item.stop, item.step), (0, 0, 1), strict=True)
            rows.append(tuple(blank if n is None else _checked_index(n) for n, blank in parts))
        elif item is ... or item is None:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] += bit
            rows.append((0, 0, 1))
        else:
            masks["shrink_axis_mask"] += bit
            index = _checked_index(item)
            rows.append((index, index + 1, 1))
    flat = [bound for row in rows for bound in row]
    wide = any(n.dtype == dtypes.int64 if isinstance(n, Tensor) else abs(n) >> 31 for n in flat)
    dtype = dtypes.int64 if wide else dtypes.int32
    flat = [
        apply("Cast", n, DstT=dtype) if isinstance(n, Tensor) and n.dtype != dtype else n
        for n in flat
    ]
    return [convert_to_tensor(flat[part::3], dtype, "stack") for part in range(3)], masks


def _getitem(operand: Operand, key: Any) -> Tensor:
    if isinstance(key, bool) or getattr(key, "dtype", None) in (dtypes.bool, np.bool_):
        return boolean_mask(operand, key)
    with name_scope(None, "strided_slice", [operand]) as scope:
        bounds, masks = encode_key(key)
        return apply(StridedSlice, operand, *bounds, name=scope, **masks)


OVERLOADS["getitem"] = _getitem
