"""Layers that turn numbers and text into categories."""

from __future__ import annotations

import re
import string
from typing import Any

import numpy as np

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, layer, rank_of, sizes
from dfgraph.core.tensor import Tensor
from dfgraph_proto.limits import limits

_MODES = {"binary": "multi_hot", "tf-idf": "tf_idf"}
_PUNCTUATION = f"[{re.escape(string.punctuation)}]"


def _mode(call: Call) -> str:
    mode: str = call.get("output_mode", "int")
    return _MODES.get(mode, mode)


def _encoded(call: Call, ids: Tensor, depth: int) -> Tensor:
    """Return indices in the layer's output mode. An index of -1 counts for nothing."""
    mode = _mode(call)
    if mode == "int":
        return ids
    if mode == "one_hot":
        is_column = rank_of(ids) > 1 and ids.shape.as_list()[-1] == 1
        return tf.one_hot(tf.squeeze(ids, -1) if is_column else ids, depth)
    rows = tf.reshape(ids, [-1, sizes(ids)[-1]])
    count = tf.shape(rows, out_type=ids.dtype)[0]
    places = tf.where_v2(rows < 0, rows, rows + tf.expand_dims(tf.range(count) * depth, 1))
    counts = tf.unsorted_segment_sum(tf.ones_like(rows, tf.float32), places, count * depth)
    counts = tf.reshape(counts, [*sizes(ids)[:-1], depth])
    return tf.minimum(counts, 1) if mode == "multi_hot" else counts


@layer("CategoryEncoding", takes_floats=False)
def category_encoding(call: Call, x: Tensor) -> Tensor:
    return _encoded(call, tf.cast(x, tf.int64), call.get("num_tokens", call.get("max_tokens")))


def _quantiles(call: Call) -> Any:
    """Before Keras 3, a layer stored the values that it had seen, with a weight for each."""
    if (summary := _stored(call, "f")) is None:
        raise NotImplementedError
    (values, weights), count = summary, call["num_bins"]
    if len(values) < count:
        return values[:-1].tolist()
    shares = np.arange(0, 1, 1 / count)[:-1] + 1 / count
    return np.interp(shares, weights.cumsum() / weights.sum(), values).tolist()


@layer("Discretization", takes_floats=False)
def discretization(call: Call, x: Tensor) -> Tensor:
    bounds = call.get("bin_boundaries", call.get("bins"))
    bounds = _quantiles(call) if bounds is None else bounds
    ids = tf.raw_ops.Bucketize(input=x, boundaries=bounds)
    y = _encoded(call, tf.cast(ids, tf.int64), len(bounds) + 1)
    is_narrow = call.version >= 3 and _mode(call) == "int" and call.get("dtype") != "int64"
    return tf.cast(y, tf.int32) if is_narrow else y


def _hashed(call: Call, x: Tensor, count: int) -> Tensor:
    text = x if x.dtype == tf.string else tf.as_string(tf.cast(x, tf.int64))
    if (salt := call.get("salt")) is None:
        return tf.string_to_hash_bucket_fast(text, count)
    return tf.string_to_hash_bucket_strong(
        text, count, salt if isinstance(salt, list) else [salt] * 2
    )


@layer("Hashing", takes_floats=False)
def hashing(call: Call, x: Tensor) -> Tensor:
    count, masked = call["num_bins"], call.get("mask_value")
    if masked is None or count == 1:
        return _encoded(call, _hashed(call, x, count), count)
    ids = (_hashed(call, x, count - 1) + 1) * tf.cast(tf.not_equal(x, masked), tf.int64)
    return _encoded(call, ids, count)


@layer("HashedCrossing", takes_floats=False)
def hashed_crossing(call: Call, inputs: list[Tensor]) -> Tensor:
    columns = [
        tf.reshape(x if x.dtype == tf.string else tf.cast(x, tf.int64), [-1, 1]) for x in inputs
    ]
    ids = tf.sparse.cross_hashed(columns, call["num_bins"]).values
    return _encoded(call, tf.reshape(ids, sizes(inputs[0])), call["num_bins"])


def _stored(call: Call, kinds: str) -> Any:
    """Return the first stored array of some kinds, under whatever name."""
    arrays = call.layer.weights.values()
    return next((each for each in arrays if each.dtype.kind in kinds and each.ndim), None)


def _words(call: Call, special: list[Any], is_text: bool) -> list[Any]:
    """Return the vocabulary without its special entries."""
    words = call.get("vocabulary")
    if not isinstance(words, list):  # A path in the config is not followed.
        if (words := _stored(call, "O")) is None:
            raise NotImplementedError
        words = words.tolist()
    words = [tf.compat.as_bytes(each) if is_text else int(each) for each in words]
    return words[len(special) :] if words[: len(special)] == special else words


