"""`dfg view`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import click

from dfgraph import Graph, board
from dfgraph_cli import options, printing
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command
from dfgraph_cli.signals import ending_as_ctrl_c


@click.command(cls=Command, short_help="Show a model or a log directory in TensorBoard.")
@click.argument("path", metavar="MODEL|LOGDIR", type=options.PATH)
@options.port
@options.no_group
@options.tags
@options.as_json
def view(path: Path, port: int, no_group: bool, tags: str | None, as_json: bool) -> None:
    """Serve a model's graph, or a log directory, with TensorBoard on localhost until Ctrl-C.

    \b
    Example:
      dfg view model.pb
      dfg view runs --port 6007
    """
    announce = (lambda url: printing.say_json({"url": url})) if as_json else printing.say
    serve_until_stopped(path, port, announce, not no_group, tags)


def serve_until_stopped(
    source: Graph | Path,
    port: int,
    announce: Callable[[str], None],
    group: bool,
    tags: str | None = None,
) -> None:
    """Serve `source`, announce the address of its graph, and wait for Ctrl-C."""
    with suppress(KeyboardInterrupt), ending_as_ctrl_c(), ExitStack() as server:
        with progress("Starting TensorBoard"):
            running = server.enter_context(board.view(source, port, tags, group))
        for change in running.changes:
            printing.note(f"{change} --no-group turns that off.")
        printing.note("TensorBoard is running; Ctrl-C stops it. The graph is at:")
        announce(running.graphs_url)
        running.wait()
