"""What a file of results was made from, so that a rerun can tell whether it is current."""

from __future__ import annotations

import hashlib
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Stamp(NamedTuple):
    """Kept in the comment of a `.npz` file, where NumPy does not see it."""

    source: str
    """The first input file, as seen from the result's folder."""
    digest: str
    """Of the model, the options and the content of the inputs."""

    def encode(self) -> bytes:
        return json.dumps(self._asdict()).encode()


def read_stamp(path: Path) -> Stamp | None:
    """Return the stamp of a result, or None if it is missing, cut short, or has none."""
    try:
        with zipfile.ZipFile(path) as archive:
            return Stamp(**json.loads(archive.comment))
    except (OSError, TypeError, ValueError, zipfile.BadZipFile):
        return None


def digest_of(files: Iterable[Path], *settings: object) -> str:
    """Return a digest of what the files hold, and of some values that JSON can write."""
    contents = []
    for path in files:
        with path.open("rb") as file:
            contents.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(json.dumps([contents, settings]).encode()).hexdigest()
