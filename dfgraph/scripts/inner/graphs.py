"""`framework.ops`, `framework.function` and `framework.op_def_registry`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from types import SimpleNamespace
from typing import Any

import dfgraph as tf
from dfgraph.api.profiler.counting import float_ops
from dfgraph.core import nest, registry
from dfgraph.core.composites import Composite
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.graph import Graph, graph_of
from dfgraph.core.operators import Operand
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.formats.collections import register_proto_function as register_proto_function
from dfgraph_proto import NodeDef, OpDef

_TensorLike = (Tensor, Composite)
executing_eagerly_outside_functions = tf.executing_eagerly
uid = itertools.count(1).__next__


class EagerTensor:
    """Libraries ask whether a value is one of these. None is."""


_dense_types: list[type] = [Operand]
register_dense_tensor_like_type = _dense_types.append


def is_dense_tensor_like(t: object) -> bool:
    """Return whether `t` is a dense tensor, a variable, or of a type that was registered."""
    return isinstance(t, tuple(_dense_types))


def get_registered_ops() -> dict[str, OpDef]:
    """Return the definition of each op type."""
    return {name: cls.signature.to_proto(cls.stateful) for name, cls in registry.op_types().items()}


def get_stats_for_node_def(graph: Graph, node: NodeDef, statistic_type: str) -> SimpleNamespace:
    """Return a node's `flops` as `value`. That is None where TensorFlow has no count."""
    count = float_ops(graph.get_operation_by_name(node.name)) if statistic_type == "flops" else 0
    return SimpleNamespace(statistic_type=statistic_type, value=count or None)


def internal_convert_to_tensor(
    value: Any, dtype: DTypeLike = None, name: str | None = None, as_ref: bool = False, **hints: Any
) -> Tensor:
    """Like `convert_to_tensor`. With `as_ref`, a variable gives its ref or its handle."""
    if as_ref and isinstance(value, Operand):
        return value.as_tensor(as_ref=True)
    return tf.convert_to_tensor(value, dtype, name, **hints)


def inside_function() -> bool:
    """Return whether new operations go to a function's body."""
    return tf.get_default_graph().building_function


def _as_graph_element(obj: Any) -> Tensor | Operation | None:
    return obj.as_graph_element() if isinstance(obj, tf.Variable) else None


def _get_graph_from_inputs(op_input_list: Iterable[Any], graph: Graph | None = None) -> Graph:
    owners = [each for each in op_input_list if isinstance(each, Operand | Operation | Composite)]
    graph = graph or (owners[0].graph if owners else graph_of(()))
    for each in owners:
        if each.graph is not graph and not graph.building_function:
            raise ValueError(f"{each} must be from the same graph as the other inputs.")
    return graph


def convert_n_to_tensor(
    values: Iterable[Any], dtype: DTypeLike = None, name: str | None = None
) -> list[Tensor]:
    """Convert each of `values`."""
    return [tf.convert_to_tensor(each, dtype, name) for each in values]


def convert_n_to_tensor_or_indexed_slices(
    values: Iterable[Any], dtype: DTypeLike = None, name: str | None = None
) -> list[Any]:
    """Convert each of `values` but None and `IndexedSlices`."""
    return [
        None if each is None else tf.convert_to_tensor_or_indexed_slices(each, dtype, name)
        for each in values
    ]


def get_name_scope() -> str:
    """Return the name scope that is open in the default graph."""
    return tf.get_default_graph().get_name_scope()


def prepend_name_scope(name: str, import_scope: str | None) -> str:
    """Return the name of a node or of an input after an import into `import_scope`."""
    mark, rest = _split_mark(name)
    return f"{mark}{import_scope.removesuffix('/')}/{rest}" if import_scope else name


def strip_name_scope(name: str, export_scope: str | None) -> str:
    """The inverse of `prepend_name_scope`."""
    mark, rest = _split_mark(name)
    return mark + rest.removeprefix(f"{export_scope.removesuffix('/')}/") if export_scope else name


def _split_mark(name: str) -> tuple[str, str]:
    mark = next((each for each in ("^", "loc:@") if name.startswith(each)), "")
    return mark, name.removeprefix(mark)


def Defun(
    *input_types: DTypeLike,
    grad_func: Callable[..., Any] | None = None,
    python_grad_func: Callable[..., Any] | None = None,
    **hints: Any,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a function of tensors with a gradient of its own. Each call builds its body in place."""

    def decorate(func: Callable[..., Any]) -> Callable[..., Any]:
        def with_gradient(*inputs: Tensor) -> tuple[Any, Callable[..., Any]]:
            outputs = func(*inputs)

            def gradient(*grads: Tensor) -> Any:
                if grad_func is not None:
                    return grad_func(*inputs, *grads)
                assert python_grad_func is not None
                call = SimpleNamespace(inputs=inputs, outputs=nest.flatten(outputs))
                return python_grad_func(call, *grads)

            return outputs, gradient

        @wraps(func)
        def call(*args: Any, name: str | None = None) -> Any:
            types: Sequence[DTypeLike] = input_types or [None] * len(args)
            with tf.name_scope(name, "Defun", args):
                inputs = [tf.convert_to_tensor(*pair) for pair in zip(args, types, strict=True)]
                has_gradient = grad_func or python_grad_func
                outputs = (tf.custom_gradient(with_gradient) if has_gradient else func)(*inputs)
                is_single = isinstance(outputs, list | tuple) and len(outputs) == 1
                return outputs[0] if is_single else outputs

        return call

    return decorate