def _look_up(call: Call, x: Tensor, masked: Any, unknown: Any, is_text: bool) -> Tensor:
    mode, buckets = _mode(call), call.get("num_oov_indices", 1)
    if is_text:
        masked, unknown = (each if each is None else each.encode() for each in (masked, unknown))
    limits.check("expanded_bytes", 64 * buckets, "The list of unknown words")
    offset = int(masked is not None and mode == "int")
    special = [masked] * offset + [unknown] * buckets
    words = _words(call, special, is_text)
    dtype, depth = tf.string if is_text else tf.int64, len(special) + len(words)
    if call.get("invert"):
        is_known = (x >= 0) & (x < depth)
        return tf.gather(
            tf.constant([*special, *words, unknown], dtype), tf.where_v2(is_known, x, depth)
        )
    x = x if is_text else tf.cast(x, tf.int64)
    pairs = tf.constant(words, dtype), np.arange(len(special), depth)
    ids = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(*pairs), -1).lookup(x)
    if buckets:
        is_hashed = is_text or call.get("oov_method") == "farmhash"
        other = _hashed(call, x, buckets) if is_hashed else x % buckets
        ids = tf.where_v2(ids < 0, other + offset, ids)
    is_masked = tf.constant(False) if masked is None else tf.equal(x, masked)
    if not buckets:
        with tf.control_dependencies(
            [tf.Assert(tf.reduce_all((ids >= 0) | is_masked), ["Not in the vocabulary:", x])]
        ):
            ids = tf.identity(ids)
    ids = tf.where_v2(is_masked, tf.constant(offset - 1, tf.int64), ids)
    y = _encoded(call, ids, call["max_tokens"] if call.get("pad_to_max_tokens") else depth)
    if mode != "tf_idf":
        return tf.cast(y, tf.int64) if call.version >= 3 else y
    weights = np.array(call.get("idf_weights", _stored(call, "f")), np.float32)
    if len(weights) == len(words):
        weights = np.concatenate([np.full(buckets, weights.mean(), np.float32), weights])
    return tf.multiply(y, tf.pad(weights, [[0, sizes(y)[-1] - len(weights)]]))


@layer("StringLookup IntegerLookup", takes_floats=False)
def lookup(call: Call, x: Tensor) -> Tensor:
    is_text = call.layer.kind == "StringLookup"
    x = tf.cast(x, tf.int64) if call.get("invert") else x
    unknown = call.get("oov_token", "[UNK]" if is_text else -1)
    return _look_up(call, x, call.get("mask_token"), unknown, is_text)


@layer("TextVectorization", takes_floats=False)
def text_vectorization(call: Call, x: Tensor) -> Tensor:
    standardize, split = call.get("standardize", ""), call.get("split")
    known = ("", "lower", "strip_punctuation", "lower_and_strip_punctuation")
    if (
        standardize not in known
        or split not in (None, "whitespace", "character")
        or call.get("ragged")
    ):
        raise NotImplementedError
    x = tf.strings.lower(x) if "lower" in standardize else x
    x = tf.strings.regex_replace(x, _PUNCTUATION, "") if "strip" in standardize else x
    if split:
        x = _tokens(tf.reshape(x, [-1]), split, call.get("ngrams"))
    y = _look_up(call, x, "", "[UNK]", True)
    length = call.get("output_sequence_length")
    if length is None or _mode(call) != "int":
        return y
    y = tf.pad(y, [*[[0, 0]] * (rank_of(y) - 1), [0, length]])[..., :length]
    y.set_shape([*y.shape.as_list()[:-1], length])
    return y


def _tokens(texts: Tensor, split: str, ngrams: Any) -> Tensor:
    """Return a row of tokens for each text, filled up with empty ones."""
    if split == "character":  # No text in UTF-8 has the last code point, a noncharacter.
        mark = "\U0010ffff"
        texts = tf.strings.regex_replace(texts, r"(?s)(.)", rf"\1{mark}")
    places, words, shape = tf.raw_ops.StringSplitV2(
        input=texts, sep=mark if split == "character" else ""
    )
    rows = tf.sparse_to_dense(places, shape, words, "")
    rows.set_shape([None, None])
    if ngrams is None:
        return rows[:, :-1] if split == "character" else rows
    grams = []
    for width in ngrams if isinstance(ngrams, list) else range(1, min(ngrams, 100) + 1):
        padded = tf.pad(rows, [[0, 0], [0, width]], constant_values="")
        shifted = [padded[:, start : start - width] for start in range(min(width, 100))]
        grams.append(tf.where_v2(tf.equal(shifted[-1], ""), "", tf.string_join(shifted, " ")))
    rows = tf.concat(grams, 1)
    # Move the empty tokens to the end, and drop those that no row needs.
    is_token = tf.cast(tf.not_equal(rows, ""), tf.int32)
    count = tf.maximum(tf.reduce_max(tf.reduce_sum(is_token, 1)), 0)
    return tf.gather(rows, tf.nn.top_k(is_token, count)[1], batch_dims=1)
