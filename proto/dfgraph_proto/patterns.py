"""Finding files by pattern, as TensorFlow does: each part of a path goes by POSIX's `fnmatch`.

Unlike in Python's `glob`, `[^a]` negates, a backslash escapes, `*` matches hidden names, and `**`
is no more than `*`.
"""

from __future__ import annotations

import os
import re
import string
from collections.abc import Callable

from dfgraph_proto import storage
from dfgraph_proto.files import names_in
from dfgraph_proto.paths import AnyPath, as_remote, local_path

_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": re.escape(string.punctuation),
    "space": r" \t-\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_TOKEN = re.compile(r"(?s)\[([!^]?+)(\]?+(?:\[:\w+:\]|\\.|[^]])*+)\]|\\.|.")
_MEMBER = re.compile(r"(?s)\[:(\w+):\]|\\?(.)(?:-\\?(.))?")


def matching_paths(pattern: AnyPath, check: Callable[[str], None] = lambda path: None) -> list[str]:
    """Return the sorted paths that match. `check` may refuse a folder to list, or a match."""
    given = os.fsdecode(pattern)
    local = given if as_remote(given) else local_path(given)
    text = local.replace(os.sep, "/")  # On Windows a backslash escapes nothing.
    # As in TensorFlow, a match starts with "./" if the pattern's first part has to be searched for.
    fixed = re.split(r"[*?[\\]", text)[0]
    start = fixed.rfind("/") + 1
    found = [local[:start] or "./"] if text else []
    for part in text[start:].split("/"):
        found = [path for folder in found for path in _matches(folder, part, check)]
    for path in found:
        check(path)
    return sorted(given.removesuffix(local) + path for path in found)


def _matches(folder: str, part: str, check: Callable[[str], None]) -> list[str]:
    if re.search(r"[*?[\\]", part):
        check(folder)
        return names_in(folder, _as_regex(part))
    check(path := os.path.join(folder, part))
    return [path] if storage.lexists(path) else []


def _as_regex(part: str) -> str:
    runs = [""]
    for token in _TOKEN.finditer(part):
        if token[0] == "*":
            runs.append("")
        else:
            runs[-1] += _one_character(token)
    # What lies between two stars takes its first match for good, so no pattern is slow.
    between = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    return f"(?s){runs[0]}{between}" + (f".*{runs[-1]}" if runs[1:] else "")


def _one_character(token: re.Match[str]) -> str:
    if token[2] is None:
        return "." if token[0] == "?" else "(?!)" if token[0] == "\\" else re.escape(token[0][-1])
    members = ""
    for name, first, last in _MEMBER.findall(token[2]):
        if name:
            members += _CLASSES.get(name, "")
        elif first <= (last or first):
            members += f"{re.escape(first)}-{re.escape(last or first)}"
    one_of = f"[{members}]" if members else "(?!)"
    return f"(?!{one_of})." if token[1] else one_of
