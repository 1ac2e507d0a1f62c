"""A model's JSON as a tree of layers, in one spelling for every version of Keras."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dfgraph.converters.keras import keras1
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array

Config = dict[str, Any]

MODELS = {"Sequential", "Functional"}
_ALIASES = {
    "^Model$": "Functional",
    "^(Atrous)?Convolution": "Conv",
    "^SeparableConvolution": "SeparableConv",
    "^Deconvolution2D": "Conv2DTranspose",
    "^(Global)?AvgPool(?=.D)": r"\1AveragePooling",
    "^(Global)?MaxPool(?=.D)": r"\1MaxPooling",
    "^BatchNormalizationV[12]$|^SyncBatchNormalization$": "BatchNormalization",
    "^GroupQuery": "GroupedQuery",
    "^Unified|^Custom>(?=CustomScaleLayer)": "",
}
# People gave these names to layers of their own. Only Keras's has this key in its config.
_MARKS = {
    "Attention": "use_scale",
    "AdditiveAttention": "use_scale",
    "MultiHeadAttention": "attention_axes",
    "LayerNormalization": "axis",
    "RMSNormalization": "axis",
    "Normalization": "axis",
    "CustomScaleLayer": "scale",
    "LayerScale": "projection_dim",
    "StochasticDepth": "drop_path_rate",
}
_RECURRENT = re.compile(r"(CuDNN)?(LSTM|GRU)|SimpleRNN|ConvLSTM\dD")


@dataclass(eq=False)
class Layer:
    """A layer or a model. `parts` are the layers in it, by their paths in a `.keras` file.

    `kind` is its row in the table of layers, and `class_name` is what the file calls it. `nodes`
    are the calls that its model makes to each part, as the file has them.
    """

    kind: str
    class_name: str
    name: str
    config: Config
    parts: dict[str, Layer] = field(default_factory=dict)
    nodes: dict[str, list[Any]] = field(default_factory=dict)
    weights: dict[str, Array] = field(default_factory=dict)

    def walk(self) -> Iterator[Layer]:
        """Yield this layer and all that are in it, each once."""
        seen, waiting = {self}, [self]
        for layer in waiting:
            yield layer
            fresh = [each for each in layer.parts.values() if each not in seen]
            seen.update(fresh)
            waiting += fresh


def snake_case(name: str) -> str:
    """Spell a class as Keras names its instances: `conv2d`, `p_re_lu`, `lstm_cell`."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", re.sub(r"\W", "", name)).lower()


def numbered(names: Iterable[str]) -> list[str]:
    """Number the names that repeat, as in `dense`, `dense_1`."""
    counts: Counter[str] = Counter()
    unique = []
    for name in names:
        unique.append(f"{name}_{counts[name]}" if counts[name] else name)
        counts[name] += 1
    return unique


def folder_names(classes: Iterable[str]) -> list[str]:
    """Return where a `.keras` file keeps layers of these classes. One has a second name."""
    return numbered(snake_case(each.replace("GroupQuery", "GroupedQuery")) for each in classes)


def plain(value: Any) -> Any:
    """Undo the wrappers in which Keras writes tuples, arrays, slices and the like."""
    match value:
        case {"class_name": "__tuple__" | "TensorShape", "items": items}:
            return plain(items)
        case {"class_name": "__tuple__" | "__numpy__" | "__tensor__", "config": {"value": items}}:
            return plain(items)
        case {"class_name": "__bytes__", "config": {"value": text}}:
            return text
        case {"class_name": "__ellipsis__"}:
            return ...
        case {"class_name": "__slice__", "config": bounds}:
            return plain(bounds)
        case {"type": "ndarray", "value": items}:
            return items
        case dict():
            return {key: plain(each) for key, each in value.items()}
        case list():
            return [plain(each) for each in value]
    return value


