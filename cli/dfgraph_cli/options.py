"""The arguments that several commands share."""

from __future__ import annotations

import re
from typing import Any

import click

from dfgraph.board import DEFAULT_PORT
from dfgraph_proto.errors import SchemeError
from dfgraph_proto.paths import as_path
from dfgraph_proto.text import printable


class _UserPath(click.Path):
    """A path or a URL. It is resolved while still text, since pathlib collapses `//`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return as_path(value)
        except SchemeError as error:
            raise click.ClickException(printable(f"{error}.")) from None


PATH = _UserPath()  # The library says what else is wrong with a path.

Feeds = list[tuple[str, str]]
Shapes = dict[str, list[int | None]]


def split_names(context: click.Context, option: click.Parameter, given: list[str]) -> list[str]:
    names = [name.strip() for each in given for name in each.split(",")]
    if "" in names:
        raise click.BadParameter("expected names with commas between them, got an empty one")
    return names


def split_feeds(context: click.Context, option: click.Parameter, given: list[str]) -> Feeds:
    pairs = [each.partition("=") for each in given]
    for name, equals, _ in pairs:
        if not (name and equals):
            raise click.BadParameter(f"expected NAME=VALUE, such as 'x=[[1, 2]]', got {name!r}")
    return [(name.strip(), value) for name, _, value in pairs]


def split_shapes(context: click.Context, option: click.Parameter, given: list[str]) -> Shapes:
    """Take `1,5`, `[1, 5]`, `(1, 5)` or `1x5`. Any size is `?`, `None` or `-1`."""
    shapes = {}
    for each in given:
        name, _, text = each.rpartition("=")
        sizes = re.sub(r"[][(),x]", " ", text).split()
        if not (name and all(re.fullmatch(r"\d{1,18}|-1|\?|None", size) for size in sizes)):
            raise click.BadParameter(f"expected NAME=SIZES, such as 'x=1,224,224,3', got {each!r}")
        shapes[name.strip()] = [int(size) if size.isdecimal() else None for size in sizes]
    return shapes


model = click.argument("path", metavar="MODEL", type=PATH)
feed = click.option(
    "--feed",
    "feeds",
    metavar="NAME=VALUE",
    multiple=True,
    callback=split_feeds,
    help="Give a tensor a value: JSON, @file.npy or an image file. Repeatable.",
)
each = click.option(
    "--each",
    metavar="NAME=PATTERN",
    multiple=True,
    callback=split_feeds,
    help="Run once per file that matches, in parallel, into OUT. Repeatable.",
)
cluster = click.option(
    "--cluster", metavar="ADDRESS", help="A Dask scheduler for --each; by default, local processes."
)
fetch = click.option(
    "--fetch",
    "fetches",
    metavar="NAME",
    multiple=True,
    callback=split_names,
    help="A tensor to compute; by default, the signature's or the likely outputs. Repeatable.",
)
init = click.option(
    "--init",
    metavar="OP",
    multiple=True,
    callback=split_names,
    help="An operation to run first, such as the variables' initializer. Repeatable.",
)
signature = click.option(
    "--signature", metavar="NAME", help="A SavedModel's signature; by default, serving_default."
)
tags = click.option(
    "--tags", metavar="A,B", help="Which graph of a SavedModel; by default, the only one, or serve."
)
weights = click.option(
    "--weights",
    metavar="FILE",
    type=PATH,
    help="The checkpoint for a graph, or the weights for a Keras architecture.",
)
allow_files = click.option(
    "--allow-files",
    is_flag=True,
    help="Let the model's ops write files, and read others than its variables and assets.",
)
graph_output = click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    type=PATH,
    help="The file to write: .pb, .pbtxt or .json, with .gz after that to compress it.",
)
strip_default_attrs = click.option(
    "--strip-default-attrs",
    is_flag=True,
    help="Leave out attributes that have their default values, for older readers.",
)
strip_devices = click.option(
    "--strip-devices", is_flag=True, help="Leave out devices and colocations."
)
logdir = click.option(
    "--logdir", metavar="DIR", type=PATH, help="Also write the graph here, for TensorBoard."
)
port = click.option(
    "--port",
    metavar="PORT",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    show_default=True,
    help="TensorBoard's port on localhost; 0 picks a free one.",
)
no_group = click.option(
    "--no-group",
    is_flag=True,
    help="Draw the graph as it is stored: do not divide wide scopes, or open calls into scopes.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
