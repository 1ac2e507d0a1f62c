"""`dfg run`."""

from __future__ import annotations

from pathlib import Path

import click

from dfgraph import inference
from dfgraph.formats import check_output, read_model
from dfgraph_cli import options, printing
from dfgraph_cli.reporting import Command


@click.command(cls=Command, short_help="Run a model, and print or save the results.")
@options.model
@options.feed
@options.fetch
@options.init
@options.signature
@options.tags
@options.allow_files
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    type=options.PATH,
    help="Save the results as .npz, or a single one as .npy.",
)
@options.as_json
def run(
    path: Path,
    feeds: options.Feeds,
    fetches: list[str],
    init: list[str],
    signature: str | None,
    tags: str | None,
    allow_files: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Run MODEL on the CPU, whichever devices it names. The name `y` means the tensor `y:0`.

    \b
    Example:
      dfg run model.pb --feed 'x=[[1, 2, 3]]' --fetch y --json
      dfg run model.pb --feed image=cat.jpg --feed mask=@mask.npy -o out.npz
      dfg run exported/ --signature predict --feed x=@x.npy
    """
    stored = read_model(path, tags)
    if output:
        files = filter(None, [inference.feed_file(text) for _, text in feeds])
        check_output(output, [path, *stored.files, *files])
        inference.check_results_path(output)
    with inference.Model(stored, signature, allow_files) as model:
        results = model.run(fetches, inference.read_feeds(model, feeds), init)
    if output:
        inference.save_results(results, output)
        printing.note(f"Saved {', '.join(results)} in {output}")
    if as_json:
        printing.say_json(printing.json_results(results))
    elif not output:
        printing.say_results(results)
