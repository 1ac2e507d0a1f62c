"""How loops are compiled, and how arrays are handed to them.

A compiled loop checks no bounds. It gets flat float32 arrays whose shapes its caller has checked.
"""

from __future__ import annotations

import contextlib
import math
import zlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from dfgraph.core import forks
from dfgraph.core.registry import Kernel
from dfgraph.ops.nn.windows import allocate
from dfgraph_proto.tensors import Array

_Loop = TypeVar("_Loop", bound=Callable[..., Any])

Shape = tuple[int, ...]

FLOAT, OFFSET = np.dtype(np.float32), np.dtype(np.int64)
_CACHE_LINE = 64  # Bytes. A vector that straddles two lines costs double.
_SHAPES_KEPT = 8
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def compiled(loop: _Loop) -> _Loop:
    """Compile a function that allocates nothing, and so needs no reference counts."""
    # Numba's cache watches only the loop's own file, but it holds code from the others too.
    loop.__qualname__ += f"_{_SOURCES:x}"
    native = numba.njit(nogil=True, error_model="numpy", _nrt=False)(loop)
    with contextlib.suppress(RuntimeError):  # No folder is writable, so each process compiles.
        native.enable_caching()
    compile_for = native.compile

    def compile_unforked(signature: Any) -> Any:
        with forks.postponed:  # A child would wait for ever for the compiler's lock.
            return compile_for(signature)

    native.compile = compile_unforked
    return native  # type: ignore[no-any-return]


def inlined(helper: _Loop) -> _Loop:
    """Compile a function into its callers, as one that takes or returns vectors must be."""
    options = {"error_model": "numpy", "_nrt": False, "forceinline": True}
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)(helper)  # type: ignore[no-any-return]


def instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make `emit(builder, *operands)`, which writes LLVM code, a function for compiled loops.

    An array reaches `emit` as the pointer to its data.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), strict=True
                )
            ]
            return emit(builder, *operands)

        def typed(_: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(typed)

    return define


def call_llvm(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    """Emit a call of one of LLVM's built-in functions."""
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, operands)


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def runs_of(length: int, count: int) -> int:
    """Return how many runs of `length` it takes to hold `count`. Compiled loops may call it too."""
    return -(-count // length)


def flat(x: Array, dtype: np.dtype[Any] = FLOAT) -> Array:
    """Return `x` as an input of a loop. Numba would compile again for a writable array."""
    view = np.asarray(x, dtype).ravel()
    view.setflags(write=False)
    return view


NOTHING = flat(np.empty(0, FLOAT))


def output(shape: Shape) -> Array:
    """Return a flat array with room for `shape`, which starts a cache line."""
    size = math.prod(shape)
    room = allocate((size + _CACHE_LINE // FLOAT.itemsize,), FLOAT)
    start = -room.ctypes.data % _CACHE_LINE // FLOAT.itemsize
    return room[start : start + size]


def by_shapes(specialise: Callable[..., Kernel | None], plain: Kernel) -> Kernel:
    """Return a kernel that runs what `specialise` gives for its inputs' shapes, or else `plain`."""

    @lru_cache(_SHAPES_KEPT)
    def choose(*shapes: Shape) -> Kernel:
        return (all(map(all, shapes)) and specialise(*shapes)) or plain

    return lambda *inputs: choose(*[x.shape for x in inputs])(*inputs)
