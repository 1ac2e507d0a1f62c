"""Regular expressions, by RE2 as in TensorFlow: no pattern in a model can take long to match."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from dfgraph.ops.kit import (
    Array,
    Kernel,
    Tensor,
    TensorLike,
    apply,
    op,
)
from dfgraph.ops.strings.elementwise import (
    EachElement,
    check_result,
    mapped,
    scalar_item,
    utf8_characters,
)
from dfgraph_proto.limits import limits

_CHARACTER = (
    rb"\[\^?+(?:(?<!-)\[:\^?[a-z]+:\]|\\[^Q]|[^\]\[\\])++\]"  # A set.
    rb"|\\[dDsSwWnrt]|\\[pP]\{\w+\}|\\[!-/:-@\[-`{-~]"  # A class or an escape.
    rb"|[^\\\[\](){}*+?|^$\x80-\xff]"
)
_SIMPLE = re.compile(rb"(\()?((?:%s){1,32}+)(\+?)(?(1)\))" % _CHARACTER)


@functools.lru_cache(256)
def _compiled(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"invalid pattern {pattern!r}: {error}") from None


@functools.lru_cache(256)
def _for_ascii(pattern: bytes) -> re.Pattern[bytes] | None:
    """Return a simple pattern in the form of Python's `re`, whose calls cost a tenth of RE2's.

    RE2 says what each character of it matches. Only the last may repeat, so time stays linear.
    """
    if not (simple := _SIMPLE.fullmatch(pattern)):
        return None
    opening, characters, repeat = simple[1] or b"", simple[2], simple[3]
    classes = []
    for character in re.findall(_CHARACTER, characters):
        matches = _compiled(character).fullmatch
        members = [b"\\x%02x" % code for code in range(128) if matches(bytes([code]))]
        classes.append(b"[\\x80%s]" % b"".join(members))
    return re.compile(opening + b"".join(classes) + repeat + b")" * len(opening))


def _matcher(pattern: bytes) -> Callable[[bytes], bool]:
    compiled, simple = _compiled(pattern), _for_ascii(pattern)
    return lambda text: bool((simple if simple and text.isascii() else compiled).fullmatch(text))


def _replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[bytes], bytes]:
    """Return a function for the strings of one tensor, whose growth it counts."""
    compiled = _compiled(pattern)
    # Odd places hold what follows a backslash: a group's number, or another backslash.
    parts = re.split(rb"(?s)\\(.?)", rewrite)
    if any(part.isdigit() and int(part) > compiled.groups for part in parts[1::2]):
        return bytes  # RE2 replaces nothing if the rewrite names a group that is not there.
    if any(not part.isdigit() and part != b"\\" for part in parts[1::2]):
        raise ValueError(f"in the rewrite {rewrite!r}, a backslash needs a digit or a backslash")

    filling = [
        int(part) if place % 2 and part != b"\\" else part
        for place, part in enumerate(parts)
        if part
    ]
    simple = _for_ascii(pattern)
    template = b"".join(
        b"\\g<%d>" % part if isinstance(part, int) else part.replace(b"\\", b"\\\\")
        for part in filling
    )
    added, most = 0, limits.expanded_bytes

    def count(size: int) -> None:
        nonlocal added
        added += size
        if added > most:
            check_result(0, added)

    def replace(text: bytes) -> bytes:
        if simple and text.isascii() and len(text) * len(rewrite) <= most:
            result = simple.sub(template, text, count=not everywhere)
            count(max(len(result) - len(text), 0))
            return result
        pieces: list[bytes] = []
        position, last_end = 0, -1
        while position <= len(text) and (match := compiled.search(text, position)):
            start, end = match.span()
            if start == end == last_end:  # An empty match may not touch the one before it.
                skipped = b"".join(utf8_characters(text[position : position + 4])[:1])
                pieces.append(skipped)
                position += len(skipped) or 1
                continue
            pieces.append(text[position:start])
            for part in filling:
                pieces.append((match[part] or b"") if isinstance(part, int) else part)
                count(len(pieces[-1]))
            position = last_end = end
            if not everywhere:
                break
        return b"".join(pieces) + text[position:]

    return replace


@op("StaticRegexFullMatch", inputs="input:string", outputs="output:bool")
class StaticRegexFullMatch(EachElement):
    pattern: bytes

    def transform(self) -> Callable[[bytes], bool]:
        return _matcher(self.pattern)


@op("RegexFullMatch", inputs="input:string pattern:string", outputs="output:bool")
class RegexFullMatch(EachElement):
    def kernel(self) -> Kernel:
        return lambda input, pattern: mapped(
            _matcher(scalar_item(pattern, "pattern")), input, dtype=bool
        )


@op("StaticRegexReplace", inputs="input:string", outputs="output:string")
class StaticRegexReplace(EachElement):
    pattern: bytes
    rewrite: bytes
    replace_global: bool = True

    def kernel(self) -> Kernel:
        arguments = self.pattern, self.rewrite, self.replace_global
        return lambda input: mapped(_replacer(*arguments), input)


@op("RegexReplace", inputs="input:string pattern:string rewrite:string", outputs="output:string")
class RegexReplace(EachElement):
    replace_global: bool = True

    def kernel(self) -> Kernel:
        def replace(input: Array, pattern: Array, rewrite: Array) -> Array:
            texts = scalar_item(pattern, "pattern"), scalar_item(rewrite, "rewrite")
            return mapped(_replacer(*texts, self.replace_global), input)

        return replace


def regex_full_match(input: TensorLike, pattern: TensorLike, name: str | None = None) -> Tensor:
    """Return whether the whole of each string matches `pattern`, in RE2's syntax."""
    if isinstance(pattern, str | bytes):
        return apply(StaticRegexFullMatch, input, pattern=pattern, name=name)
    return apply(RegexFullMatch, input, pattern, name=name)


def regex_replace(
    input: TensorLike,
    pattern: TensorLike,
    rewrite: TensorLike,
    replace_global: bool = True,
    name: str | None = None,
) -> Tensor:
    r"""Replace the matches of `pattern` by `rewrite`, in which `\1` to `\9` stand for groups."""
    if isinstance(pattern, str | bytes) and isinstance(rewrite, str | bytes):
        return apply(
            StaticRegexReplace,
            input,
            pattern=pattern,
            rewrite=rewrite,
            replace_global=replace_global,
            name=name,
        )
    return apply(RegexReplace, input, pattern, rewrite, replace_global=replace_global, name=name)
