"""How a TensorFlow.js model is recognised, without loading its reader."""

from __future__ import annotations

import re
from pathlib import Path

from dfgraph_proto.files import open_file
from dfgraph_proto.text import decode_text

_MARK = (
    r'(?s)\s*\{.*"(modelTopology"\s*:|weightsManifest"\s*:|format"\s*:\s*"(graph|layers)-model")'
)


def find(path: Path, head: bytes) -> Path | None:
    """Return the file itself, or a folder's `model.json`, or else its only other model."""
    if not path.is_dir():
        return path if re.match(_MARK, decode_text(head, "replace")) else None
    found = [each for each in sorted(path.glob("*.json")) if each.is_file() and _is_model(each)]
    if path / "model.json" in found:
        return path / "model.json"
    if len(found) > 1:
        raise ValueError(f"holds {len(found)} TensorFlow.js models. Name one, such as {found[0]}.")
    return found[0] if found else None


def _is_model(path: Path) -> bool:
    with open_file(path) as file:
        return find(path, file.read(4096)) is not None
