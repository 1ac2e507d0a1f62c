"""Dense layers, embeddings, masks, dropout, and the wrappers of other layers."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.calls import (
    Call,
    fold_time,
    layer,
    project,
    rank_of,
    sizes,
    unfold_time,
)
from dfgraph.converters.keras.layers.activations import activation
from dfgraph.converters.keras.wiring import flat, mapped
from dfgraph.core.tensor import Tensor

_DENSE = "kernel bias?use_bias"


def affine(call: Call, x: Tensor, kernel: str = "kernel", bias: str = "bias") -> Tensor:
    return project(x, call.weight(kernel), call.weight(bias) if call.has(bias) else None)


@layer("Dense TimeDistributedDense", _DENSE, keeps_mask=True)
def dense(call: Call, x: Tensor) -> Tensor:
    call.weight("kernel").shape.assert_is_compatible_with([None, call.get("units")])
    return activation(call)(affine(call, x))


@layer("EinsumDense", _DENSE)
def einsum_dense(call: Call, x: Tensor) -> Tensor:
    y = tf.einsum(call["equation"], x, call.weight("kernel"))
    return activation(call)(y + call.weight("bias") if call.has("bias") else y)


@layer("MaxoutDense", _DENSE)
def maxout_dense(call: Call, x: Tensor) -> Tensor:
    y = tf.einsum("bi,fio->bfo", x, call.weight("kernel"))
    return tf.reduce_max(y + call.weight("bias") if call.has("bias") else y, 1)


@layer("Highway", "kernel carry_kernel bias?use_bias carry_bias?use_bias")
def highway(call: Call, x: Tensor) -> Tensor:
    gate = tf.sigmoid(affine(call, x, "carry_kernel", "carry_bias"))
    return tf.add(gate * activation(call)(affine(call, x)), (1 - gate) * x)


@layer("Embedding", "embeddings", takes_floats=False)
def embedding(call: Call, x: Tensor) -> Tensor:
    ids = x if x.dtype in (tf.int32, tf.int64) else tf.cast(x, tf.int32)
    y = tf.gather(call.weight("embeddings"), ids)
    return call.masked(y, tf.not_equal(x, 0) if call.get("mask_zero") else None)


@layer("ReversibleEmbedding", "embeddings reverse_embeddings?is_untied", takes_floats=False)
def reversible_embedding(call: Call, x: Tensor, reverse: bool = False) -> Tensor:
    if not reverse:
        return embedding(call, x)
    if call.has("reverse_embeddings"):
        y = project(x, call.weight("reverse_embeddings"))
    else:
        y = project(x, tf.transpose(call.weight("embeddings")))
    cap = call.get("logit_soft_cap")
    return tf.multiply(tf.tanh(y / cap), cap) if cap else y


@layer("Masking")
def masking(call: Call, x: Tensor, mask: Any = None) -> Tensor:
    kept = tf.reduce_any(tf.not_equal(x, call.get("mask_value", 0.0)), -1)
    return call.masked(x * tf.expand_dims(tf.cast(kept, x.dtype), -1), kept)


@layer("Identity ActivityRegularization", keeps_mask=True, takes_floats=False)
def identity(call: Call, x: Any) -> Any:
    return mapped(tf.identity, x, Tensor)


@layer("Dropout SpatialDropout#D", keeps_mask=True)
def dropout(call: Call, x: Tensor) -> Tensor:
    if not call.conversion.is_training:
        return x
    shape = call.get("noise_shape")
    if call.layer.kind != "Dropout":
        shape = [None, *[1] * call.rank]
        shape.insert(1 if call.is_channels_first else len(shape), None)
    shape = shape and [own or whole for own, whole in zip(shape, sizes(x), strict=True)]
    return tf.nn.dropout(x, noise_shape=shape, rate=call["rate"])


@layer("GaussianNoise GaussianDropout AlphaDropout", keeps_mask=True)
def noise(call: Call, x: Tensor) -> Tensor:
    if not call.conversion.is_training:
        return x
    if call.layer.kind == "AlphaDropout":
        raise NotImplementedError
    normal = tf.random_normal(tf.shape(x), dtype=x.dtype)
    if call.layer.kind == "GaussianNoise":
        return tf.add(x, call["stddev"] * normal)
    return tf.multiply(x, 1 + (call["rate"] / (1 - call["rate"])) ** 0.5 * normal)


@layer("SpectralNormalization", "vector_u")
def spectral_normalization(call: Call, x: Tensor) -> Any:
    """The stored kernel is normalized already."""
    return call.conversion.run(call.layer.parts["layer"], x)


@layer("Pipeline", takes_floats=False)
def pipeline(call: Call, x: Any, mask: Any = None) -> Any:
    for part in call.layer.parts.values():
        x = call.conversion.run(part, x)
    return x


@layer("TimeDistributed", takes_floats=False)
def time_distributed(call: Call, inputs: Any, mask: Any = None) -> Any:
    first = flat(inputs, Tensor)[0]
    mask = call.mask(first) if mask is None else mask

    def folded(x: Tensor) -> Tensor:
        is_inner = isinstance(mask, Tensor) and rank_of(mask) > 2
        return call.masked(fold_time(x), fold_time(mask) if is_inner else None)

    def unfolded(y: Tensor) -> Tensor:
        inner = None if call.is_from(r"1\..*|2\.[01]\..*|2\.2\.0") else call.mask(y)
        whole = unfold_time(y, first)
        if call.version >= 3:  # It passes no mask on.
            return whole
        if inner is None and mask is not None and rank_of(mask) > 2:
            return call.masked(whole, tf.reduce_any(mask, list(range(2, rank_of(mask)))))
        return call.masked(whole, mask if inner is None else unfold_time(inner, first))

    outputs = call.conversion.run(call.layer.parts["layer"], mapped(folded, inputs, Tensor))
    return mapped(unfolded, outputs, Tensor)
