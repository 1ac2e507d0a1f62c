"""SIMD vectors for compiled loops. Numba's own vectoriser would not keep sums in registers.

A vector is two machine registers of float32. It has `+ - * /` with another vector or a number,
and the comparisons that `where` takes.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

from dfgraph.backends.numba.native import call_llvm, inlined, instruction

WIDTH = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 16

_INT = ir.IntType(32)
_FLOATS, _INTS, _FLAGS = (ir.VectorType(t, WIDTH) for t in (ir.FloatType(), _INT, ir.IntType(1)))
_SUFFIX = f"v{WIDTH}f32"
_ALIGNMENT = 1


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_VECTOR, _MASK = _Lanes("vector"), _Lanes("mask")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _FLOATS if lanes == _VECTOR else _FLAGS)


def _repeated(builder: Any, scalar: Any) -> Any:
    lanes = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(lanes, scalar, _INT(0)), lanes, _INTS(0))


def _vector(builder: Any, x: Any) -> Any:
    """Return a vector as it is, and a float in every lane of one."""
    return x if x.type == _FLOATS else _repeated(builder, builder.fptrunc(x, _FLOATS.element))


def _first(builder: Any, count: Any) -> Any:
    counts = _repeated(builder, builder.trunc(count, _INT))
    return builder.icmp_signed("<", _INTS(list(map(_INT, range(WIDTH)))), counts)


def _place(builder: Any, data: Any, at: Any, count: Any) -> tuple[Any, Any, Any]:
    """Return a vector's address, whether `count` fills it, and a mask of the lanes that it does."""
    pointer = builder.bitcast(builder.gep(data, [at]), _FLOATS.as_pointer())
    return pointer, builder.icmp_signed(">=", count, count.type(WIDTH)), _first(builder, count)


@instruction(_VECTOR)
def load(builder: Any, data: Any, at: Any, count: Any) -> Any:
    """Return up to `count` elements from `data[at]` on. Other lanes are 0."""
    pointer, is_whole, mask = _place(builder, data, at, count)
    with builder.if_else(is_whole, likely=True) as (if_whole, otherwise):
        with if_whole:
            whole = builder.load(pointer, align=_ALIGNMENT), builder.block
        with otherwise:
            operands = pointer, _INT(_ALIGNMENT), mask, _FLOATS(0.0)
            part = (
                call_llvm(builder, f"masked.load.{_SUFFIX}.p0", _FLOATS, *operands),
                builder.block,
            )
    result = builder.phi(_FLOATS)
    result.add_incoming(*whole)
    result.add_incoming(*part)
    return result


@instruction(types.void)
def store(builder: Any, data: Any, at: Any, count: Any, x: Any) -> None:
    """Write up to `count` lanes of `x` from `data[at]` on."""
    pointer, is_whole, mask = _place(builder, data, at, count)
    with builder.if_else(is_whole, likely=True) as (if_whole, otherwise):
        with if_whole:
            builder.store(x, pointer, align=_ALIGNMENT)
        with otherwise:
            operands = x, pointer, _INT(_ALIGNMENT), mask
            call_llvm(builder, f"masked.store.{_SUFFIX}.p0", ir.VoidType(), *operands)


@instruction(_VECTOR)
def splat(builder: Any, number: Any) -> Any:
    """Return `number` in every lane."""
    return _vector(builder, number)


@instruction(_VECTOR)
def splat_from(builder: Any, data: Any, at: Any) -> Any:
    """Return `data[at]` in every lane."""
    return _repeated(builder, builder.load(builder.gep(data, [at]), align=_ALIGNMENT))


@instruction(types.void)
def prefetch(builder: Any, data: Any, at: Any) -> None:
    """Start to bring `data[at]` into the second-level cache. It need not exist."""
    reading, second_level, is_data = _INT(0), _INT(2), _INT(1)
    pointer = builder.gep(data, [at])
    call_llvm(builder, "prefetch.p0", ir.VoidType(), pointer, reading, second_level, is_data)


@instruction(_VECTOR)
def where(builder: Any, mask: Any, x: Any, y: Any) -> Any:
    return builder.select(mask, _vector(builder, x), _vector(builder, y))


@instruction(_VECTOR)
def sqrt(builder: Any, x: Any) -> Any:
    return call_llvm(builder, f"sqrt.{_SUFFIX}", _FLOATS, x)


@inlined
def clip(x: Any, low: float, high: float) -> Any:
    return where(x > high, high, where(x < low, low, x))


def _overload(symbol: Callable[[Any, Any], Any], result: _Lanes, method: str, **how: Any) -> None:
    @instruction(result)
    def apply(builder: Any, x: Any, y: Any) -> Any:
        emit = partial(getattr(builder, method), **how)
        return emit(lhs=_vector(builder, x), rhs=_vector(builder, y))

    @overload(symbol, jit_options={"_nrt": False})
    def on_vectors(x, y):  # type: ignore[no-untyped-def]  # Numba wants both signatures alike.
        return (lambda x, y: apply(x, y)) if _VECTOR in (x, y) else None


_FUSED = ("contract",)  # A product and a sum may round once.
_overload(operator.add, _VECTOR, "fadd", flags=_FUSED)
_overload(operator.iadd, _VECTOR, "fadd", flags=_FUSED)
_overload(operator.sub, _VECTOR, "fsub", flags=_FUSED)
_overload(operator.mul, _VECTOR, "fmul", flags=_FUSED)
_overload(operator.truediv, _VECTOR, "fdiv")
_overload(operator.lt, _MASK, "fcmp_ordered", cmpop="<")
_overload(operator.gt, _MASK, "fcmp_ordered", cmpop=">")
_overload(operator.eq, _MASK, "fcmp_ordered", cmpop="==")
