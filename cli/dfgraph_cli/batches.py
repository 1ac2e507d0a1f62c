"""`dfg run --each`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

import click

from dfgraph.inference.each import Item, Job
from dfgraph_cli.printing import count, note
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import explain
from dfgraph_cli.signals import ending_as_ctrl_c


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
    note(f"Saved {count(len(left) - failed, 'result')}; {len(items) - len(left):,} were there.")
    if failed:
        raise click.ClickException(f"{count(failed, 'input')} failed. A rerun tries them again.")
