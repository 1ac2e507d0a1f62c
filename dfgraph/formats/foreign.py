"""Files that get mistaken for models, and what to do about each."""

from __future__ import annotations

import re

_HEAD = 1024
_UNPACK = "Unpack it, and name the model inside."

ONNX = "is an ONNX model, not a TensorFlow graph. Use the graph that it was converted from."

_SIGNATURES = (
    (
        rb"(?s)version https://git-lfs.*\nsize (\d{1,18})\b",
        "is a Git LFS pointer to a model of {:,} bytes. Fetch the model with `git lfs pull`.",
    ),
    (
        rb"version https://git-lfs",
        "is a Git LFS pointer, not the model itself. Fetch the model with `git lfs pull`.",
    ),
    (
        rb"(/annex/objects/|(\.\./)*\.git/annex/objects/)",
        "is a git-annex pointer, not the model itself. Fetch the model with `git annex get`.",
    ),
    (
        rb"(?i)\s*<(!doctype html|!--|html|head|body|meta|script|title)",
        "is a web page (HTML), not a model. Download the raw file again.",
    ),
    (
        rb"\s*<\?xml",
        "is an XML document, such as a server's error reply. Download the model again.",
    ),
    (
        # The first entry of a table, perhaps in Snappy. One that ends as tables do never gets here.
        rb"(?s)([^\n].{0,4})?\0\0[^\0].{0,3}\n.{1,4}\n",
        "is a V1 checkpoint that is truncated or compressed. Copy, download or unpack it again.",
    ),
    (rb"PK\x03\x04", f"is a zip archive (as .npz and PyTorch files are too). {_UNPACK}"),
    (rb"(?s).{257}ustar", f"is a tar archive. {_UNPACK}"),
    (rb"BZh[1-9]|\xfd7zXZ|7z\xbc\xaf|\x28\xb5\x2f\xfd|Rar!", f"is compressed. {_UNPACK}"),
    (rb"\x80[\x02-\x05]", "is a Python pickle, not a TensorFlow graph. Name the exported graph."),
    (rb"\x93NUMPY", "is a NumPy array, not a model. Arrays are fed to a model's inputs."),
    (
        rb"\x89PNG|\xff\xd8\xff|GIF8",
        "is an image, not a model. Images are fed to a model's inputs.",
    ),
    (rb"GGUF", "is a GGUF model, not a TensorFlow graph. Open it with a GGUF runtime."),
    (rb'(?s).{4}\x00{4}\{"', "is a safetensors file: weights with no graph. Name the graph."),
    (
        rb"(import|from) [\w.]+",
        "is a Python script, not a model. `dfg export` runs a script and saves its graph.",
    ),
)


def refuse_foreign(data: bytes) -> None:
    """Raise a `ValueError` that says what `data` is, if it starts as some other format does."""
    for pattern, verdict in _SIGNATURES:
        if found := re.match(pattern, data[:_HEAD]):
            raise ValueError(verdict.format(int(found[1])) if "{" in verdict else verdict)
