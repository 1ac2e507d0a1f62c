"""The underscored members of TensorFlow's classes that libraries use, over public ones."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from dfgraph.api.layers.base import Layer
from dfgraph.core.devices import DeviceSpec
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.operators import OVERLOADS
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.formats.saveables import slice_spec
from dfgraph.runtime.session import Session
from dfgraph.variables.partitioned import PartitionedVariable
from dfgraph.variables.scopes import VariableScope
from dfgraph.variables.sharing import get_variable
from dfgraph.variables.variable import Variable


class _Derived:
    """Like `property`, but a program may hang its own value under the same name."""

    def __init__(self, source: str | Callable[[Any], Any]) -> None:
        self.get = attrgetter(source) if isinstance(source, str) else source

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else self.get(instance)


def _add_control_inputs(operation: Operation, ops: Iterable[Operation]) -> None:
    operation.rewire(control_inputs=list(dict.fromkeys([*operation.control_inputs, *ops])))


def _update_input(operation: Operation, index: int, tensor: Tensor) -> None:
    inputs = list(operation.inputs)
    if inputs[index].dtype.base_dtype is not tensor.dtype.base_dtype:
        raise TypeError(f"{tensor!r} has not the type of {inputs[index]!r}.")
    inputs[index] = tensor
    operation.rewire(inputs)


def _slice_info(variable: Variable) -> SimpleNamespace | None:
    if (info := variable.save_slice_info) is None:
        return None
    box = {key: list(getattr(info, key)) for key in ("full_shape", "var_offset", "var_shape")}
    return SimpleNamespace(full_name=info.full_name, spec=slice_spec(variable), **box)


def _set_device(operation: Operation, device: str | DeviceSpec) -> None:
    operation.device = device.to_string() if isinstance(device, DeviceSpec) else device
    operation.rewire()


def _apply_device_functions(graph: Graph, op: Any) -> None:
    """Keras finds the open device scope by having it applied to an object of its own."""
    probe = _DeviceProbe(op)
    graph.place(probe)  # type: ignore[arg-type]
    if probe.device:
        op._set_device(DeviceSpec.from_string(probe.device))


class _DeviceProbe:
    def __init__(self, op: Any) -> None:
        self.op, self.device = op, ""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.op, name)


def _get_variable(scope: VariableScope, var_store: object, *args: Any, **kwargs: Any) -> Variable:
    """A graph has one store of variables, which only an inner module gives."""
    scope = copy.copy(scope)
    if (reuse := kwargs.pop("reuse", None)) is not None:
        scope.reuse = reuse
    with get_default_graph().setting(variable_scope=scope):
        return get_variable(*args, **kwargs)


_METHODS = {f"__{side}{name}__" for name in OVERLOADS for side in ("", "r")}
_OPERATORS = _METHODS.intersection(dir(Tensor))

ATTRIBUTES: dict[type, dict[str, object]] = {
    Graph: {
        "_apply_device_functions": _apply_device_functions,
        "_building_function": property(
            attrgetter("building_function"), lambda g, x: setattr(g, "building_function", x)
        ),
        "_finalized": property(attrgetter("finalized"), lambda g, x: setattr(g, "finalized", x)),
        "_get_control_flow_context": lambda graph: graph.scope_state.flow_context,
        "_graph_key": _Derived(lambda graph: f"graph-{id(graph)}/"),
        "_name_stack": _Derived(Graph.get_name_scope),
        "_nodes_by_name": _Derived("operations"),
        "_unsafe_unfinalize": lambda graph: setattr(graph, "finalized", False),
    },
    Layer: {
        "_non_trainable_weights": _Derived(vars(Layer)["non_trainable_weights"].fget),
        "_trainable_weights": _Derived(vars(Layer)["trainable_weights"].fget),
    },
    Operation: {
        "_add_control_input": lambda operation, op: _add_control_inputs(operation, [op]),
        "_add_control_inputs": _add_control_inputs,
        "_control_flow_context": _Derived("flow_context"),
        "_get_control_flow_context": lambda operation: operation.flow_context,
        "_id": _Derived("serial"),
        "_outputs": _Derived("outputs"),
        "_set_attr": Operation.annotate,
        "_set_device": _set_device,
        "_update_input": _update_input,
    },
    PartitionedVariable: {"_get_variable_list": lambda variable: list(variable)},
    Session: {"_closed": _Derived("closed")},
    Tensor: {
        "OVERLOADABLE_OPERATORS": _OPERATORS,
        "_as_node_def_input": lambda tensor: tensor.name.removesuffix(":0"),
        "_dtype": _Derived("dtype"),
        "_op": _Derived("op"),
        "_rank": lambda tensor: tensor.rank,
        "_shape": _Derived("shape"),
        "_shape_as_list": lambda tensor: None if tensor.dims is None else list(tensor.dims),
        "_shape_tuple": lambda tensor: tensor.dims,
    },
    TensorShape: {"_dims": _Derived("dims")},
    Variable: {
        "_as_graph_element": Variable.as_graph_element,
        "_in_graph_mode": True,
        "_initializer_op": _Derived("initializer"),
        "_ref": lambda variable: variable.as_tensor(as_ref=True),
        "_save_slice_info": _Derived(_slice_info),
        "_shared_name": _Derived("op.name"),
        "_trainable": property(attrgetter("trainable"), lambda v, x: setattr(v, "trainable", x)),
        "_variable": _Derived(lambda variable: variable.as_tensor(as_ref=True)),
    },
    VariableScope: {"get_variable": _get_variable},
}
