"""`dfg export`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from dfgraph.exporting import export_graph
from dfgraph_cli import options, printing
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Save a script's or a model's graph as a GraphDef.")
@click.argument("source")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=options.PATH,
    help="The file to write: .pb, .pbtxt or .json, with .gz after that to compress it.",
)
@click.option(
    "--outputs",
    metavar="A,B",
    multiple=True,
    callback=options.split_names,
    help="Keep only what these nodes need.",
)
@click.option("--freeze", is_flag=True, help="Turn variables into constants.")
@options.signature
@options.tags
@options.allow_files
@options.logdir
@options.as_json
def export(
    source: str,
    output: Path,
    outputs: list[str],
    freeze: bool,
    signature: str | None,
    tags: str | None,
    allow_files: bool,
    logdir: Path | None,
    as_json: bool,
) -> None:
    """Save the graph of SOURCE, a Python script or a model.

    A script is run, and its default graph is saved. `script.py:name` picks a Graph in it, or a
    function that builds one.

    \b
    Example:
      dfg export model.py -o model.pb
      dfg export model.pb -o model.pbtxt --outputs logits
      dfg export checkpoints/ -o frozen.pb --outputs logits --freeze
    """
    with redirect_stdout(sys.stderr):  # What a script prints is no result of this command.
        graph_def = export_graph(
            source, output, outputs, logdir, freeze, signature, tags, allow_files
        )
    nodes, size = len(graph_def.node), output.stat().st_size
    if logdir:
        printing.note(f"Logged the graph in {logdir}")
    if as_json:
        printing.say_json({"path": str(output), "nodes": nodes, "bytes": size})
    else:
        printing.say(f"Wrote {output}: {printing.count(nodes, 'node')}, {printing.file_size(size)}")
