"""`dfg run --each`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from dfgraph.inference.batch import Recipe
from dfgraph.inference.each import Item, run_items
from dfgraph_cli.printing import count, note
from dfgraph_cli.reporting import explain


def run_batch(
    recipe: Recipe, items: Sequence[Item], fetches: list[str], init: list[str], cluster: str | None
) -> None:
    """Run the items that have no output yet, and report each one that fails."""
    left = [item for item in items if not item.output.exists()]
    failed = 0
    for item, error in run_items(recipe, left, fetches, init, cluster):
        note(f"{item.source}: {explain(error)}")
        failed += 1
    note(f"Saved {count(len(left) - failed, 'result')}; {len(items) - len(left):,} were there.")
    if failed:
        raise click.ClickException(f"{count(failed, 'input')} failed. A rerun tries only those.")
