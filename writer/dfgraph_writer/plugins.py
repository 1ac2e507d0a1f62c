"""Values for the dashboards that read tensors: text, PR curves, meshes, layouts, hyperparameters.

The plugins' message classes are imported on use, to keep start-up short.
"""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfgraph_proto import Summary, SummaryMetadata
from dfgraph_proto.tensors import encode_tensor
from dfgraph_writer.values import as_float, as_numbers

Layout = Mapping[str, Mapping[str, Sequence[Any]]]
"""Charts by category and title. Each is "Multiline" or "Margin", and a list of tags."""

Hparams = dict[str, bool | float | str]

LAYOUT_TAG = "custom_scalars__config__"


def tensor_value(tag: str, array: NDArray[Any], plugin: str, content: bytes = b"") -> Summary.Value:
    """Return a tensor, with the metadata that tells TensorBoard which dashboard shows it."""
    metadata = SummaryMetadata(plugin_data={"plugin_name": plugin, "content": content})
    return Summary.Value(tag=tag, metadata=metadata, tensor=encode_tensor(array))


def text(tag: str, markdown: Any) -> Summary.Value:
    """Return a string, or a list or a table of them."""
    cells = np.array(markdown, object, ndmin=1)
    if cells.ndim > 2 or not all(isinstance(cell, str | bytes) for cell in cells.flat):
        raise TypeError(f"Expected text, or a list or a table of it, got {markdown!r:.80}.")
    return tensor_value(tag, cells, "text")


def count_pr_curve(
    labels: Any, predictions: Any, num_thresholds: int, weights: Any
) -> list[NDArray[Any]]:
    """Return the rows of a PR curve at evenly spaced thresholds. NaN predictions are left out."""
    if num_thresholds < 2:
        raise ValueError(f"num_thresholds must be at least 2, got {num_thresholds}.")
    truth, scores = as_numbers(labels).ravel() != 0, as_numbers(predictions)
    if truth.size != scores.size:
        raise ValueError(
            f"Expected a label for each prediction, got {truth.size} for {scores.size}."
        )
    weights = np.broadcast_to(as_numbers(1.0 if weights is None else weights), scores.shape)
    weights = np.where(np.isnan(scores), 0.0, weights).ravel()
    buckets = (np.nan_to_num(scores).clip(0, 1) * (num_thresholds - 1)).astype(np.intp).ravel()
    true_positives, false_positives = (
        np.bincount(buckets, weights * side, num_thresholds)[::-1].cumsum()[::-1]
        for side in (truth, ~truth)
    )
    return [
        true_positives,
        false_positives,
        false_positives[0] - false_positives,
        true_positives[0] - true_positives,
        true_positives / np.maximum(true_positives + false_positives, 1e-7),
        true_positives / max(true_positives[0], 1e-7),
    ]


def pr_curve(tag: str, rows: Sequence[Any]) -> Summary.Value:
    """Return true and false positives, true and false negatives, precision and recall."""
    from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData

    arrays = list(map(as_numbers, rows))
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) != 1 or len(shapes[0]) != 1 or not arrays[0].size:
        raise ValueError(f"Expected six rows with one number per threshold, got shapes {shapes}.")
    content = PrCurvePluginData(num_thresholds=arrays[0].size).SerializeToString()
    return tensor_value(tag, np.array(arrays, np.float32), "pr_curves", content)


def mesh(tag: str, vertices: Any, colors: Any, faces: Any, config: Any) -> list[Summary.Value]:
    """Return a batch of meshes or point clouds, as one value for each of its parts."""
    import json

    from tensorboard.plugins.mesh.plugin_data_pb2 import MeshPluginData

    parts = {"VERTEX": _triples("vertices", vertices).astype(np.float32)}
    batch, count, _ = shape = parts["VERTEX"].shape
    if faces is not None:
        corners = parts["FACE"] = _triples("faces", faces).astype(np.int32)
        if len(corners) != batch or ((corners < 0) | (corners >= count)).any():
            raise ValueError(f"faces must index the vertices, which have shape {shape}.")
    if colors is not None:
        parts["COLOR"] = _triples("colors", colors).clip(0, 255).astype(np.uint8)
        if parts["COLOR"].shape != shape:
            raise ValueError(f"colors must have shape {shape}, got {parts['COLOR'].shape}.")
    shared = {
        "name": tag,
        "components": sum(1 << MeshPluginData.ContentType.Value(kind) for kind in parts),
        "json_config": json.dumps(config or {}, sort_keys=True),
    }
    values = []
    for kind, array in parts.items():
        content = MeshPluginData(content_type=kind, shape=array.shape, **shared)
        values.append(tensor_value(f"{tag}_{kind}", array, "mesh", content.SerializeToString()))
    return values


