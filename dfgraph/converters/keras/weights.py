"""Giving each layer its weights. Containers differ in how they say whose a weight is."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from dfgraph.converters.keras import keras1
from dfgraph.converters.keras.architecture import MODELS, Layer, folder_names
from dfgraph.converters.keras.calls import LAYERS, STATISTICS
from dfgraph_proto.tensors import Array

Named = Sequence[tuple[str, Array]]
Slot = tuple[Layer, str]

_LISTS = re.compile(r"(?<![^/])_?layer_checkpoint_dependencies(?=/)")
_ANY_NUMBER = {
    "Discretization",
    "Normalization",
    "StringLookup",
    "IntegerLookup",
    "TextVectorization",
}


def names_of(layer: Layer) -> list[str]:
    """Return the names of a layer's own weights, in the order in which Keras stores them."""
    if layer.kind not in LAYERS:
        return []
    if layer.kind.endswith("Cell") and (gates := keras1.gate_names(layer.kind, layer.config)):
        return gates
    config = {"use_bias": layer.config.get("bias_axes", True), "renorm": False} | layer.config
    if layer.kind == "Normalization" and config.get("mean") is not None:
        return []
    if config.get("rms_scaling"):
        return ["gamma"]
    config["is_concat"] = config.get("score_mode") == "concat"
    config["is_untied"] = not config.get("tie_weights", True)
    config |= {"is_real": config.get("mode") != "imag", "is_imag": config.get("mode") != "real"}
    entries = (each.partition("?") for each in LAYERS[layer.kind].weights.split())
    return [name for name, _, key in entries if config.get(key, True)]


def assign_named(layer: Layer, weights: Named) -> None:
    """Share out a flat list: by the layers' names if that works out, or else by Keras's order."""
    slots = _slots(layer)
    if layer.kind == "TimeDistributed":
        assign_named(layer.parts["layer"], weights)
    elif layer.kind in MODELS and (groups := _by_owner(layer, weights)):
        for part, group in groups.items():
            assign_named(part, group)
    elif len(slots) == len(weights):
        found = {_last_name(name): value for name, value in weights}
        is_named = len(found) == len(slots) and found.keys() == {name for _, name in slots}
        for (owner, name), (_, value) in zip(slots, weights, strict=True):
            owner.weights[name] = found[name] if is_named else value
    elif _is_open(layer) and not layer.parts:
        names = [_last_name(name) for name, _ in weights]
        names = names if len(set(names)) == len(names) else [name for name, _ in weights]
        layer.weights = {name: value for name, (_, value) in zip(names, weights, strict=True)}
    elif _is_open(layer) and not slots:
        assign_named(next(each for each in layer.walk() if each.kind not in LAYERS), weights)
    else:
        raise ValueError(
            f"has {len(weights)} weights for {layer.name!r}, which takes {len(slots)}."
        )


def assign_groups(model: Layer, groups: Mapping[str, Named]) -> None:
    """Share out the groups of an HDF5 file, which has one for each of the model's layers."""
    groups = {name: group for name, group in groups.items() if group}
    # Keras 1 stored the layers of nested sequences beside the others. The outermost name wins.
    by_name = {each.name: each for each in reversed(list(model.walk())[1:])}
    if groups.keys() <= by_name.keys():
        owners = [by_name[name] for name in groups]
    else:
        owners = [each for each in model.parts.values() if _slots(each)]
    if len(owners) != len(groups):
        raise ValueError(f"has weights for {len(groups)} layers, where {len(owners)} need them.")
    for owner, group in zip(owners, groups.values(), strict=True):
        assign_named(owner, group)


