"""The names of a classifier's classes, and the best of its scores."""

from __future__ import annotations

import ast
import csv
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dfgraph.core import dims
from dfgraph.core.spelling import listed
from dfgraph_proto.files import read_whole
from dfgraph_proto.tensors import Array
from dfgraph_proto.text import decode_text

Labels = Mapping[int, str]
"""The names of classes, by their positions among the scores."""

# Where the metadata of Teachable Machine, Hugging Face and others keep them.
_LABEL_KEYS = ("labels", "id2label", "classes", "class_names", "names", "wordLabels")
_SCORE_TYPES = re.compile(r"b?float\d+|u?int(8|16)")  # Wider integers are classes or counts.


class Ranking(NamedTuple):
    """The best classes, in order along the last axis."""

    classes: Array
    labels: Array
    scores: Array


class Top(NamedTuple):
    """A request for the `k` best classes. Without `labels`, their numbers name them."""

    k: int
    labels: Labels | None = None

    def rank(self, results: Mapping[str, Any]) -> dict[str, Any]:
        """Return results with a `Ranking` in the place of each that has a score for every label."""
        arrays = {name: x for name, x in results.items() if isinstance(x, np.ndarray | np.generic)}
        count = max(self.labels) + 1 if self.labels else None
        ranked = {
            name: self._best(scores)
            for name, array in arrays.items()
            if (scores := _scores(np.asarray(array), count)) is not None
        }
        if not ranked:
            wanted = f"a score for each of the {count:,} labels" if count else "scores"
            got = listed(
                f"{name!r} is {x.dtype} {dims.show(x.shape)}" for name, x in arrays.items()
            )
            is_one_short = count and any(x.shape[-1:] == (count + 1,) for x in arrays.values())
            hint = " The labels may lack a first one, such as 'background'." * bool(is_one_short)
            raise ValueError(f"No result has {wanted}: {got or 'none is an array'}.{hint}")
        return {**results, **ranked}

    def _best(self, scores: Array) -> Ranking:
        classes = np.argsort(-scores.astype(float), kind="stable")[..., : self.k]
        names = [(self.labels or {}).get(each, str(each)) for each in classes.ravel().tolist()]
        labels = np.array([each.encode(errors="backslashreplace") for each in names], object)
        return Ranking(
            classes, labels.reshape(classes.shape), np.take_along_axis(scores, classes, -1)
        )


def _scores(array: Array, count: int | None) -> Array | None:
    if not (array.ndim and _SCORE_TYPES.fullmatch(array.dtype.name)):
        return None
    is_probability = array.dtype.kind == "f" and ((array >= 0) & (array <= 1)).all()
    if count == 2 and array.shape[-1] == 1 and is_probability:  # A sigmoid scores the second class.
        return np.concatenate([1 - array, array], -1)
    return array if count in (None, array.shape[-1]) else None


def read_labels(path: Path) -> Labels:
    """Return the labels in a text, CSV or JSON file."""
    suffix = path.suffix.lower()
    try:
        text = decode_text(read_whole(path))
        if suffix == ".json" or re.match(r"""\s*[\[{]\s*(["']|\d+\s*:)""", text):
            labels = _from_json(_literal(text))
        else:
            labels = _from_csv(text) if suffix == ".csv" else _from_lines(text)
    except UnicodeDecodeError:
        raise ValueError(f"The labels in {path} are not UTF-8. Save them as that.") from None
    except (RecursionError, ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read labels from {path}: {error}.") from None
    if not labels:
        raise ValueError(f"{path} holds no labels.")
    return labels


def _literal(text: str) -> Any:
    """Read JSON, or a list or dict as Python prints it."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        try:
            return ast.literal_eval(text.strip())
        except (MemoryError, SyntaxError, TypeError, ValueError):
            raise error from None


def _from_json(value: Any) -> Labels:
    if isinstance(value, dict):
        for key in _LABEL_KEYS:
            if isinstance(value.get(key), list | dict):
                return _from_json(value[key])
    if isinstance(value, list):
        pairs = list(enumerate(value))
    elif not isinstance(value, dict):
        raise ValueError("expected a list or a map")
    elif all(isinstance(each, int) for each in value.values()):  # As Keras's `class_indices`.
        pairs = [(number, name) for name, number in value.items()]
    else:
        pairs = list(value.items())
    labels = {}
    for number, entry in pairs:
        # ImageNet's index gives a synset before each name.
        name = entry[-1] if isinstance(entry, list | tuple) and entry else entry
        if not (str(number).isdecimal() and isinstance(name, str | int | float)):
            raise ValueError("expected a list of names, or a map between numbers and names")
        if int(number) in labels:
            raise ValueError(f"the class {number} has two names")
        labels[int(number)] = str(name)
    return labels


def _from_lines(text: str) -> Labels:
    """Lines count as numbered only from 0 upwards, so that "1 star" and "2 stars" stay whole."""
    lines = [line.strip() for line in io.StringIO(text.rstrip(), newline=None)]
    found = [re.fullmatch(r"(\d+)(?:\s*[:,]\s*|\s+)(.+)", line) for line in lines if line]
    numbered = {int(each[1]): each[2] for each in found if each}
    return numbered if 0 in numbered and len(numbered) == len(found) else dict(enumerate(lines))


def _from_csv(text: str) -> Labels:
    """Read one row, one column, or numbers and names under an optional header."""
    delimiter = ";" if text.partition("\n")[0].count(";") else ","
    table = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter)
    rows = [[cell.strip() for cell in row] for row in table if any(row)]
    if len(rows) == 1 or all(len(row) == 1 for row in rows):
        return dict(enumerate(cell for row in rows for cell in row))
    body = rows if rows[0][0].isdecimal() else rows[1:]
    if not all(row[0].isdecimal() for row in body):
        raise ValueError("expected one column of names, or numbers first and names last")
    return {int(row[0]): row[-1] for row in body}
