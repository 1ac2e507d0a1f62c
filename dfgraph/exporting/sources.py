"""A script or a stored model, as a graph and a session that has its values."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from dfgraph import formats
from dfgraph.core.graph import Graph
from dfgraph.exporting.averages import take_averages
from dfgraph.exporting.options import Options, Typed
from dfgraph.formats import StoredModel
from dfgraph.formats.loading import read_model_or_values
from dfgraph.formats.saveables import VARIABLE_TYPES
from dfgraph.formats.signatures import Signature, default_signature
from dfgraph.inference import Model
from dfgraph.inference.feeds import fed_tensor, read_feed
from dfgraph.inference.model import SignatureRunner
from dfgraph.ops.files.failures import resolved
from dfgraph.ops.state.storage import is_variable_initialized
from dfgraph.runtime.session import Session
from dfgraph.scripts import answering_tensorflow
from dfgraph.scripts.running import keeping_sessions
from dfgraph.variables.listing import global_variables
from dfgraph_proto import ConfigProto, GraphDef
from dfgraph_proto.files import StrPath


@dataclass
class Source:
    """What is exported. `stored` is None for a script. No value is loaded until `session` is."""

    ends: Signature
    graph_def: GraphDef
    options: Options
    stored: StoredModel | None = None
    sessions: list[Session] = field(default_factory=list)
    """Those that a script made, or that of a model that is loaded already."""
    closing: ExitStack = field(default_factory=ExitStack)
    needs_values: bool = False
    """Whether a script's variables are to be initialized, if it has not done so."""

    @classmethod
    def of(cls, stored: StoredModel, options: Options) -> Source:
        return cls(default_signature(stored, options.signature), stored.graph_def, options, stored)

    @property
    def has_values(self) -> bool:
        """Whether its variables can be given values. A script's have at least initial ones."""
        return self.stored is None or self.stored.has_values

    @cached_property
    def session(self) -> Session:
        if self.stored is None:
            session = _last_session(self.ends.graph, self.sessions, self.needs_values)
        elif self.sessions:
            session = self.sessions[0]
        else:
            model = Model(self.stored, self.options.signature, self.options.allow_files)
            session = self.closing.enter_context(model).session
        if self.options.moving_averages:
            take_averages(session, self.stored.checkpoint if self.stored else None)
        return session

    @cached_property
    def names(self) -> SignatureRunner:
        """Finds the tensors that a user names. It has no values."""
        return SignatureRunner(self.session_for(self.ends.graph), self.ends)

    def session_for(self, graph: Graph, is_trusted: bool = False) -> Session:
        """Return a session for a graph that is made from this one, by default with its rights."""
        config = ConfigProto(allow_soft_placement=True, device_count={"GPU": 0})
        session = Session(graph=graph, config=config)
        self.closing.callback(session.close)
        if self.stored and not (is_trusted or self.options.allow_files):
            session.restrict_files(self.stored.own_files)
        return session

    def by_tensor(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return values under their tensors' names, with those that were typed read."""
        found = {}
        for name, value in values.items():
            tensor = fed_tensor(self.names, name)
            if tensor.name in found:
                raise ValueError(f"{tensor.name!r} is fed twice. Give it one value.")
            found[tensor.name] = read_feed(value, tensor) if isinstance(value, Typed) else value
        return found


def read(path: StrPath, options: Options, needs_graph: bool = True) -> StoredModel:
    """Read a model, or if no graph is needed, also a checkpoint that has none."""
    read = formats.read_model if needs_graph else read_model_or_values
    return read(path, options.tags, weights=options.weights, custom_layers=options.custom_layers)


@contextmanager
def opened(
    path: StrPath, output: Path, options: Options, needs_graph: bool = True
) -> Iterator[Source]:
    """Read a model, or run `script.py` or `script.py:name`, which `output` must not replace."""
    script = formats.script_of(resolved(path))
    formats.check_output(output, [script[0] if script else path])
    with ExitStack() as stack:
        if script is None:
            stored = read(path, options, needs_graph)
            formats.check_output(output, stored.files)
            source = Source.of(stored, options)
        elif options.signature or options.tags or options.weights:
            raise ValueError(
                f"{path} is a script, so it has no signatures or tags, and takes no --weights."
            )
        else:
            sessions = stack.enter_context(keeping_sessions())
            with answering_tensorflow():
                graph = formats.graph_from_script(*script)
            source = Source(Signature(graph), graph.as_graph_def(), options, None, sessions)
        with source.closing:
            yield source


def _last_session(graph: Graph, sessions: list[Session], needs_variables: bool) -> Session:
    """Return the last session in which a script set variables, or else one with initial values."""
    graph.finalized = False  # Reading variables and tables takes further nodes.
    variables = [x.outputs[0] for x in graph.get_operations() if x.type in VARIABLE_TYPES]
    with graph.as_default():
        are_set = list(map(is_variable_initialized, variables))
        initializers = [each.initializer for each in global_variables()]
    for session in sessions[::-1]:
        if session.graph is graph and (not variables or any(session.run(are_set))):
            return session
    session = Session(graph=graph, config=ConfigProto(allow_soft_placement=True))
    if initializers and needs_variables:
        warnings.warn(
            "The script gives its variables no values, so they are frozen at their initial values. "
            "For trained ones, export its checkpoint.",
            stacklevel=4,
        )
        session.run(initializers)
    return session
