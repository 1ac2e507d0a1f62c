"""The options and the messages that `dfg export` and `dfg optimize` share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from dfgraph import formats, inference
from dfgraph.exporting.options import Typed
from dfgraph.transforms.comparing import TOLERANCE, Comparison
from dfgraph_cli import options, printing

_Given = dict[str, Any]


def _by_name(context: click.Context, option: click.Parameter, given: list[str]) -> dict[str, Typed]:
    values = {}
    for name, text in options.split_feeds(context, option, given):
        if name in values:
            raise click.ClickException(f"{name!r} is fed twice. Give it one value.")
        values[name] = Typed(text)
    return values


def _names(flag: str, help: str) -> Any:
    return click.option(flag, metavar="A,B", multiple=True, callback=options.split_names, help=help)


def _pairs(flag: str, name: str, help: str, value: str = "VALUE", read: Any = _by_name) -> Any:
    return click.option(
        flag,
        name,
        metavar=f"NAME={value}",
        multiple=True,
        callback=read,
        help=f"{help} Repeatable.",
    )


_SHARED = [
    _names("--inputs", "Tensors to feed. Each becomes a placeholder; what computed it is dropped."),
    _names("--outputs", "Tensors to fetch; by default, the signature's or the likely outputs."),
    _pairs("--bind", "bound", "Fix a placeholder at a value, such as phase_train=false."),
    _pairs(
        "--shape",
        "shapes",
        "Change an input's shape, as in x=?,224,224,3.",
        "SIZES",
        options.split_shapes,
    ),
    click.option("--moving-averages", is_flag=True, help="Take the weights' moving averages."),
    _pairs("--feed", "feeds", "An input's value for the comparison: JSON, @file.npy or an image."),
    click.option(
        "--tolerance",
        type=click.FloatRange(min=0),
        default=TOLERANCE,
        show_default=True,
        help="How far an output may move, as a share of its largest value.",
    ),
    click.option("--no-check", is_flag=True, help="Do not compare outputs with the original's."),
    options.strip_default_attrs,
    options.strip_devices,
    options.signature,
    options.tags,
    options.weights,
    options.allow_files,
    options.as_json,
]


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def checked(given: _Given, output: Path) -> _Given:
    """Return the shared options as the library takes them."""
    texts = [*given["bound"].values(), *given["feeds"].values()]
    formats.check_output(output, filter(None, map(inference.feed_file, texts)))
    return given | {"tolerance": None} if given.pop("no_check") else given


def say_states(states: Mapping[str, str]) -> None:
    if rows := [[name, "<-", output] for name, output in states.items()]:
        printing.say_table("State, to feed from the call before", rows, most=12)


def say_comparison(comparison: Comparison | None) -> None:
    if comparison and comparison.differences:
        given = "made-up inputs" if comparison.generated else "the given inputs"
        compared = printing.count(len(comparison.differences), "output")
        largest = max(comparison.differences.values())
        printing.say(f"Compared {compared} on {given}: the largest difference is {largest:.2g}.")


def warn_of_skipped(comparison: Comparison | None) -> None:
    skipped = {} if comparison is None else comparison.skipped
    for reason in dict.fromkeys(skipped.values()):
        names = ", ".join(name for name in skipped if skipped[name] == reason)
        printing.note(f"Warning: Could not compare {names}: {reason}.")
