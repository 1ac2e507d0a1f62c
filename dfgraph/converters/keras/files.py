"""The files that Keras saves: HDF5, the `.keras` archive, and JSON with weights beside it."""

from __future__ import annotations

import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dfgraph.converters.keras.architecture import Config, Layer
from dfgraph.converters.keras.hdf5 import Contents, read_hdf5
from dfgraph.converters.keras.models import CustomLayers, build_model
from dfgraph.converters.keras.weights import assign_groups, assign_paths
from dfgraph.formats import StoredModel
from dfgraph.formats.readers import KERAS_JSON
from dfgraph_proto.files import StrPath, open_file, read_whole
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import Array

_PARTS = ("config.json", "metadata.json", "model.weights.h5")
_MEMBERS = re.compile(r"(config|metadata)\.json|model\.weights\.h5|assets/.*vocabulary\.txt")
_ROLE_WORDS = re.compile(r"weights?|arch(itecture)?|struct(ure)?|config|json|model|[\W_]")


def read_h5(
    path: Path, architecture: StrPath | None = None, custom_layers: CustomLayers | None = None
) -> StoredModel:
    """Read a whole model in HDF5, or weights whose architecture is named or lies beside them."""
    if architecture is None and path.name == "model.weights.h5" and _is_unzipped(path.parent):
        return read_archive(path.parent, custom_layers)
    contents = _read_weights(path)
    if architecture is None and (text := contents.attributes[""].get("model_config")):
        return _build(_parsed(text), contents, [path], custom_layers)
    if architecture is None:
        if not (_has_groups(contents) or any("vars/" in each for each in contents.arrays)):
            raise ValueError("is an HDF5 file with no Keras model in it.")
        found = [each for each in _beside(path, ".json") if _is_architecture(each)]
        architecture = _partner(path, found, "holds only weights", "architecture")
    files = [path, Path(architecture)]
    return _build(_parsed(read_whole(architecture)), contents, files, custom_layers)


def read_json(
    path: Path, weights: StrPath | None = None, custom_layers: CustomLayers | None = None
) -> StoredModel:
    """Read an architecture, with the weights that are named or lie beside it."""
    architecture = _parsed(read_whole(path))
    if weights is None and path.name == "config.json" and _is_unzipped(path.parent):
        return read_archive(path.parent, custom_layers)
    if weights is None:
        found = _beside(path, ".h5", ".hdf5", ".hdf", ".hd5", ".weights")
        weights = _partner(path, found, "is a Keras architecture", "weights")
    try:
        contents = _read_weights(Path(weights))
    except ValueError as error:
        raise ValueError(f"has its weights in {weights}, which {error}") from None
    return _build(architecture, contents, [path, Path(weights)], custom_layers)


def read_archive(path: Path, custom_layers: CustomLayers | None = None) -> StoredModel:
    """Read a `.keras` file, or the folder that it unpacks to."""
    if path.is_dir():
        found = [*path.glob("*.*"), *path.glob("assets/**/*.txt")]
        names = {each.relative_to(path).as_posix(): each for each in sorted(found)}
        names = {name: each for name, each in names.items() if _MEMBERS.fullmatch(name)}
        for name, each in names.items():
            if name.startswith("assets") and not each.resolve().is_relative_to(path.resolve()):
                raise ValueError(f"keeps {name!r} outside its folder, by a link.")
        members, files = {name: read_whole(each) for name, each in names.items()}, [*names.values()]
        files.sort(key=lambda each: each.name != "config.json")
    else:
        members, files = _unzipped(path), [path]
    for name in ("config.json", "model.weights.h5"):
        if name not in members:
            raise ValueError(f"is a Keras archive that lacks {name}.")
    contents = read_hdf5(io.BytesIO(members["model.weights.h5"]))
    contents.arrays.update(_vocabularies(members))
    version = _parsed(members.get("metadata.json", b"{}")).get("keras_version", "3.")
    assign = partial(assign_paths, arrays=contents.arrays)
    architecture = _parsed(members["config.json"])
    return build_model(architecture, assign, files, "Keras archive", version, custom_layers)


def _is_unzipped(folder: Path) -> bool:
    return all((folder / name).is_file() for name in _PARTS)


