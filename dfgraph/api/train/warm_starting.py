"""Warm starts: variables whose first values come from another model's checkpoint."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dfgraph.api import gfile
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import get_collection
from dfgraph.formats.checkpoints import init_from_checkpoint, load_variable
from dfgraph.formats.saveables import named_items
from dfgraph.ops import array
from dfgraph.ops.state.assignment import ASSIGN, add_update
from dfgraph.variables.initializers import Zeros
from dfgraph_proto.files import StrPath


class VocabInfo(NamedTuple):
    """The vocabulary files that number a matrix's rows, or its columns, now and before."""

    new_vocab: str
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: str
    old_vocab_size: int = -1
    backup_initializer: Any = None
    axis: int = 0


def warm_start(
    ckpt_to_initialize_from: StrPath,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """Make variables' initializers read a checkpoint.

    A pattern chooses among the trainable variables, and a list of patterns among all. A list may
    also hold variables. None chooses only those that have a vocabulary.
    """
    vocabularies, old_names = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
    parts: dict[str, list[Any]] = {}
    for name, part in named_items(_chosen(vars_to_warm_start)):
        parts.setdefault(name, []).append(part)
    if unknown := sorted({*vocabularies, *old_names} - parts.keys()):
        raise ValueError(f"These variables are not among those to warm-start: {unknown}.")
    for name, variables in parts.items():
        old_name = old_names.get(name, name)
        if name in vocabularies:
            old = load_variable(ckpt_to_initialize_from, old_name)
            _start_by_vocabulary(variables, old, vocabularies[name])
        elif vars_to_warm_start is not None:
            init_from_checkpoint(ckpt_to_initialize_from, {old_name: variables})


def _chosen(given: Any) -> list[Any]:
    if isinstance(given, str | None):
        return get_collection(GraphKeys.TRAINABLE_VARIABLES, given)
    return [
        variable
        for x in given
        for variable in (
            get_collection(GraphKeys.GLOBAL_VARIABLES, x) if isinstance(x, str) else [x]
        )
    ]


def _words(path: str, count: int) -> list[bytes]:
    with gfile.GFile(path, "rb") as file:
        words: list[bytes] = file.read().splitlines()
    if len(words) < count:
        raise ValueError(f"{path} has {len(words)} words, not {count}.")
    return words if count < 0 else words[:count]


def _start_by_vocabulary(parts: list[Any], old: Any, info: VocabInfo) -> None:
    """Give each word its old vector, and the others that of the backup initializer."""
    places = {word: at for at, word in enumerate(_words(info.old_vocab, info.old_vocab_size))}
    found = [places.get(word, -1) for word in _words(info.new_vocab, info.new_vocab_size)]
    sources = np.array(found + [-1] * info.num_oov_buckets)
    whole = np.take(old, sources, info.axis)
    is_old = np.broadcast_to(np.expand_dims(sources >= 0, 1 - info.axis), whole.shape)
    for part in parts:
        shape, sliced = part.shape.as_list(), part.save_slice_info
        if list(whole.shape) != (list(sliced.full_shape) if sliced else shape):
            raise ValueError(
                f"The vocabulary gives the shape {whole.shape}, which is not {part}'s."
            )
        offsets = sliced.var_offset if sliced else (0, 0)
        box = tuple(slice(at, at + size) for at, size in zip(offsets, shape, strict=True))
        backup = (info.backup_initializer or Zeros())(shape, part.dtype.base_dtype)
        value = array.where(is_old[box], whole[box], backup)
        part.initializer = add_update(ASSIGN, part, value, None)
