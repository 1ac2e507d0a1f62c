"""`dfg export`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from dfgraph.exporting import export_graph
from dfgraph_cli import options, printing
from dfgraph_cli.overviews import printing_beside, written_size
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Save a script's or a model's graph as a GraphDef.")
@click.argument("source")
@options.graph_output
@click.option(
    "--outputs",
    metavar="A,B",
    multiple=True,
    callback=options.split_names,
    help="Keep only what these nodes need.",
)
@click.option("--freeze", is_flag=True, help="Turn variables and tables into constants.")
@options.strip_default_attrs
@options.strip_devices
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
    strip_default_attrs: bool,
    strip_devices: bool,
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
    # What a script prints is no result of this command.
    with progress(f"Reading {source}") as stage, redirect_stdout(sys.stderr):
        graph_def, kept = export_graph(
            source,
            output,
            outputs,
            logdir,
            freeze,
            signature,
            tags,
            allow_files,
            strip_default_attrs,
            strip_devices,
            progress=stage,
        )
    if logdir:
        printing.note(f"Logged the graph in {logdir}")
    with printing_beside(output):
        _say(
            output,
            len(graph_def.node),
            written_size(output, graph_def),
            kept,
            bool(outputs),
            as_json,
        )


def _say(
    output: Path, nodes: int, size: int, kept: dict[str, str], named: bool, as_json: bool
) -> None:
    if as_json:
        printing.say_json({"path": str(output), "nodes": nodes, "bytes": size, "outputs": kept})
        return
    printing.say(f"Wrote {output}: {printing.count(nodes, 'node')}, {printing.file_size(size)}")
    rows = [[name] if key in (name, name[:-2]) else [key, name] for key, name in kept.items()]
    if any(row[1:] for row in rows):  # A GraphDef has no signatures, so say what the keys mean.
        printing.say_table("Outputs", [[key, name] for key, name in kept.items()])
    elif rows and not named:
        printing.say_table("Outputs", rows)