def _triples(name: str, value: Any) -> NDArray[Any]:
    array = as_numbers(value)
    if array.ndim not in (2, 3) or array.shape[-1] != 3:
        raise ValueError(f"{name} must have shape (batch, count, 3), got {array.shape}.")
    return array if array.ndim == 3 else array[np.newaxis]


def custom_scalars(layout: Layout) -> Summary.Value:
    """Return the layout of the Custom Scalars dashboard."""
    from tensorboard.plugins.custom_scalar import layout_pb2

    categories = [
        {"title": category, "chart": [_chart(title, *chart) for title, chart in charts.items()]}
        for category, charts in layout.items()
    ]
    encoded = layout_pb2.Layout(category=categories).SerializeToString()
    return tensor_value(LAYOUT_TAG, np.array(encoded, object), "custom_scalars")


def _chart(title: str, kind: str, tags: Sequence[str]) -> dict[str, Any]:
    tags = [tags] if isinstance(tags, str) else tags
    if kind == "Multiline":
        return {"title": title, "multiline": {"tag": tags}}
    if kind == "Margin" and len(tags) == 3:
        series = dict(zip(("value", "lower", "upper"), tags, strict=True))
        return {"title": title, "margin": {"series": [series]}}
    raise ValueError(
        f"Chart {title!r} must be 'Multiline' with tags, or 'Margin' with the tags of a value and "
        f"its lower and upper bounds; got {kind!r} with {len(tags)} tags."
    )


def as_hparams(given: Mapping[str, Any], domains: Mapping[str, Sequence[Any]] | None) -> Hparams:
    """Return hyperparameters as booleans, numbers and text, without those that are None."""
    if not isinstance(given, Mapping):
        raise TypeError(f"Expected a dict of hyperparameters, got {type(given).__name__}.")
    for name, domain in (domains or {}).items():
        if name not in given or given[name] not in domain:
            raise ValueError(f"Hyperparameter {name!r} must be one of {domain}.")
    return {str(name): _as_hparam(value) for name, value in given.items() if value is not None}


def _as_hparam(value: Any) -> bool | float | str:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return str.__str__(value)  # Plain text, also of an enum or a NumPy string.
    if callable(value):
        return str(getattr(value, "__name__", value))
    if getattr(value, "shape", None) == ():
        value = value.item() if hasattr(value, "item") else as_float(value)
    # A float would round a 64-bit seed. One infinity would break the dashboard, which reads JSON.
    is_exact = isinstance(value, int) and abs(value) <= 1 << 53
    is_finite = isinstance(value, float) and math.isfinite(value)
    return float(value) if is_exact or is_finite else str(value)


def hparams(chosen: Hparams) -> list[Summary.Value]:
    """Return the values that make a run one row of the HParams dashboard.

    No experiment is described: one run's description would fix the columns of all the others.
    """
    from google.protobuf.struct_pb2 import Value
    from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

    fields: dict[type, str] = {bool: "bool_value", float: "number_value"}
    typed = {}
    for name, x in chosen.items():
        typed[name] = Value()
        setattr(typed[name], fields.get(type(x), "string_value"), x)
    records = {
        "session_start_info": {"hparams": typed, "start_time_secs": time.time()},
        "session_end_info": {"status": "STATUS_SUCCESS", "end_time_secs": time.time()},
    }
    values = []
    for kind, record in records.items():
        content = HParamsPluginData(**{kind: record}).SerializeToString()
        values.append(tensor_value(f"_hparams_/{kind}", np.zeros((), "f"), "hparams", content))
    return values
