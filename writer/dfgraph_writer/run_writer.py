"""The part of `SummaryWriter` that `tf.summary.FileWriter` has: files, events and graphs."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple, NoReturn, Self

from dfgraph_proto import Event, MetaGraphDef, RunMetadata, SessionLog, Summary, TaggedRunMetadata
from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import as_path, as_remote, path_text
from dfgraph_proto.storage import abspath
from dfgraph_writer.event_file import EventFile, NoFile, event_file, host_name
from dfgraph_writer.graphs import encode_graph, is_graph, named_graph
from dfgraph_writer.resuming import purge, restart, step_after_last_graph
from dfgraph_writer.values import as_message, as_step, either


class Run(NamedTuple):
    """A folder that a writer logs to, and the step at which it last logged each tag there."""

    folder: str
    file: EventFile | NoFile
    last_steps: dict[str, int]


class RunWriter:
    """Writes the events of one run.

    Args:
        logdir: The run's directory or URL, also spelled `log_dir`. By default one under `runs/`.
        graph: A graph to log, also spelled `graph_def`. A string here is taken as `comment`.
        comment: The end of the default directory's name.
        purge_step: Hides what earlier writers logged in this run and its lines from this step on.
        max_queue: Has no effect, since waiting events are bounded by size and by time.
        flush_secs: The longest that an event may wait. With 0, each is written at once.
        filename_suffix: The end of the event file's name.
        write_to_disk: False makes a writer that checks its input and writes nothing.
        keep_constants: Whether `graph` is logged with the values of its large constants.
        session: Has no effect, since any number of writers can share a directory.
        comet_config: Must leave Comet disabled.
    """

    def __init__(
        self,
        logdir: StrPath | None = None,
        graph: Any = None,
        *,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str | None = None,
        write_to_disk: bool = True,
        graph_def: Any = None,
        log_dir: StrPath | None = None,
        keep_constants: bool = False,
        session: Any = None,
        comet_config: Mapping[str, Any] | None = None,
    ) -> None:
        if comet_config is not None and not comet_config.get("disabled"):
            raise NotImplementedError("Logging to Comet is not supported.")
        if isinstance(graph, str):
            graph, comment = None, graph
        graph = either("graph", graph, "graph_def", graph_def)
        # Encoded first, so that a bad argument leaves no empty run behind.
        encoded_graph = None if graph is None else encode_graph(graph, keep_constants)
        suffix = filename_suffix or ""
        if os.path.basename(suffix) != suffix:
            raise ValueError(f"filename_suffix must not hold a directory, got {suffix!r}.")
        directory = either("logdir", logdir, "log_dir", log_dir) or _default_logdir(comment)
        self.logdir = self.log_dir = path_text(directory)
        self.purge_step = None if purge_step is None else as_step(purge_step)
        self.max_queue = max_queue
        self.flush_secs = flush_secs
        self.filename_suffix = suffix
        self.write_to_disk = write_to_disk
        self._directory = as_path(abspath(self.logdir))
        self._is_closed = False
        self._default_step = 0
        self._default_walltime: float | None = None
        self._profile_tags: set[str] = set()
        self._last_graph_step: int | None = None
        self._runs: dict[str, Run] = {}  # By folder: its own, and those below.
        if write_to_disk and self.purge_step is not None:
            purge(self._directory, self.purge_step)
        self._log_to(self._run_in(str(self._directory)))
        self._file.open()
        if self.purge_step is not None:
            for event in restart(self.purge_step):
                self.add_event(event)
        if encoded_graph is not None:
            self._add_encoded_graph(encoded_graph, None)

    @property
    def file_writer(self) -> Self | None:
        """This writer, or None once closed. Trainers reach `add_summary` through it."""
        return None if self._is_closed and self._file.path is None else self

    def _get_file_writer(self) -> Self:
        self.reopen()
        return self

    # Programs for tensorboardX find their file as `file_writer.event_writer._ev_writer._file_name`.
    event_writer = _ev_writer = property(_get_file_writer)
    _file_name = property(lambda self: self._file.path)

    def get_logdir(self) -> str:
        """Return the run's directory."""
        return self.logdir

    def add_summary(
        self, summary: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log a `Summary`, or the bytes that running a summary op gives."""
        self._add_summary(as_message(Summary, summary), global_step, walltime)

    def add_event(self, event: Any, step: Any = None, walltime: float | None = None) -> None:
        """Log a copy of an `Event`, with this step and time if they are given."""
        copy = as_message(Event, event)
        if step is not None:
            copy.step = as_step(step)
        copy.wall_time = self._when((copy.wall_time or None) if walltime is None else walltime)
        self._file.append(copy.SerializeToString())

    def add_session_log(self, session_log: Any, global_step: Any = None) -> None:
        """Log that a session started, stopped or saved a checkpoint."""
        self._add(global_step, None, session_log=as_message(SessionLog, session_log))

    def add_graph(
        self,
        graph: Any = None,
        global_step: Any = None,
        graph_def: Any = None,
        *positional: bool,
        name: str | None = None,
        keep_constants: bool = False,
        model: Any = None,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Log a Graph, a GraphDef or a PyTorch module, as the run's graph or under `name`.

        Constants over a kilobyte lose their values in the log, unless `keep_constants` is set.
        A module is traced, and takes PyTorch's arguments: `model`, `input_to_model`, `verbose`
        and `use_strict_trace`.
        """
        graph = either("graph", graph, "model", model)
        if callable(graph) and not is_graph(graph):
            from dfgraph_writer.torch_graphs import traced_graph

            if input_to_model is None:
                input_to_model, global_step = global_step, None
            (use_strict_trace,) = positional or (use_strict_trace,)
            graph = traced_graph(graph, input_to_model, verbose or graph_def, use_strict_trace)
        elif input_to_model is not None or positional:
            raise TypeError("Only a PyTorch module is traced. A graph needs no input_to_model.")
        else:
            graph = either("graph", graph, "graph_def", graph_def)
        encoded = encode_graph(graph, keep_constants)
        if name is None:
            self._add_encoded_graph(encoded, global_step)
        else:
            self._add_values([named_graph(name, encoded)], self._step_after(name, global_step))
            self.flush()

    def add_onnx_graph(self, onnx_model_file: Any) -> None:
        """Log the graph of an ONNX file or `ModelProto`. It needs the package `onnx`."""
        from dfgraph_writer.onnx_graphs import onnx_graph

        self.add_graph(onnx_graph(onnx_model_file))

    def add_openvino_graph(self, xmlname: Any) -> NoReturn:
        """Not supported."""
        raise NotImplementedError("Drawing OpenVINO models is not supported.")

    def add_meta_graph(self, meta_graph_def: Any, global_step: Any = None) -> None:
        """Log a `MetaGraphDef`. TensorBoard draws its graph if this writer has logged no other."""
        meta_graph = as_message(MetaGraphDef, meta_graph_def)
        if self._last_graph_step is None and meta_graph.graph_def.node:
            self._add_encoded_graph(encode_graph(meta_graph.graph_def), global_step)
        self._add(global_step, None, meta_graph_def=meta_graph.SerializeToString())

    def add_run_metadata(self, run_metadata: Any, tag: str, global_step: Any = None) -> None:
        """Log the profile of one `Session.run`, by which TensorBoard can colour the graph."""
        encoded = as_message(RunMetadata, run_metadata).SerializeToString()
        # TensorBoard would put it in the series that has this tag, and then fail to show that.
        shown = f"{tag} (profile)" if tag in self._last_steps else tag
        if shown in self._profile_tags:
            raise ValueError(f"A profile is already tagged {tag!r}. Give each its own tag.")
        tagged = TaggedRunMetadata(tag=shown, run_metadata=encoded)
        self._add(global_step, None, tagged_run_metadata=tagged)
        self._profile_tags.add(shown)

    @contextmanager
    def use_metadata(
        self, *, global_step: Any = None, walltime: float | None = None
    ) -> Iterator[Self]:
        """Give a step and a time to whatever is logged without them in a block."""
        outer = self._default_step, self._default_walltime
        self._default_step = self._step(global_step)
        if walltime is not None:
            self._default_walltime = float(walltime)
        try:
            yield self
        finally:
            self._default_step, self._default_walltime = outer

    def flush(self) -> None:
        """Write the events that are waiting. They then survive even if the process is killed."""
        with ExitStack() as flushes:  # Each is tried, even if another fails.
            for run in list(self._runs.values()):
                if run.file.buffer:
                    flushes.callback(run.file.flush)
        self._file.deliver()

    def close(self) -> None:
        """Flush and close the file. Anything logged later goes to a new one."""
        self._is_closed = True
        with ExitStack() as closes:
            for run in list(self._runs.values()):
                closes.callback(run.file.close)
        self._file.deliver(insist=True)

    def reopen(self) -> None:
        """Start a new file in the same directory, if the writer is closed."""
        self._is_closed = False
        self._file.open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run_in(self, folder: str) -> Run:
        if folder not in self._runs:
            suffix, secs = self.filename_suffix, self.flush_secs
            file = event_file(folder, suffix, secs, _new_file) if self.write_to_disk else NoFile()
            file.close()  # The file of an earlier writer may have been deleted since.
            self._runs.setdefault(folder, Run(folder, file, {}))  # Another thread may be quicker.
        return self._runs[folder]

    def _log_to(self, run: Run) -> None:
        self._run = run
        _, self._file, self._last_steps = run  # One look-up less for each scalar.

    def _step(self, global_step: Any) -> int:
        return self._default_step if global_step is None else as_step(global_step)

    def _step_after(self, tag: str, global_step: Any) -> int:
        """Return the given step, or else one at which a value erases none of its tag's points."""
        if global_step is None and tag in self._last_steps:
            return max(self._default_step, self._last_steps[tag] + 1)
        return self._step(global_step)

    def _when(self, walltime: float | None) -> float:
        if walltime is not None:
            return float(walltime)
        return time.time() if self._default_walltime is None else self._default_walltime

    def _add(self, global_step: Any, walltime: float | None, **what: Any) -> None:
        event = Event(wall_time=self._when(walltime), step=self._step(global_step), **what)
        self._file.append(event.SerializeToString())

    def _add_summary(self, summary: Summary, global_step: Any, walltime: float | None) -> None:
        step = self._step(global_step)
        for value in summary.value:
            if value.tag in self._profile_tags:  # TensorBoard would take it for a profile too.
                value.tag += " (summary)"
            self._last_steps[value.tag] = step
        self._add(step, walltime, summary=summary)

    def _add_values(
        self, values: list[Summary.Value], global_step: Any, walltime: float | None = None
    ) -> None:
        self._add_summary(Summary(value=values), global_step, walltime)

    def _add_encoded_graph(self, encoded: bytes, global_step: Any) -> None:
        # Of several graphs, TensorBoard's Python loader shows the first at the highest step.
        if global_step is not None:
            step = as_step(global_step)
        elif self._last_graph_step is not None:
            step = self._last_graph_step + 1
        else:
            folder = as_path(self._run.folder)
            step = self._file.consult(lambda: step_after_last_graph(folder), lambda: 0)
        self._add(step, None, graph_def=encoded)
        self._last_graph_step = max(step, self._last_graph_step or 0)
        self.flush()


def _default_logdir(comment: str) -> str:
    return os.path.join("runs", f"{time.strftime('%b%d_%H-%M-%S')}_{host_name()}{comment}")


def _new_file(directory: str, suffix: str) -> EventFile:
    if remote := as_remote(directory):
        from dfgraph_writer.remote_file import RemoteEventFile

        return RemoteEventFile(remote, suffix)
    return EventFile(directory, suffix)
