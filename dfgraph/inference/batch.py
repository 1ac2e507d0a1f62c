"""Running a stored model on many inputs, in processes that each load it once."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from dfgraph.cluster.extra import require_dask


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
    model: Callable[[Any], dict[str, Any]],
    inputs: Iterable[Any],
    client: Any = None,
    progress: bool = True,
) -> list[dict[str, Any]]:
    """Return the model's outputs for each input, in order. Any `BatchError` comes at the end."""
    if isinstance(inputs, Mapping | str | bytes):
        raise TypeError(
            f"inputs must be a list of what one call takes, got {type(inputs).__name__}."
        )
    inputs = list(inputs)
    results: list[Any] = [None] * len(inputs)
    failures = {}
    for position, outcome in run_all(model, inputs, client, progress):
        if isinstance(outcome, Exception):
            failures[position] = outcome
        else:
            results[position] = outcome
    if failures:
        raise BatchError(results, dict(sorted(failures.items())))
    return results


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
