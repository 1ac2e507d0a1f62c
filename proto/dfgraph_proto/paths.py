"""What a path from a user means. Every file that dfgraph opens by such a path is resolved here."""

from __future__ import annotations

import errno
import os
import re

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# One letter before the colon is a Windows drive. Pathlib leaves only one of the two slashes.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?://([^/]*)|(?=/))(.*)", re.DOTALL)


class SchemeError(OSError, NotImplementedError):
    """A URL names a file system that nothing serves."""

    def __str__(self) -> str:
        return f"{self.filename}: {self.strerror}"


def is_url(path: str) -> bool:
    """Whether a path starts with a scheme, and not with a folder whose name ends in a colon."""
    url = _URL.fullmatch(path)
    return url is not None and (url[2] is not None or not os.path.isdir(f"{url[1]}:"))


def local_path(path: AnyPath) -> str:
    """Return `path` as the operating system takes it. A URL must have the scheme `file`.

    Call it before making a `Path`. Percent signs stay as they are, as in TensorFlow.
    """
    text = os.fsdecode(path)
    if not (url := is_url(text) and _URL.fullmatch(text)):
        return text
    scheme, host, rest = url.groups()
    if scheme.lower() != "file":
        raise SchemeError(errno.ENOSYS, f"{scheme}:// is not a local file system", text)
    if os.name == "nt" and re.match(r"/?[A-Za-z]:", drive := (host or "") + rest):
        return drive.removeprefix("/")
    if host and host != "localhost":
        raise SchemeError(errno.ENOSYS, "a local file's URL starts with file:///", text)
    return rest or "/"
