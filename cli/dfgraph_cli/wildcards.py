"""Wildcards and `~` in paths, which the shells of Windows leave to the program."""

from __future__ import annotations

import glob
import os

import click


class _Word(str):
    """An argument with an identity, which tells it from another of the same text."""


def expand_paths(command: click.Command, context: click.Context, args: list[str]) -> list[str]:
    """Return `args` with `~` expanded in every path, and wildcards in the positional ones."""
    words: list[str] = [_Word(each) for each in args]
    values, _, _ = command.make_parser(context).parse_args(list(words))
    expanded: dict[int, list[str]] = {}
    for parameter in command.params:
        is_input = isinstance(parameter, click.Argument) and parameter.type is not click.UNPROCESSED
        if is_input or isinstance(parameter.type, click.Path):
            given = values.get(parameter.name or "")
            for word in given if isinstance(given, list | tuple) else [given]:
                if isinstance(word, _Word) and not os.path.lexists(word):
                    path = os.path.expanduser(word)
                    expanded[id(word)] = _matches(path) if is_input else [path]
    return [str(each) for word in words for each in expanded.get(id(word), [word])]


def _matches(path: str) -> list[str]:
    # Only * and ? are wildcards on Windows, where brackets are common in names.
    return sorted(glob.glob(path.replace("[", "[[]"), recursive=True)) or [path]