def _unzipped(path: Path) -> dict[str, bytes]:
    import zipfile

    try:
        with open_file(path) as file, zipfile.ZipFile(file) as archive:
            entries = {each.filename.replace("\\", "/"): each for each in archive.infolist()}
            entries = {name: each for name, each in entries.items() if _MEMBERS.fullmatch(name)}
            size = sum(each.file_size for each in entries.values())
            limits.check("file_bytes", size, "The archive's content")
            limits.check("expanded_bytes", size - 4 * path.stat().st_size, "The archive's content")
            if any(each.compress_type > zipfile.ZIP_DEFLATED for each in entries.values()):
                raise NotImplementedError
            # Asking for the declared size keeps a member that lies from expanding further.
            return {name: archive.open(each).read(each.file_size) for name, each in entries.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError):
        raise ValueError(
            "is a Keras archive that is truncated or damaged. Copy or download it again."
        ) from None


def _vocabularies(members: Mapping[str, bytes]) -> dict[str, Array]:
    """Return each layer's list of words as one more of its weights."""
    return {
        f"{name.removeprefix('assets/').removesuffix('vocabulary.txt')}vars/vocabulary": np.array(
            data.rstrip(b"\r\n").splitlines(), object
        )
        for name, data in members.items()
        if name.startswith("assets/")
    }


def _read_weights(path: Path) -> Contents:
    with open_file(path) as file:
        return read_hdf5(file)


def _parsed(text: Any) -> Config:
    try:
        parsed = json.loads(text)
        parsed = json.loads(parsed) if isinstance(parsed, str) else parsed  # Dumped twice.
    except (ValueError, RecursionError, TypeError) as error:
        raise ValueError(f"has an architecture that is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise ValueError("has an architecture that is not a JSON object.")
    return parsed


def _beside(path: Path, *endings: str) -> list[Path]:
    found = (each for each in path.parent.iterdir() if each.suffix.lower() in endings)
    return sorted(each for each in found if each.is_file() and not each.name.startswith("._"))


def _is_architecture(path: Path) -> bool:
    with open_file(path) as file:
        return KERAS_JSON.find(path, file.read(4096)) is not None


def _partner(path: Path, found: list[Path], what: str, option: str) -> Path:
    """Return the only file that can be a model's other half, or the one that is named like it."""
    spellings: list[Callable[[Path], str]] = [
        lambda each: each.stem.removesuffix(".weights"),
        lambda each: _ROLE_WORDS.sub("", each.stem.lower()),
        lambda each: "",
    ]
    for spell in spellings:
        if len(alike := [each for each in found if spell(each) == spell(path)]) == 1:
            return alike[0]
    if not found:
        raise ValueError(f"{what}, with no {option} beside it. Put both files in one folder.")
    raise ValueError(
        f"{what}, and its {option} could be any of {_few(each.name for each in found)}. "
        f"Give both files one name, or pass `{option}` to `load`."
    )


def _few(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:5]) + ", ..." * (len(listed) > 5)


def _weights_folder(contents: Contents) -> str:
    return "model_weights" if "model_weights" in contents.attributes else ""


def _has_groups(contents: Contents) -> bool:
    return "layer_names" in contents.attributes[_weights_folder(contents)]


def _build(
    architecture: Config, contents: Contents, files: list[Path], custom_layers: CustomLayers | None
) -> StoredModel:
    top = _weights_folder(contents)
    facts = contents.attributes[""] | contents.attributes[top]
    unsaid = "1." if _has_groups(contents) else "3."
    version = architecture.get("keras_version") or facts.get("keras_version") or unsaid
    backend = facts.get("backend")
    if backend is None and _has_groups(contents) and not any(":" in x for x in contents.arrays):
        backend = "theano"  # Keras 1 does not say, but TensorFlow's names end in `:0`.

    def assign(model: Layer) -> None:
        if not _has_groups(contents):
            return assign_paths(model, contents.arrays)
        groups = {}
        for layer in facts["layer_names"]:
            folder = f"{top}/{layer}".strip("/")
            names = contents.attributes[folder].get("weight_names", [])
            paths = (re.sub("/+", "/", f"{folder}/{name}") for name in names)
            groups[layer] = [(x, contents.arrays[y]) for x, y in zip(names, paths, strict=True)]
        return assign_groups(model, groups)

    form = "Keras HDF5 model" if len(files) == 1 else "Keras architecture and weights"
    return build_model(architecture, assign, files, form, version, custom_layers, backend)
