"""The table of the formats that a model is exported to, and the call that picks one."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dfgraph.board import log_graph
from dfgraph.exporting.options import Exported, Options
from dfgraph.formats.loading import Tags
from dfgraph.transforms.editing import imported
from dfgraph.transforms.pipeline import Progress, silently
from dfgraph_proto.files import StrPath, is_stream
from dfgraph_proto.nodes import copy_of
from dfgraph_proto.paths import as_path


class Writer(NamedTuple):
    """One format. `write` names a function `(source, path, options) -> Exported`.

    `names` is a pattern for the files that pick it, and `options` are those that not all take.
    """

    names: str
    write: str
    options: Collection[str]


_CUTTING = ("inputs", "bound", "shapes", "feeds")
_STRIPPING = ("strip_default_attrs", "strip_devices")

WRITERS = {
    "saved-model": Writer(r"saved_model\.pb(txt)?", "saved_model:write", [*_CUTTING, *_STRIPPING]),
    "graph-def": Writer(
        r".*\.(pb|pbtxt|json)(\.gz)?", "graph_defs:write", [*_CUTTING, *_STRIPPING]
    ),
    "onnx": Writer(r".*\.onnx", "onnx:write", [*_CUTTING, "opset", "channels_first"]),
    "npz": Writer(r".*\.npz", "weights:write_npz", ["optimizer_slots"]),
    "safetensors": Writer(r".*\.safetensors", "weights:write_safetensors", ["optimizer_slots"]),
}
_FLAGS = {"bound": "bind", "shapes": "shape", "feeds": "feed"}


def export_graph(
    source: StrPath,
    path: StrPath,
    outputs: Sequence[str] = (),
    logdir: StrPath | None = None,
    freeze: bool = False,
    signature: str | None = None,
    tags: Tags | None = None,
    allow_files: bool = False,
    strip_default_attrs: bool = False,
    strip_devices: bool = False,
    progress: Progress = silently,
    format: str | None = None,
    **more: Any,
) -> Exported:
    """Save a model, `script.py` or `script.py:name` as `path`, in the format that its name gives.

    `outputs`, or else those of `signature`, keep only what they need. `freeze` turns variables
    and tables into constants. `logdir` also gets the graph, for TensorBoard. `more` are the other
    fields of `Options`. Nothing is written if the result's outputs differ from the source's.
    """
    options = Options(
        outputs=outputs,
        signature=signature,
        tags=tags,
        freeze=freeze,
        allow_files=allow_files,
        strip_default_attrs=strip_default_attrs,
        strip_devices=strip_devices,
        progress=progress,
        **more,
    )
    target = as_path(path)
    format = format or _format_of(target)
    if format not in WRITERS:
        raise ValueError(f"There is no format {format!r}. Choose one of {', '.join(WRITERS)}.")
    others = {name for each in WRITERS.values() for name in each.options}
    for name in sorted(others.difference(WRITERS[format].options)):
        if getattr(options, name):
            flag = _FLAGS.get(name, name).replace("_", "-")
            raise ValueError(f"The format {format} takes no --{flag}. Leave it out.")
    write = pkgutil.resolve_name(f"{__package__}.{WRITERS[format].write}")
    exported: Exported = write(source, target, options)
    if logdir is not None:
        log_graph(imported(copy_of(exported.graph_def)), logdir)
    return exported


def _format_of(path: Path) -> str:
    for format, writer in WRITERS.items():
        if re.fullmatch(writer.names, path.name.lower(), re.DOTALL):
            return format
    if is_stream(path):  # Such as /dev/stdout.
        return "graph-def"
    raise ValueError(
        f"Cannot tell which format {path} should have. End its name in .pb, .pbtxt or .json for a "
        "GraphDef, in .onnx, .npz or .safetensors, or in /saved_model.pb; or give --format."
    )
