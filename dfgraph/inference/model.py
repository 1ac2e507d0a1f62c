"""`load`: any stored model as a function from arrays to arrays."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, Self

from dfgraph.core import errors
from dfgraph.core.collections import GraphKeys
from dfgraph.core.devices import merge_devices
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.formats import StoredModel, read_model, saved_models
from dfgraph.formats.endpoints import find_element
from dfgraph.formats.loading import Tags
from dfgraph.formats.objects import variable_nodes
from dfgraph.formats.restoring import restore, restore_directly
from dfgraph.formats.signatures import Signature, default_signature, signatures, with_aliases
from dfgraph.formats.stripped_constants import refuse_left_out
from dfgraph.inference.batch import map_model
from dfgraph.inference.snapshots import Snapshot, watch
from dfgraph.inference.stamps import digest_of
from dfgraph.inference.training import fill_collections, locate_assets
from dfgraph.runtime.node_errors import cause_of
from dfgraph.runtime.placement import find_device
from dfgraph.runtime.session import Session
from dfgraph.transforms.capturing import value_of
from dfgraph.transforms.half_frozen import with_freezing_finished
from dfgraph_proto import ConfigProto
from dfgraph_proto.files import StrPath

_loading = threading.Lock()


def load(
    path: StrPath,
    signature: str | None = None,
    tags: Tags | None = None,
    allow_files: bool = False,
    device: str = "cpu:0",
    **options: Any,
) -> Model:
    """Load a model of any format, ready to call: `load(path)(x=array)`.

    Stored devices are ignored: all that can runs on `device`, such as "gpu:0". Unless `allow_files`
    is set, the model's ops can write no file, and can read only its own variables and assets.
    `options` go to the reader of the model's format.
    """
    stored = read_model(path, tags, **options)
    assets = locate_assets(stored)
    model = Model(stored, signature, allow_files, device)
    fill_collections(model.graph, stored, assets)
    if not allow_files:  # Any op that is built from here on is the caller's.
        model.session.restrict_files(stored.own_files, only_imported=True)
    return model


def is_gpu(device: str) -> bool:
    """Whether a name is that of a GPU, and not of the CPU. Raises `ValueError` if of neither."""
    return find_device(device, ConfigProto()) is not None


def _session_on(device: str, graph: Graph) -> Session:
    config = ConfigProto(allow_soft_placement=True)
    if is_gpu(device):
        name = merge_devices("", device)
        for operation in graph.get_operations():
            operation.device = name
    else:
        config.device_count["GPU"] = 0
    return Session(graph=graph, config=config)


def _readable(fetch: Any) -> Any:
    """Return what to fetch for a name. That of a resource variable stands for its value."""
    if not (isinstance(fetch, Tensor) and fetch.dtype.is_handle):
        return fetch
    if fetch.op.type == "VarHandleOp":
        return value_of(fetch)
    raise ValueError(
        f"{fetch.name!r} (op: {fetch.op.type}) is a handle, and has no value. Fetch what reads it."
    )


class SignatureRunner:
    """One signature of a loaded model. Calling it with inputs gives a dict of all its outputs."""

    def __init__(self, session: Session, signature: Signature) -> None:
        self.session = session
        self.graph = session.graph
        self.signature = signature
        self._defaults: dict[frozenset[Any], dict[str, Any]] = {}

    @property
    def inputs(self) -> dict[str, Any]:
        """The tensors to feed, by the names that a call takes."""
        return self.signature.inputs

    @property
    def outputs(self) -> dict[str, Any]:
        """The tensors that a call computes, by the names that it returns them under."""
        return self.signature.outputs

    def __call__(self, given: Any = None, /, **named: Any) -> dict[str, Any]:
        """Take inputs by keyword, as one dict, or, if there is just one, by position."""
        if given is None or isinstance(given, Mapping):
            return self.run(feeds={**(given or {}), **named})
        free = [key for key in self.signature.required if key not in named]
        if len(free) != 1:
            raise TypeError(f"Give the inputs by name: they are {list(self.inputs)}.")
        return self.run(feeds={free[0]: given, **named})

    def run(
        self,
        fetches: Sequence[str] = (),
        feeds: Mapping[Any, Any] | None = None,
        init: Iterable[str] = (),
    ) -> dict[str, Any]:
        """Return the value of each fetch, keyed as given; with no fetches, of all the outputs.

        A name is an input's or an output's, or that of any tensor, where `y` stands for `y:0`.
        The operations in `init` run first, one by one.
        """
        names = [fetches] if isinstance(fetches, str) else fetches
        wanted = {name: _readable(self._find(name, self.outputs)) for name in names}
        feed_dict = {self.input(key): value for key, value in (feeds or {}).items()}
        if len(feed_dict) < len(feeds or ()):
            raise ValueError(f"One tensor is fed twice, among {list(feeds or ())}.")
        wanted = wanted or self._outputs_given(frozenset(feed_dict))
        for name in init:
            self.session.run(self.graph.as_operation(find_element(self.graph, name)), feed_dict)
        results = dict(self.session.run(wanted, feed_dict))
        return results if names else with_aliases(results, self.signature.aliases)

    def _outputs_given(self, fed: frozenset[Any]) -> dict[str, Any]:
        if fed not in self._defaults:
            self._defaults[fed] = dict(self.signature.default_outputs(fed))
        return self._defaults[fed]

    def input(self, name: str | Tensor) -> Any:
        """Return what feeding `name` feeds."""
        return self._find(name, self.inputs) if isinstance(name, str) else name

    def _find(self, name: str, known: Mapping[str, Any]) -> Any:
        if name in known:
            return known[name]
        try:
            return find_element(self.graph, name)
        except ValueError as error:
            if self.signature.name is None:
                raise
            raise ValueError(
                f"{error} The signature {self.signature.name!r} takes {list(self.inputs)} "
                f"and gives {list(self.outputs)}."
            ) from None

    def __repr__(self) -> str:
        return f"<dfgraph.{type(self).__name__} {list(self.inputs)} -> {list(self.outputs)}>"


class Model(SignatureRunner):
    """A model in a session of its own, with its variables restored and its tables filled.

    Calling it calls the chosen signature; `signatures` has a function for each one.
    """

    def __init__(
        self,
        stored: StoredModel,
        signature: str | None = None,
        allow_files: bool = False,
        device: str = "cpu:0",
    ) -> None:
        refuse_left_out(stored.left_out, "run")
        if stored.is_saved_model:
            stored = saved_models.with_lasting_tables(stored)
        stored = with_freezing_finished(stored)
        session = _session_on(device, stored.graph)
        if not allow_files:
            session.restrict_files(stored.own_files)
        super().__init__(session, default_signature(stored, signature))
        self.signatures = {
            key: SignatureRunner(session, each) for key, each in signatures(stored).items()
        }
        self._recipe = Recipe.of(stored, signature, allow_files)
        self._variables = cache(partial(variable_nodes, stored.meta_graph, stored.checkpoint))
        self._is_on_gpu = is_gpu(device)
        if stored.is_saved_model:
            assets = saved_models.asset_paths(stored.meta_graph, stored.path.parent)
            restore_directly(session, stored)
            saved_models.start(session, stored.meta_graph, stored.checkpoint, assets)
        else:
            if stored.checkpoint:
                restore(session, stored)
            elif stored.values:
                self._set_variables(stored.values)
            self._fill_tables(stored)
        self._changed = watch(session)

    def map(
        self, inputs: Iterable[Any], client: Any = None, progress: bool = True
    ) -> list[dict[str, Any]]:
        """Return what a call gives for each input, from processes that each load the model's files.

        `client` is a Dask client or a scheduler's address; without one they run on this machine.
        If some inputs fail, a `BatchError` at the end has their errors and the others' results.
        """
        if self._is_on_gpu:
            raise ValueError("map runs on CPUs. Call this model, or load it without a device.")
        if changed := self._changed():
            raise ValueError(
                f"map runs the model in its files, but {changed[0]!r} has changed since they were "
                "loaded. Save the model and load that, or load it again."
            )
        return map_model(self._recipe.pinned(), inputs, client, progress)

    def _set_variables(self, values: Mapping[str, Any]) -> None:
        variables = self.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
        feeds = {x.initial_value: values[x.op.name] for x in variables if x.op.name in values}
        self.session.run([each.initializer for each in variables], feeds)

    def _fill_tables(self, stored: StoredModel) -> None:
        """A training graph's tables may serve only an input pipeline whose files are gone."""
        listed = stored.meta_graph.collection_def.get(GraphKeys.TABLE_INITIALIZERS)
        for name in listed.node_list.value if listed else ():
            try:
                self.session.run(name)
            except errors.OpError as error:
                cause = cause_of(error)
                warnings.warn(f"The table of {name!r} stays empty: {cause}.", stacklevel=2)

    def _find(self, name: str, known: Mapping[str, Any]) -> Any:
        """A variable also goes by the name that `dfg info` lists it under."""
        if name not in known and name not in self.graph.operations and ":" not in name:
            name = self._variables().get(name, name)
        return super()._find(name, known)

    def close(self) -> None:
        """Free the model's variables."""
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


