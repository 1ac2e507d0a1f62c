"""`Checkpoint`, what its `restore` returns, and `CheckpointManager`."""

from __future__ import annotations

import os
import time
from typing import Any, Self

from dfgraph.api.train.objects.tracking import PythonState, Tracked, describe, holds_state, matches
from dfgraph.core import dtypes
from dfgraph.core.default_graph import init_scope
from dfgraph.core.default_stacks import get_default_session
from dfgraph.core.operators import Operand
from dfgraph.core.tensor import Tensor
from dfgraph.formats import checkpoint_state
from dfgraph.formats.saveables import SaveSpec
from dfgraph.formats.saver import Saver
from dfgraph.formats.weights import OBJECT_GRAPH
from dfgraph.ops.basic import constant, no_op
from dfgraph.ops.debugging.callbacks import py_func
from dfgraph.ops.saving.reading import CheckpointReader
from dfgraph.variables.variable import Variable
from dfgraph_proto import CheckpointState, TrackableObjectGraph
from dfgraph_proto.files import StrPath


def _session(given: Any) -> Any:
    if (session := given or get_default_session()) is None:
        raise ValueError("Pass a session, or make one the default with `as_default()`.")
    return session


class Checkpoint(Tracked):
    """Saves variables, modules, layers and optimizers, under the keywords that it is given."""

    def __init__(self, **kwargs: Any) -> None:
        for name, value in sorted(kwargs.items()):
            if not (holds_state(value) or isinstance(value, list | dict)):
                raise ValueError(f"{name} is no variable, module, layer or optimizer: {value!r}.")
            setattr(self, name, value)
        self._savers: dict[tuple[Any, ...], Saver] = {}

    @property
    def save_counter(self) -> Any:
        """The variable that numbers the saves."""
        if "save_counter" not in vars(self):
            with init_scope():
                counter = Variable(0, False, name="save_counter", dtype=dtypes.int64)
            vars(self)["save_counter"] = counter
        return vars(self)["save_counter"]

    def write(self, file_prefix: StrPath, session: Any = None) -> str:
        """Write a checkpoint, without numbering it or listing it as its folder's latest."""
        graph, variables = describe(self)
        description = graph.SerializeToString()
        if (key := (description, *variables.values())) not in self._savers:
            saved = {**variables, OBJECT_GRAPH: _Text(OBJECT_GRAPH, constant(description))}
            for name, state in variables.items():
                if isinstance(state, PythonState):
                    saved[name] = _Text(name, py_func(state.serialize, [], dtypes.string))
            self._savers[key] = Saver(saved)
        session = _session(session)
        self._savers[key].save(session, file_prefix, write_meta_graph=False, write_state=False)
        return os.fsdecode(file_prefix)

    def save(self, file_prefix: StrPath, session: Any = None) -> str:
        """Write a checkpoint whose prefix ends in the next number, and return that prefix."""
        prefix = self.write(f"{file_prefix}-{self._count_a_save(_session(session))}", session)
        checkpoint_state.update_checkpoint_state(os.path.dirname(prefix), prefix)
        return prefix

    def restore(self, save_path: StrPath | None) -> Restoration:
        """Return what can restore a checkpoint in a session, or without one initialize."""
        self.save_counter  # noqa: B018  It must exist to be restored.
        return Restoration(self, save_path)

    def _count_a_save(self, session: Any) -> int:
        is_new = "save_counter" not in vars(self)
        number = 1 if is_new else int(session.run(self.save_counter)) + 1
        self.save_counter.load(number, session)
        return number


class _Text:
    """The `Saveable` of the object graph or of Python state, which are read without a run."""

    def __init__(self, name: str, text: Tensor) -> None:
        self.name = name
        self.specs = [SaveSpec(text, "", name)]

    def restore(self, restored_tensors: Any, restored_shapes: Any) -> Any:
        return no_op()


