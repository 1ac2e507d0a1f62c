"""Decoding a file of any image format."""

from __future__ import annotations

from typing import Any

from dfgraph.api.image.colors import convert_image_dtype
from dfgraph.ops import math
from dfgraph.ops.image.codecs import DecodeImage
from dfgraph.ops.kit import (
    DTypeLike,
    Tensor,
    TensorLike,
    apply,
    dtypes,
    name_scope,
)
from dfgraph.ops.naming import named


def decode_image(
    contents: TensorLike,
    channels: int | None = None,
    dtype: DTypeLike = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """Return the pixels of a JPEG, PNG, BMP or GIF file. A GIF gets an axis for its frames."""
    wanted = dtypes.as_dtype(dtype)
    native = wanted in (dtypes.uint8, dtypes.uint16, dtypes.float32)
    with name_scope(name, "decode_image", [contents]):
        attrs: dict[str, Any] = {"channels": channels, "expand_animations": expand_animations}
        image = apply(DecodeImage, contents, dtype=wanted if native else dtypes.uint16, **attrs)
        return named(image if native else convert_image_dtype(image, wanted), "cond_jpeg/Merge")


def is_jpeg(contents: TensorLike, name: str | None = None) -> Tensor:
    """Return whether a file starts as a JPEG does."""
    with name_scope(name, "is_jpeg", [contents]):
        return math.equal(apply("Substr", contents, 0, 3), b"\xff\xd8\xff", name)
