"""From a file's bytes to the graph in them, going by content alone.

An error's message, such as "is empty", goes on from the file's name, which the caller adds.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple, cast

from google.protobuf.message import DecodeError

import dfgraph_proto
from dfgraph.formats import foreign, measuring
from dfgraph.formats.encodings import Encoding, brief
from dfgraph_proto import GraphDef, MetaGraphDef
from dfgraph_proto.limits import limits
from dfgraph_proto.tensors import read_varint
from dfgraph_proto.text import decode_text, text_encoding

_HEAD = 4096
_MOST_COMPRESSION = 50  # Even pruned weights shrink less, and only weights make a graph large.
_AGAIN = "Copy or download it again."
_NO_GRAPH = "holds no nodes: it is not a GraphDef in binary, text or JSON form."
_CONTROL_CHARACTER = r"[\x00-\x08\x0e-\x1f]"  # Every binary node has one: its op's tag is 0x12.
_META_GRAPH_FIELD = r"(?m)^\s*(meta_info_def|graph_def)\b"
_SAVED_MODEL_FIELD = r"(?m)^\s*(saved_model_schema_version|meta_graphs)\b"
# Protobuf's parsers let these through, for such things as an enum number that needs 33 bits.
_BAD_VALUE = (
    SystemError,
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)
_FLOAT32_FIELDS = {"f", "floatVal", "float_val", "scomplexVal", "scomplex_val"}
_FLOAT32_LIMITS = {3.4028235e38: 3.4028234663852886e38, -3.4028235e38: -3.4028234663852886e38}

# A tag is a field's number and its wire type, of which 0 is an integer and 2 a run of bytes.
_INTEGER, _BYTES = 0, 2
_NODE = (1, _BYTES)
_SCHEMA_VERSION = (1, _INTEGER)  # Of a SavedModel, and also of an ONNX model.
_SAVED_META_GRAPH = (2, _BYTES)
_ONNX_GRAPH = (7, _BYTES)


class Parsed(NamedTuple):
    """A graph, in words the form that it was found in, and the meta graphs that came with it."""

    graph_def: GraphDef
    form: str
    meta_graphs: Sequence[MetaGraphDef] = ()
    is_saved_model: bool = False


def parse(data: bytes) -> Parsed:
    """Return the graph that `data` holds, or raise a `ValueError` that says what `data` is."""
    foreign.refuse_foreign(data)
    text = _as_text(data)
    if text is None:
        return _parse_binary(data)
    if not text or text.isspace():
        raise ValueError(f"is empty. {_AGAIN}")
    foreign.refuse_foreign(text[:_HEAD].encode())
    measuring.Brackets().add(text.encode())
    return _parse_json(text) if re.match(r"\s*[{[]", text) else _parse_text(text)


def starts_as_text(head: bytes) -> bool:
    """Whether the start of a file is that of text, in any Unicode encoding."""
    return not re.search(_CONTROL_CHARACTER, decode_text(head[:_HEAD], "replace"))


def screen_text(chunks: Iterator[bytes]) -> None:
    """Refuse text that is past a limit, holding only a chunk of it at a time."""
    head = next(chunks, b"")
    encoding = text_encoding(head)
    decode = codecs.getincrementaldecoder(encoding)("replace").decode
    foreign.refuse_foreign(decode_text(head[:_HEAD], "replace").encode())
    brackets = measuring.Brackets()
    for number, chunk in enumerate(chain([head], chunks)):
        brackets.add(chunk if encoding == "utf-8" else decode(chunk).encode())
        if number:  # Less is soon parsed, and counted exactly.
            brackets.check_nodes()


def screen_inflated(chunks: Iterator[bytes], what: str, bytes_read: Callable[[], int]) -> None:
    """Refuse a compressed file that grows past a limit. `bytes_read` is its own position."""
    head = next(chunks, b"")
    foreign.refuse_foreign(head)
    size = len(head)
    for chunk in chunks:
        limits.check("file_bytes", size := size + len(chunk), what)
        if size > _MOST_COMPRESSION * bytes_read():
            limits.check("expanded_bytes", size, what)
    if not any(head[:4]) and size > len(head):  # No message and no text starts so.
        raise ValueError(_NO_GRAPH)


def _as_text(data: bytes) -> str | None:
    """Return None for binary data. A failed decoding holds a copy of it, which ends here."""
    try:
        text = decode_text(data)
    except UnicodeDecodeError as error:
        if re.search(_CONTROL_CHARACTER.encode(), data[:_HEAD]):
            return None
        raise ValueError(
            f"is text that is not valid {error.encoding.upper()} at byte {error.start:,}. "
            "Save it as UTF-8."
        ) from None
    return None if re.search(_CONTROL_CHARACTER, text[:_HEAD]) else text


def _graph_in(message: Any, encoding: Encoding) -> Parsed:
    kind = message.DESCRIPTOR.name
    is_saved_model = kind == "SavedModel"
    metas = list(message.meta_graphs) if is_saved_model else [message] * (kind == "MetaGraphDef")
    graph_def = metas[0].graph_def if metas else GraphDef() if is_saved_model else message
    limits.check("graph_nodes", len(graph_def.node), "the graph")
    if not graph_def.node:
        raise ValueError("holds a graph with no nodes. Build the graph before writing it.")
    return Parsed(graph_def, f"{encoding.value} {kind}", metas, is_saved_model)


def _parse_text(text: str) -> Parsed:
    from google.protobuf import text_format

    message = MetaGraphDef() if re.search(_META_GRAPH_FIELD, text[:_HEAD]) else GraphDef()
    if re.search(_SAVED_MODEL_FIELD, text[:_HEAD]):
        message = dfgraph_proto.SavedModel()
    try:
        text_format.Parse(text, message, descriptor_pool=cast(Any, _TensorFlowNames()))
    except text_format.ParseError as error:
        line, last = error.GetLine(), text.rstrip().count("\n") + 1
        is_open = text.count("{") > text.count("}") or not text.rstrip().endswith("}")
        if message.ByteSize() and is_open and line is not None and line >= last:
            raise ValueError(f"is truncated: it ends mid-way, at line {last}. {_AGAIN}") from None
        raise ValueError(f"is not a valid text GraphDef: line {brief(error)}") from None
    except _BAD_VALUE as error:
        raise ValueError(f"is not a valid text GraphDef: {brief(error)}") from None
    return _graph_in(message, Encoding.TEXT)


class _TensorFlowNames:
    """Finds our class for a message that text spells out under its `tensorflow.*` type URL."""

    def FindMessageTypeByName(self, name: str) -> Any:
        pool = GraphDef.DESCRIPTOR.file.pool
        return pool.FindMessageTypeByName(re.sub(r"^tensorflow\.", "tensorboard.", name))


def load_json(text: str) -> Any:
    """Return the value of a model's JSON, with floats that protobuf will take."""
    try:
        return json.loads(text, object_hook=_exact_float_limits)
    except json.JSONDecodeError as error:
        if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
            raise ValueError(f"is truncated: its JSON ends mid-way. {_AGAIN}") from None
        raise ValueError(f"is not valid JSON: {error}.") from None
    except _BAD_VALUE as error:
        raise ValueError(f"is not valid JSON: {brief(error)}.") from None


