"""The three ways to store a message: binary, text and JSON."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Any

from dfgraph_proto.files import StrPath, is_stream
from dfgraph_proto.text import printable


class Encoding(Enum):
    """A way to store a message. Only the binary one can hold fields that protobuf does not know."""

    BINARY = "binary"
    TEXT = "text"
    JSON = "JSON"

    @classmethod
    def for_path(cls, path: StrPath) -> Encoding:
        """Return the encoding that a file's ending asks for. A final `.gz` is passed over."""
        ending = Path(Path(path).name.lower().removesuffix(".gz")).suffix
        if ending not in _BY_ENDING:
            if is_stream(path):  # Such as /dev/stdout.
                return cls.BINARY
            raise ValueError(
                f"Cannot tell which format {path} should have. "
                "End its name in .pb, .pbtxt or .json, with .gz after that to compress it."
            )
        return _BY_ENDING[ending]

    def encode(self, message: Any) -> bytes:
        """Return a message as bytes. Equal messages give equal bytes."""
        if self is Encoding.BINARY:
            return bytes(message.SerializeToString(deterministic=True))
        from google.protobuf import json_format, text_format

        if self is Encoding.TEXT:
            return text_format.MessageToString(message).encode()
        return json_format.MessageToJson(message, sort_keys=True).encode() + b"\n"


_BY_ENDING = {".pb": Encoding.BINARY, ".pbtxt": Encoding.TEXT, ".json": Encoding.JSON}


def brief(error: Exception) -> str:
    """Return a parser's complaint, short and printable. It can quote a line of any length."""
    said = str(error).partition("\n")[0].replace('"tensorboard.', '"')
    return printable(said if len(said) <= 300 else f"{said[:150]} ... {said[-150:]}")
