"""Ops on byte strings. `__all__` is what `tf` has at its top level."""

from dfgraph.ops.strings import crosses, scripts, unicode  # noqa: F401
from dfgraph.ops.strings.elementwise import decode_base64, encode_base64, string_strip, substr
from dfgraph.ops.strings.formatting import as_string
from dfgraph.ops.strings.hashing import (
    fingerprint,
    string_to_hash_bucket,
    string_to_hash_bucket_fast,
    string_to_hash_bucket_strong,
)
from dfgraph.ops.strings.joining import reduce_join, string_join
from dfgraph.ops.strings.numbers import string_to_number
from dfgraph.ops.strings.regex import regex_replace
from dfgraph.ops.strings.splitting import string_split

__all__ = [
    "as_string",
    "decode_base64",
    "encode_base64",
    "fingerprint",
    "reduce_join",
    "regex_replace",
    "string_join",
    "string_split",
    "string_strip",
    "string_to_hash_bucket",
    "string_to_hash_bucket_fast",
    "string_to_hash_bucket_strong",
    "string_to_number",
    "substr",
]
