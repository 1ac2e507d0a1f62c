"""Fetched values as JSON and as NumPy files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dfgraph.core.arrays import as_array
from dfgraph.inference.labels import Ranking
from dfgraph_proto.files import StrPath, make_parent, replacing
from dfgraph_proto.paths import as_path
from dfgraph_proto.tensors import Array


def to_json_value(value: Any) -> Any:
    """Return a fetched value as nested lists that strict JSON can hold.

    A complex number is a pair. What is not finite is "NaN", "Infinity" or "-Infinity".
    """
    if value is None:
        return None
    if isinstance(value, Ranking):
        return _records(*map(to_json_value, value))
    if isinstance(value, tuple):  # The parts of a sparse or ragged tensor.
        return list(map(to_json_value, value))
    array = _portable(value)
    if array.dtype.hasobject:
        texts = [item.decode(errors="backslashreplace") for item in array.flat]
        return np.array(texts, object).reshape(array.shape).tolist()
    if array.dtype.kind == "c":
        array = np.stack([array.real, array.imag], axis=-1)
    if np.isfinite(array).all():
        return array.tolist()
    spelled = array.astype(object)
    spelled[np.isnan(array)] = "NaN"
    spelled[np.isposinf(array)] = "Infinity"
    spelled[np.isneginf(array)] = "-Infinity"
    return spelled.tolist()


def _records(classes: Any, labels: Any, scores: Any) -> Any:
    if isinstance(classes, list):
        return list(map(_records, classes, labels, scores))
    return {"class": classes, "label": labels, "score": scores}


def split_composites(results: Mapping[str, Any]) -> dict[str, Any]:
    """Return results with an entry for each part of a sparse one, such as `y/indices`."""
    split: dict[str, Any] = {}
    for name, value in results.items():
        if isinstance(value, tuple):
            fields = getattr(value, "_fields", range(len(value)))
            split |= {f"{name}/{field}": part for field, part in zip(fields, value, strict=True)}
        else:
            split[name] = value
    return split


def check_results_path(path: StrPath) -> None:
    """Raise `ValueError` unless `save_results` can write a file of this name."""
    if Path(path).suffix.lower() not in (".npz", ".npy"):
        raise ValueError(f"Cannot save results as {path}. End the name in .npz, or .npy for one.")


def save_results(results: Mapping[str, Any], path: StrPath, comment: bytes = b"") -> None:
    """Write fetched values by name to a `.npz` file, or a single one to a `.npy` file."""
    import zipfile

    check_results_path(path)
    parts = split_composites(results)
    arrays = {name: _storable(name, value) for name, value in parts.items() if value is not None}
    target = as_path(path)
    is_single = target.suffix.lower() == ".npy"
    if is_single and len(arrays) != 1:
        raise ValueError(f"A .npy file holds one array, not {len(arrays)}. End the name in .npz.")
    make_parent(target)
    with replacing(target) as file:
        if is_single:
            np.save(file, next(iter(arrays.values())), allow_pickle=False)
            return
        # `np.savez` takes names as keywords, and so refuses a tensor called "file".
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = comment
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)


def _portable(value: Any) -> Array:
    array = as_array(value)
    if array.dtype.hasobject and not all(isinstance(item, bytes) for item in array.flat):
        raise ValueError("A resource or variant has no value to show. Fetch what reads it.")
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _storable(name: str, value: Any) -> Array:
    array = _portable(value)
    if not array.dtype.hasobject:
        return array
    if any(item.endswith(b"\0") for item in array.flat):
        raise ValueError(f"{name!r} has strings that end in a zero byte, which NumPy files drop.")
    return array.astype(bytes)
