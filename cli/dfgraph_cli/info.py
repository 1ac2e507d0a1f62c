"""`dfg info`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

import click

from dfgraph.formats.loading import read_model, read_model_or_values
from dfgraph.inspection.details import Details, Stored, detail, with_input_shapes
from dfgraph.inspection.neighbours import NodeFacts, describe_node
from dfgraph.inspection.totals import Scope
from dfgraph_cli import options, overviews, printing
from dfgraph_cli.printing import count, say, say_table
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Show a model's ops, parameters, FLOPs and variables.")
@options.model
@click.option("--node", metavar="NAME", help="Show one node and its neighbours instead.")
@click.option("--tree", is_flag=True, help="Show the scopes with their totals instead.")
@click.option(
    "--depth",
    type=click.IntRange(1, 100),
    metavar="N",
    default=3,
    show_default=True,
    help="The levels of the tree.",
)
@click.option(
    "--shape",
    "shapes",
    metavar="NAME=SIZES",
    multiple=True,
    callback=options.split_shapes,
    help="Fix the shape of an input, so that other shapes and FLOPs follow. Repeatable.",
)
@options.signature
@options.tags
@options.weights
@options.as_json
def info(
    path: Path,
    node: str | None,
    tree: bool,
    depth: int,
    shapes: options.Shapes,
    signature: str | None,
    tags: str | None,
    weights: Path | None,
    as_json: bool,
) -> None:
    """Describe MODEL in depth, without running it.

    \b
    Example:
      dfg info model.pb
      dfg info model.pb --tree --shape image=1,224,224,3
      dfg info model.pb --node encoder/dense/MatMul
    """
    if node is not None and tree:
        raise click.UsageError("Choose --node or --tree.")
    with progress(f"Reading {path}"):
        read = read_model if node or tree or shapes else read_model_or_values
        model = read(path, tags, weights=weights)
        model = with_input_shapes(model, shapes, signature) if shapes else model
        facts = (
            detail(model, signature, depth) if node is None else describe_node(model.graph, node)
        )
    if as_json:
        printing.say_json(asdict(facts))
    elif isinstance(facts, NodeFacts):
        _say_node(facts)
    elif not model.has_graph:
        size, rows = printing.file_size(facts.bytes), list(map(_stored_row, facts.variables))
        say(f"{path}: {facts.format}, {size}, {count(facts.parameters, 'parameter')}")
        say_table("Variables", rows, most=len(rows))
    else:
        overviews.say_heading(path, facts)
        _say_totals(facts)
        (_say_tree if tree else _say_details)(facts)


def _say_totals(details: Details) -> None:
    caveat = ", taking each unknown size as 1 (--shape sets them)" if details.open_nodes else ""
    say(f"{count(details.parameters, 'parameter')}, {_flops(details.flops)}{caveat}")
    say(
        " ".join(["dfgraph cannot run it as it is.", *details.obstacles])
        if details.obstacles
        else "dfgraph can run it."
    )
    writer = f", written by release {details.writer}" if details.writer else ""
    say(f"GraphDef producer version {details.producer}{writer}")


def _say_details(details: Details) -> None:
    for name, ends in details.signature_ends.items():
        overviews.say_ends(name, ends.inputs, ends.outputs)
    if not details.signatures:
        overviews.say_ends(None, details.inputs, details.outputs)
    for name, features in details.features.items():
        rows = [
            [key, each.dtype, printing.shape(each.shape), "required" if each.required else ""]
            for key, each in features.items()
        ]
        say_table(f"Features of the Examples in {name}", rows, most=len(rows))
    say_table("Ops", overviews.count_rows(details.ops))
    overviews.say_gaps(details)
    say_table("Variables", list(map(_stored_row, details.variables)))
    say_table("Largest constants", list(map(_stored_row, details.largest_constants)))


def _stored_row(stored: Stored) -> list[str]:
    size = printing.file_size(stored.bytes) if stored.bytes else ""
    return [stored.name, stored.dtype, printing.shape(stored.shape), size]


def _say_tree(details: Details) -> None:
    rows = list(_tree_rows(details.tree, ""))
    say_table("Scopes", rows, most=len(rows))


def _tree_rows(scopes: Sequence[Scope], indent: str) -> Iterator[list[str]]:
    for scope in scopes:
        yield [
            indent + scope.name.rpartition("/")[2],
            count(scope.nodes, "node"),
            count(scope.parameters, "parameter") if scope.parameters else "",
            _flops(scope.flops) if scope.flops else "",
        ]
        yield from _tree_rows(scope.scopes, indent + "  ")


def _say_node(node: NodeFacts) -> None:
    facts = [
        node.op,
        node.device and f"on {node.device}",
        count(node.parameters, "parameter") if node.parameters else "",
        _flops(node.flops) if node.flops else "",
    ]
    say(f"{node.name}: {', '.join(filter(None, facts))}")
    say_table("Attributes", list(node.attributes.items()))
    say_table("Inputs", list(map(overviews.tensor_row, node.inputs)))
    say_table("Outputs", [overviews.tensor_row(each)[:-1] for each in node.outputs])
    say_table("Used by", list(node.consumers.items()))
    for title, nodes in (
        ("Runs after", node.control_inputs),
        ("Runs before", node.control_consumers),
    ):
        if nodes:
            say_table(title, list(nodes.items()))


def _flops(number: int) -> str:
    for prefix, scale in (("T", 10**12), ("G", 10**9), ("M", 10**6)):
        if number >= scale:
            return f"{number / scale:,.2f} {prefix}FLOPs"
    return count(number, "FLOP")
