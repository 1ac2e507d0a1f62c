"""`dfg optimize`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click

from dfgraph import formats, inference
from dfgraph.exporting import stripped
from dfgraph.optimizing import Census, Optimized, optimize_model
from dfgraph.transforms.comparing import TOLERANCE, Comparison
from dfgraph_cli import options, printing
from dfgraph_cli.overviews import printing_beside, tensor_row, written_size
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Cut, freeze and simplify a model for inference.")
@options.model
@options.graph_output
@click.option(
    "--inputs",
    metavar="A,B",
    multiple=True,
    callback=options.split_names,
    help="Tensors to feed. Each becomes a placeholder, and what computed it is dropped.",
)
@click.option(
    "--outputs",
    metavar="A,B",
    multiple=True,
    callback=options.split_names,
    help="Tensors to fetch; by default, the signature's or the likely outputs.",
)
@click.option(
    "--bind",
    "bindings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=options.split_feeds,
    help="Fix a placeholder at a value, such as phase_train=false. Repeatable.",
)
@options.feed
@click.option(
    "--tolerance",
    type=click.FloatRange(min=0),
    default=TOLERANCE,
    show_default=True,
    help="How far an output may move, as a share of its largest value.",
)
@click.option("--no-check", is_flag=True, help="Do not compare outputs with the original's.")
@options.strip_default_attrs
@options.strip_devices
@options.signature
@options.tags
@options.allow_files
@options.as_json
def optimize(
    path: Path,
    output: Path,
    inputs: list[str],
    outputs: list[str],
    bindings: options.Feeds,
    feeds: options.Feeds,
    tolerance: float,
    no_check: bool,
    strip_default_attrs: bool,
    strip_devices: bool,
    signature: str | None,
    tags: str | None,
    allow_files: bool,
    as_json: bool,
) -> None:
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
        stored = formats.read_model(path, tags)
        files = filter(None, [inference.feed_file(text) for _, text in (*bindings, *feeds)])
        formats.check_output(output, [path, *stored.files, *files])
        with inference.Model(stored, signature, allow_files) as model:
            result = optimize_model(
                stored,
                model,
                inputs,
                outputs,
                bound=inference.read_feeds(model, bindings),
                feeds=inference.read_feeds(model, feeds),
                tolerance=None if no_check else tolerance,
                allow_files=allow_files,
                progress=stage,
            )
        stage(f"Writing {output}")
        graph_def = stripped(result.graph_def, strip_default_attrs, strip_devices)
        formats.save_graph(graph_def, output)
    sizes = stored.size, written_size(output, graph_def)
    _warn_of_skipped(result.comparison)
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
    printing.say()
    if (comparison := result.comparison) and comparison.differences:
        given = "made-up inputs" if comparison.generated else "the given inputs"
        compared = printing.count(len(comparison.differences), "output")
        largest = max(comparison.differences.values())
        printing.say(f"Compared {compared} on {given}: the largest difference is {largest:.2g}.")
    printing.say(f"Wrote {output}")


def _summary(census: Census, size: int) -> str:
    functions = f", {printing.count(census.functions, 'function')}" if census.functions else ""
    return f"{printing.count(census.nodes, 'node')}{functions}, {printing.file_size(size)}"


def _warn_of_skipped(comparison: Comparison | None) -> None:
    skipped = {} if comparison is None else comparison.skipped
    for reason in dict.fromkeys(skipped.values()):
        names = ", ".join(name for name in skipped if skipped[name] == reason)
        printing.note(f"Warning: Could not compare {names}: {reason}.")
