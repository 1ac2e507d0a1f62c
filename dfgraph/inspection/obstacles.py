"""What would stop a model's default run, found by planning it and reading its stored values.

No op of the model runs.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from dfgraph.core import dims
from dfgraph.core.callees import with_callees
from dfgraph.core.collections import GraphKeys
from dfgraph.core.errors import OpError
from dfgraph.core.library import functions_of
from dfgraph.core.static import constant_value
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import upstream_of
from dfgraph.formats import StoredModel, saved_models
from dfgraph.formats.endpoints import is_pipeline
from dfgraph.formats.restoring import runnable_parts, variables_by_key
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.formats.signatures import Signature
from dfgraph.inspection.overview import TensorFacts
from dfgraph.ops.saving.checkpoints import RestoreV2
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph.runtime.ir import prune
from dfgraph.runtime.node_errors import cause_of, error_at_node
from dfgraph.runtime.plan import NodeContext, Plan
from dfgraph.runtime.state import SessionState
from dfgraph.transforms.tables import LOADERS, STATIC_TABLES
from dfgraph_proto import ConfigProto, OptimizerOptions
from dfgraph_proto.paths import as_remote

_FAILURES = (OpError, OSError, RuntimeError, ValueError)
# The ops that open a file: the input that names it, and whether they write.
_FILE_OPS = {
    "ReadFile": (0, False),
    "WriteFile": (0, True),
    "InitializeTableFromTextFile": (1, False),
    "InitializeTableFromTextFileV2": (1, False),
}


def find_obstacles(model: StoredModel, signature: Signature) -> list[str]:
    """Return, in sentences, why a run would fail even if each of its inputs were fed."""
    if not model.has_graph:
        return ["It has no graph."]
    if model.left_out:
        return ["Its large constants were left out when it was logged."]
    run = _Rehearsal(model, signature)
    checks = run.plan, run.check_checkpoint, run.check_state, run.check_sources, run.check_files
    return list(dict.fromkeys(filter(None, map(_failure_of, checks))))


def _failure_of(check: Callable[[], None]) -> str | None:
    try:
        check()
    except _FAILURES as error:
        cause, node = cause_of(error), getattr(error, "op", None)
        where = f"Node {node.name!r}: " if node and repr(node.name) not in cause else ""
        return f"{where}{cause}."
    return None


class _Rehearsal:
    """The nodes of loading a model and running it. Each check raises as that node would."""

    def __init__(self, model: StoredModel, signature: Signature) -> None:
        self.model, self.graph, self.signature = model, model.graph, signature
        config = ConfigProto()  # Rewrites would fold constants, which runs their ops.
        config.graph_options.optimizer_options.opt_level = OptimizerOptions.L0
        self.state = SessionState(config)
        self.state.readable_folders = [each.resolve() for each in model.own_files]

    def _tensors(self, ends: Mapping[str, Any]) -> list[Tensor]:
        names = dict.fromkeys(each.name for each in TensorFacts.of(ends))
        return list(map(self.graph.get_tensor_by_name, names))

    @cached_property
    def feeds(self) -> list[Tensor]:
        return self._tensors(self.signature.inputs)

    @cached_property
    def needed(self) -> list[Operation]:
        """The nodes of the run itself."""
        fed = set(self.feeds)
        ends = [each.op for each in self._tensors(self.signature.outputs) if each not in fed]
        given = {each.op for each in fed}
        return [each for each in upstream_of(ends, fed) if each not in given]

    @cached_property
    def restorers(self) -> list[Operation]:
        saver = self.model.meta_graph.saver_def
        return self._runnable([saver.restore_op_name] if self.model.checkpoint else [])

    @cached_property
    def initializers(self) -> list[Operation]:
        """Those that loading runs. Outside a SavedModel, only the run's own tables matter."""
        meta_graph = self.model.meta_graph
        if self.model.is_saved_model:
            return self._runnable([saved_models.init_op_name(meta_graph) or ""])
        listed = meta_graph.collection_def.get(GraphKeys.TABLE_INITIALIZERS)
        nodes = self._nodes(listed.node_list.value if listed else [])
        return [x for x in nodes if not x.inputs or x.inputs[0].op in self.needed]

    def _runnable(self, groups: Iterable[str]) -> list[Operation]:
        return [part for each in self._nodes(groups) for part in runnable_parts(each)]

    def _nodes(self, names: Iterable[str]) -> list[Operation]:
        try:
            return [self.graph.as_operation(name) for name in names if name]
        except KeyError as error:
            raise ValueError(f"Its meta graph is broken: {error.args[0]}") from None

    def plan(self) -> None:
        fetches = self._tensors(self.signature.default_outputs())
        runs = [(self.feeds, fetches, []), ([], [], [*self.restorers, *self.initializers])]
        for ir in (prune(*each) for each in runs):
            operations = [node.source for node in ir.nodes]
            Plan(ir, self.state)
            # A run plans some functions only when it calls them.
            for operation in with_callees(operations):
                for function in functions_of(operation.spec):
                    NodeContext(self.state, operation).function(function)

    def check_checkpoint(self) -> None:
        """Read each value that loading restores, one at a time."""
        if not self.model.checkpoint:
            has_variables = any(x.type in VARIABLE_TYPES for x in self.graph.get_operations())
            if (
                self.model.is_saved_model
                and has_variables
                and self.model.meta_graph.HasField("saver_def")
            ):
                raise ValueError("It lacks variables/variables.index. Copy its whole folder.")
            return
        reader = CheckpointReader(
            self.model.checkpoint, partial(self.state.check_file, writing=False)
        )
        for key, node in variables_by_key(self.model).items():
            _check_fits(reader.read(key), key, node.outputs[0])
        for node in with_callees(upstream_of(self.restorers)):
            if isinstance(node.spec, RestoreV2):
                names, *slices = map(_texts, node.inputs[1:])
                specs = slices[0] if slices else [""]
                for name, spec, tensor in zip(names, specs, node.outputs, strict=False):
                    value = reader.read(name, spec, tensor.dtype)
                    for user in tensor.consumers():
                        if user.type == "Assign" and user.spec.attrs["validate_shape"]:
                            _check_fits(value, name, user.inputs[0])

    def check_state(self) -> None:
        """Each variable and table that the run reads must be given a value first."""
        filled = set(upstream_of([*self.restorers, *self.initializers]))
        setters = (x for x in self.needed if x.type.startswith((*LOADERS, "AssignV")))
        filled.update(each.inputs[0].op for each in setters)
        filled.update(each.inputs[0].op for each in self.needed if each.type == "Assign")
        filled.update(self._nodes(self.model.values))
        filled.update(variables_by_key(self.model).values())
        names = {_shared_name(x) for x in filled if x.type in (*VARIABLE_TYPES, *STATIC_TABLES)}
        for node in self.needed:
            if node.type in VARIABLE_TYPES and _shared_name(node) not in names:
                raise ValueError(
                    f"It has no stored values for the variable {node.name!r}. "
                    "Name a checkpoint that has, or run the initializer with --init."
                )
            if node.type in STATIC_TABLES and _shared_name(node) not in names:
                raise ValueError(
                    f"Nothing fills the table {node.name!r}. Run its initializer with --init."
                )

    def check_sources(self) -> None:
        for node in self.needed:
            if node.type in ("Placeholder", "PlaceholderV2"):
                raise ValueError(f"It needs the placeholder {node.name!r}, which is no input.")
            if is_pipeline(node):
                raise ValueError(
                    f"It takes data from {node.name!r}, which nothing fills. Feed its outputs."
                )

    def check_files(self) -> None:
        model = self.model
        assets = saved_models.asset_paths(model.meta_graph, model.path.parent)
        starting = upstream_of(self.initializers)
        for node in starting:
            for asset in (assets[x.name] for x in node.inputs if x.name in assets):
                self._check_file(os.fsdecode(asset), node)
        for node in (*starting, *self.needed):
            position, writes = _FILE_OPS.get(node.type, (None, False))
            if position is None or (name := node.inputs[position]) in self.feeds:
                continue
            is_asset = name.name in assets and node in starting
            for path in [] if is_asset else _texts(name):
                self._check_file(path, node, writes)

    def _check_file(self, path: str, node: Operation, writes: bool = False) -> None:
        try:
            self.state.check_file(path, writes)
        except OpError as error:
            raise error_at_node(error, node) from None
        if not as_remote(path) and not os.path.exists(path):  # Only a run may ask a store.
            raise ValueError(f"The file {path}, which {node.name!r} reads, is missing.")


def _shared_name(node: Operation) -> object:
    return node.spec.attrs.get("shared_name") or node.name


def _texts(tensor: Tensor) -> Sequence[str]:
    value = constant_value(tensor)
    return [] if value is None else list(map(os.fsdecode, np.ravel(value)))


def _check_fits(value: Any, name: str, variable: Tensor) -> None:
    if variable.dtype.is_ref and not dims.compatible(variable.dims, value.shape):
        raise ValueError(
            f"{name!r} has the shape {list(value.shape)} in the checkpoint, "
            f"and {dims.show(variable.dims)} in the graph."
        )
