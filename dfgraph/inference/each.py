"""Running a model on every file that a pattern matches."""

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

from dfgraph.core.spelling import listed
from dfgraph.core.version import VERSION
from dfgraph.formats.endpoints import find_element
from dfgraph.inference.batch import run_all
from dfgraph.inference.feeds import fed_tensor, feed_file, read_feeds
from dfgraph.inference.images import UNCHANGED, Normalization
from dfgraph.inference.labels import Top
from dfgraph.inference.model import Recipe
from dfgraph.inference.results import save_results
from dfgraph.inference.stamps import Stamp, digest_of, read_stamp
from dfgraph_proto.paths import local_path

Feeds = Sequence[tuple[str, str]]
"""Pairs of a tensor's name and a text for `read_feed`."""

_catching = threading.Lock()  # The threads of a worker share one hook for warnings.


class Item(NamedTuple):
    """One run. `source` is the first of its input files, and `output` gets its results."""

    source: Path
    files: Sequence[tuple[str, Path]]
    output: Path


class Outcome(NamedTuple):
    """What a worker sends back: results, a digest of what they were made from, and its warnings."""

    results: dict[str, Any]
    digest: str
    notes: list[str]


def table_items(patterns: Feeds, table: Path) -> list[Item]:
    """Return a run for each match of a pattern. Those of several pair up in sorted order."""
    names = [name for name, _ in patterns]
    matches = [_matches(_expanded(pattern)) for _, pattern in patterns]
    if len(set(map(len, matches))) > 1:
        counts = listed(f"{len(x)} for {name!r}" for name, x in zip(names, matches, strict=True))
        raise ValueError(f"The patterns must match equally many files, but match {counts}.")
    # A worker has its own working directory.
    return [
        Item(paths[0], list(zip(names, map(Path.absolute, paths), strict=True)), table)
        for paths in zip(*matches, strict=True)
    ]


def list_items(patterns: Feeds, folder: Path, spared: Sequence[Path] = ()) -> list[Item]:
    """Like `table_items`, but each run has a file of its own in `folder`.

    An output has its input's path below the pattern's fixed folders, so new inputs rename none.
    It may be no input, no other input's result, and none of the files in `spared`.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but the results need a folder.")
    matched, fixed = table_items(patterns, folder), _expanded(patterns[0][1]).parent.parts
    root = Path(*takewhile(lambda part: glob.escape(part) == part, fixed))
    inputs = set(map(_identity, [*spared, *(path for x in matched for _, path in x.files)]))
    items: dict[str, Item] = {}
    for item in matched:
        output = folder / item.source.relative_to(root).with_suffix(".npz")
        place = _identity(output)
        if place in items:
            raise ValueError(f"{items[place].source} and {item.source} would both give {output}.")
        if place in inputs:
            raise ValueError(f"The output {output} is also an input. Choose another folder.")
        if (earlier := _source_of(output)) and not earlier.samefile(item.source):
            raise ValueError(
                f"{output} is the result of {earlier}, and {item.source} would replace it. "
                "Choose another folder."
            )
        items[place] = item._replace(output=output)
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


def _expanded(pattern: str) -> Path:
    return Path(local_path(pattern)).expanduser()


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
    normalization: Normalization
    top: Top | None
    digest: str

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        varying: Sequence[str],
        feeds: Feeds = (),
        fetches: Sequence[str] = (),
        init: Sequence[str] = (),
        normalization: Normalization = UNCHANGED,
        top: Top | None = None,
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
        running = (recipe.allow_files, varying, literals, fetches, init, normalization, top)
        digest = digest_of(files, loading, running)
        return cls(recipe, anchored, fetches, init, normalization, top, digest)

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
        with closing(self.outcomes(items, client)) as outcomes:
            for item, outcome in outcomes:
                if isinstance(outcome, Exception):
                    yield item, outcome
                    continue
                stamp = Stamp(_seen_from(item.output.parent, item.source), outcome.digest)
                try:
                    save_results(outcome.results, item.output, stamp.encode())
                except ValueError as error:
                    yield item, error

    def outcomes(
        self, items: Sequence[Item], client: Any = None
    ) -> Generator[tuple[Item, Outcome | Exception]]:
        """Yield every item with what running it gave, as the workers finish."""
        with closing(run_all(self._compute, items, client, progress=True)) as outcomes:
            for position, outcome in outcomes:
                for note in () if isinstance(outcome, Exception) else outcome.notes:
                    warnings.warn(note, stacklevel=2)
                yield items[position], outcome

    def _digest_of(self, item: Item) -> str:
        return digest_of([path for _, path in item.files], self.digest)

    def _compute(self, item: Item) -> Outcome:
        model = self.recipe.load()
        digest = self._digest_of(item)  # First, so that an input which changes now is run again.
        own = [(name, f"@{path}") for name, path in item.files]
        with _catching, warnings.catch_warnings(record=True) as caught:
            values = read_feeds(model, [*own, *self.feeds], self.normalization)
        with self.recipe.lent() as model:
            results = model.run(self.fetches, values, self.init)
        results = self.top.rank(results) if self.top else results
        return Outcome(results, digest, [str(each.message) for each in caught])
