"""Splitting, joining and matching text. ONNX cannot read the bytes of a string."""

from __future__ import annotations

from functools import reduce

import numpy as np

from dfgraph.backends.onnx.rows.kit import (
    Node,
    Term,
    dtypes,
    formula,
    join,
    repeat,
    require,
)
from dfgraph.backends.onnx.rows.sparse import to_sparse

_WHITESPACE = b" \t\n\v\f\r"
_NO_AXIS = 99  # Beyond the last axis of any tensor.


def _split(texts: Term, separator: bytes, most: int | None = None) -> list[Term]:
    return texts.many("StringSplit", [None, dtypes.int64], delimiter=separator, maxsplit=most)


@formula("StringSplit", "StringSplitV2")
def split(node: Node, texts: Term, separator: Term) -> list[Term]:
    (marks,), is_v2 = separator.reshape(-1).known("the separator"), node.type.endswith("V2")
    most = node.spec.maxsplit if is_v2 and node.spec.maxsplit > 0 else None
    blank, count = texts.constant(b""), texts.length(0)
    require(marks or (is_v2 and not most), "it has no separator")
    require(marks.isascii() or is_v2, "it splits within characters")
    if (not marks) if is_v2 else node.spec.skip_empty:
        for mark in marks or _WHITESPACE:
            texts, _ = _split(texts, bytes([mark]))
        tokens = texts.reshape(count, texts.count(1))
        kept = ~tokens.Equal(blank)
    else:
        require(is_v2 or len(marks) == 1, "it keeps empty tokens and has several separators")
        tokens, lengths = _split(texts, marks, most)
        tokens = join([tokens, blank.expand(count, 1)], 1)  # V2 finds a token in an empty text.
        kept = tokens.length(1).counting() < lengths.Max(int(is_v2)).unsqueeze(1)
    return to_sparse(tokens, kept)


@formula("StringJoin")
def string_join(node: Node, *texts: Term) -> Term:
    between = texts[0].constant(node.spec.separator)
    return reduce(lambda a, b: a.StringConcat(between).StringConcat(b), texts)


@formula("ReduceJoin")
def reduce_join(node: Node, texts: Term, axes: Term) -> Term:
    blank, between = texts.constant(b""), texts.constant(node.spec.separator)

    def joined(texts: Term, axis: int) -> Term:
        def append(index: Term, text: Term) -> list[Term]:
            piece = texts.Gather(index.unsqueeze(0), axis=axis)
            return [text.StringConcat((index > 0).Where(between, blank)).StringConcat(piece)]

        start = blank.expand(texts.shape(0, axis), 1, texts.shape(axis + 1 or _NO_AXIS))
        return repeat(texts.length(axis), append, start)[0]

    chosen = np.ravel(axes.known("the axes")).tolist()
    result = reduce(joined, chosen, texts)
    if len(chosen) > 1:  # An empty axis must leave no separators along the others.
        result = texts.count().Equal(0).Where(blank, result)
    return result if node.spec.keep_dims or not chosen else result.Squeeze(chosen)


@formula("StaticRegexFullMatch")
def full_match(node: Node, texts: Term) -> Term:
    return texts.RegexFullMatch(pattern=node.spec.pattern)
