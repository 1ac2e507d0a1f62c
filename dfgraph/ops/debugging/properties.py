"""Checks of a tensor's rank, type and order."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dfgraph.core.shapes import Dimension
from dfgraph.ops.basic import group, no_op
from dfgraph.ops.debugging.assertions import Assert, Data
from dfgraph.ops.kit import (
    DType,
    DTypeLike,
    Operation,
    Tensor,
    TensorLike,
    apply,
    constant_int,
    constant_value,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)


def _check_rank(
    x: TensorLike,
    ranks: Sequence[TensorLike],
    or_more: bool,
    data: Data,
    summarize: int | None,
    message: str | None,
    name: str,
) -> Operation:
    """Where both ranks are known, this raises at once or else adds no check."""
    with name_scope(name, None, [x, *ranks]):
        x = convert_to_tensor(x, name="x")
        tensors = [
            convert_to_tensor(rank, None if isinstance(rank, Tensor) else dtypes.int32, "rank")
            for rank in ranks
        ]
        for tensor in tensors:
            if tensor.dtype.base_dtype is not dtypes.int32:
                raise TypeError(f"The rank must be int32, got {tensor.dtype.name}.")
            dims.with_rank(tensor.dims, 0, "the rank")
        wanted = apply("Pack", tensors)
        claim = f"{message or ''} Tensor {x.name} must have rank{' at least' * or_more}".lstrip()
        known = constant_value(wanted)
        if x.rank is not None and known is not None:
            if not np.any(x.rank >= known if or_more else x.rank == known):
                listed = " or ".join(map(str, known))
                raise ValueError(f"{claim} {listed}. Received rank {x.rank}, shape {x.shape}")
            return no_op("static_checks_determined_all_ok")
        holds = apply("GreaterEqual" if or_more else "Equal", apply("Rank", x), wanted)
        shown = [claim, wanted, "Received shape:", apply("Shape", x)] if data is None else data
        return Assert(apply("Any", holds, 0), shown, summarize)


def assert_rank(
    x: TensorLike,
    rank: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x` has this rank."""
    return _check_rank(x, [rank], False, data, summarize, message, name or "assert_rank")


