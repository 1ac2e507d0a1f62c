"""`dfg import`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from dfgraph.board import log_graph
from dfgraph.formats import read_model
from dfgraph.inference import Model, read_feeds
from dfgraph.inspection import Overview, TensorFacts, describe
from dfgraph_cli import options, printing
from dfgraph_cli.printing import count, say, say_table
from dfgraph_cli.reporting import Command
from dfgraph_cli.view import serve_until_stopped


@click.command("import", cls=Command, short_help="Load and validate a model, and describe it.")
@options.model
@options.logdir
@click.option("--view", is_flag=True, help="Also show the graph in TensorBoard.")
@options.port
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
    model = read_model(path, tags)
    overview = describe(model, signature)
    if not as_json:
        _say_overview(path, overview)
    if logdir:
        log_graph(model.graph, logdir)
        printing.note(f"Logged the graph in {logdir}")
    results = {}
    if feeds or fetches or init:
        with Model(model, signature, allow_files) as loaded:
            results = loaded.run(fetches, read_feeds(loaded, feeds), init)
    if as_json:
        ran = {"results": printing.json_results(results)} if results else {}
        printing.say_json(asdict(overview) | ran)
    elif results:
        say()
        printing.say_results(results)
    if view:
        serve_until_stopped(logdir or model.graph, port, printing.note if as_json else say)


def _say_overview(path: Path, overview: Overview) -> None:
    facts = [overview.format, printing.file_size(overview.bytes), count(overview.nodes, "node")]
    if overview.functions:
        facts.append(count(overview.functions, "function"))
    say(f"{path}: {', '.join(facts)}")
    if overview.signatures:
        title = f"Signatures (tags: {','.join(overview.tags) or 'none'})"
        say_table(title, [[name] for name in overview.signatures])
    if overview.signature:
        for title, tensors in (("Inputs", overview.inputs), ("Outputs", overview.outputs)):
            rows = [[tensor.key, *_tensor_row(tensor)] for tensor in tensors]
            say_table(f"{title} of {overview.signature}", rows)
    elif not overview.signatures:
        say_table("Inputs", list(map(_tensor_row, overview.inputs)))
        say_table("Likely outputs", list(map(_tensor_row, overview.outputs)))
    say_table("Scopes", _count_rows(overview.scopes))
    say_table("Unsupported ops", _count_rows(overview.unsupported_ops))
    if overview.left_out_constants:
        say_table("Constants left out", [[name] for name in overview.left_out_constants])


def _tensor_row(tensor: TensorFacts) -> list[str]:
    return [tensor.name, tensor.dtype, printing.shape(tensor.shape), tensor.op]


def _count_rows(counts: dict[str, int]) -> list[list[str]]:
    return [[name, count(number, "node")] for name, number in counts.items()]
