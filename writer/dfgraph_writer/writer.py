"""`SummaryWriter`: the methods that programs call, over the encoders and the event file."""

from __future__ import annotations

import os
import time
from typing import Any, Self

import numpy as np

from dfgraph_proto import Event, SessionLog, Summary
from dfgraph_proto.files import StrPath
from dfgraph_writer.event_file import EventFile, host_name
from dfgraph_writer.graphs import encode_graph
from dfgraph_writer.histograms import histogram
from dfgraph_writer.scalars import scalar_event
from dfgraph_writer.values import as_float, as_numbers, as_step

_PLAIN_NUMBERS = frozenset({float, np.float32, np.float64, np.int32, np.int64})


class SummaryWriter:
    """Writes an event file for TensorBoard, as `tf.summary.FileWriter` and tensorboardX do.

    Events reach the file within a second, or within `flush_secs` if that is less, and at exit.
    Threads may share a writer, and a forked child writes a file of its own.

    Args:
        logdir: The run's directory, also spelled `log_dir`. By default a new one under `runs/`.
        graph: A graph to log, also spelled `graph_def`. A string here is taken as `comment`.
        comment: The end of the default directory's name.
        purge_step: Hides what earlier writers logged in this directory from this step on.
        max_queue: Has no effect, since waiting events are bounded by size and by time.
        flush_secs: The longest that an event may wait. With 0, each is written at once.
        filename_suffix: The end of the event file's name.
        keep_constants: Whether `graph` is logged with the values of its large constants.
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
        graph_def: Any = None,
        log_dir: StrPath | None = None,
        keep_constants: bool = False,
    ) -> None:
        if isinstance(graph, str):
            graph, comment = None, graph
        graph = _either("graph", graph, "graph_def", graph_def)
        # Encoded first, so that a bad argument leaves no empty run behind.
        encoded_graph = None if graph is None else encode_graph(graph, keep_constants)
        suffix = filename_suffix or ""
        if os.path.basename(suffix) != suffix:
            raise ValueError(f"filename_suffix must not hold a directory, got {suffix!r}.")
        directory = _either("logdir", logdir, "log_dir", log_dir) or _default_logdir(comment)
        self.logdir = self.log_dir = os.fsdecode(directory)
        self._next_graph_step = as_step(purge_step)
        self._file = EventFile(os.path.abspath(self.logdir), suffix, flush_secs)
        self._file.open()
        if purge_step is not None:
            # TensorBoard takes a run's first START for its beginning, and purges on later ones.
            for _ in range(2):
                self._add(purge_step, None, session_log=SessionLog(status=SessionLog.START))
        if encoded_graph is not None:
            self._add_encoded_graph(encoded_graph, None)

    def get_logdir(self) -> str:
        """Return the run's directory."""
        return self.logdir

    def add_scalar(
        self, tag: str, scalar_value: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log one number, as a float32."""
        value = scalar_value if type(scalar_value) in _PLAIN_NUMBERS else as_float(scalar_value)
        step = global_step if type(global_step) is int else as_step(global_step)
        when = time.time() if walltime is None else float(walltime)
        self._file.append(scalar_event(tag, value, step, when))

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Any = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """Log the distribution of the finite `values`. `bins` may be as `numpy.histogram` takes."""
        value = Summary.Value(tag=tag, histo=histogram(as_numbers(values), bins, max_bins))
        self._add(global_step, walltime, summary=Summary(value=[value]))

    def add_summary(
        self, summary: Any, global_step: Any = None, walltime: float | None = None
    ) -> None:
        """Log a `Summary`, or the bytes that running a summary op gives."""
        self._add(global_step, walltime, summary=_as_message(Summary, summary))

    def add_graph(
        self,
        graph: Any = None,
        global_step: Any = None,
        graph_def: Any = None,
        *,
        keep_constants: bool = False,
    ) -> None:
        """Log a Graph or a GraphDef, in place of any that this writer logged before.

        Constants over a kilobyte lose their values in the log, unless `keep_constants` is set.
        """
        graph = _either("graph", graph, "graph_def", graph_def)
        self._add_encoded_graph(encode_graph(graph, keep_constants), global_step)

    def add_event(self, event: Any, step: Any = None, walltime: float | None = None) -> None:
        """Log a copy of an `Event`, with this step and time if they are given."""
        copy = _as_message(Event, event)
        if step is not None:
            copy.step = as_step(step)
        copy.wall_time = (copy.wall_time or time.time()) if walltime is None else walltime
        self._file.append(copy.SerializeToString())

    def flush(self) -> None:
        """Write the events that are waiting. They then survive even if the process is killed."""
        self._file.flush()

    def close(self) -> None:
        """Flush and close the file. Anything logged later goes to a new one."""
        self._file.close()

    def reopen(self) -> None:
        """Start a new file in the same directory, if the writer is closed."""
        self._file.open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add(self, step: Any, walltime: float | None, **what: Any) -> None:
        when = time.time() if walltime is None else walltime
        self._file.append(Event(wall_time=when, step=as_step(step), **what).SerializeToString())

    def _add_encoded_graph(self, encoded: bytes, global_step: Any) -> None:
        # Of several graphs at one step, TensorBoard's Python loader shows the first.
        step = self._next_graph_step if global_step is None else as_step(global_step)
        self._next_graph_step = max(self._next_graph_step, step + 1)
        self._add(step, None, graph_def=encoded)
        self.flush()


def _default_logdir(comment: str) -> str:
    return os.path.join("runs", f"{time.strftime('%b%d_%H-%M-%S')}_{host_name()}{comment}")


def _either(name: str, value: Any, other_name: str, other: Any) -> Any:
    if value is not None and other is not None:
        raise ValueError(f"Pass {name} or {other_name}, not both.")
    return other if value is None else value


def _as_message(message_class: Any, value: Any) -> Any:
    """Return a new message from its bytes, or from a message of dfgraph's or TensorFlow's."""
    name = message_class.DESCRIPTOR.name
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if getattr(getattr(value, "DESCRIPTOR", None), "name", None) == name:
        value = value.SerializeToString()
    if not isinstance(value, bytes):
        hint = " Pass what Session.run returns for it." if hasattr(value, "eval") else ""
        raise TypeError(f"Expected {name} or its bytes, got {type(value).__name__}.{hint}")
    return message_class.FromString(value)
