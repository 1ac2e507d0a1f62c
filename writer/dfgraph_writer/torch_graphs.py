"""Drawing a PyTorch module, with its submodules as scopes. All use of PyTorch is here."""

from __future__ import annotations

import warnings
from collections import Counter
from typing import Any

from dfgraph_proto import GraphDef
from dfgraph_writer.drawing import Drawing, Shape, add_forks

_PACKING = ("prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct")
_CONVERSIONS = ("prim::NumToTensor", "aten::Int")  # The tracer wraps every size in these.


def traced_graph(model: Any, inputs: Any, verbose: bool, strict: bool) -> GraphDef:
    """Run a module once on `inputs`, in evaluation mode, and return what it did."""
    import torch

    is_module = isinstance(model, torch.nn.Module)
    if inputs is None and not isinstance(model, torch.jit.ScriptModule):
        raise TypeError("Tracing a PyTorch model needs an example: add_graph(model, inputs).")
    inputs = tuple(inputs) if isinstance(inputs, list | tuple) else (inputs,)
    model = getattr(model, "_orig_mod", model)  # What `torch.compile` wraps.
    modules = dict(model.named_modules()) if is_module else {}
    modes = {module: getattr(module, "training", False) for module in modules.values()}
    jit: Any = torch.jit
    try:
        for module in modes:
            module.training = False  # Or the example would move batch norm's averages.
        with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
            # These concern running a trace on other inputs, and the future of TorchScript.
            for category in (jit.TracerWarning, DeprecationWarning, FutureWarning):
                warnings.simplefilter("ignore", category)
            is_traced = isinstance(model, jit.ScriptModule)
            trace = (
                model if is_traced else jit.trace(model, inputs, check_trace=False, strict=strict)
            )
    finally:
        for module, mode in modes.items():
            module.training = mode
    graph = trace.inlined_graph
    if verbose:
        print(graph)
    return _TorchDrawing(model, modules).of(graph)


class _TorchDrawing(Drawing):
    def __init__(self, model: Any, modules: dict[str, Any]) -> None:
        super().__init__()
        self._modules = modules
        self._root = getattr(model, "__name__", None) or _class_name(model)
        self._constants: dict[int, object] = {}
        self._paths: dict[int, list[str]] = {}  # From the model to each of its attributes.
        self._calls: Counter[str] = Counter()
        self._last_path: list[str] = []

    def of(self, graph: Any) -> GraphDef:
        inputs = list(graph.inputs())
        if self._modules:
            self._paths[inputs.pop(0).unique()] = []
        for value in inputs:
            name = value.debugName().partition(".")[0]
            self.add(f"input/{name}", "Input", outputs=_shapes([value]))
        self._add_block(graph)
        for edge in [
            edge for value in graph.outputs() for edge in self.edges.get(value.unique(), ())
        ]:
            self.edges[edge] = [edge]
            self.add("output/output", "Output", [edge])
        add_forks(self.graph_def)
        return self.graph_def

    def _add_block(self, block: Any) -> None:
        for node in block.nodes():
            kind, inputs = node.kind(), [value.unique() for value in node.inputs()]
            if kind == "prim::Constant":
                self._constants[node.output().unique()] = node.output().toIValue()
            elif kind == "prim::GetAttr" and inputs[0] in self._paths:
                self._add_attribute(node.output(), [*self._paths[inputs[0]], node.s("name")])
            elif kind in _PACKING and all(key in self._constants for key in inputs):
                self._constants[node.output().unique()] = [self._constants[key] for key in inputs]
            elif kind in _PACKING + _CONVERSIONS:
                edges = [edge for key in inputs for edge in self.edges.get(key, ())]
                self.edges[node.output().unique()] = edges
            else:
                self._add_op(node, inputs)

    def _add_attribute(self, value: Any, path: list[str]) -> None:
        """Draw a parameter or a buffer in its module, once however often it is used."""
        self._paths[value.unique()] = path
        if value.type().kind() == "TensorType":
            key = tuple(path)
            if key not in self.edges:
                tensor = getattr(self._modules.get(".".join(path[:-1])), path[-1], None)
                shape = getattr(tensor, "shape", None)
                self.add(f"{self._scope(path[:-1])}/{path[-1]}", "Parameter", (), {key: shape})
            self.edges[value.unique()] = self.edges[key]

    def _add_op(self, node: Any, inputs: list[int]) -> None:
        attrs = {
            name: self._constants[key]
            for name, key in zip(_argument_names(node), inputs, strict=False)
            if key in self._constants
        }
        for block in node.blocks():  # The branches and loops of a scripted module.
            self._add_block(block)
            inputs += [value.unique() for value in block.outputs()]
        # Such as "__module.a/__module.a.b". The last part has the whole path.
        path = node.scopeName().rpartition("/")[2].split(".")[1:]
        name = f"{self._scope_of_call(path)}/{node.kind().partition('::')[2].strip('_')}"
        self.add(name, node.kind(), inputs, _shapes(node.outputs()), attrs)

    def _scope_of_call(self, path: list[str]) -> str:
        """Each use of a module such as a ReLU gets a scope. One for all would look like a loop."""
        module = self._modules.get(name := ".".join(path))
        self._calls[name] += path != self._last_path
        self._last_path = path
        has_parts = module is None or [*module.children()] or module.state_dict()
        is_again = path and self._calls[name] > 1 and not has_parts
        return self._scope(path) + (f"_{self._calls[name] - 1}" if is_again else "")

    def _scope(self, path: list[str]) -> str:
        """Return a scope such as Net/Sequential[layers]/Linear[0]."""
        modules = [self._modules.get(".".join(path[: end + 1])) for end in range(len(path))]
        scopes = [f"{_class_name(x)}[{name}]" for x, name in zip(modules, path, strict=True)]
        return "/".join([self._root, *scopes])


def _class_name(module: Any) -> str:
    return "" if module is None else str(getattr(module, "original_name", type(module).__name__))


def _argument_names(node: Any) -> list[str]:
    import torch

    if node.schema() == "(no schema)":
        return [f"input {index}" for index in range(node.inputsSize())]
    return [argument.name for argument in torch._C.parse_schema(node.schema()).arguments]


def _shapes(values: Any) -> dict[Any, Shape]:
    return {x.unique(): x.type().sizes() if x.isCompleteTensor() else None for x in values}
