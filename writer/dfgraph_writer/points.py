"""A log as a stream of points: every logged value, with its run, tag and dashboard."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import count, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfgraph_proto import Event, HistogramProto, Summary
from dfgraph_proto.files import StrPath, make_parent, write_whole
from dfgraph_proto.paths import as_path
from dfgraph_proto.tensors import decode_tensor
from dfgraph_writer.marks import is_mark, purged_tags
from dfgraph_writer.paths import safe_path
from dfgraph_writer.plugins import tensor_value
from dfgraph_writer.purges import TIMELESS_PLUGINS, read_with_purges
from dfgraph_writer.reader import OnDamage, find_runs, read_run, refuse_corruption

GRAPH_TAG = "__run_graph__"

Globs = str | Iterable[str] | None
"""Patterns such as `train/*`. None, or none at all, means everything."""

_PLUGINS_OF_FIELDS = {
    "simple_value": "scalars",
    "histo": "histograms",
    "image": "images",
    "audio": "audio",
}
_ENDINGS = {
    b"\x89PNG": ".png",
    b"GIF8": ".gif",
    b"\xff\xd8": ".jpg",
    b"RIFF": ".wav",
    b"{": ".json",
}


class Point(NamedTuple):
    """One logged value. `plugin` is TensorBoard's name for its dashboard, or empty."""

    run: str
    tag: str
    plugin: str
    step: int
    wall_time: float
    message: Summary.Value

    @property
    def value(self) -> Any:
        """The value in one form for each plugin, whichever program wrote it.

        A scalar is a float, or an int if no float holds it.
        A histogram has a row of left edge, right edge and count per bucket.
        Images, audio, graphs and layouts are lists of encoded files or messages. Text is a string,
        or nested lists of several. Hyperparameters are a dict, and the rest are arrays.
        """
        message, plugin = self.message, self.plugin
        match message.WhichOneof("value"):
            case "simple_value":
                return message.simple_value
            case "histo":
                return _buckets(message.histo)
            case "image":
                return [message.image.encoded_image_string]
            case "audio":
                return [message.audio.encoded_audio_string]
        if plugin == "hparams":
            return hparams_in(message.metadata.plugin_data.content)
        if plugin == "scalars" and (number := number_in(message)) is not None:
            return number if isinstance(number, int) and float(number) != number else float(number)
        array = decode_tensor(message.tensor)
        if not array.dtype.hasobject:
            return array
        if plugin == "images":
            return array.ravel()[2:].tolist()  # After the width and the height.
        if plugin == "audio":
            return array.ravel()[::2].tolist()  # Each clip is followed by its label.
        if plugin == "text":
            texts = np.array([item.decode(errors="replace") for item in array.flat], object)
            return texts.item() if texts.size == 1 else texts.reshape(array.shape).tolist()
        return array.ravel().tolist() if plugin.startswith(("graph", "custom_scalars")) else array

    @property
    def files(self) -> list[bytes] | None:
        """The value, if it is a list of encoded files or messages."""
        value = self.value
        return value if isinstance(value, list) and self.plugin != "text" else None


def number_in(value: Summary.Value) -> np.float32 | float | int | None:
    """Return the one real number that a value holds, with the precision that it was logged in."""
    if value.HasField("simple_value"):
        return np.float32(value.simple_value)
    array = decode_tensor(value.tensor)
    if array.size != 1 or array.dtype.kind in "Oc":
        return None
    if array.dtype.kind in "biu":
        return int(array.item())
    if array.itemsize == 8 or value.tensor.double_val:  # See `described_scalar`.
        return float(next(iter(value.tensor.double_val), array.item()))
    return np.float32(array.item())


def _buckets(histogram: HistogramProto) -> Any:
    counts = np.array(histogram.bucket)
    occupied = np.flatnonzero(counts)
    if not occupied.size:
        return np.zeros((0, 3))
    first, last = occupied[0], occupied[-1]
    edges = [histogram.min, *histogram.bucket_limit[first:last], histogram.max]
    return np.column_stack([edges[:-1], edges[1:], counts[first : last + 1]])