def _parse_json(text: str) -> Parsed:
    from google.protobuf import json_format

    fields = load_json(text)
    if not isinstance(fields, dict) or not fields.keys() & {"node", "graphDef", "graph_def"}:
        raise ValueError('is JSON, but no GraphDef: that is an object with a list of "node".')
    message = GraphDef() if "node" in fields else MetaGraphDef()
    try:
        json_format.ParseDict(fields, message, max_recursion_depth=limits.text_nesting)
    except (json_format.ParseError, *_BAD_VALUE) as error:
        raise ValueError(f"is not a valid JSON GraphDef: {brief(error)}") from None
    return _graph_in(message, Encoding.JSON)


def _exact_float_limits(fields: dict[str, Any]) -> dict[str, Any]:
    """Protobuf rounds the largest float32 up when it writes JSON, and refuses to read that back."""

    def exact(value: Any) -> Any:
        return _FLOAT32_LIMITS.get(value, value) if isinstance(value, float) else value

    for key in _FLOAT32_FIELDS.intersection(fields):
        value = fields[key]
        fields[key] = list(map(exact, value)) if isinstance(value, list) else exact(value)
    return fields


def _count_binary_nodes(data: bytes) -> None:
    """Nodes take many times their size once parsed, so count a crowd of them as plain bytes."""
    size = 2 * limits.graph_nodes  # No node takes under two bytes.
    if len(data) <= size or not next(islice(_fields(data), _HEAD, None), None):
        return
    while size < len(data):  # Even the count takes memory, so it tries ever longer starts.
        size += size // 2 + 1
        nodes = dfgraph_proto.BytesList()  # Its values are the field 1, as nodes are.
        with suppress(DecodeError):  # The values before the cut stay.
            nodes.MergeFromString(cast(bytes, memoryview(data)[:size]))  # It takes any buffer.
        limits.check("graph_nodes", len(nodes.value), "the graph")


def _parse_binary(data: bytes) -> Parsed:
    _count_binary_nodes(data)
    # Protobuf accepts most other messages as a GraphDef, so the result has to look like one.
    with suppress(DecodeError):
        graph_def = GraphDef.FromString(data)
        if _has_nodes(graph_def):
            return _graph_in(graph_def, Encoding.BINARY)
    with suppress(DecodeError):
        meta_graph = MetaGraphDef.FromString(data)
        if _has_nodes(meta_graph.graph_def):
            return _graph_in(meta_graph, Encoding.BINARY)
    tags = [tag for tag, _ in islice(_fields(data), _HEAD)]
    if tags[:1] == [_SCHEMA_VERSION] and _ONNX_GRAPH in tags:
        raise ValueError(foreign.ONNX)
    if _SAVED_META_GRAPH in tags[:2]:
        with suppress(DecodeError):
            saved_model = dfgraph_proto.SavedModel.FromString(data)
            if any(_has_nodes(each.graph_def) for each in saved_model.meta_graphs):
                return _graph_in(saved_model, Encoding.BINARY)
    if tags[:1] in ([_NODE], [_SCHEMA_VERSION]) and _end(data) > len(data):
        raise ValueError(f"is truncated: it ends mid-way, after {len(data):,} bytes. {_AGAIN}")
    if tags[:1] == [_NODE]:
        raise ValueError(f"is damaged, or is a protocol buffer of another kind. {_AGAIN}")
    raise ValueError(_NO_GRAPH)


def _has_nodes(graph_def: GraphDef) -> bool:
    return any(node.name and node.op and node.op.isprintable() for node in graph_def.node)


def _end(data: bytes) -> int:
    return max(end for _, end in _fields(data))


def _fields(data: bytes) -> Iterator[tuple[tuple[int, int], int]]:
    """Yield the tag and end of each outermost field. One that is cut short ends past `data`."""
    position = 0
    while position < len(data):
        try:
            key, position = read_varint(data, position)
        except ValueError:
            return
        tag = divmod(key, 8)
        if tag[1] not in (_INTEGER, _BYTES) or not tag[0]:
            return
        try:
            size, start = read_varint(data, position)
        except ValueError:
            size, start = 0, len(data) + 1
        position = start + size if tag[1] == _BYTES else start
        yield tag, position
