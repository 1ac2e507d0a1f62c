"""`dfg run`."""

from __future__ import annotations

import math
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import click

from dfgraph import board, inference
from dfgraph.core.spelling import listed
from dfgraph.formats import check_output, read_model
from dfgraph.inference.each import Job, list_items, table_items
from dfgraph.inference.images import Normalization
from dfgraph.inference.labels import Top, read_labels
from dfgraph.inference.model import Recipe, is_gpu
from dfgraph.inspection.numerics import NumericsChecker
from dfgraph.inspection.profiling import Profiler
from dfgraph_cli import options, printing
from dfgraph_cli.batches import run_batch, run_table
from dfgraph_cli.profiles import say_profile
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command


def _split_numbers(context: click.Context, option: click.Parameter, text: str) -> tuple[float, ...]:
    try:
        fractions = [each.partition("/") for each in text.strip("[]() ").split(",")]
        numbers = tuple(
            float(top) / float(bottom if slash else 1) for top, slash, bottom in fractions
        )
    except (ValueError, ZeroDivisionError):
        numbers = (math.nan,)
    if not all(map(math.isfinite, numbers)):
        raise click.BadParameter(f"expected numbers such as 1/255 or 0.5,0.4,0.4, got {text!r}")
    if option.name != "mean" and not all(numbers):
        raise click.BadParameter(f"cannot be zero, got {text!r}. A decimal takes a point: 0.5")
    return numbers


_numbers = partial(click.option, metavar="N[,N,N]", callback=_split_numbers)


@click.command(cls=Command, short_help="Run a model, and print or save the results.")
@options.model
@options.feed
@_numbers("--scale", default="1", help="Multiply the pixels of images by this, such as 1/255.")
@_numbers("--mean", default="0", help="Then subtract this: one number, or one for each channel.")
@_numbers("--std", default="1", help="Then divide by this standard deviation.")
@click.option("--bgr", is_flag=True, help="Feed blue first. --mean and --std follow that order.")
@options.each
@options.cluster
@options.fetch
@click.option(
    "--labels", metavar="FILE", type=options.PATH, help="Name the best classes: text, CSV or JSON."
)
@click.option(
    "--top",
    "k",
    metavar="K",
    type=click.IntRange(1),
    help="Give the K best classes instead of all scores; with --labels, 5 by default.",
)
@options.init
@options.signature
@options.tags
@options.weights
@options.allow_files
@click.option("--device", metavar="NAME", default="cpu:0", help="Where to run, such as gpu:0.")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=options.PATH,
    help="Save the results as .npz, or a single one as .npy. With --each: a folder, .csv or .json.",
)
@click.option("--profile", is_flag=True, help="Also print the time per op type, scope and node.")
@click.option("--check-numerics", is_flag=True, help="Fail at the first NaN or infinity.")
@options.logdir
@options.as_json
def run(
    path: Path,
    feeds: options.Feeds,
    scale: tuple[float, ...],
    mean: tuple[float, ...],
    std: tuple[float, ...],
    bgr: bool,
    each: options.Feeds,
    cluster: str | None,
    fetches: list[str],
    labels: Path | None,
    k: int | None,
    init: list[str],
    signature: str | None,
    tags: str | None,
    weights: Path | None,
    allow_files: bool,
    device: str,
    output: Path | None,
    profile: bool,
    check_numerics: bool,
    logdir: Path | None,
    as_json: bool,
) -> None:
    """Run MODEL, ignoring the devices that it names. The name `y` means the tensor `y:0`.

    \b
    Example:
      dfg run model.pb --feed 'x=[[1, 2, 3]]' --fetch y --json
      dfg run model.pb --feed image=cat.jpg --feed mask=@mask.npy -o out.npz
      dfg run model.pb --each 'x=data/*.npy' -o results/
      dfg run model.h5 --each 'x=*.jpg' --scale 1/255 --labels labels.txt -o table.csv
      dfg run exported/ --signature predict --feed x=@x.npy
      dfg run model.pb --feed x=@x.npy --profile --logdir runs/profile
    """
    on_gpu = is_gpu(device)
    if (profile or check_numerics) and on_gpu:
        raise click.UsageError("--profile and --check-numerics work only on the CPU.")
    if cluster and not each:
        raise click.UsageError("--cluster needs --each.")
    if each and (profile or check_numerics or logdir or on_gpu):
        raise click.UsageError("--each only saves results, made on CPUs.")
    suffix = output.suffix.lower() if output and not output.is_dir() else None
    if each and not (output or as_json):
        raise click.UsageError("--each needs -o with a folder, a .csv or a .json file, or --json.")
    if each and as_json and output and suffix != ".json":
        raise click.UsageError("With --each, --json prints the table. Leave it or -o out.")
    normalization = Normalization(scale, mean, std, bgr)
    top = Top(k or 5, read_labels(labels) if labels else None) if k or labels else None
    with progress(f"Reading {path}"):
        stored = read_model(path, tags, weights=weights)
    fed_files = [inference.feed_file(text) for _, text in feeds]
    inputs = [path, *stored.files, *filter(None, [*fed_files, labels])]
    if each:
        recipe, names = Recipe.of(stored, signature, allow_files), [name for name, _ in each]
        job = Job.of(recipe, names, feeds, fetches, init, normalization, top)
        if output and suffix not in (".csv", ".json"):
            run_batch(job, list_items(each, output, inputs), cluster)
            return
        items = table_items(each, output or Path())
        if output:
            check_output(output, [*inputs, *(file for x in items for _, file in x.files)])
        run_table(job, items, cluster, output, suffix != ".csv")
        return
    if output:
        check_output(output, inputs)
        inference.check_results_path(output)
    with progress("Running"), inference.Model(stored, signature, allow_files, device) as model:
        if check_numerics:
            model.session = NumericsChecker(model.session)
        if profile:
            model.session = profiler = Profiler(model.session)
        results = model.run(fetches, inference.read_feeds(model, feeds, normalization), init)
    results = top.rank(results) if top else results
    if output:
        inference.save_results(results, output)
        printing.note(f"Saved {listed(results)} in {output}")
    if as_json:
        printing.say_json(printing.json_results(results))
    elif not output:
        printing.say_results(results)
    if profile:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            say_profile(profiler.profile())
    if logdir and profile:
        for change in board.log_profile(stored.graph, profiler.run_metadata, logdir):
            printing.note(change)
        printing.note(f"Logged the profile in {logdir}. In TensorBoard, pick the tag 'profile'.")
    elif logdir:
        board.log_graph(stored.graph, logdir)
        printing.note(f"Logged the graph in {logdir}")
