"""What Keras 1 spelled and stored differently."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfgraph_proto.tensors import Array

_RENAMED = {
    "atrous_rate": "dilation_rate",
    "bias": "use_bias",
    "border_mode": "padding",
    "inner_activation": "recurrent_activation",
    "input_dtype": "dtype",
    "length": "size",
    "nb_filter": "filters",
    "p": "rate",
    "pool_length": "pool_size",
    "stride": "strides",
    "subsample": "strides",
    "subsample_length": "strides",
}
_ORDERINGS = {"th": "channels_first", "tf": "channels_last"}
_MATRICES = {"kernel": "W", "recurrent_kernel": "U", "bias": "b"}


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    """Return a layer's config with today's keys beside the old ones."""
    added = {new: config[old] for old, new in _RENAMED.items() if old in config}
    if "dim_ordering" in config:
        added["data_format"] = _ORDERINGS.get(config["dim_ordering"], "channels_last")
    return added | config


def gate_names(kind: str, config: dict[str, Any]) -> list[str]:
    """Return the names of a cell's weights in their stored order, if each gate has its own."""
    if "inner_activation" not in config or config.get("consume_less") == "gpu":
        return []
    gates = "zrh" if kind == "GRUCell" else "icfo"
    return [f"{matrix}_{gate}" for gate in gates for matrix in _MATRICES.values()]


def upgraded_weights(
    kind: str, config: dict[str, Any], weights: dict[str, Array]
) -> dict[str, Array]:
    """Return a layer's weights with the gates joined, and with kernels in today's layout."""
    if "nb_filter" in config:
        weights = {key: _kernel(kind, config, each) for key, each in weights.items()}
    if "W_i" in weights or "W_z" in weights:
        gates = "zrh" if "W_z" in weights else "ifco"
        return {
            name: np.concatenate([weights[f"{matrix}_{gate}"] for gate in gates], -1)
            for name, matrix in _MATRICES.items()
        }
    return weights


def _kernel(kind: str, config: dict[str, Any], value: Array) -> Array:
    if value.ndim < 4:
        return value
    if kind == "Conv1D":  # It was an image one pixel wide, and before 1.1 had its filters first.
        length = config["filter_length"]
        is_last = value.shape[:2] == (length, 1) and value.shape[3] == config["nb_filter"]
        return (value if is_last else value.transpose(2, 3, 1, 0))[:, 0]
    if config.get("data_format") == "channels_first":
        value = value.transpose(*range(2, value.ndim), 1, 0)
    return value.swapaxes(-1, -2) if kind == "Conv2DTranspose" else value
