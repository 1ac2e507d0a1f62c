"""What a path from a user means. Every file that dfgraph opens by such a path is resolved here."""

from __future__ import annotations

import errno
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from dfgraph_proto.errors import SchemeError

if TYPE_CHECKING:
    from dfgraph_proto.remote import RemotePath

AnyPath = str | bytes | os.PathLike[str] | os.PathLike[bytes]

# One letter before the colon is a Windows drive. Pathlib leaves only one of the two slashes.
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):(?://([^/]*)|(?=/|:.*://))(.*)", re.DOTALL)
_CHAIN = re.compile(r"::[\w+.-]+://")
_CHECKPOINT_PART = r"(\.index|\.data-\d+-of-\d+|-[\d?]{5}-of-[\d?]{5}|_temp(_[0-9a-f]{32})?)$"

_allowed: set[str] = set()


def _as_url(path: str) -> re.Match[str] | None:
    """On Windows, pathlib and `os.path.join` put backslashes into a URL."""
    return _URL.fullmatch(path.replace(os.sep, "/"))


def is_url(path: str) -> bool:
    """Whether a path starts with a scheme, and not with a folder whose name ends in a colon."""
    url = _as_url(path)
    return url is not None and (url[2] is not None or not os.path.isdir(f"{url[1]}:"))


def as_path(path: AnyPath) -> Path:
    """Return a `Path` that works on what `path` names, be it local or in a remote store."""
    return as_remote(path) or Path(local_path(path))


def path_text(path: AnyPath) -> str:
    """Return a local path as `local_path` does, or the URL of a store that has a driver."""
    return str(as_remote(path) or local_path(path))


def as_remote(path: AnyPath) -> RemotePath | None:
    """Return the path in a remote store that a URL names, or None if `path` is local."""
    text = os.fsdecode(path)
    url = _as_url(text) if "://" in text else None
    if url and _CHAIN.search(text):
        raise SchemeError(errno.ENOSYS, "chained URLs are not supported", text)
    # With one slash it may be a local name that pathlib has shortened, as from a stranger's file.
    if not url or url[2] is None or url[1].lower() == "file":
        return None
    from dfgraph_proto.remote import remote_path

    return remote_path(*url.groups())


def allow_urls(*prefixes: AnyPath) -> None:
    """Let the ops of imported graphs open these URLs, and those below them, in this process."""
    _allowed.update(str(remote) for remote in map(as_remote, prefixes) if remote)


def is_allowed(path: AnyPath) -> bool:
    """Whether a path is local, or given to `allow_urls`, or part of a checkpoint that was."""
    if not (remote := as_remote(path)):
        return True
    below = {str(each) for each in (remote, *remote.parents)}
    prefixes = {re.sub(_CHECKPOINT_PART, "", each) for each in below}
    leads_up = re.search(r"(?i)/(\.|%2e){2}(/|$)", str(remote))
    return not leads_up and not _allowed.isdisjoint(below | prefixes)


def local_path(path: AnyPath) -> str:
    """Return `path` as the operating system takes it. A URL must have the scheme `file`.

    Call it before making a `Path`. Percent signs stay as they are, as in TensorFlow.
    """
    text = os.fsdecode(path)
    if not (url := is_url(text) and _as_url(text)):
        return text
    scheme, host, rest = url.groups()
    if scheme.lower() != "file":
        hint = ", and pathlib drops a slash of a URL: give it as text" if host is None else ""
        raise SchemeError(errno.ENOSYS, f"{scheme}:// is not a local file system{hint}", text)
    if os.name == "nt" and re.match(r"/?[A-Za-z]:", drive := (host or "") + rest):
        return drive.removeprefix("/")
    if host and host != "localhost":
        raise SchemeError(errno.ENOSYS, "a local file's URL starts with file:///", text)
    return rest or "/"
