"""`dfg run`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from dfgraph import board, inference
from dfgraph.formats import check_output, read_model
from dfgraph.inference.each import Job, list_items
from dfgraph.inference.model import Recipe, is_gpu
from dfgraph.inspection.numerics import NumericsChecker
from dfgraph.inspection.profiling import Profiler
from dfgraph_cli import options, printing
from dfgraph_cli.batches import run_batch
from dfgraph_cli.profiles import say_profile
from dfgraph_cli.progress import progress
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Run a model, and print or save the results.")
@options.model
@options.feed
@options.each
@options.cluster
@options.fetch
@options.init
@options.signature
@options.tags
@options.allow_files
@click.option("--device", metavar="NAME", default="cpu:0", help="Where to run, such as gpu:0.")
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=options.PATH,
    help="Save the results as .npz, or a single one as .npy.",
)
@click.option("--profile", is_flag=True, help="Also print the time per op type, scope and node.")
@click.option("--check-numerics", is_flag=True, help="Fail at the first NaN or infinity.")
@options.logdir
@options.as_json
def run(
    path: Path,
    feeds: options.Feeds,
    each: options.Feeds,
    cluster: str | None,
    fetches: list[str],
    init: list[str],
    signature: str | None,
    tags: str | None,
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
      dfg run exported/ --signature predict --feed x=@x.npy
      dfg run model.pb --feed x=@x.npy --profile --logdir runs/profile
    """
    on_gpu = is_gpu(device)
    if (profile or check_numerics) and on_gpu:
        raise click.UsageError("--profile and --check-numerics work only on the CPU.")
    if cluster and not each:
        raise click.UsageError("--cluster needs --each.")
    if each and (not output or as_json or profile or check_numerics or logdir or on_gpu):
        raise click.UsageError("--each needs -o FOLDER, and only saves results, made on CPUs.")
    with progress(f"Reading {path}"):
        stored = read_model(path, tags)
    fed_files = filter(None, [inference.feed_file(text) for _, text in feeds])
    inputs = [path, *stored.files, *fed_files]
    if each and output:
        items, names = list_items(each, output, inputs), [name for name, _ in each]
        job = Job.of(Recipe.of(stored, signature, allow_files), names, feeds, fetches, init)
        run_batch(job, items, cluster)
        return
    if output:
        check_output(output, inputs)
        inference.check_results_path(output)
    with progress("Running"), inference.Model(stored, signature, allow_files, device) as model:
        if check_numerics:
            model.session = NumericsChecker(model.session)
        if profile:
            model.session = profiler = Profiler(model.session)
        results = model.run(fetches, inference.read_feeds(model, feeds), init)
    if output:
        inference.save_results(results, output)
        printing.note(f"Saved {', '.join(results)} in {output}")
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
