"""Event files."""

from __future__ import annotations

from collections.abc import Iterator

import dfgraph_writer
from dfgraph.core import errors
from dfgraph.ops.files.failures import resolved
from dfgraph.ops.summary.writers import FileWriterCache as SummaryWriterCache
from dfgraph_proto import Event
from dfgraph_proto.files import StrPath
from dfgraph_proto.records import CorruptRecordError
from dfgraph_writer import SummaryWriter

__all__ = ["SummaryWriter", "SummaryWriterCache", "summary_iterator"]


def summary_iterator(path: StrPath) -> Iterator[Event]:
    """Yield the events of one file. Damage, other than a torn tail, raises `DataLossError`."""
    try:
        yield from dfgraph_writer.summary_iterator(resolved(path))
    except CorruptRecordError as error:
        raise errors.DataLossError.of(str(error)) from None
    except FileNotFoundError as error:
        raise errors.NotFoundError.of(f"{error.filename}: {error.strerror}") from None
