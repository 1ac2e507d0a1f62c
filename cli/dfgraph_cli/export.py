"""`dfg export`."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dfgraph.exporting.options import Exported
from dfgraph.exporting.writers import WRITERS, export_graph
from dfgraph_cli import exports, options, printing
from dfgraph_cli.overviews import printing_beside, written_size
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Save a model as a GraphDef, ONNX, a SavedModel or weights.")
@click.argument("source")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=options.PATH,
    help="What to write: .pb, .pbtxt, .json, .onnx, .npz, .safetensors or DIR/saved_model.pb.",
)
@click.option("--format", type=click.Choice(list(WRITERS)), help="By default, OUT's name gives it.")
@click.option("--freeze", is_flag=True, help="Turn variables and tables into constants.")
@click.option("--opset", type=click.IntRange(min=1), help="The version of ONNX's operator set.")
@click.option("--channels-first", is_flag=True, help="Give an ONNX file NCHW inputs.")
@click.option("--optimizer-slots", is_flag=True, help="Keep the optimizer's state among weights.")
@options.logdir
@exports.shared_options
def export(source: str, output: Path, as_json: bool, **given: Any) -> None:
    """Save SOURCE, a Python script or a model, in the format that OUT's name gives.

    A script is run, and its default graph is saved. `script.py:name` picks a Graph in it, or a
    function that builds one. Nothing is written if the result's outputs differ from the source's.

    \b
    Example:
      dfg export model.py -o model.pb
      dfg export checkpoints/ -o frozen.pb --outputs logits --freeze
      dfg export model.h5 -o model.onnx
      dfg export frozen.pb -o serve/1/saved_model.pb
      dfg export checkpoints/ -o weights.safetensors
    """
    # What a script prints is no result of this command.
    with progress(f"Reading {source}") as stage, redirect_stdout(sys.stderr):
        exported = export_graph(source, output, progress=stage, **exports.checked(given, output))
    if given["logdir"]:
        printing.note(f"Logged the graph in {given['logdir']}")
    exports.warn_of_skipped(exported.comparison)
    size = sum(written_size(each, exported.graph_def) for each in exported.files)
    with printing_beside(output):
        if as_json:
            printing.say_json({"path": str(output), "bytes": size, **_as_json(exported)})
            return
        if exported.contents[1] != "array":
            exports.say_comparison(exported.comparison)
        else:
            printing.say("Compared the file with the source: every array is equal.")
        contents = printing.count(*exported.contents)
        printing.say(f"Wrote {output}: {contents}, {printing.file_size(size)}")
        _say_ends("Inputs", exported.inputs, bool(given["inputs"]))
        _say_ends("Outputs", exported.outputs, bool(given["outputs"]))
        exports.say_states(exported.states)


def _as_json(exported: Exported) -> dict[str, object]:
    count, noun = exported.contents
    return {
        f"{noun}s": count,
        "inputs": exported.inputs,
        "outputs": exported.outputs,
        "states": exported.states,
        "comparison": exported.comparison and asdict(exported.comparison),
    }


def _say_ends(title: str, ends: Mapping[str, str], were_typed: bool) -> None:
    if any(key not in (name, name[:-2]) for key, name in ends.items()):
        printing.say_table(title, [[key, name] for key, name in ends.items()])
    elif ends and not were_typed:
        printing.say_table(title, [[name] for name in ends.values()])
