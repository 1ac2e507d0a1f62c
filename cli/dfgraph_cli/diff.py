"""`dfg diff`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from dfgraph.formats.loading import read_model, read_model_or_values
from dfgraph.inference import Model, read_feeds
from dfgraph.inspection.differences import Difference, diff_models
from dfgraph.inspection.divergence import ATOL, RTOL, Comparison, compare_runs
from dfgraph_cli import options, printing
from dfgraph_cli.printing import count, say, say_table
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command

_TOLERANCE = click.FloatRange(min=0)


@click.command(cls=Command, short_help="Show how two models differ.")
@click.argument("a", type=options.PATH)
@click.argument("b", type=options.PATH)
@options.feed
@options.fetch
@options.init
@click.option(
    "--rtol",
    metavar="X",
    type=_TOLERANCE,
    help=f"The relative tolerance of floats; by default, 0 for weights and {RTOL:g} in a run.",
)
@click.option(
    "--atol",
    metavar="X",
    type=_TOLERANCE,
    help=f"The absolute tolerance of floats; by default, 0 for weights and {ATOL:g} in a run.",
)
@options.signature
@options.tags
@options.allow_files
@options.as_json
def diff(
    a: Path,
    b: Path,
    feeds: options.Feeds,
    fetches: list[str],
    init: list[str],
    rtol: float | None,
    atol: float | None,
    signature: str | None,
    tags: str | None,
    allow_files: bool,
    as_json: bool,
) -> None:
    """Compare the nodes, attributes and weights of the models A and B. Exit with 1 if they differ.

    With --feed or --fetch, also run both, and name the first tensor whose values diverge.

    \b
    Example:
      dfg diff old.pb new.pbtxt
      dfg diff model.ckpt-100 model.ckpt-200 --feed x=@x.npy
    """
    tolerance = {key: x for key, x in {"rtol": rtol, "atol": atol}.items() if x is not None}
    comparison = None
    with progress(f"Comparing {a} and {b}") as stage:
        read = read_model if feeds or fetches or init else read_model_or_values
        old, new = read(a, tags), read(b, tags)
        differences = diff_models(old, new, **tolerance)
        if feeds or fetches or init:
            stage("Running both")
            with (
                Model(old, signature, allow_files) as first,
                Model(new, signature, allow_files) as second,
            ):
                # Each model resolves the names as typed, since a signature's may be other tensors.
                values = read_feeds(first, feeds).values()
                given = dict(zip((name for name, _ in feeds), values, strict=True))
                comparison = compare_runs(first, second, given, fetches, init, **tolerance)
    same = not differences and (comparison is None or comparison.agrees)
    if as_json:
        ran = {"run": asdict(comparison)} if comparison else {}
        printing.say_json({"same": same, "differences": list(map(asdict, differences))} | ran)
    else:
        compared = "nodes, attributes and weights" if old.has_graph and new.has_graph else "weights"
        _say_differences(a, b, differences, compared)
        if comparison:
            _say_comparison(comparison)
    if not same:
        click.get_current_context().exit(1)


def _say_differences(a: Path, b: Path, differences: Sequence[Difference], compared: str) -> None:
    if not differences:
        say(f"{a} and {b} have the same {compared}.")
        return
    say(f"{a} and {b} have {count(len(differences), 'difference')}.")
    titles = {"removed": f"Only in {a}", "added": f"Only in {b}", "changed": "Changed"}
    for change, title in titles.items():
        if rows := [[x.kind, x.name, x.detail] for x in differences if x.change == change]:
            say_table(title, rows)


def _say_comparison(comparison: Comparison) -> None:
    say()
    if first := comparison.first:
        say(f"The runs first diverge at {first.tensor} ({first.op}): {first.detail}.")
    else:
        say(f"The runs agree on the {count(comparison.compared, 'tensor')} that both compute.")
    say_table("Outputs", [[name, how or "agrees"] for name, how in comparison.outputs.items()])
