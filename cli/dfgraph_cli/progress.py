"""A sign of life during long work."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from dfgraph_proto.text import printable


@contextmanager
def progress(stage: str) -> Iterator[Callable[[str], None]]:
    """Show what is going on and for how long, if standard error is a terminal.

    The block gets a function that names the next stage. The line is erased at the end, so print
    results after the block.
    """
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task(printable(stage))
        yield lambda stage: display.update(task, description=printable(stage), refresh=True)
