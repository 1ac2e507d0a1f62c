"""The ways to call a stored model: those that it declares, or else one that is inferred."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.formats import StoredModel
from dfgraph.formats.saved_models import INIT_OP_SIGNATURE_KEY, TRAIN_OP_SIGNATURE_KEY
from dfgraph.formats.tensor_infos import get_tensor_from_tensor_info
from dfgraph.inspection import ends
from dfgraph_proto import SignatureDef, TensorInfo

_DEFAULT = "serving_default"


@dataclass
class Signature:
    """Inputs and outputs by name. With no `declared` ones, they are inferred from the graph."""

    graph: Graph
    name: str | None = None
    declared: SignatureDef | None = None
    why_no_outputs: str = "The graph has no likely output. Name a tensor to fetch."

    @cached_property
    def inputs(self) -> dict[str, Any]:
        if self.declared is None:
            return _by_name(ends.inputs(self.graph))
        return self._resolve(self.declared.inputs)

    @cached_property
    def outputs(self) -> dict[str, Any]:
        if self.declared is None:
            return _by_name(ends.likely_outputs(self.graph))
        return self._resolve(self.declared.outputs)

    def outputs_without(self, missing: Iterable[str]) -> dict[str, Any]:
        """Return the last results that can be computed without some of the inputs."""
        return _by_name(ends.likely_outputs(self.graph, {self.inputs[key] for key in missing}))

    @cached_property
    def required(self) -> list[str]:
        """The inputs that have no default; all of them, if every one has."""
        return [
            key
            for key, each in self.inputs.items()
            if not (isinstance(each, Tensor) and each.op.type == "PlaceholderWithDefault")
        ] or list(self.inputs)

    def _resolve(self, infos: Mapping[str, TensorInfo]) -> dict[str, Any]:
        try:
            return {
                key: get_tensor_from_tensor_info(infos[key], self.graph) for key in sorted(infos)
            }
        except KeyError as error:
            raise ValueError(f"The signature {self.name!r} is broken: {error.args[0]}") from None


def _by_name(tensors: Iterable[Tensor]) -> dict[str, Any]:
    return {tensor.name.removesuffix(":0"): tensor for tensor in tensors}


def signatures(model: StoredModel) -> dict[str, Signature]:
    """Return the signatures that a model declares."""
    return {
        name: Signature(model.graph, name, declared)
        for name, declared in sorted(model.meta_graph.signature_def.items())
        if name not in (INIT_OP_SIGNATURE_KEY, TRAIN_OP_SIGNATURE_KEY)
    }


def default_signature(model: StoredModel, name: str | None = None) -> Signature:
    """Return the signature of this name, or else `serving_default`, or else the only one.

    A model with none gets an inferred one. One with several to choose from gets an empty one.
    """
    declared = signatures(model)
    choices = " or ".join(map(repr, declared))
    if name is not None:
        if name not in declared:
            remedy = f"Choose {choices}." if declared else "It declares none; name tensors instead."
            raise ValueError(f"The model has no signature {name!r}. {remedy}")
        return declared[name]
    if _DEFAULT in declared or len(declared) == 1:
        return declared.get(_DEFAULT) or next(iter(declared.values()))
    if not declared:
        return Signature(model.graph)
    why = f"The model has no default signature. Choose {choices}, or name a tensor to fetch."
    return Signature(model.graph, None, SignatureDef(), why)
