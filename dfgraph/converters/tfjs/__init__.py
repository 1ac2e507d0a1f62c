"""TensorFlow.js models: a `model.json`, and the files of weights that it lists."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dfgraph.converters.tfjs.graphs import graph_model
from dfgraph.converters.tfjs.weights import read_weights
from dfgraph.formats import StoredModel
from dfgraph.formats.encodings import brief
from dfgraph.formats.parsing import load_json
from dfgraph_proto.files import read_whole
from dfgraph_proto.text import decode_text


def read(path: Path, custom_layers: Mapping[str, Callable[..., Any]] | None = None) -> StoredModel:
    """Read a graph model, which becomes a frozen graph, or a layers model."""
    try:
        document = load_json(decode_text(read_whole(path)))
        topology = document["modelTopology"]
        weights, shards = read_weights(document.get("weightsManifest") or [], path)
        if "node" in topology:
            return graph_model(document, weights, [path, *shards])
        from dfgraph.converters.tfjs.layers import layers_model  # It loads Keras's layers.

        return layers_model(document, weights, [path, *shards], custom_layers)
    except (ArithmeticError, AttributeError, LookupError, TypeError, UnicodeError) as error:
        what = f"it lacks {brief(error)}" if isinstance(error, KeyError) else brief(error)
        raise ValueError(f"is not a valid TensorFlow.js model: {what}.") from None
