"""What the layer functions share: where their variables and outputs are listed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dfgraph as tf
from dfgraph.api.contrib.framework.variables import model_variable
from dfgraph.api.layers.arguments import known_size
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor
from dfgraph.ops.naming import skip_name
from dfgraph.variables.variable import Variable

Activation = Callable[[Tensor], Tensor] | None
Keys = str | Iterable[str] | None
VariableKeys = Iterable[str] | Mapping[str, Iterable[str]] | None
"""Collections for all of a layer's variables, or for each by its name."""

_ROLES = {"depthwise_weights": "weights", "pointwise_weights": "weights"}


def collect_named_outputs(collections: Keys, alias: str, outputs: Tensor) -> Tensor:
    """Add a layer's output to collections, and remember the layer's name as its alias."""
    if collections:
        outputs.graph.add_to_collections(collections, outputs)
        vars(outputs).setdefault("aliases", []).append(alias.rstrip("/"))
    return outputs


def convert_collection_to_dict(
    collection: str, clear_collection: bool = False
) -> dict[str, Tensor]:
    """Return the outputs in a collection by the scopes of their layers."""
    graph = tf.get_default_graph()
    named = {
        alias: output
        for output in graph.get_collection(collection)
        for alias in getattr(output, "aliases", [output.op.name])
    }
    if clear_collection:
        graph.clear_collection(collection)
    return named


def finish(outputs: Tensor, activation_fn: Activation, collections: Keys) -> Tensor:
    """Activate the output of the layer whose variable scope is open, and collect it."""
    outputs = activation_fn(outputs) if activation_fn else outputs
    return collect_named_outputs(collections, tf.get_variable_scope().name, outputs)


def collections_of(variables_collections: VariableKeys, name: str) -> Iterable[str] | None:
    """Return the collections that a layer's variable of this name is to be added to."""
    if isinstance(variables_collections, Mapping):
        return variables_collections.get(_ROLES.get(name, name))
    return variables_collections


get_variable_collections = collections_of


def last_dimension(shape: TensorShape, min_rank: int = 1) -> int:
    """Return the size of the last axis, which must be known."""
    return known_size(shape.with_rank_at_least(min_rank), -1, "last_dimension")


def as_model_variables(variables_collections: VariableKeys) -> Callable[..., Variable]:
    """Return the custom getter that gives the variables of a `tf.layers` layer contrib's names."""
    renamed = {
        "bias": "biases",
        "kernel": "weights",
        "depthwise_kernel": "depthwise_weights",
        "pointwise_kernel": "pointwise_weights",
    }

    def getter(get: Callable[..., Variable], name: str, **options: Any) -> Variable:
        if options["collections"] is not None:  # A normalizer's, which has seen to all that.
            return get(name, **options)
        scope, slash, own = name.rpartition("/")
        own = renamed.get(own, own)
        options["collections"] = [
            *(collections_of(variables_collections, own) or ()),
            tf.GraphKeys.GLOBAL_VARIABLES,
            tf.GraphKeys.MODEL_VARIABLES,
        ]
        return get(scope + slash + own, **options)

    return getter


def layer_variable(
    name: str,
    shape: Any,
    like: Tensor,
    initializer: Any,
    regularizer: Any,
    trainable: bool,
    variables_collections: VariableKeys,
) -> Variable:
    """Create or find a variable of the layer whose variable scope is open."""
    return model_variable(
        name,
        shape=shape,
        dtype=like.dtype.base_dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=trainable,
        collections=collections_of(variables_collections, name),
    )


def channels_first(data_format: str | None) -> bool:
    """Return whether a layout such as NHWC or NCHW has its channels before its spatial axes."""
    if data_format not in (None, "NWC", "NHWC", "NDHWC", "NCW", "NCHW", "NCDHW"):
        raise ValueError(f"data_format must be a layout such as NHWC or NCHW, got {data_format!r}.")
    return data_format is not None and data_format.startswith("NC")


def layout_of(data_format: str | None) -> str:
    """Return what `tf.layers` calls a layout."""
    return "channels_first" if channels_first(data_format) else "channels_last"


def claim_layer_name(scope: str) -> None:
    """Take the name of a scope within itself, as the layer object that TensorFlow makes does.

    Names ignore case, so this is why the ops of `Dropout` are in `Dropout/dropout_1`.
    """
    skip_name(scope.rstrip("/").rpartition("/")[2])
