"""Running a stored model on many inputs, in processes that each load it once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dfgraph.cluster.extra import require_dask
from dfgraph.formats import StoredModel, read_model
from dfgraph.inference.stamps import digest_of

if TYPE_CHECKING:
    from dfgraph.inference.model import Model

_loading = threading.Lock()


@dataclass(frozen=True)
class Recipe:
    """How a worker loads a model for itself. It must see the same files."""

    path: Path
    checkpoint: str | None
    options: Mapping[str, Any] = field(hash=False)
    signature: str | None
    allow_files: bool
    files: tuple[Path, ...]
    written_at: tuple[tuple[int, int], ...]
    digest: str | None = None
    """Of the files. It tells the model from any other that a worker has kept, or finds there."""

    @classmethod
    def of(cls, stored: StoredModel, signature: str | None, allow_files: bool) -> Self:
        checkpoint = stored.checkpoint and str(Path(stored.checkpoint).absolute())
        assets = sorted(stored.path.parent.glob("assets/**/*")) if stored.is_saved_model else []
        files = tuple(path.absolute() for path in (*stored.files, *filter(Path.is_file, assets)))
        path = stored.path.absolute()
        return cls(
            path, checkpoint, stored.options, signature, allow_files, files, _written_at(files)
        )

    def pinned(self) -> Self:
        """Return a recipe that loads this very model, or fails."""
        digest = self.digest or digest_of(self.files)
        if _written_at(self.files) != self.written_at:
            raise ValueError(f"{self.path} has changed since it was loaded. Load it again.")
        return replace(self, digest=digest)

    def load(self) -> Model:
        """Return this process's copy of the model."""
        with _loading:
            return _load(self)


def _written_at(files: Iterable[Path]) -> tuple[tuple[int, int], ...]:
    return tuple((status.st_mtime_ns, status.st_size) for status in map(Path.stat, files))


@lru_cache(maxsize=2)
def _load(recipe: Recipe) -> Model:
    from dfgraph.inference.model import Model  # Which has a method that needs this module.

    stored = replace(read_model(recipe.path, **recipe.options), checkpoint=recipe.checkpoint)
    model = Model(stored, recipe.signature, recipe.allow_files)
    if recipe.digest and digest_of(recipe.files) != recipe.digest:
        raise ValueError(f"{recipe.path} is no longer the model that this job began with.")
    return model


class BatchError(RuntimeError):
    """Some inputs failed. `failures` has their errors by position, and `results` None for them."""

    def __init__(self, results: list[Any], failures: Mapping[int, Exception]) -> None:
        first = min(failures)
        super().__init__(
            f"{len(failures)} of {len(results)} inputs failed; this error's `results` has the "
            f"others. Input {first}: {failures[first]}"
        )
        self.results = results
        self.failures = failures


def map_model(
    recipe: Recipe, inputs: Iterable[Any], client: Any = None, progress: bool = True
) -> list[dict[str, Any]]:
    """Return the model's outputs for each input, in order. Any `BatchError` comes at the end."""
    if isinstance(inputs, Mapping | str | bytes):
        raise TypeError(
            f"inputs must be a list of what one call takes, got {type(inputs).__name__}."
        )
    inputs = list(inputs)
    results: list[Any] = [None] * len(inputs)
    failures = {}
    for position, outcome in run_all(partial(_call, recipe.pinned()), inputs, client, progress):
        if isinstance(outcome, Exception):
            failures[position] = outcome
        else:
            results[position] = outcome
    if failures:
        raise BatchError(results, dict(sorted(failures.items())))
    return results


def _call(recipe: Recipe, given: Any) -> dict[str, Any]:
    return recipe.load()(given)


def run_all(
    function: Callable[[Any], Any], inputs: Sequence[Any], client: Any, progress: bool
) -> Generator[tuple[int, Any]]:
    """Yield each input's position with its result or its exception, as the workers finish.

    `client` is a Dask client, a scheduler's address, or None for processes on this machine.
    """
    require_dask("Running a model on many inputs")
    from dfgraph.cluster import jobs

    if inputs:
        with jobs.client_for(client, len(inputs)) as lent, _bar(len(inputs), progress) as advance:
            for outcome in jobs.outcomes(lent, partial(_without_raising, function), inputs):
                yield outcome
                advance()


def _without_raising(function: Callable[[Any], Any], given: Any) -> Any:
    """A bad input is for the caller to report. Dask would log it too, with all its data."""
    try:
        return function(given)
    except Exception as error:
        return error


@contextmanager
def _bar(total: int, wanted: bool) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    shown = wanted and (console.is_terminal or console.is_jupyter)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not shown, redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task("Running", total=total))
