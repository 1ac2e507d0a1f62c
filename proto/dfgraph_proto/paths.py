"""What a path from a user means. Every file that dfgraph opens by such a path is resolved here."""

from __future__ import annotations

import errno
import os
import re

# One letter before the colon is a Windows drive.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL)


class SchemeError(OSError):
    """A URL names a file system that nothing serves."""


def local_path(path: str | bytes | os.PathLike[str] | os.PathLike[bytes]) -> str:
    """Return `path` as the operating system takes it. A URL must have the scheme `file`."""
    text = os.fsdecode(path)
    url = _URL.fullmatch(text)
    if url is None:
        return text
    scheme, rest = url.groups()
    if scheme.lower() != "file":
        raise SchemeError(errno.ENOSYS, f"No file system serves {scheme}:// paths", text)
    # As in TensorFlow, the host is dropped and percent signs stay as they are.
    return "/" + rest.partition("/")[2]
