"""`GlobalSummaryWriter`: one log for all modules and processes, which counts the steps itself."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from dfgraph_proto.files import StrPath
from dfgraph_proto.paths import local_path
from dfgraph_proto.records import frame_record
from dfgraph_writer.event_file import NoFile, append_whole
from dfgraph_writer.reader import read_events
from dfgraph_writer.run_writer import Run
from dfgraph_writer.writer import SummaryWriter


class GlobalSummaryWriter:
    """Numbers the points of each tag from 0, across threads and child processes.

    The arguments are those of `SummaryWriter`, and `coalesce_process`, which has no effect.
    """

    _shared: ClassVar[GlobalSummaryWriter | None] = None

    def __init__(
        self,
        logdir: StrPath | None = None,
        comment: str = "",
        *,
        coalesce_process: bool = True,
        **settings: Any,
    ) -> None:
        import multiprocessing  # Slow to import.

        logdir = logdir or settings.pop("log_dir", None)
        logdir = logdir and local_path(logdir)  # Processes cannot share an object in a store.
        self._lock = multiprocessing.get_context("spawn").Lock()  # This kind suits any child.
        self.file_writer = writer = SummaryWriter(logdir, comment=comment, **settings)
        self._path = writer._file.path
        self._offset = 0  # How much of the file this process has counted.
        self._steps: dict[str, int] = {}  # The last of each tag.
        writer.close()
        if self._path:
            writer._log_to(Run(writer._run.folder, _SharedFile(self._path), {}))

    @staticmethod
    def getSummaryWriter() -> GlobalSummaryWriter:
        """Return the writer that all modules share. The first call makes it, under `runs/`."""
        if GlobalSummaryWriter._shared is None:
            GlobalSummaryWriter._shared = GlobalSummaryWriter()
        return GlobalSummaryWriter._shared

    def add_scalar(self, tag: str, scalar_value: Any, walltime: float | None = None) -> None:
        """Log a number at its tag's next step."""
        with self._next_step(tag) as step:
            self.file_writer.add_scalar(tag, scalar_value, step, walltime)

    def add_image(
        self, tag: str, img_tensor: Any, walltime: float | None = None, dataformats: str = "CHW"
    ) -> None:
        """Log an image at its tag's next step."""
        with self._next_step(tag) as step:
            self.file_writer.add_image(tag, img_tensor, step, walltime, dataformats)

    def add_text(self, tag: str, text_string: Any, walltime: float | None = None) -> None:
        """Log Markdown at its tag's next step."""
        with self._next_step(f"{tag}/text_summary") as step:
            self.file_writer.add_text(tag, text_string, step, walltime)

    def close(self) -> None:
        """Do nothing: every event is written at once, and no file stays open."""

    flush = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _next_step(self, tag: str) -> Iterator[int]:
        """The file is the processes' shared memory: it says which steps the others have taken."""
        with self._lock:
            if self._path:
                for event in read_events(self._path, offset=self._offset):
                    self._steps |= {value.tag: event.step for value in event.summary.value}
                self._offset = os.path.getsize(self._path)
            yield self._steps.get(tag, -1) + 1


class _SharedFile(NoFile):
    """One file for all processes. From several, TensorBoard would drop points as out of order."""

    path: str

    def __init__(self, path: str) -> None:
        self.path = path

    def append(self, event: bytes) -> None:
        append_whole(self.path, frame_record(event))
