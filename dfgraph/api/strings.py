"""The `tf.strings` namespace."""

from dfgraph.api.importing import declare_namespace
from dfgraph.ops.strings.elementwise import string_length as length
from dfgraph.ops.strings.elementwise import string_lower as lower
from dfgraph.ops.strings.elementwise import string_strip as strip
from dfgraph.ops.strings.elementwise import string_upper as upper
from dfgraph.ops.strings.elementwise import substr
from dfgraph.ops.strings.formatting import as_string
from dfgraph.ops.strings.formatting import string_format as format
from dfgraph.ops.strings.hashing import string_to_hash_bucket as to_hash_bucket
from dfgraph.ops.strings.hashing import string_to_hash_bucket_fast as to_hash_bucket_fast
from dfgraph.ops.strings.hashing import string_to_hash_bucket_strong as to_hash_bucket_strong
from dfgraph.ops.strings.joining import ngrams, reduce_join, unsorted_segment_join
from dfgraph.ops.strings.joining import string_join as join
from dfgraph.ops.strings.numbers import string_to_number as to_number
from dfgraph.ops.strings.regex import regex_full_match, regex_replace
from dfgraph.ops.strings.scripts import unicode_script
from dfgraph.ops.strings.splitting import string_split_v2 as split
from dfgraph.ops.strings.unicode import unicode_decode, unicode_encode, unicode_transcode

__all__ = [
    "as_string",
    "format",
    "join",
    "length",
    "lower",
    "ngrams",
    "reduce_join",
    "regex_full_match",
    "regex_replace",
    "split",
    "strip",
    "substr",
    "to_hash_bucket",
    "to_hash_bucket_fast",
    "to_hash_bucket_strong",
    "to_number",
    "unicode_decode",
    "unicode_encode",
    "unicode_script",
    "unicode_transcode",
    "unsorted_segment_join",
    "upper",
]


declare_namespace(__name__)
