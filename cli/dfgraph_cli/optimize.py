"""`dfg optimize`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dfgraph import formats
from dfgraph.exporting.options import Options
from dfgraph.exporting.sources import Source, read
from dfgraph.optimizing import Census, Optimized, optimize_source
from dfgraph_cli import exports, options, printing
from dfgraph_cli.overviews import printing_beside, tensor_row, written_size
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Cut, freeze and simplify a model for inference.")
@options.model
@options.graph_output
@exports.shared_options
def optimize(path: Path, output: Path, as_json: bool, **given: Any) -> None:
    """Write a small frozen graph that computes the outputs of MODEL.

    It inlines functions, folds constants, dead branches and batch norms, drops identities, merges
    duplicates and repairs ref ops. First it compares the outputs with the original's, on the
    --feed values or on made-up ones, and writes nothing if they differ.

    \b
    Example:
      dfg optimize model.pb -o small.pb
      dfg optimize facenet.pb -o small.pb --bind phase_train=false --outputs embeddings
      dfg optimize checkpoints/ -o small.pb --inputs batch --outputs logits --feed batch=@x.npy
    """
    formats.Encoding.for_path(output)
    with progress(f"Reading {path}") as stage:
        chosen = Options(progress=stage, **exports.checked(given, output))
        stored = read(path, chosen)
        formats.check_output(output, [path, *stored.files])
        result = optimize_source(Source.of(stored, chosen))
        stage(f"Writing {output}")
        formats.save_graph(result.graph_def, output)
    sizes = stored.size, written_size(output, result.graph_def)
    exports.warn_of_skipped(result.comparison)
    with printing_beside(output):
        if as_json:
            printing.say_json({"path": str(output), **_as_json(result, sizes)})
        else:
            _say(result, sizes, output)


def _as_json(result: Optimized, sizes: tuple[int, int]) -> dict[str, object]:
    return {
        "before": asdict(result.before) | {"bytes": sizes[0]},
        "after": asdict(result.after) | {"bytes": sizes[1]},
        "inputs": list(map(asdict, result.inputs)),
        "outputs": list(map(asdict, result.outputs)),
        "states": result.states,
        "comparison": result.comparison and asdict(result.comparison),
    }


def _say(result: Optimized, sizes: tuple[int, int], output: Path) -> None:
    before, after = result.before, result.after
    printing.say(f"Before: {_summary(before, sizes[0])}")
    printing.say(f"After:  {_summary(after, sizes[1])}")
    counts = {op: (before.ops.get(op, 0), after.ops.get(op, 0)) for op in before.ops | after.ops}
    rows = [[op, f"{old:,}", "->", f"{new:,}"] for op, (old, new) in counts.items() if old != new]
    printing.say_table("Changed ops", rows, most=12)
    for title, tensors in (("Inputs", result.inputs), ("Outputs", result.outputs)):
        keyed = any(each.key not in (each.name, each.name.removesuffix(":0")) for each in tensors)
        printing.say_table(title, [[each.key] * keyed + tensor_row(each) for each in tensors])
    exports.say_states(result.states)
    printing.say()
    exports.say_comparison(result.comparison)
    printing.say(f"Wrote {output}")


def _summary(census: Census, size: int) -> str:
    functions = f", {printing.count(census.functions, 'function')}" if census.functions else ""
    return f"{printing.count(census.nodes, 'node')}{functions}, {printing.file_size(size)}"
