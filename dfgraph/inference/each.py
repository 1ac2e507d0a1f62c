"""Running a model on every file that a pattern matches, with a file of results for each."""

from __future__ import annotations

import glob
import os
import sys
import threading
import unicodedata
import warnings
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, Self

from dfgraph.core.version import VERSION
from dfgraph.formats.endpoints import find_element
from dfgraph.inference.batch import run_all
from dfgraph.inference.feeds import fed_tensor, feed_file, read_feeds
from dfgraph.inference.model import Recipe
from dfgraph.inference.results import save_results
from dfgraph.inference.stamps import Stamp, digest_of, read_stamp
from dfgraph_proto.paths import local_path

Feeds = Sequence[tuple[str, str]]
"""Pairs of a tensor's name and a text for `read_feed`."""

_catching = threading.Lock()  # The threads of a worker share one hook for warnings.


class Item(NamedTuple):
    """One run. `source` is the first of its input files, after which `output` is named."""

    source: Path
    files: Sequence[tuple[str, Path]]
    output: Path


def list_items(patterns: Feeds, folder: Path, spared: Sequence[Path] = ()) -> list[Item]:
    """Return a run for each match of a pattern. Several patterns' matches pair up in sorted order.

    An output has its input's path below the pattern's fixed folders, so new inputs rename none.
    It may be no input, no other input's result, and none of the files in `spared`.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but the results need a folder.")
    names = [name for name, _ in patterns]
    expanded = [Path(local_path(pattern)).expanduser() for _, pattern in patterns]
    matches = list(map(_matches, expanded))
    if len(set(map(len, matches))) > 1:
        counts = ", ".join(f"{len(x)} for {name!r}" for name, x in zip(names, matches, strict=True))
        raise ValueError(f"The patterns must match equally many files, but match {counts}.")
    root = Path(*takewhile(lambda part: glob.escape(part) == part, expanded[0].parent.parts))
    inputs = {_identity(path) for paths in (*matches, spared) for path in paths}
    items: dict[str, Item] = {}
    for paths in zip(*matches, strict=True):
        output = folder / paths[0].relative_to(root).with_suffix(".npz")
        place = _identity(output)
        if place in items:
            raise ValueError(f"{items[place].source} and {paths[0]} would both give {output}.")
        if place in inputs:
            raise ValueError(f"The output {output} is also an input. Choose another folder.")
        if (earlier := _source_of(output)) and not earlier.samefile(paths[0]):
            raise ValueError(
                f"{output} is the result of {earlier}, and {paths[0]} would replace it. "
                "Choose another folder."
            )
        # A worker has its own working directory.
        files = [(name, path.absolute()) for name, path in zip(names, paths, strict=True)]
        items[place] = Item(paths[0], files, output)
    return list(items.values())


def _identity(path: Path) -> str:
    """Return the same text for all names of one file, which need not exist yet."""
    text = os.path.realpath(path)
    ignores_case = sys.platform in ("darwin", "win32")
    return unicodedata.normalize("NFC", text).casefold() if ignores_case else text


def _source_of(output: Path) -> Path | None:
    """Return the input that gave this result, if both are still there."""
    stamp = read_stamp(output)
    source = stamp and (output.parent / str(stamp.source)).resolve()
    return source if source and source.is_file() else None


def _seen_from(folder: Path, path: Path) -> str:
    start, end = folder.resolve(), path.parent.resolve() / path.name
    return os.path.relpath(end, start) if start.drive == end.drive else str(end)


def _matches(pattern: Path) -> list[Path]:
    found = sorted(filter(Path.is_file, map(Path, glob.glob(str(pattern), recursive=True))))
    if not found:
        raise ValueError(f"No file matches {str(pattern)!r}.")
    return found


@dataclass(frozen=True)
class Job:
    """What all runs have in common, and a `digest` of it."""

    recipe: Recipe
    feeds: Feeds
    fetches: Sequence[str]
    init: Sequence[str]
    digest: str

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        varying: Sequence[str],
        feeds: Feeds = (),
        fetches: Sequence[str] = (),
        init: Sequence[str] = (),
    ) -> Self:
        """Check the names first: a mistaken one would fail every item, once the workers are up."""
        recipe = recipe.pinned()
        model = recipe.load()
        for name in varying:
            fed_tensor(model, name)
        for name in fetches:
            if name not in model.outputs:
                find_element(model.graph, name)
        anchored, literals, files = [], [], []
        for name, text in feeds:
            path = feed_file(text, fed_tensor(model, name))
            anchored.append((name, f"@{path.absolute()}" if path else text))
            literals.append((name, None if path else text))
            files += [path] if path else []
        loading = (VERSION, recipe.digest, recipe.options, recipe.signature)
        digest = digest_of(files, loading, recipe.allow_files, varying, literals, fetches, init)
        return cls(recipe, anchored, fetches, init, digest)

    def is_done(self, item: Item) -> bool:
        """Whether the item's output is what running it now would give."""
        if self.recipe.allow_files:  # The model may depend on any file.
            return False
        stamp = read_stamp(item.output)
        try:
            return stamp is not None and stamp.digest == self._digest_of(item)
        except OSError:  # Running it will report the input that cannot be read.
            return False

    def run(self, items: Sequence[Item], client: Any = None) -> Generator[tuple[Item, Exception]]:
        """Write the output of every item, and yield those that fail with their errors.

        Workers read the inputs, but this process writes, so one that dies leaves nothing behind.
        """
        with closing(run_all(self._compute, items, client, progress=True)) as outcomes:
            for position, outcome in outcomes:
                item = items[position]
                if isinstance(outcome, Exception):
                    yield item, outcome
                    continue
                results, digest, notes = outcome
                for note in notes:
                    warnings.warn(note, stacklevel=2)
                stamp = Stamp(_seen_from(item.output.parent, item.source), digest)
                try:
                    save_results(results, item.output, stamp.encode())
                except ValueError as error:
                    yield item, error

    def _digest_of(self, item: Item) -> str:
        return digest_of([path for _, path in item.files], self.digest)

    def _compute(self, item: Item) -> tuple[dict[str, Any], str, list[str]]:
        model = self.recipe.load()
        digest = self._digest_of(item)  # First, so that an input which changes now is run again.
        own = [(name, f"@{path}") for name, path in item.files]
        with _catching, warnings.catch_warnings(record=True) as caught:
            values = read_feeds(model, [*own, *self.feeds])
        results = model.run(self.fetches, values, self.init)
        return results, digest, [str(each.message) for each in caught]
