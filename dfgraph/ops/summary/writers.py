"""The writers that hooks, supervisors and estimators share."""

from __future__ import annotations

from typing import ClassVar

from dfgraph.core import forks
from dfgraph.core.graph import get_default_graph
from dfgraph.ops.files.failures import resolved
from dfgraph_proto.files import StrPath
from dfgraph_proto.storage import realpath
from dfgraph_writer import SummaryWriter


class FileWriterCache:
    """One writer for each directory."""

    _writers: ClassVar[dict[str, SummaryWriter]] = {}
    _lock = forks.lock()

    @classmethod
    def get(cls, logdir: StrPath) -> SummaryWriter:
        """Return the writer for `logdir`. A new one logs the default graph."""
        key = realpath(resolved(logdir))
        with cls._lock:
            if key not in cls._writers:
                graph = get_default_graph()
                cls._writers[key] = SummaryWriter(logdir, graph if graph.operations else None)
            return cls._writers[key]

    @classmethod
    def clear(cls) -> None:
        """Close and forget every writer."""
        with cls._lock:
            while cls._writers:
                cls._writers.popitem()[1].close()
