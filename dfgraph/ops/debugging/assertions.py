"""`Assert`, and the checks of values that are built on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.debugging.printing import summarized
from dfgraph.ops.kit import (
    Array,
    Kernel,
    Op,
    Operation,
    Tensor,
    TensorLike,
    apply,
    apply_op,
    constant_value,
    convert_alike,
    convert_to_tensor,
    dims,
    dtypes,
    errors,
    name_scope,
    op,
)

Data = Sequence[TensorLike] | None
"""What to show when a check fails, in place of the values checked."""


@op("Assert", inputs="condition:bool data:T...")
class AssertOp(Op):
    summarize: int = 3

    stateful = True

    def kernel(self) -> Kernel:
        def check(condition: Array, *data: Array) -> None:
            if condition.size != 1 or condition.ndim > 1:
                raise ValueError(
                    f"the condition must be a scalar, got {dims.show(condition.shape)}"
                )
            if not condition:
                shown = " ".join(f"[{summarized(each, self.summarize)}]" for each in data)
                raise ValueError(f"assertion failed: {shown}")

        return check


def Assert(
    condition: TensorLike,
    data: Sequence[TensorLike],
    summarize: int | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails the run, showing `data`, unless `condition` holds."""
    with name_scope(name, "Assert", [condition, data]):
        return apply_op(AssertOp, condition, data, summarize=summarize)


def _assert_all(
    holds: Tensor, data: Sequence[Any], summarize: int | None, message: str | None
) -> Operation:
    everywhere = apply("All", apply("Reshape", holds, [-1]), 0)
    return Assert(everywhere, [message, *data] if message else data, summarize)


_COMPARISONS = {
    "==": "Equal",
    "!=": "NotEqual",
    "<": "Less",
    "<=": "LessEqual",
    ">": "Greater",
    ">=": "GreaterEqual",
}


def _compare(
    x: TensorLike,
    symbol: str,
    y: TensorLike,
    data: Data,
    summarize: int | None,
    message: str | None,
    name: str,
) -> Operation:
    """A comparison of constants that does not hold raises at once."""
    with name_scope(name, None, [x, y]):
        x, y = convert_alike(x, y)
        if x is y and symbol == "==":
            return apply_op("NoOp")
        claim = f"Condition x {symbol} y did not hold element-wise:"
        holds = apply(_COMPARISONS[symbol], x, y)
        # What can be worked out about other tensors may be of a branch that never runs.
        is_certain = holds.op.flow_context is None or x.op.type == y.op.type == "Const"
        known = constant_value(holds) if is_certain else None
        if known is not None and not known.all():
            values = f"x = {constant_value(x)}, y = {constant_value(y)}"
            raise errors.InvalidArgumentError.of(f"{message or ''} {claim} {values}".lstrip())
        shown = [claim, f"x ({x.name}) = ", x, f"y ({y.name}) = ", y] if data is None else data
        return _assert_all(holds, shown, summarize, message)


def assert_equal(
    x: TensorLike,
    y: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x == y` in every element."""
    return _compare(x, "==", y, data, summarize, message, name or "assert_equal")


def assert_none_equal(
    x: TensorLike,
    y: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x != y` in every element."""
    return _compare(x, "!=", y, data, summarize, message, name or "assert_none_equal")


def assert_less(
    x: TensorLike,
    y: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x < y` in every element."""
    return _compare(x, "<", y, data, summarize, message, name or "assert_less")


def assert_less_equal(
    x: TensorLike,
    y: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x <= y` in every element."""
    return _compare(x, "<=", y, data, summarize, message, name or "assert_less_equal")


def assert_greater(
    x: TensorLike,
    y: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x > y` in every element."""
    return _compare(x, ">", y, data, summarize, message, name or "assert_greater")


def assert_greater_equal(
    x: TensorLike,
    y: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x >= y` in every element."""
    return _compare(x, ">=", y, data, summarize, message, name or "assert_greater_equal")


def assert_positive(
    x: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x > 0` in every element."""
    return _compare(x, ">", 0, data, summarize, message, name or "assert_positive")


def assert_negative(
    x: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x < 0` in every element."""
    return _compare(x, "<", 0, data, summarize, message, name or "assert_negative")


def assert_non_positive(
    x: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x <= 0` in every element."""
    return _compare(x, "<=", 0, data, summarize, message, name or "assert_non_positive")


def assert_non_negative(
    x: TensorLike,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `x >= 0` in every element."""
    return _compare(x, ">=", 0, data, summarize, message, name or "assert_non_negative")


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    data: Data = None,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> Operation:
    """Return an operation that fails unless `|x - y| < atol + rtol * |y|` in every element."""
    with name_scope(name, "assert_near", [x, y, rtol, atol]):
        x, y = convert_alike(x, y)
        if x.dtype.base_dtype not in dtypes.INEXACT:
            raise TypeError(f"assert_near needs floats or complex numbers, got {x.dtype.name}.")
        real = x.dtype.base_dtype.real_dtype
        slack = 10 * np.finfo(real.numpy).eps
        rtol = convert_to_tensor(slack if rtol is None else rtol, real, "rtol")
        atol = convert_to_tensor(slack if atol is None else atol, real, "atol")
        shown = ["x and y are not near:", f"x ({x.name}) = ", x, f"y ({y.name}) = ", y]
        holds = abs(x - y) < atol + rtol * abs(y)
        return _assert_all(holds, shown if data is None else data, summarize, message)
