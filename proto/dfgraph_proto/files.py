"""Writing a file whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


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
