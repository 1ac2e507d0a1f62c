"""Calls from a run back into Python."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from dfgraph.core import signals
from dfgraph.core.arrays import to_strings
from dfgraph.core.function_builder import TracingGraph
from dfgraph.core.graph import Graph
from dfgraph.ops.kit import (
    Array,
    Context,
    DType,
    Kernel,
    Op,
    TensorLike,
    apply_op,
    dtypes,
    errors,
    no_gradient,
    op,
)

_ERRORS: dict[type[Exception], type[errors.OpError]] = {
    ValueError: errors.InvalidArgumentError,
    TypeError: errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
}


class _Callback:
    """A function under a random token, so that no file can name one that it was not made with."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.token = f"pyfunc_{uuid.uuid4().hex}"
        _callbacks[self.token] = self

    def __call__(self, *inputs: Array) -> Any:
        # Copies, since the function may change or keep its arguments.
        arguments = [each.copy() if each.ndim else each[()] for each in inputs]
        try:
            return self.function(*arguments)
        except errors.OpError:
            raise
        except Exception as error:
            if signals.is_interruption(error):
                raise
            matches = (ours for kind, ours in _ERRORS.items() if isinstance(error, kind))
            message = f"{type(error).__name__}: {error}"
            raise next(matches, errors.UnknownError).of(message) from error

    def keep_with(self, graph: Graph) -> None:
        while isinstance(graph, TracingGraph):
            graph = graph.outer
        graph.kept_alive.append(self)


_callbacks: WeakValueDictionary[str, _Callback] = WeakValueDictionary()


def _as_output(value: Any, dtype: DType, position: int) -> Array:
    if dtype is dtypes.string:
        return to_strings(value)
    array = np.array(value)
    if array.dtype != dtype.numpy:
        raise ValueError(f"result {position} of the function is {array.dtype}, not {dtype.name}")
    return array


@op("PyFuncStateless", inputs="input:Tin...", outputs="output:Tout...")
class PyFuncStateless(Op):
    token: str

    grad = no_gradient

    def bind(self, context: Context) -> Kernel:
        callback, expected = _callbacks.get(self.token), self.output_dtypes
        if callback is None:
            raise errors.NotFoundError.of(
                f"The Python function {self.token!r} is not in this process: a graph file does not "
                "hold the code of a py_func. Feed the node's outputs, or build it again."
            )

        def call(*inputs: Array) -> list[Array]:
            results = callback(*inputs)
            if not isinstance(results, list | tuple):
                results = [] if results is None else [results]
            if len(results) != len(expected):
                raise ValueError(f"the function gave {len(results)} values, not {len(expected)}")
            return list(map(_as_output, results, expected, range(len(expected))))

        return call


@op("PyFunc", inputs="input:Tin...", outputs="output:Tout...")
class PyFunc(PyFuncStateless):
    stateful = True


def py_func(
    func: Callable[..., Any],
    inp: Sequence[TensorLike],
    Tout: Any,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Call `func` on the values of `inp` in each run. `Tout` is a type, or a list of types."""
    if not callable(func):
        raise ValueError(f"Expected func to be callable, got {type(func).__name__}.")
    is_list = isinstance(Tout, list | tuple)
    callback = _Callback(func)
    operation = apply_op(
        PyFunc if stateful else PyFuncStateless,
        inp,
        token=callback.token,
        Tout=Tout if is_list else [Tout],
        name=name,
    )
    callback.keep_with(operation.graph)
    return (operation.outputs or operation) if is_list else operation.outputs[0]


def numpy_function(
    func: Callable[..., Any],
    inp: Sequence[TensorLike],
    Tout: Any,
    name: str | None = None,
    stateful: bool = True,
) -> Any:
    """`py_func`, under its later name."""
    return py_func(func, inp, Tout, stateful, name)
