"""Summaries of images and sound."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dfgraph.core.building import operands_in
from dfgraph.ops.kit import (
    Array,
    DType,
    Kernel,
    Literal,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
    one_of,
    op,
)
from dfgraph.ops.strings.elementwise import scalar_item
from dfgraph.ops.summary.common import CollectionKeys, SummaryOp, collect, serialized, summary_scope
from dfgraph_proto import Summary
from dfgraph_writer.audio import wav
from dfgraph_writer.images import png

_PIXEL_TYPES = (dtypes.uint8, dtypes.float16, dtypes.float32, dtypes.float64)
_RED = Literal.from_array(np.array([255, 0, 0, 255], np.uint8), dtypes.uint8)


def _check_count(name: str, count: int) -> None:
    if count < 1:
        raise ValueError(f"attribute {name!r} must be at least 1, got {count}")


def _first(most: int, batch: Array, tag: Array, kind: bytes) -> Iterator[tuple[bytes, Array]]:
    """Yield the first items of a batch with their tags, which are numbered unless `most` is 1."""
    stem = scalar_item(tag, "tag") + b"/" + kind
    for index, item in enumerate(batch[:most]):
        yield stem + b"/%d" % index if most > 1 else stem, item


@op("ImageSummary", inputs="tag:string tensor:T", outputs="summary:string")
class ImageSummary(SummaryOp):
    max_images: int = 3
    T: DType = one_of(_PIXEL_TYPES, dtypes.float32)
    bad_color: Literal = _RED

    def __init__(self, attrs: Mapping[str, Any]) -> None:
        super().__init__(attrs)
        _check_count("max_images", self.max_images)

    def kernel(self) -> Kernel:
        def summarize(tag: Array, batch: Array) -> Array:
            if batch.ndim != 4 or batch.shape[3] not in (1, 3, 4) or 0 in batch.shape[1:]:
                raise ValueError(
                    "expected images of shape [batch, height, width, 1 or 3 or 4], "
                    f"got {dims.show(batch.shape)}"
                )
            summary = Summary()
            for name, item in _first(self.max_images, batch, tag, b"image"):
                pixels = item if self.T is dtypes.uint8 else self._stretched(item)
                summary.value.add(tag=name, image=png(pixels))
            return serialized(summary)

        return summarize

    def _stretched(self, image: Array) -> Array:
        """Scale the largest value to 255 or, if any is negative, make zero the middle grey."""
        color, channels = self.bad_color.array, image.shape[-1]
        if color.dtype != np.uint8 or color.ndim != 1 or len(color) < channels:
            raise ValueError(f"bad_color must be a vector of at least {channels} uint8 values")
        is_good = np.isfinite(image).all(-1, keepdims=True)
        good = np.where(is_good, image, 0)
        span, zero = (127, 128) if good.min() < 0 else (255, 0)
        largest = np.float32(np.abs(good).max())
        scale = image.dtype.type(0 if largest < 1e-6 else span / largest)
        return np.where(is_good, (good * scale + zero).astype(np.uint8), color[:channels])


def image(
    name: str,
    tensor: TensorLike,
    max_outputs: int = 3,
    collections: CollectionKeys = None,
    family: str | None = None,
) -> Tensor:
    """Return a summary of the first images of an NHWC batch. Floats are stretched to fit a byte."""
    with summary_scope(name, family, "ImageSummary", tensor) as (tag, scope):
        summary = apply(ImageSummary, tag, tensor, name=scope, max_images=max_outputs)
        return collect(summary, collections)


def image_summary(
    tag: TensorLike,
    tensor: TensorLike,
    max_images: int = 3,
    collections: CollectionKeys = None,
    name: str | None = None,
) -> Tensor:
    """The 0.x form of `summary.image`, whose `tag` is used as it is."""
    with name_scope(name, "ImageSummary", operands_in([tag, tensor])) as scope:
        summary = apply(ImageSummary, tag, tensor, name=scope, max_images=max_images)
        return collect(summary, collections)


class _AudioSummary(SummaryOp):
    max_outputs: int = 3

    def __init__(self, attrs: Mapping[str, Any]) -> None:
        super().__init__(attrs)
        _check_count("max_outputs", self.max_outputs)

    def summarize(self, tag: Array, batch: Array, sample_rate: float) -> Array:
        if batch.ndim not in (2, 3):
            raise ValueError(
                "expected sound of shape [batch, frames] or [batch, frames, channels], "
                f"got {dims.show(batch.shape)}"
            )
        summary = Summary()
        for name, frames in _first(self.max_outputs, np.atleast_3d(batch), tag, b"audio"):
            summary.value.add(tag=name, audio=wav(frames, sample_rate))
        return serialized(summary)


@op("AudioSummary", inputs="tag:string tensor:float32", outputs="summary:string")
class AudioSummary(_AudioSummary):
    sample_rate: float

    def kernel(self) -> Kernel:
        return lambda tag, batch: self.summarize(tag, batch, self.sample_rate)


@op(
    "AudioSummaryV2",
    inputs="tag:string tensor:float32 sample_rate:float32",
    outputs="summary:string",
)
class AudioSummaryV2(_AudioSummary):
    def kernel(self) -> Kernel:
        return lambda tag, batch, rate: self.summarize(tag, batch, scalar_item(rate, "sample_rate"))


def audio(
    name: str,
    tensor: TensorLike,
    sample_rate: TensorLike,
    max_outputs: int = 3,
    collections: CollectionKeys = None,
    family: str | None = None,
) -> Tensor:
    """Return a summary of the first clips of a batch, whose samples run from -1 to 1."""
    with summary_scope(name, family, "AudioSummary", tensor) as (tag, scope):
        return collect(_audio(tag, tensor, sample_rate, max_outputs, scope), collections)


def audio_summary(
    tag: TensorLike,
    tensor: TensorLike,
    sample_rate: TensorLike,
    max_outputs: int = 3,
    collections: CollectionKeys = None,
    name: str | None = None,
) -> Tensor:
    """The 0.x form of `summary.audio`, whose `tag` is used as it is."""
    with name_scope(name, "AudioSummary", operands_in([tag, tensor])) as scope:
        return collect(_audio(tag, tensor, sample_rate, max_outputs, scope), collections)


def _audio(tag: TensorLike, batch: TensorLike, rate: TensorLike, most: int, name: str) -> Tensor:
    rate = convert_to_tensor(rate, dtypes.float32, name="sample_rate")
    return apply(AudioSummaryV2, tag, batch, rate, name=name, max_outputs=most)