class Restoration:
    """Each method looks at the objects as they then are, so variables may be made in between."""

    def __init__(self, root: Checkpoint, path: StrPath | None) -> None:
        self._root = root
        self._path = path
        self._reader = None if path is None else CheckpointReader(path)
        if self._reader:  # As in TensorFlow, Python state does not wait for a session.
            for state, key in self._keys().items():
                if isinstance(state, PythonState):
                    state.deserialize(self._reader.get_tensor(key))

    def _variables(self) -> list[Variable]:
        return [x for x in describe(self._root)[1].values() if isinstance(x, Variable)]

    def _keys(self) -> dict[Any, str]:
        if (reader := self._reader) is None:
            raise AssertionError("No checkpoint specified (save_path=None); nothing is restored.")
        if not reader.has_tensor(OBJECT_GRAPH):  # A `Saver` wrote it.
            return {x: x.op.name for x in self._variables() if reader.has_tensor(x.op.name)}
        saved = TrackableObjectGraph.FromString(reader.get_tensor(OBJECT_GRAPH))
        return matches(self._root, saved)

    def run_restore_ops(self, session: Any = None) -> None:
        """Set each variable that the checkpoint has."""
        session = _session(session)
        for variable, key in self._keys().items():
            assert self._reader
            if isinstance(variable, Variable):
                variable.load(self._reader.get_tensor(key), session)

    def initialize_or_restore(self, session: Any = None) -> None:
        """Set each variable: from the checkpoint if it is there, or else by its initializer."""
        restored = self._keys() if self._reader else {}
        if restored:
            self.run_restore_ops(session)
        _session(session).run([x.initializer for x in self._variables() if x not in restored])

    def assert_nontrivial_match(self) -> Self:
        """Raise unless some variable other than the counter is in the checkpoint."""
        if not self._keys().keys() - {self._root.save_counter}:
            raise AssertionError(f"Nothing in {self._path} matches the objects.")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raise if a variable is not in the checkpoint."""
        if lacking := set(self._variables()) - self._keys().keys() - {self._root.save_counter}:
            raise AssertionError(f"{self._path} lacks {sorted(x.op.name for x in lacking)}.")
        return self

    def assert_consumed(self) -> Self:
        """Raise unless the checkpoint and the objects have just the same variables."""
        used = {OBJECT_GRAPH, *self._keys().values()}
        assert self._reader
        keys = self._reader.get_variable_to_shape_map().keys() - used
        if unused := sorted(key for key in keys if not key.endswith("OBJECT_CONFIG_JSON")):
            raise AssertionError(f"No variable takes {unused} of {self._path}.")
        return self.assert_existing_objects_matched()

    def expect_partial(self) -> Self:
        """Return this object: dfgraph does not warn of values that go unused."""
        return self


class CheckpointManager:
    """Keeps the last `max_to_keep` saves of a folder, and one for every so many hours."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: StrPath,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
    ) -> None:
        if max_to_keep is not None and max_to_keep < 1:
            raise ValueError(f"max_to_keep must be positive or None, got {max_to_keep}.")
        self._checkpoint, self._directory = checkpoint, directory
        self._prefix = os.path.join(directory, checkpoint_name)
        self._max_to_keep, self._hours = max_to_keep, keep_checkpoint_every_n_hours
        state = checkpoint_state.get_checkpoint_state(directory) or CheckpointState()
        self.latest_checkpoint = state.model_checkpoint_path or None
        self._preserved_at = state.last_preserved_timestamp or time.time()
        # Those without a time are a `Saver`'s, and are never deleted.
        listed = state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps
        self._saved_at = dict(zip(*listed, strict=False))

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes that it keeps for now, from the oldest."""
        return list(self._saved_at)

    def save(self, checkpoint_number: Any = None) -> str:
        """Write a checkpoint of the default session, and return its prefix."""
        session = _session(None)
        count = self._checkpoint._count_a_save(session)
        number = count if checkpoint_number is None else checkpoint_number
        number = session.run(number) if isinstance(number, Operand) else number
        self.latest_checkpoint = prefix = self._checkpoint.write(f"{self._prefix}-{int(number)}")
        self._saved_at.pop(prefix, None)
        self._saved_at[prefix] = time.time()
        expired = []
        for old in self.checkpoints[: -self._max_to_keep] if self._max_to_keep else ():
            at = self._saved_at.pop(old)
            if self._hours and at - self._preserved_at >= self._hours * 3600:
                self._preserved_at = at
            else:
                expired.append(old)
        times = list(self._saved_at.values())
        checkpoint_state.update_checkpoint_state(
            self._directory, prefix, self.checkpoints, None, times, self._preserved_at
        )
        for old in expired:  # Only once the list has stopped naming them.
            checkpoint_state.remove_checkpoint(old)
        return prefix
