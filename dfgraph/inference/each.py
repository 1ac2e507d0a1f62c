"""Running a model on every file that a pattern matches, with a file of results for each."""

from __future__ import annotations

import glob
import threading
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from dfgraph.inference.batch import Recipe, run_all
from dfgraph.inference.feeds import feed_file, read_feeds
from dfgraph.inference.results import save_results
from dfgraph.inspection import find_element

Feeds = Sequence[tuple[str, str]]
"""Pairs of a tensor's name and a text for `read_feed`."""

_catching = threading.Lock()  # The threads of a worker share one hook for warnings.


class Item(NamedTuple):
    """One run. `source` is the first of its input files, after which `output` is named."""

    source: Path
    feeds: Feeds
    output: Path


def list_items(patterns: Feeds, folder: Path, shared: Feeds = ()) -> list[Item]:
    """Return a run for each match of a pattern. Several patterns' matches pair up in sorted order.

    An output has its input's path below the pattern's fixed folders, so new inputs rename none.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but the results need a folder.")
    names = [name for name, _ in patterns]
    expanded = [Path(pattern).expanduser() for _, pattern in patterns]
    matches = list(map(_matches, expanded))
    if len(set(map(len, matches))) > 1:
        counts = ", ".join(f"{len(x)} for {name!r}" for name, x in zip(names, matches, strict=True))
        raise ValueError(f"The patterns must match equally many files, but match {counts}.")
    root = Path(*takewhile(lambda part: glob.escape(part) == part, expanded[0].parent.parts))
    inputs = {path.resolve() for paths in matches for path in paths}
    # A worker has its own working directory.
    shared = [(name, _anchored(text)) for name, text in shared]
    items: dict[Path, Item] = {}
    for paths in zip(*matches, strict=True):
        output = folder / paths[0].relative_to(root).with_suffix(".npz")
        if output in items:
            raise ValueError(f"{items[output].source} and {paths[0]} would both give {output}.")
        if output.resolve() in inputs:
            raise ValueError(f"The output {output} is also an input. Choose another folder.")
        own = [(name, f"@{path.absolute()}") for name, path in zip(names, paths, strict=True)]
        items[output] = Item(paths[0], [*own, *shared], output)
    return list(items.values())


def _matches(pattern: Path) -> list[Path]:
    found = sorted(filter(Path.is_file, map(Path, glob.glob(str(pattern), recursive=True))))
    if not found:
        raise ValueError(f"No file matches {str(pattern)!r}.")
    return found


def _anchored(text: str) -> str:
    path = feed_file(text)
    return text if path is None else f"@{path.absolute()}"


def run_items(
    recipe: Recipe,
    items: Sequence[Item],
    fetches: Sequence[str] = (),
    init: Sequence[str] = (),
    client: Any = None,
) -> Iterator[tuple[Item, Exception]]:
    """Write the output of every item, and yield those that fail with their errors.

    Workers read the inputs, but this process writes, so a worker that dies leaves nothing behind.
    """
    if items:  # A mistaken name would fail every item, and need not wait for workers.
        model = recipe.load()
        for name, _ in items[0].feeds:
            model.input(name)
        for name in fetches:
            if name not in model.outputs:
                find_element(model.graph, name)
    work = partial(_run, recipe, fetches, init)
    for position, outcome in run_all(work, [each.feeds for each in items], client, progress=True):
        if isinstance(outcome, Exception):
            yield items[position], outcome
            continue
        results, notes = outcome
        for note in notes:
            warnings.warn(note, stacklevel=2)
        try:
            save_results(results, items[position].output)
        except ValueError as error:
            yield items[position], error


def _run(
    recipe: Recipe, fetches: Sequence[str], init: Sequence[str], feeds: Feeds
) -> tuple[dict[str, Any], list[str]]:
    model = recipe.load()
    with _catching, warnings.catch_warnings(record=True) as caught:
        values = read_feeds(model, feeds)
    return model.run(fetches, values, init), [str(each.message) for each in caught]
