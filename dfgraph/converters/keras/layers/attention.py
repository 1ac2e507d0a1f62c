"""Attention, with one head or many."""

from __future__ import annotations

import math
from functools import reduce
from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import Call, axes_of, layer, project, rank_of, sizes
from dfgraph.converters.keras.layers.activations import masked_softmax
from dfgraph.core.tensor import Tensor


def _distances(query: Tensor, value: Tensor) -> Tensor:
    """Return how far back each value lies from each query."""
    rows, columns = (tf.range(sizes(each)[1]) for each in (query, value))
    return tf.expand_dims(tf.expand_dims(rows, 1) - columns, 0)


def _joined(masks: list[Tensor]) -> Tensor | None:
    return reduce(tf.logical_and, [tf.cast(each, tf.bool) for each in masks]) if masks else None


@layer("Attention", "scale?use_scale concat_score_weight?is_concat")
@layer("AdditiveAttention", "scale?use_scale")
def attention(
    call: Call,
    inputs: list[Tensor],
    mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
) -> Any:
    query, value, key = (*inputs, inputs[1])[:3]
    query_mask, value_mask, *_ = mask or map(call.mask, inputs)
    scale = call.weight("scale") if call.has("scale") else 1.0
    if call.layer.kind == "Attention" and call.get("score_mode", "dot") == "dot":
        scores = tf.matmul(query, key, transpose_b=True) * scale
    else:
        sums = tf.expand_dims(query, -2) + tf.expand_dims(key, -3)
        if call.layer.kind == "Attention":
            scores = call.weight("concat_score_weight") * tf.reduce_sum(tf.tanh(scale * sums), -1)
        else:
            scores = tf.reduce_sum(scale * tf.tanh(sums), -1)
    masks = [] if value_mask is None else [tf.expand_dims(value_mask, -2)]
    masks += [_distances(query, value) >= 0] if use_causal_mask or call.get("causal") else []
    shares = masked_softmax(call, scores, _joined(masks))
    y = tf.matmul(shares, value)
    if query_mask is not None:
        y = call.masked(y * tf.expand_dims(tf.cast(query_mask, y.dtype), -1), query_mask)
    return [y, shares] if return_attention_scores else y


def _dense(call: Call, name: str, x: Tensor, depth: int = 1) -> Tensor:
    """Multiply the last `depth` axes of `x` by the first of a kernel."""
    part = call.part(f"{name}_dense")
    with tf.name_scope(f"{call.scope}{name}/"):
        kernel = part.weight("kernel")
        inner, outer = math.prod(sizes(kernel)[:depth]), sizes(kernel)[depth:]
        bias = tf.reshape(part.weight("bias"), [-1]) if part.has("bias") else None
        y = project(tf.reshape(x, [-1, inner]), tf.reshape(kernel, [inner, -1]), bias)
        return tf.reshape(y, [*sizes(x)[:-depth], *outer])


@layer("MultiHeadAttention GroupedQueryAttention")
def multi_head_attention(
    call: Call,
    query: Tensor,
    value: Tensor,
    key: Tensor | None = None,
    attention_mask: Any = None,
    return_attention_scores: bool = False,
    use_causal_mask: bool = False,
    **given: Tensor,
) -> Any:
    query_mask = given.get("query_mask", call.mask(query))
    masks = [] if query_mask is None else [tf.expand_dims(query_mask, -1)]
    seen = given.get("value_mask", call.mask(value)), given.get("key_mask", call.mask(key))
    masks += [tf.expand_dims(each, -2) for each in seen if each is not None]
    masks += [] if attention_mask is None else [attention_mask]
    masks += [_distances(query, value) >= 0] if use_causal_mask else []
    if window := call.get("sliding_window"):
        masks.append(tf.abs(_distances(query, value)) < window)
    q, v = _dense(call, "query", query), _dense(call, "value", value)
    k = _dense(call, "key", value if key is None else key)
    if (repeats := sizes(q)[-2] // sizes(k)[-2]) > 1:
        k, v = (tf.repeat(each, repeats, rank_of(each) - 2) for each in (k, v))
    axes = axes_of(query, call.get("attention_axes", list(range(1, rank_of(query) - 1))))
    rows = "abcdefg"[: rank_of(q) - 1]
    columns = "".join(x.upper() if axis in axes else x for axis, x in enumerate(rows))
    pairs = "".join(x for axis, x in enumerate(rows) if axis not in axes)
    pairs += "".join(letters[axis] for letters in (rows, columns) for axis in axes)
    scores = tf.einsum(f"{rows}z,{columns}z->{pairs}", q * sizes(q)[-1] ** -0.5, k)
    mask = _joined(masks)
    while mask is not None and rank_of(mask) < rank_of(scores):
        mask = tf.expand_dims(mask, max(rank_of(mask) - 2 * len(axes), 0))
    shares = masked_softmax(call, scores, mask, list(range(-len(axes), 0)))
    y = tf.einsum(f"{pairs},{columns}z->{rows}z", shares, v)
    y = y * tf.sigmoid(_dense(call, "gate", query)) if call.get("use_gate") else y
    y = call.masked(_dense(call, "output", y, 2), query_mask)
    return [y, shares] if return_attention_scores else y
