"""Values that a run hands to Python: the arguments of `py_function`, and session handles."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from dfgraph.core import dtypes, errors
from dfgraph.core.arrays import as_array
from dfgraph.core.building import apply, convert_to_tensor
from dfgraph.core.composites import Composite
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.graph import Graph
from dfgraph.core.operators import Operand
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph.ops.basic import identity, placeholder
from dfgraph.ops.debugging.callbacks import py_func
from dfgraph.runtime.session import Session

__all__ = ["delete_session_tensor", "get_session_handle", "get_session_tensor", "py_function"]


class _Argument(np.ndarray[Any, Any]):
    """An array with an eager tensor's `numpy`, which its items and its arithmetic keep."""

    def numpy(self) -> Any:
        return np.asarray(self)[()]

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(super().__getitem__(key), self.dtype).view(_Argument)


def _argument(value: Any) -> _Argument:
    return as_array(value).view(_Argument)


def _result(value: Any, dtype: DType) -> Any:
    if dtype is dtypes.string:
        return value.numpy() if isinstance(value, _Argument) else value
    array = np.asarray(value)
    return array.astype(dtype.numpy, casting="same_kind" if array.size else "unsafe")


def py_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None = None
) -> Any:
    """Like `py_func`, but the arguments have `numpy()`, and the results are converted to `Tout`.

    `func` may return tensors that it builds from its arguments. It has no gradient.
    """
    is_list = isinstance(Tout, list | tuple)
    types = list(map(dtypes.as_dtype, Tout if is_list else [Tout]))

    def call(*values: Any) -> list[Any]:
        with Graph().as_default():
            returned = func(*map(_argument, values))
            is_several = isinstance(returned, list | tuple)
            results = list(returned) if is_several else [] if returned is None else [returned]
            if len(results) < len(types):
                raise ValueError(f"the function gave {len(results)} values, not {len(types)}")
            if built := {at: x for at, x in enumerate(results) if isinstance(x, Operand)}:
                with Session() as session:
                    built = session.run(built)
        return [_result(built.get(at, results[at]), dtype) for at, dtype in enumerate(types)]

    outputs = py_func(call, inp, types, name=name or "EagerPyFunc")
    if not types:
        return outputs
    # TensorFlow differentiates the function, so a missing gradient must not pass for none.
    why = (
        "dfgraph does not differentiate a py_function. Use tf.custom_gradient or tf.stop_gradient."
    )
    guarded = [
        apply("PreventGradient", x, message=why) if x.dtype.is_floating else x for x in outputs
    ]
    return guarded if is_list else guarded[0]


class TensorHandle:
    """A value that a run has kept. It lasts until it is deleted, or this object is dropped."""

    def __init__(self, value: Any) -> None:
        self.handle = uuid.uuid4().hex
        self._value = value
        _kept[self.handle] = self

    def __str__(self) -> str:
        return self.handle

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.eval(), dtype)

    def eval(self) -> Any:
        return np.array(_find(self.handle)._value)[()]

    def delete(self) -> None:
        _delete(self.handle)

    def get_raw_handle(self) -> str:
        """Return the handle as text, and keep the value until `delete_session_tensor`."""
        _pinned.add(self)
        return self.handle


_kept: WeakValueDictionary[str, TensorHandle] = WeakValueDictionary()
_pinned: set[TensorHandle] = set()


def _find(handle: str | bytes) -> TensorHandle:
    key = handle.decode() if isinstance(handle, bytes) else handle
    if (found := _kept.get(key)) is None:
        raise errors.InvalidArgumentError.of(f"No tensor is kept under the handle {key!r}.")
    return found


def _delete(handle: str | bytes) -> None:
    found = _find(handle)
    _pinned.discard(_kept.pop(found.handle))
    found._value = None


class _Keeping(Composite):
    def __init__(self, values: Tensor) -> None:
        self.values = values

    def components(self) -> list[Tensor]:
        return [self.values]

    def assemble(self, arrays: Sequence[Any]) -> TensorHandle:
        return TensorHandle(*arrays)


def get_session_handle(data: Tensor, name: str | None = None) -> Any:
    """Return a fetch that gives a handle to the value of `data`, which later runs can be fed."""
    return _Keeping(identity(convert_to_tensor(data), name or "GetSessionHandle"))


def get_session_tensor(
    handle: Any, dtype: DTypeLike, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """Return a placeholder for the text of any handle, and the value that is kept under it."""
    holder = placeholder(dtypes.string)
    value = py_func(lambda x: [_find(x)._value], [holder], dtype, name=name or "GetSessionTensor")
    return holder, value


def delete_session_tensor(handle: Any, name: str | None = None) -> tuple[Tensor, Operation]:
    """Return a placeholder for the text of any handle, and an operation that frees its value."""
    holder = placeholder(dtypes.string)
    return holder, py_func(_delete, [holder], [], name=name or "DeleteSessionTensor")
