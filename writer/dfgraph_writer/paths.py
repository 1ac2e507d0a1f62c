"""Turning tags into paths that stay inside the log directory, on every system."""

from __future__ import annotations

import re

# What some file system refuses or reads specially, and names that TensorBoard takes for events.
_UNSAFE = r'(?i)[\x00-\x1f%\\:*?"<>|]|[. ]\Z|t(?=fevents)|^(?=(con|prn|aux|nul|(com|lpt)\d)\b).'


def safe_path(*tags: str) -> str:
    """Return a relative path with a folder for each part of each tag. Parts never collide."""
    parts = [part for tag in tags for part in tag.split("/")]
    return "/".join(re.sub(_UNSAFE, _escape, part) or "%" for part in parts)


def _escape(match: re.Match[str]) -> str:
    return f"%{ord(match[0]):02X}"