def hparams_in(content: bytes) -> dict[str, Any]:
    """Return the hyperparameters, or else the fields, in the content of an hparams value."""
    from google.protobuf.json_format import MessageToDict
    from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

    data = HParamsPluginData.FromString(content)
    if not data.HasField("session_start_info"):
        return MessageToDict(data, preserving_proto_field_name=True)
    chosen = sorted(data.session_start_info.hparams.items())
    # JSON has no infinity, so numbers must not pass through it.
    return {
        name: x.number_value if x.HasField("number_value") else MessageToDict(x)
        for name, x in chosen
    }


def matcher(globs: Globs) -> Callable[[str], bool]:
    """Return a test of whether a name is one of `globs`, or matches one."""
    patterns = [globs] if isinstance(globs, str) else list(globs or ["*"])
    return lru_cache(1 << 14)(
        lambda name: name in patterns or any(fnmatchcase(name, each) for each in patterns)
    )


def values_in(event: Event) -> Iterable[Summary.Value]:
    """Return the values of an event. A graph or a profile is one, as it is to TensorBoard."""
    match event.WhichOneof("what"):
        case "summary":
            return list(event.summary.value)
        case "graph_def":
            return [tensor_value(GRAPH_TAG, np.array(event.graph_def, object), "graphs")]
        case "tagged_run_metadata" if not purged_tags(event):
            tag, encoded = event.tagged_run_metadata.tag, event.tagged_run_metadata.run_metadata
            return [tensor_value(tag, np.array(encoded, object), "graph_tagged_run_metadata")]
    return ()


def plugin_of(value: Summary.Value, earlier: dict[str, str]) -> str:
    """Return a value's plugin. Only a tag's first tensor need name it, so `earlier` keeps track."""
    plugin = _PLUGINS_OF_FIELDS.get(value.WhichOneof("value"))
    if plugin := plugin or value.metadata.plugin_data.plugin_name:
        earlier[value.tag] = plugin
    return plugin or earlier.get(value.tag, "")


def read_points(
    log: StrPath,
    tags: Globs = None,
    plugins: Globs = None,
    runs: Globs = None,
    on_damage: OnDamage = refuse_corruption,
    on_purged: Callable[[Point], object] | None = None,
) -> Iterator[Point]:
    """Yield every point of an event file or a directory tree, run by run, in the order written.

    Nothing is sampled, and memory does not grow with the number of points. If there is an
    `on_purged`, the points that a resumed run purged go to it instead.
    """
    wants_tag, wants_plugin, wants_run = matcher(tags), matcher(plugins), matcher(runs)
    for run, files in find_runs(log).items():
        earlier: dict[str, str] = {}
        events = (
            read_with_purges(files, on_damage)
            if on_purged
            else zip(read_run(files, on_damage), repeat(False))
        )
        for event, is_purged in events if wants_run(run) else ():
            for value in values_in(event):
                tag = value.tag or value.node_name
                is_wanted = wants_tag(tag) and not is_mark(value)
                if is_wanted and wants_plugin(plugin := plugin_of(value, earlier)):
                    point = Point(run, tag, plugin, event.step, event.wall_time, value)
                    if is_purged and on_purged and plugin not in TIMELESS_PLUGINS:
                        on_purged(point)
                    else:
                        yield point


@dataclass
class Series:
    """The points of one tag in one run."""

    run: str
    tag: str
    plugin: str
    points: int
    first_step: int
    last_step: int


def list_series(points: Iterable[Point]) -> list[Series]:
    """Count points by run, plugin and tag, and sort them so."""
    found: dict[tuple[str, str, str], Series] = {}
    for run, tag, plugin, step, _, _ in points:
        if (key := (run, plugin, tag)) not in found:
            found[key] = Series(run, tag, plugin, 0, step, step)
        found[key].points += 1
        found[key].last_step = step
    return [found[key] for key in sorted(found)]


def save_files(point: Point, directory: StrPath) -> list[Path]:
    """Save a point's `files` as directory/run/tag/step.png and the like. None is overwritten."""
    run = [] if point.run == "." else [point.run]
    folder = as_path(directory) / safe_path(*run, point.tag)
    paths = []
    for content in point.files or ():
        ending = next((end for mark, end in _ENDINGS.items() if content.startswith(mark)), ".pb")
        names = (f"{point.step}-{copy}" if copy else str(point.step) for copy in count())
        choices = (folder / (name + ending) for name in names)
        path = next(each for each in choices if not (each.exists() or each.is_symlink()))
        make_parent(path)
        write_whole(path, content)
        paths.append(path)
    return paths