class Parser:
    """Reads the layers of one model, as written by this major version of Keras."""

    def __init__(self, version: int) -> None:
        self._version = version
        self._shared: dict[Any, Layer] = {}

    def layer(self, entry: Config, depth: int = 0) -> Layer:
        limits.check("function_nesting", depth, "The nesting of layers")
        identity = entry.get("shared_object_id")
        if identity in self._shared:
            return self._shared[identity]
        class_name, given = str(entry["class_name"]), entry.get("config") or {}
        config = {"layers": given} if isinstance(given, list) else keras1.upgraded(given)
        kind = self._kind(entry, config)
        name = str(entry.get("name") or config.get("name") or snake_case(class_name))
        layer = Layer(kind, class_name, name, config)
        for path, part in (_parts(layer) | _activations(config)).items():
            layer.parts[path] = self.layer(part, depth + 1)
            layer.nodes[path] = part.get("inbound_nodes", [])
        if identity is not None:
            self._shared[identity] = layer
        return layer

    def _kind(self, entry: Config, config: Config) -> str:
        kind, module = str(entry["class_name"]), entry.get("module", "keras")
        for pattern, spelling in _ALIASES.items():
            kind = re.sub(pattern, spelling, kind)
        if kind in MODELS or kind == "InputLayer":
            return kind
        if self._version >= 3 and (".ops." in str(module) or _is_bare_op(entry, config)):
            return "Operation"
        is_keras = re.match(r"(tf_|tensorflow\.(python\.)?)?keras\b", str(module))
        is_quantized = re.search(r"int[48]_from|float8_from|Quantized", str(config.get("dtype")))
        if not is_keras or is_quantized or (kind in _MARKS and _MARKS[kind] not in config):
            return f"custom.{kind}"
        return kind


def _is_bare_op(entry: Config, config: Config) -> bool:
    """In an HDF5 file, only its config tells the op `Add` from the layer."""
    is_layer = "trainable" in config or "output_mode" in config
    return "module" not in entry and "inbound_nodes" in entry and not is_layer


def _parts(layer: Layer) -> dict[str, Config]:
    kind, config = layer.kind, layer.config
    if kind in MODELS or kind in ("Merge", "Pipeline"):
        return _listed("pipeline_layers" if kind == "Pipeline" else "layers", config.get("layers"))
    if kind == "StackedRNNCells":
        return _listed("cells", config["cells"])
    if kind in ("TimeDistributed", "SpectralNormalization"):
        return {"layer": config["layer"]}
    if kind == "Bidirectional":
        forward = config["layer"]
        opposite = {"go_backwards": not forward["config"].get("go_backwards")}
        backward = config.get("backward_layer") or forward | {
            "config": forward["config"] | opposite
        }
        return {
            f"{way}_layer": _copy(each, way)
            for way, each in (("forward", forward), ("backward", backward))
        }
    if kind == "RNN":
        return {"cell": config["cell"]}
    if _RECURRENT.fullmatch(kind):
        return {"cell": {"class_name": f"{kind}Cell", "config": config}}
    if kind in ("MultiHeadAttention", "GroupedQueryAttention"):
        names = ["query", "key", *["gate"] * bool(config.get("use_gate")), "value", "output"]
        shared = {key: config.get(key, True) for key in ("use_bias", "trainable", "dtype")}
        return {
            f"{name}_dense": {"class_name": "EinsumDense", "name": name, "config": shared}
            for name in names
        }
    return {}


def _activations(config: Config) -> dict[str, Config]:
    """An activation may be a layer, even one with weights."""
    found = {key: config.get(key) for key in ("activation", "recurrent_activation")}
    return {
        key: each
        for key, each in found.items()
        if isinstance(each, dict) and isinstance(each.get("config"), dict)
    }


def _listed(attribute: str, entries: list[Config] | None) -> dict[str, Config]:
    entries = entries or []
    names = folder_names(each["class_name"] for each in entries)
    return {f"{attribute}/{name}": each for name, each in zip(names, entries, strict=True)}


def _copy(entry: Config, way: str) -> Config:
    """Return one direction of a bidirectional layer, with weights of its own."""
    config = dict(entry["config"])
    if "cell" in config:
        config["cell"] = config["cell"] | {"shared_object_id": None}
    name = f"{way}_{re.sub('^(for|back)ward_', '', config.get('name') or 'layer')}"
    return entry | {"name": name, "config": config, "shared_object_id": None}
