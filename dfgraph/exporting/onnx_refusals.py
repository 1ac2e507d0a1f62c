"""Telling a user what ONNX cannot express, and where to cut the model to do without it."""

from __future__ import annotations

import shlex

from dfgraph.autodiff.frames import Place, Places
from dfgraph.backends.onnx.flow import Obstacles
from dfgraph.core import dims, dtypes
from dfgraph.core.registry import UnknownOp
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import consumers_of, reachable, upstream_of
from dfgraph.exporting.preparing import Prepared
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.transforms.decisions import has_node

_CUSTOM_LAYERS = (
    "The code of a Lambda or custom layer is not read from a file: "
    "pass it to dfgraph.exporting.export_graph as custom_layers."
)


def explain(obstacles: Obstacles, prepared: Prepared) -> str:
    sites = {each.site for each in obstacles.found}
    if any(each.type in VARIABLE_TYPES for each in sites) and not prepared.source.has_values:
        return "The model's variables have no values. Export its checkpoint, or give --weights."
    outputs = list(map(prepared.graph.get_tensor_by_name, prepared.outputs.values()))
    cutter = _Cutter(prepared, outputs)
    cuts = {"--inputs": cutter.after(sites), "--outputs": cutter.before(sites)}
    # Cutting after an op near the end would leave next to nothing of the model.
    sizes = {"--inputs": cutter.size(cuts["--inputs"], outputs)}
    sizes["--outputs"] = cutter.size([], cuts["--outputs"])
    flag = max(cuts, key=lambda each: sizes[each] if cuts[each] else -1)
    advice = ""
    if cuts[flag]:
        keys = {x: key for key, x in prepared.inputs.items() if x != f"{key}:0"}
        names = shlex.quote(",".join(keys.get(each.name, each.name) for each in cuts[flag]))
        advice = f" To export the model without {'that' if len(sites) == 1 else 'them'}, "
        advice += f"cut it with {flag} {names}."
    stored = prepared.source.stored
    if stored and "Keras" in stored.form and any(type(x.spec) is UnknownOp for x in sites):
        advice = f" {_CUSTOM_LAYERS}{advice}"
    return f"ONNX cannot express {obstacles}.{advice}"


class _Cutter:
    def __init__(self, prepared: Prepared, outputs: list[Tensor]) -> None:
        self.source, self.outputs, self.places = prepared.source.ends.graph, outputs, Places()

    def is_cut(self, tensor: Tensor) -> bool:
        """Whether a user can name a tensor as an end, and ONNX can take it."""
        if tensor.dtype.is_handle or tensor.dtype is dtypes.unknown:
            return False
        is_flow = any(x.type.startswith("TensorArray") for x in (tensor.op, *tensor.consumers()))
        is_flow &= tensor.dtype is dtypes.float32 and not tensor.dims
        is_plain = not is_flow and self.places.of(tensor) == Place()
        return is_plain and has_node(self.source, tensor.op.name)

    def size(self, inputs: list[Tensor], outputs: list[Tensor]) -> int:
        """Return how many numbers the weights between some tensors have."""
        nodes = upstream_of([each.op for each in outputs], inputs)
        weights = [x.outputs[0] for x in nodes if x.type == "Const"]
        return sum(dims.product(x.dims) or 0 for x in weights if not x.dtype.is_integer)

    def after(self, sites: set[Operation]) -> list[Tensor]:
        """Return all the inputs of the part that comes after the sites, if there is one."""
        behind = reachable(sites, consumers_of)
        gone = set(sites)
        while not gone.intersection(each.op for each in self.outputs):
            gone = set(upstream_of(gone)).intersection(behind)
            edges = {x for node in gone for x in node.outputs if set(x.consumers()) - gone}
            if not (unfit := [each for each in edges if not self.is_cut(each)]):
                left = upstream_of([each.op for each in self.outputs], edges)
                others = [x.outputs[0] for x in left if x.type == "Placeholder"]
                return sorted([*edges, *others], key=lambda x: (x.op.serial, x.value_index))
            gone.update(user for each in unfit for user in each.consumers())
        return []

    def before(self, sites: set[Operation]) -> list[Tensor]:
        """Return the outputs of the part that comes before the sites, if there is one."""
        needed = upstream_of([each.op for each in self.outputs])
        fed = reachable([x for x in needed if x.type == "Placeholder"], consumers_of)
        while True:
            gone = reachable(sites, consumers_of)
            edges = [*self.outputs, *(x for node in needed if node in gone for x in node.inputs)]
            edges = [x for x in dict.fromkeys(edges) if x.op in fed and x.op not in gone]
            if not (unfit := {each.op for each in edges if not self.is_cut(each)}):
                return [each for each in edges if each.op.type != "Placeholder"]
            sites = sites | unfit
