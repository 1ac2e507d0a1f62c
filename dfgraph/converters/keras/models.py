"""From a Keras architecture and its weights to a graph."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dfgraph as tf
from dfgraph.converters.building import ModelBuilder, building
from dfgraph.converters.keras import layers, weights
from dfgraph.converters.keras.architecture import MODELS, Config, Layer, Parser, numbered, plain
from dfgraph.converters.keras.calls import LAYERS, Call, Conversion, node_name
from dfgraph.converters.keras.wiring import Key, Link, Wiring, flat, mapped
from dfgraph.core.gc_pause import collector_paused
from dfgraph.core.tensor import Tensor
from dfgraph.formats import StoredModel
from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.tensors import Array

CustomLayers = Mapping[str, Callable[..., Any]]

_MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError)


def build_model(
    architecture: Config,
    arrays: Mapping[str, Array] | Callable[[Layer], None],
    files: Sequence[Path],
    form: str,
    keras_version: str | None = None,
    custom_layers: CustomLayers | None = None,
    backend: str | None = None,
) -> StoredModel:
    """Return the graph of a Keras model. `files` and `form` are as in `StoredModel`.

    `architecture` is the parsed JSON, with `class_name` and `config`. `arrays` has the weights in
    their stored order, under names such as `dense/kernel`; or it is a function that gives each
    layer its own. `keras_version`, which picks defaults, counts as 2 unless it starts with 1. or 3.
    """
    with _refusing_malformed(), collector_paused():
        release = str(keras_version or architecture.get("keras_version"))
        version = int(release[0]) if re.match(r"[13-9]\.", release) else 2
        model = Parser(version).layer(plain(architecture))
        if model.kind not in MODELS:
            raise ValueError(
                f"holds a model of the class {model.class_name[:80]!r}, which only its own code "
                "describes. Export it from Keras as a SavedModel."
            )
        if callable(arrays):
            arrays(model)
        else:
            weights.assign_named(model, list(arrays.items()))
        weights.finish(model, backend == "theano")
        with building() as builder:
            walk = _Walk(builder, version, release, custom_layers or {})
            shape = architecture.get("build_config", {}).get("input_shape")
            outputs = walk.outputs(model, walk.placeholders(model, plain(shape)))
            return builder.finish(files, form, walk.inputs, outputs)


@contextmanager
def _refusing_malformed() -> Iterator[None]:
    try:
        yield
    except _MALFORMED as error:
        raise ValueError(f"has an architecture that is not valid: {_said(error)}") from None


def _said(error: Exception) -> str:
    text = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return re.sub(r"[\x00-\x1f]", " ", text)[:400]


class _LayerError(ValueError):
    """An error that names its layer."""


class _Walk:
    """Builds layers in the order of their calls, each in a scope of its own."""

    def __init__(
        self, builder: ModelBuilder, version: int, release: str, custom_layers: CustomLayers
    ) -> None:
        self.inputs: dict[str, Tensor] = {}
        self._conversion = Conversion(builder, version, release, custom_layers, self._run)
        self._scopes: dict[Layer, str] = {}
        self._wirings: dict[Layer, Wiring] = {}
        self._calls = 0

    def placeholders(self, model: Layer, shape: Any = None) -> Any:
        """Add the inputs of a model, and return them as it takes them."""
        if model.kind == "Functional":
            wiring = self._wiring(model)
            return mapped(lambda x: self._input(wiring.layers[x.layer]), wiring.inputs, Link)
        if model.kind == "Merge":  # In Keras 1 a sequence may start by joining others.
            return [self.placeholders(each) for each in model.parts.values()]
        if model.kind == "Sequential":
            first, *_ = model.parts.values()
            return self.placeholders(first, model.config.get("build_input_shape", shape))
        return self._input(model, shape)

    def outputs(self, model: Layer, inputs: Any) -> dict[str, Tensor]:
        """Add a whole model, and return its outputs by name."""
        results = flat(self._run_model(model, inputs), Tensor)
        if model.kind == "Sequential":
            names = [list(model.parts.values())[-1].name] * len(results)
        elif isinstance(ends := self._wiring(model).outputs, dict):
            names = [key for key in sorted(ends) for _ in flat(ends[key], Link)]
        else:
            names = [link.layer for link in flat(ends, Link)]
        outputs: dict[str, Tensor] = {}
        for name, x in zip(numbered(names), results, strict=True):
            while name in outputs:
                name += "_"
            with tf.name_scope(f"{node_name(name)}/"):
                outputs[name] = tf.identity(x, name="output")
        return outputs

    def _input(self, layer: Layer, shape: Any = None) -> Tensor:
        config = layer.config
        shape = config.get("batch_shape") or config.get("batch_input_shape") or shape
        name = layer.name if layer.kind == "InputLayer" else f"{layer.name}_input"
        dtype = config.get("dtype")
        if layer.kind in ("TextVectorization", "StringLookup") and not config.get("invert"):
            dtype = "string"
        dtype = tf.as_dtype(dtype if isinstance(dtype, str) and "mixed" not in dtype else "float32")
        if name not in self.inputs:
            self.inputs[name] = tf.placeholder(dtype, shape, node_name(name))
        return self.inputs[name]

    def _wiring(self, model: Layer) -> Wiring:
        if model not in self._wirings:
            self._wirings[model] = Wiring(model, self._conversion.version)
        return self._wirings[model]

    def _run_model(self, model: Layer, inputs: Any) -> Any:
        if model.kind == "Sequential":
            for layer in model.parts.values():
                if layer.kind == "Merge":
                    branches = zip(layer.parts.values(), inputs, strict=True)
                    inputs = [self._run_model(each, x) for each, x in branches]
                if layer.kind != "InputLayer":
                    inputs = self._run(layer, inputs)
            return inputs
        wiring = self._wiring(model)
        pairs = zip(flat(wiring.inputs, Link), flat(inputs, Tensor), strict=True)
        results: dict[Key, list[Tensor]] = {(link.layer, 0): [x] for link, x in pairs}

        def value(link: Link) -> Tensor:
            return results[wiring.key(link)][link.output]

        for key, (layer, args, kwargs) in wiring.nodes.items():
            args, kwargs = mapped(value, [args, kwargs], Link)
            results[key] = flat(self._call(layer, args, kwargs, wiring.uses[key]), Tensor)
        outputs = mapped(value, wiring.outputs, Link)
        return outputs[0] if isinstance(outputs, list) and len(outputs) == 1 else outputs

    def _run(self, layer: Layer, *args: Any, **kwargs: Any) -> Any:
        return self._call(layer, list(args), kwargs, [])

    def _call(self, layer: Layer, args: list[Any], kwargs: Config, uses: list[Link]) -> Any:
        self._calls += 1
        limits.check("graph_nodes", self._calls, "The number of calls of layers")
        conversion = self._conversion
        was_training = conversion.is_training
        # A call can keep its dropout or its batch statistics in predictions.
        if (training := kwargs.pop("training", None)) is not None:
            conversion.is_training = training is True
        with tf.name_scope(self._scopes.get(layer, node_name(layer.name))) as self._scopes[layer]:
            try:
                return self._build(Call(conversion, layer), args, kwargs, uses)
            except (_LayerError, LimitError):
                raise
            except (ValueError, *_MALFORMED) as error:
                raise _LayerError(f"in the layer {layer.name[:80]!r}, {_said(error)}") from None
            finally:
                conversion.is_training = was_training

    def _build(self, call: Call, args: list[Any], kwargs: Config, uses: list[Link]) -> Any:
        layer, custom = call.layer, self._conversion.custom_layers
        if function := custom.get(layer.name) or custom.get(layer.class_name):
            wanted = inspect.signature(function).parameters
            offered = {"config": layer.config, "weights": [*map(call.weight, layer.weights)]}
            given = {key: each for key, each in (kwargs | offered).items() if key in wanted}
            result = function(*args, **given)
            return mapped(list, result, tuple)
        args = args or [kwargs.pop(key) for key in ("inputs", "sequences", "x") if key in kwargs]
        if layer.kind in MODELS:
            return self._run_model(layer, args[0])
        with suppress(NotImplementedError):
            return layers.build(call, args, dict(kwargs))
        return _unknown(call, flat([args, kwargs], Tensor), uses)


def _unknown(call: Call, inputs: list[Tensor], uses: list[Link]) -> Any:
    """Add a node that draws but does not run, with as much of its outputs as the file tells."""
    count = max((link.output for link in uses), default=0) + 1
    limits.check("graph_nodes", count, "The number of a layer's outputs")
    shape: Any = call.get("output_shape") if call.layer.kind == "Lambda" else None
    is_shape = isinstance(shape, list) and all(isinstance(each, int | None) for each in shape)
    outputs: list[Any] = [(call.dtype, (None, *shape) if is_shape else None)] * count
    for link in uses:
        if link.facts:
            outputs[link.output] = tf.as_dtype(link.facts["dtype"]), link.facts["shape"]
    kind = call.layer.class_name
    if call.layer.kind in LAYERS and isinstance(call.get("function"), str):
        kind += f"_{call['function']}"
    kind = re.sub(r"[^A-Za-z0-9_]", "_", kind.rpartition(">")[2])[:80] or "Layer"
    held = [call.weight(name) for name in call.layer.weights if call.layer.weights[name].size]
    results = call.conversion.model.unknown(kind, inputs + held, outputs, node_name(kind))
    return results if count > 1 else results[0]