@dataclass(frozen=True)
class Recipe:
    """How a worker loads a model for itself. It must see the same files."""

    path: Path
    checkpoint: str | None
    options: Mapping[str, Any] = field(hash=False)
    signature: str | None
    allow_files: bool
    files: tuple[Path, ...]
    written_at: tuple[tuple[int, int], ...]
    digest: str | None = None
    """Of the files. It tells the model from any other that a worker has kept, or finds there."""

    @classmethod
    def of(cls, stored: StoredModel, signature: str | None, allow_files: bool) -> Self:
        checkpoint = stored.checkpoint and str(Path(stored.checkpoint).absolute())
        assets = sorted(stored.path.parent.glob("assets/**/*")) if stored.is_saved_model else []
        files = tuple(path.absolute() for path in (*stored.files, *filter(Path.is_file, assets)))
        path = stored.path.absolute()
        return cls(
            path, checkpoint, stored.options, signature, allow_files, files, _written_at(files)
        )

    def pinned(self) -> Self:
        """Return a recipe that loads this very model, or fails."""
        digest = self.digest or digest_of(self.files)
        if _written_at(self.files) != self.written_at:
            raise ValueError(f"{self.path} has changed since it was loaded. Load it again.")
        return replace(self, digest=digest)

    def load(self) -> Model:
        """Return this process's copy of the model."""
        with _loading:
            return _load(self)[0]

    @contextmanager
    def lent(self) -> Iterator[Model]:
        """Yield that copy for one input, which then leaves no state for the next."""
        with _loading:
            model, snapshot = _load(self)
        with snapshot.restoring():
            yield model

    def __call__(self, given: Any) -> dict[str, Any]:
        with self.lent() as model:
            return model(given)


def _written_at(files: Iterable[Path]) -> tuple[tuple[int, int], ...]:
    return tuple((status.st_mtime_ns, status.st_size) for status in map(Path.stat, files))


@lru_cache(maxsize=2)
def _load(recipe: Recipe) -> tuple[Model, Snapshot]:
    # The folder may have a later checkpoint by now, and a GraphDef does not say which is its own.
    pinned = {"weights": recipe.checkpoint} if recipe.checkpoint else {}
    stored = read_model(recipe.path, **{**recipe.options, **pinned})
    model = Model(stored, recipe.signature, recipe.allow_files)
    if recipe.digest and digest_of(recipe.files) != recipe.digest:
        raise ValueError(f"{recipe.path} is no longer the model that this job began with.")
    return model, Snapshot(model.session)
