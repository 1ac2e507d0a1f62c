"""`dfg run --each`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import numpy as np

from dfgraph.core.arrays import as_array
from dfgraph.inference import split_composites, to_json_value
from dfgraph.inference.each import Item, Job
from dfgraph.inference.labels import Ranking
from dfgraph_cli.printing import count, json_results, note
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import explain
from dfgraph_cli.signals import ending_as_ctrl_c
from dfgraph_cli.tables import write_rows

_MOST_COLUMNS = 16_384  # A spreadsheet has no more.


def run_batch(job: Job, items: Sequence[Item], cluster: str | None) -> None:
    """Run the items that have no current output, and report each one that fails."""
    with progress("Checking earlier results"):
        left = [item for item in items if not job.is_done(item)]
    failed = 0
    with ending_as_ctrl_c(), closing(job.run(left, cluster)) as failures:
        for item, error in failures:
            stale = f" {item.output} is from an earlier run." * item.output.exists()
            note(f"{item.source}: {explain(error)}{stale}")
            failed += 1
    kept = f", and kept {len(items) - len(left):,} from an earlier run" * (len(left) < len(items))
    note(f"Saved {count(len(left) - failed, 'result')}{kept}.")
    if failed:
        raise click.ClickException(f"{count(failed, 'input')} failed. A rerun tries them again.")


def run_table(
    job: Job, items: Sequence[Item], cluster: str | None, output: Path | None, as_json: bool
) -> None:
    """Write a row for each item, in their order. That of one which fails has its error."""
    rows: dict[Path, dict[str, Any]] = {item.source: _files(item) for item in items}
    errors = {}
    with ending_as_ctrl_c(), closing(job.outcomes(items, cluster)) as outcomes:
        for item, outcome in outcomes:
            if isinstance(outcome, Exception):
                errors[item.source] = explain(outcome)
                note(f"{item.source}: {errors[item.source]}")
                continue
            results = {_apart(name, item): value for name, value in outcome.results.items()}
            rows[item.source] |= json_results(results) if as_json else _cells(results)
    if len(errors) == len(items):
        raise click.ClickException("Every input failed, so no table is written.")
    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    columns += ["error"] if errors else []
    for source, error in errors.items():
        rows[source]["error"] = error
    write_rows([columns, *(list(map(row.get, columns)) for row in rows.values())], output, as_json)
    if output:
        note(f"Saved {count(len(rows), 'row')} in {output}")
    if errors:
        raise click.ClickException(f"{count(len(errors), 'input')} failed. See the column 'error'.")


def _files(item: Item) -> dict[str, Any]:
    others = item.files[1:]
    shown = [x.relative_to(Path.cwd()) if x.is_relative_to(Path.cwd()) else x for _, x in others]
    return {"file": str(item.source)} | {
        f"file {name}": str(path) for (name, _), path in zip(others, shown, strict=True)
    }


def _apart(name: str, item: Item) -> str:
    """Keep a result from taking the name of one of the table's own columns."""
    return f"{name}:0" if name == "error" or name in _files(item) else name


def _cells(results: Mapping[str, Any]) -> dict[str, Any]:
    """Return a cell for each value, so that a spreadsheet can sort and sum them."""
    parts = {name: x for name, x in results.items() if x is not None}
    arrays = {name: as_array(x) for name, x in split_composites(parts).items()}
    if (size := sum(each.size for each in arrays.values())) >= _MOST_COLUMNS:
        raise ValueError(
            f"One input gives {size:,} values, too many for the columns of a spreadsheet. "
            "Pass --top or --fetch, or save to a .json file or a folder."
        )
    cells: dict[str, Any] = {}
    for name, value in parts.items():
        if isinstance(value, Ranking):
            for (at, label), (_, score) in zip(*map(_places, value[1:]), strict=True):
                cells |= {f"{name} label{at}": label, f"{name} score{at}": score}
        else:
            for part in split_composites({name: value}):
                cells |= {part + at: each for at, each in _places(arrays[part])}
    return cells


def _places(array: Any) -> Iterator[tuple[str, Any]]:
    """Yield each value with its index as text, but for a batch of one and a lone value."""
    array = array[0, ...] if array.ndim > 1 and len(array) == 1 else array
    values = array.flat if array.dtype == np.float32 else to_json_value(array.ravel())
    for index, value in zip(np.ndindex(array.shape), values, strict=True):
        yield ("" if array.size == 1 else str(list(index))), value
