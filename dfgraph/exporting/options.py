"""What an export is asked for, and what it reports."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dfgraph.formats.loading import Tags
from dfgraph.transforms.comparing import TOLERANCE, Comparison
from dfgraph.transforms.pipeline import Progress, silently
from dfgraph_proto import GraphDef
from dfgraph_proto.files import StrPath


class Typed(str):
    """A value as a user types it: JSON, or the name of a file. See `inference.read_feed`."""


@dataclass(frozen=True)
class Options:
    """The options of `dfg export`. A name is a signature's key, or that of any tensor."""

    outputs: Sequence[str] = ()
    inputs: Sequence[str] = ()
    signature: str | None = None
    tags: Tags | None = None
    weights: StrPath | None = None
    custom_layers: Mapping[str, Callable[..., Any]] | None = None
    """Functions that build the layers whose code a Keras file lacks, as for `load`."""
    bound: Mapping[str, Any] = field(default_factory=dict)
    shapes: Mapping[str, Sequence[int | None]] = field(default_factory=dict)
    feeds: Mapping[str, Any] = field(default_factory=dict)
    tolerance: float | None = TOLERANCE
    """None skips the comparison."""
    freeze: bool = False
    moving_averages: bool = False
    allow_files: bool = False
    strip_default_attrs: bool = False
    strip_devices: bool = False
    opset: int | None = None
    channels_first: bool = False
    optimizer_slots: bool = False
    progress: Progress = silently


@dataclass(frozen=True)
class Exported:
    """What was written. `inputs` and `outputs` go from keys to the tensors of `graph_def`."""

    files: Sequence[Path]
    contents: tuple[int, str]
    """How much the files hold, such as `(12, "node")`."""
    graph_def: GraphDef = field(default_factory=GraphDef)
    inputs: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict)
    states: Mapping[str, str] = field(default_factory=dict)
    """For each input that is state, the output to feed it with in the next call."""
    comparison: Comparison | None = None