def assign_paths(model: Layer, arrays: Mapping[str, Array]) -> None:
    """Share out the arrays of a `.keras` file, whose paths follow the layers' attributes."""
    own: dict[str, dict[str, Array]] = defaultdict(dict)
    for path, value in arrays.items():
        path = re.sub(r"(?<![^/])_", "", _LISTS.sub("layers", path.replace("\\", "/")))
        folder, _, name = f"/{path}".rpartition("/vars/")
        own[folder][name] = value
    stored = {x[:end] for x in own for end, each in enumerate(f"{x}/") if each == "/"}
    earlier: dict[tuple[str, str], Layer] = {}
    seen: set[Layer] = set()

    def visit(layer: Layer, folder: str) -> None:
        seen.add(layer)
        earlier.setdefault((layer.kind, layer.name), layer)
        if layer.kind not in LAYERS and layer.kind not in MODELS:
            layer.weights = {
                f"{path}/{name}".removeprefix(folder): value
                for path, found in own.items()
                if f"{path}/".startswith(f"{folder}/")
                for name, value in _in_order(found)
            }
        elif folder in own:
            _assign_own(layer, _in_order(own[folder]))
        # What two models share is stored once. Before Keras 3, it was also counted once.
        fresh = {key: x for key, x in layer.parts.items() if (x.kind, x.name) not in earlier}
        folders = {key: f"{folder}/{key}" for key in layer.parts}
        if layer.kind in MODELS and any(
            _slots(fresh[x]) for x in fresh if folders[x] not in stored
        ):
            names = folder_names(each.class_name for each in fresh.values())
            folders = {key: f"{folder}/layers/{x}" for key, x in zip(fresh, names, strict=True)}
        for key, part in layer.parts.items():
            if folders.get(key) not in stored and _slots(part):
                layer.parts[key] = earlier.get((part.kind, part.name), part)
            elif key in folders and part not in seen:
                visit(part, folders[key])

    visit(model, "")


def finish(model: Layer, is_theano: bool) -> None:
    """Check that no weight is missing, and bring old layouts up to date."""
    for layer in model.walk():
        if missing := [name for name in names_of(layer) if name not in layer.weights]:
            raise ValueError(f"has no value for the weight {missing[0]!r} of {layer.name!r}.")
        if layer.kind in LAYERS:
            layer.weights = keras1.upgraded_weights(layer.kind, layer.config, layer.weights)
            if is_theano:
                _from_theano(layer)


def _from_theano(layer: Layer) -> None:
    """Theano convolves where others correlate, and pads the start where they pad the end."""
    if "Conv" in layer.kind:
        for name, value in layer.weights.items():
            layer.weights[name] = np.flip(value, tuple(range(value.ndim - 2)))
    if layer.config.get("padding") == "same" and "Transpose" not in layer.kind:
        layer.config["padding"] = "half"


def _in_order(found: Mapping[str, Array]) -> Named:
    return sorted(found.items(), key=lambda item: (len(item[0]), item[0]))


def _assign_own(layer: Layer, weights: Named) -> None:
    names = names_of(layer)
    if layer.kind in _ANY_NUMBER and not names:
        layer.weights = dict(weights)
    elif layer.kind == "SpectralNormalization":  # It stores its layer's kernel a second time.
        layer.weights = {"vector_u": weights[-1][1]}
    elif names and len(names) != len(weights):
        raise ValueError(
            f"has {len(weights)} weights for {layer.name!r}, which takes {len(names)}."
        )
    else:  # A layer without weights may have stored the state of its random numbers.
        layer.weights = {name: value for name, (_, value) in zip(names, weights, strict=False)}


def _last_name(name: str) -> str:
    return name.rpartition("/")[2].partition(":")[0]


def _is_open(layer: Layer) -> bool:
    """Whether it may have more weights than its config tells."""
    known = (LAYERS.keys() | MODELS) - _ANY_NUMBER
    return any(each.kind not in known for each in layer.walk())


def _slots(layer: Layer) -> list[Slot]:
    trainable, others = _split_slots(layer, set())
    return trainable + others


def _split_slots(layer: Layer, seen: set[Layer]) -> tuple[list[Slot], list[Slot]]:
    """Keras lists all that is trained first, and then the rest."""
    seen.add(layer)
    names = names_of(layer)
    trainable = [(layer, name) for name in names if name not in STATISTICS]
    others = [(layer, name) for name in names if name in STATISTICS]
    for part in layer.parts.values():
        if part not in seen:
            more, rest = _split_slots(part, seen)
            trainable += more
            others += rest
    return (trainable, others) if layer.config.get("trainable", True) else ([], trainable + others)


def _by_owner(model: Layer, weights: Named) -> dict[Layer, Named] | None:
    """Group weights under the parts that their names mention, unless the counts disagree."""
    parts = list(model.parts.values())
    owners = {each.name: part for part in parts for each in part.walk()}
    owners |= {part.name: part for part in parts}
    groups: dict[Layer, list[tuple[str, Array]]] = {part: [] for part in parts}
    for name, value in weights:
        words = name.split("/")[-16:]
        spans = ((i, j) for i in range(len(words)) for j in range(len(words) - 1, i, -1))
        owner = next(filter(None, (owners.get("/".join(words[i:j])) for i, j in spans)), None)
        if owner is None:
            return None
        groups[owner].append((name, value))
    fits = (len(group) == len(_slots(part)) or _is_open(part) for part, group in groups.items())
    return dict(groups) if all(fits) else None
