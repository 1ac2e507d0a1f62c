"""A layers model: Keras's architecture, as the converter or TensorFlow.js itself wrote it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dfgraph.converters.keras.models import CustomLayers, build_model
from dfgraph.converters.keras.weights import assign_paths
from dfgraph.formats import StoredModel
from dfgraph_proto.tensors import Array


def layers_model(
    document: Mapping[str, Any],
    weights: Mapping[str, Array],
    files: Sequence[Path],
    custom_layers: CustomLayers | None,
) -> StoredModel:
    """Return the graph of the layers. What an optimizer saved beside their weights is left out."""
    topology = document["modelTopology"]
    entries = (each for group in document["weightsManifest"] for each in group["weights"])
    arrays = {x["name"]: weights[x["name"]] for x in entries if x.get("group") != "optimizer"}
    has_paths = any("/vars/" in name for name in arrays)  # It was converted from a `.keras` file.
    return build_model(
        topology.get("model_config", topology),
        partial(assign_paths, arrays=arrays) if has_paths else arrays,
        files,
        "TensorFlow.js layers model",
        topology.get("keras_version"),
        custom_layers,
    )
