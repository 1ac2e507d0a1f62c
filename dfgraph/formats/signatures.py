"""The ways to call a stored model: those that it declares, or else one that is inferred."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from dfgraph.core.graph import Graph
from dfgraph.core.spelling import listed
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import reachable, upstream_of
from dfgraph.formats import endpoints, saved_functions
from dfgraph.formats.loading import StoredModel
from dfgraph.formats.saved_models import INIT_OP_SIGNATURE_KEY, TRAIN_OP_SIGNATURE_KEY
from dfgraph.formats.tensor_infos import get_tensor_from_tensor_info
from dfgraph_proto import SignatureDef, TensorInfo

_DEFAULT = "serving_default"
_MOST_LISTED = 12

KEY_ORDER = "signature_order/{name}/{role}"
"""The collection that lists a signature's "inputs" or "outputs" in order, which a map does not."""


class Aliased(dict[str, Any]):
    """A dict in which further names, which it does not list, stand for some keys."""

    aliases: Mapping[str, str] = {}

    def __missing__(self, name: str) -> Any:
        return self[self.aliases[name]]


def with_aliases(values: dict[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
    if not (known := {name: key for name, key in aliases.items() if key in values}):
        return values
    aliased = Aliased(values)
    aliased.aliases = known
    return aliased


@dataclass
class Signature:
    """Inputs and outputs by name. With no `declared` ones, they are inferred from the graph."""

    graph: Graph
    name: str | None = None
    declared: SignatureDef | None = None
    why_no_outputs: str = "The graph has no likely output. Name a tensor to fetch."
    collections: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        if self.declared is None:
            return _by_name(endpoints.inputs(self.graph))
        return self._resolve("inputs", self.declared.inputs)

    @cached_property
    def outputs(self) -> dict[str, Any]:
        if self.declared is None:
            return with_aliases(_by_name(self._guess.outputs), self.aliases)
        return self._resolve("outputs", self.declared.outputs)

    @cached_property
    def aliases(self) -> dict[str, str]:
        """An inferred output that only renames a tensor answers to both names."""
        outputs = _by_name(self._guess.outputs) if self.declared is None else {}
        renaming = {key: x.op for key, x in outputs.items() if x.op.type == "Identity"}
        return {x.inputs[0].name.removesuffix(":0"): key for key, x in renaming.items()}

    @cached_property
    def _guess(self) -> endpoints.Guess:
        return endpoints.guess_outputs(self.graph)

    def default_outputs(self, fed: Collection[Any] = ()) -> dict[str, Any]:
        """Return what to compute when no output is named, or raise if that is not clear.

        Of inferred outputs, the tensors that are `fed` pick those that need no others, and labels
        among them add a training graph's losses.
        """
        if not self.outputs:
            raise ValueError(self.why_no_outputs)
        if self.declared is not None:
            return self.outputs
        outputs, scores, is_clear = self._guess
        if fed and (scores or not is_clear):
            lacking = self._lacking(frozenset(fed))
            ready = [each for each in outputs if each.op not in lacking]
            if len(ready) == 1 or (ready and is_clear):
                # A loss that takes no label is not what feeding the data asks for.
                has_labels = not needed_inputs(ready).issuperset(self._inputs_among(fed))
                return _by_name(
                    [*ready, *(x for x in scores if has_labels and x.op not in lacking)]
                )
        if not is_clear:
            raise ValueError(
                "The graph's outputs are not clear. "
                f"The candidates are {listed(self.outputs, _MOST_LISTED)}. "
                "Name those that you want, with --outputs or, for a run, --fetch."
            )
        return self.outputs

    def _inputs_among(self, fed: Collection[Any]) -> list[Tensor]:
        return [each for each in self.inputs.values() if each in fed]

    def _lacking(self, fed: frozenset[Any]) -> set[Operation]:
        """Return the nodes that need a placeholder that is not fed, or an input pipeline."""

        def users(node: Operation) -> list[Operation]:
            return [user for each in node.outputs if each not in fed for user in each.consumers()]

        sources = filter(_must_be_fed, self.graph.get_operations())
        given = {each.op for each in fed if isinstance(each, Tensor) and _must_be_fed(each.op)}
        return reachable(sources, users).keys() - given

    @cached_property
    def required(self) -> list[str]:
        """The inputs that have no default; all of them, if every one has.

        Of inferred inputs, only those that the likely outputs need.
        """
        needed = self.inputs
        if self.declared is None:
            used = needed_inputs(self.outputs.values())
            needed = {key: each for key, each in needed.items() if each in used} or needed
        return [
            key
            for key, each in needed.items()
            if not (isinstance(each, Tensor) and each.op.type == "PlaceholderWithDefault")
        ] or list(needed)

    def _resolve(self, role: str, infos: Mapping[str, TensorInfo]) -> dict[str, Any]:
        order = self.collections.get(KEY_ORDER.format(name=self.name, role=role))
        keys = [each.decode() for each in order.bytes_list.value] if order else sorted(infos)
        try:
            return {key: get_tensor_from_tensor_info(infos[key], self.graph) for key in keys}
        except KeyError as error:
            raise ValueError(f"The signature {self.name!r} is broken: {error.args[0]}") from None


def _must_be_fed(operation: Operation) -> bool:
    return operation.type in ("Placeholder", "PlaceholderV2") or endpoints.is_pipeline(operation)


def needed_inputs(outputs: Iterable[Tensor]) -> set[Tensor]:
    """Return the inputs that a run of `outputs` reads."""
    nodes = upstream_of([each.op for each in outputs])
    return {x for each in nodes for x in each.inputs if endpoints.is_input(x.op)}


def _by_name(tensors: Iterable[Tensor]) -> dict[str, Any]:
    return {tensor.name.removesuffix(":0"): tensor for tensor in tensors}


def signatures(model: StoredModel) -> dict[str, Signature]:
    """Return the signatures that a model declares."""
    return {
        name: Signature(model.graph, name, declared, collections=model.meta_graph.collection_def)
        for name, declared in sorted(model.meta_graph.signature_def.items())
        if name not in (INIT_OP_SIGNATURE_KEY, TRAIN_OP_SIGNATURE_KEY)
    }


def default_signature(model: StoredModel, name: str | None = None) -> Signature:
    """Return the signature of this name, or else `serving_default`, or else the only one.

    A model with none gets its object's `__call__` or only function, or else an inferred one. One
    with several to choose from gets an empty one.
    """
    declared = signatures(model)
    choices = " or ".join(map(repr, declared))
    if name is not None:
        if name not in declared:
            remedy = f"Choose {choices}." if declared else "It declares none; name tensors instead."
            raise ValueError(f"The model has no signature {name!r}. {remedy}")
        return declared[name]
    stored = model.meta_graph.signature_def
    own = [key for key in declared if stored[key].method_name != saved_functions.METHOD]
    if (candidates := own or list(declared))[1:]:
        candidates = [key for key in (_DEFAULT, saved_functions.CALL) if key in candidates]
    if candidates:
        return declared[candidates[0]]
    if not declared:
        return Signature(model.graph)
    why = f"The model has no default signature. Choose {choices}, or name a tensor to fetch."
    return Signature(model.graph, None, SignatureDef(), why)
