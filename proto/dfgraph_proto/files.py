"""Reading a file within the limits, and writing one whole or not at all."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Protocol

from dfgraph_proto.limits import limits

StrPath = str | os.PathLike[str]

_CHUNK_BYTES = 1 << 24


class Readable(Protocol):
    """A binary file, or a decompressor around one."""

    def read(self, size: int, /) -> bytes: ...


def read_stream(stream: Readable, what: str) -> bytes:
    """Return all that is left in a stream of unknown length, up to `limits.file_bytes`."""
    data = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        limits.check("file_bytes", data.tell() + len(chunk), what)
        data.write(chunk)
    return data.getvalue()


def read_rest(file: BinaryIO, what: str) -> bytes:
    """Like `read_stream`, but a file that is too large is refused before it is read."""
    size = os.fstat(file.fileno()).st_size
    limits.check("file_bytes", size, what)
    return file.read() if size else read_stream(file, what)  # A pipe or a device has no size.


def read_whole(path: StrPath) -> bytes:
    """Return the content of a file, up to `limits.file_bytes`."""
    with open(path, "rb") as file:
        return read_rest(file, os.fsdecode(path))


@contextmanager
def replacing(path: StrPath) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` if the block ends without an error."""
    target = Path(path)
    # TensorBoard reads any file with "tfevents" in its name, so the target's name stays out.
    temporary = target.with_name(f".dfgraph-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: StrPath, data: bytes) -> None:
    """Make `data` the content of `path`, or leave `path` as it was."""
    with replacing(path) as file:
        file.write(data)
