"""`dfg import`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from dfgraph.board import log_graph
from dfgraph.formats import read_model
from dfgraph.inference import Model, read_feeds
from dfgraph.inspection import Overview, describe
from dfgraph_cli import options, overviews, printing
from dfgraph_cli.printing import say, say_table
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command
from dfgraph_cli.view import serve_until_stopped


@click.command("import", cls=Command, short_help="Load and validate a model, and describe it.")
@options.model
@options.logdir
@click.option("--view", is_flag=True, help="Also show the graph in TensorBoard.")
@options.port
@options.no_group
@options.feed
@options.fetch
@options.init
@options.signature
@options.tags
@options.allow_files
@options.as_json
def import_(
    path: Path,
    logdir: Path | None,
    view: bool,
    port: int,
    no_group: bool,
    feeds: options.Feeds,
    fetches: list[str],
    init: list[str],
    signature: str | None,
    tags: str | None,
    allow_files: bool,
    as_json: bool,
) -> None:
    """Load and validate MODEL, and print its inputs, likely outputs, scopes and unsupported ops.

    With --feed or --fetch, also run it.

    \b
    Example:
      dfg import model.pb
      dfg import model.pb --logdir runs/model --view
    """
    with progress(f"Reading {path}"):
        model = read_model(path, tags)
        overview = describe(model, signature)
    if not as_json:
        _say_overview(path, overview)
    if logdir:
        log_graph(model.graph, logdir)
        printing.note(f"Logged the graph in {logdir}")
    results = {}
    if feeds or fetches or init:
        with progress("Running"), Model(model, signature, allow_files) as loaded:
            results = loaded.run(fetches, read_feeds(loaded, feeds), init)
    if as_json:
        ran = {"results": printing.json_results(results)} if results else {}
        printing.say_json(asdict(overview) | ran)
    elif results:
        say()
        printing.say_results(results)
    if view:
        announce = printing.note if as_json else say
        serve_until_stopped(model, port, announce, not no_group, signature=signature)


def _say_overview(path: Path, overview: Overview) -> None:
    overviews.say_heading(path, overview)
    if overview.signatures:
        title = f"Signatures (tags: {','.join(overview.tags) or 'none'})"
        say_table(title, [[name] for name in overview.signatures])
    if overview.signature or not overview.signatures:
        overviews.say_ends(overview.signature, overview.inputs, overview.outputs)
    say_table("Scopes", overviews.count_rows(overview.scopes))
    overviews.say_gaps(overview)
