"""Sharing a compiled loop among the worker threads, without the GIL and without waking them.

Waking a thread takes as long as a small layer. So between loops the helpers watch a task slot, an
array that holds one loop to share, and go back to sleep only after a moment. Numba's own thread
pools would abort the process if two sessions ran at once, or after a fork.
"""

from __future__ import annotations

import platform
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from dfgraph.backends.numba.native import call_llvm, compiled, instruction
from dfgraph.core import workers
from dfgraph_proto.tensors import Array

# The fields of a slot. Those that are written at different times have a cache line each.
_UNCLAIMED, _TASK, _ARGUMENTS, _LAST_TAKEN, _DONE, _SLOT_SIZE = 0, 1, 2, 8, 16, 32
_PATIENCE = 1 << 15  # Polls of an empty slot: about a millisecond.
_WORD = ir.IntType(64)
_ENTRY = ir.FunctionType(ir.VoidType(), [_WORD, _WORD, _WORD])  # Item, thread and arguments.


@instruction(types.int64)
def _read(builder: Any, slot: Any, at: Any) -> Any:
    return builder.load_atomic(builder.gep(slot, [at]), "acquire", 8)


@instruction(types.int64)
def _add(builder: Any, slot: Any, at: Any, amount: Any) -> Any:
    """Return the value from before."""
    return builder.atomic_rmw("add", builder.gep(slot, [at]), amount, "seq_cst")


@instruction(types.boolean)
def _replace(builder: Any, slot: Any, at: Any, old: Any, new: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(builder.gep(slot, [at]), old, new, "seq_cst"), 1)


@instruction(types.void)
def _pause(builder: Any) -> None:
    if platform.machine() in ("x86_64", "AMD64"):
        call_llvm(builder, "x86.sse2.pause", ir.VoidType())
    else:
        builder.fence("seq_cst")


@instruction(types.void)
def _call(builder: Any, entry: Any, *operands: Any) -> None:
    builder.call(builder.inttoptr(entry, _ENTRY.as_pointer()), operands)


def _addresses(typing: Any, task: Any, arguments: Any) -> Any:
    """Return the address of an `_ENTRY` for `task`, and that of `arguments` on the stack."""
    kinds = (types.int64, types.int64, *arguments)
    loop = task.dispatcher.get_compile_result(types.void(*kinds))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with builder.goto_entry_block():
            stored = builder.alloca(values[1].type)
        builder.store(values[1], stored)
        entry = ir.Function(builder.module, _ENTRY, builder.module.get_unique_name("entry"))
        entry.linkage = "internal"
        body = ir.IRBuilder(entry.append_basic_block())
        item, thread, address = entry.args
        loaded = body.load(body.inttoptr(address, stored.type))
        operands = [item, thread, *(body.extract_value(loaded, i) for i in range(len(arguments)))]
        context.call_internal_no_propagate(body, loop.fndesc, loop.signature, operands)
        context.add_linking_libs([loop.library])
        body.ret_void()
        pair = [builder.ptrtoint(each, _WORD) for each in (entry, stored)]
        return context.make_tuple(builder, signature.return_type, pair)

    return types.UniTuple(types.int64, 2)(task, arguments), generate


addresses: Callable[..., tuple[int, int]] = intrinsic(_addresses)


@compiled
def _claim(slot: Array) -> bool:
    """Try to get the right to one item. Until that is done, the slot keeps its task."""
    while True:
        unclaimed: int = _read(slot, _UNCLAIMED)
        if not unclaimed or _replace(slot, _UNCLAIMED, unclaimed, unclaimed - 1):
            return unclaimed > 0


@compiled
def share(slot: Array, count: int, task: tuple[int, int]) -> None:
    """Call a task, given by its `addresses`, as `task(item, thread, *arguments)` for each item.

    This thread takes items from the front and helpers from the back, so each tends to find the
    rows of the layer before in its own cache.
    """
    slot[_TASK], slot[_ARGUMENTS] = task
    slot[_LAST_TAKEN], slot[_DONE] = count, 0
    _add(slot, _UNCLAIMED, count)
    item = 0
    while _claim(slot):
        _call(task[0], item, 0, task[1])
        item += 1
    while item + _read(slot, _DONE) < count:
        _pause()


@compiled
def _help(slot: Array, thread: int, requests: Array) -> None:
    idle, seen = 0, _read(requests, 0)
    while idle < _PATIENCE and _read(requests, 0) == seen:
        if _claim(slot):
            _call(slot[_TASK], _add(slot, _LAST_TAKEN, -1) - 1, thread, slot[_ARGUMENTS])
            _add(slot, _DONE, 1)
            idle = 0
        else:
            _pause()
            idle += 1


class _SpinPool:
    """The slot of one running thread, and the helpers that are not watching it."""

    def __init__(self, size: int) -> None:
        self.slot = np.zeros(_SLOT_SIZE, np.int64)
        self.absent = list(range(1, size))

    def serve(self, thread: int) -> None:
        try:
            _help(self.slot, thread, workers.requests)
        finally:
            self.absent.append(thread)


def task_slot() -> Array:
    """Return this thread's task slot, and have its helpers watch it."""
    pool = workers.kept_in_thread_scope(_SpinPool)
    while pool.absent:
        workers.start(partial(pool.serve, pool.absent.pop()))
    return pool.slot