def assert_rank_at_least(
    x: TensorLike,
    rank: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x` has this rank or more."""
    return _check_rank(x, [rank], True, data, summarize, message, name or "assert_rank_at_least")


def assert_rank_in(
    x: TensorLike,
    ranks: Iterable[TensorLike],
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x` has one of these ranks."""
    return _check_rank(x, list(ranks), False, data, summarize, message, name or "assert_rank_in")


def assert_shapes(
    shapes: Iterable[tuple[TensorLike, Any]] | Mapping[Tensor, Any],
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless each tensor has the shape that it is paired with.

    A size is a number, None or "." for any, or a label, which must be the same size everywhere.
    A shape that starts with `...` or "*" gives only the last axes. A scalar counts as `[1]`.
    """
    checks: list[Operation] = []
    labelled: dict[Hashable, Tensor] = {}
    with name_scope(name, "assert_shapes"):
        for value, shape in shapes.items() if isinstance(shapes, Mapping) else shapes:
            if shape is None:
                continue
            x = convert_to_tensor(value)
            or_more, labels = _labels(shape)
            ranks = [len(labels)] if len(labels) > 1 else [0] if or_more else [0, 1]
            checks.append(_check_rank(x, ranks, or_more, data, summarize, message, "assert_rank"))
            sizes = apply("ConcatV2", [[1] * len(labels), apply("Shape", x)], 0)
            for axis, label in enumerate(labels, -len(labels)):
                if label is None or label == ".":
                    continue
                size = sizes[axis]
                wanted = int(label) if str(label).isdecimal() else labelled.setdefault(label, size)
                claim = f"{message or ''} Axis {axis} of {x.name} must have size".lstrip()
                checks.append(_check_size(size, convert_to_tensor(wanted), claim, data, summarize))
        return group(checks)


def _labels(shape: Any) -> tuple[bool, list[Any]]:
    """Return whether a shape of `assert_shapes` leaves the first axes open, and its other sizes."""
    if not np.iterable(shape):
        raise ValueError(f"A shape must be a sequence of sizes or labels, got {shape!r}.")
    labels = [each.value if isinstance(each, Dimension) else each for each in shape]
    is_open = [each is Ellipsis or each == "*" for each in labels]
    if any(is_open[1:]):
        raise ValueError(f"`...` and '*' may only come first in a shape, got {shape!r}.")
    return any(is_open), labels[any(is_open) :] or [1]


def _check_size(
    size: Tensor, wanted: Tensor, claim: str, data: Data, summarize: int | None
) -> Operation:
    known = constant_int(wanted), constant_int(size)
    if None in known:
        shown = [claim, wanted, "but has", size] if data is None else data
        return Assert(apply("Equal", size, wanted), shown, summarize)
    if known[0] != known[1]:
        raise ValueError(f"{claim} {known[0]}, but has {known[1]}.")
    return no_op("static_checks_determined_all_ok")


def assert_scalar(
    tensor: TensorLike, name: str | None = None, message: str | None = None
) -> Tensor:
    """Return `tensor`, which must be known to be a scalar."""
    found = convert_to_tensor(tensor, name=name)
    if found.rank != 0:
        raise ValueError(f"{message or ''} Expected a scalar, got {found!r}.".lstrip())
    return found


def assert_type(
    tensor: TensorLike, tf_type: DTypeLike, message: str | None = None, name: str | None = None
) -> Operation:
    """Raise `TypeError` unless `tensor` has this type. The operation returned does nothing."""
    with name_scope(name, "assert_type", [tensor]):
        found, wanted = convert_to_tensor(tensor), dtypes.as_dtype(tf_type)
        if found.dtype.base_dtype is not wanted.base_dtype:
            raise TypeError(f"{message or ''} {found!r} must be of type {wanted.name}.".lstrip())
        return no_op("statically_determined_correct_type")


def assert_integer(x: TensorLike, message: str | None = None, name: str | None = None) -> Operation:
    """Raise `TypeError` unless `x` holds integers. The operation returned does nothing."""
    with name_scope(name, "assert_integer", [x]):
        found = convert_to_tensor(x)
        if not found.dtype.is_integer:
            raise TypeError(f"{message or ''} {found!r} must be of an integer type.".lstrip())
        return no_op("statically_determined_was_integer")


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: DTypeLike = None) -> DType:
    """Return the float type that `tensors` and `dtype` share, or float32 if neither is given."""
    given = [each.dtype for each in tensors or () if each is not None]
    found = {dtypes.as_dtype(each).base_dtype for each in (*given, dtype) if each is not None}
    if len(found) > 1 or not found <= dtypes.FLOAT:
        raise ValueError(f"Expected one float type, got {sorted(each.name for each in found)}.")
    return found.pop() if found else dtypes.float32


def assert_proper_iterable(values: Any) -> None:
    """Raise `TypeError` unless `values` is a collection, and not a tensor, array or string."""
    if isinstance(values, Tensor | np.ndarray | str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"Expected a collection such as a list, got {type(values).__name__}.")


def is_numeric_tensor(tensor: Any) -> bool:
    """Return whether this is a tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype in dtypes.NUMERIC | dtypes.QUANTIZED


def _is_ordered(comparison: str, x: TensorLike, name: str) -> Tensor:
    with name_scope(name, None, [x]):
        flat = apply("Reshape", x, [-1])
        return apply("All", apply(comparison, flat[:-1], flat[1:]), 0)


def is_non_decreasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Return whether no element, in row-major order, is less than the one before."""
    return _is_ordered("LessEqual", x, name or "is_non_decreasing")


def is_strictly_increasing(x: TensorLike, name: str | None = None) -> Tensor:
    """Return whether each element, in row-major order, is greater than the one before."""
    return _is_ordered("Less", x, name or "is_strictly_increasing")
