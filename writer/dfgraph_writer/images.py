"""Arrays and figures as PNG and GIF. Pillow is imported on use, to keep start-up short."""

from __future__ import annotations

import io
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfgraph_proto import Summary
from dfgraph_writer.values import as_numbers

Pixels = NDArray[np.uint8]

_GRID_COLUMNS = 8
_LARGEST_SPRITE_SIDE = 8192  # The projector loads nothing larger.


def as_pixels(value: Any, dataformats: str, wanted: str = "NHWC") -> Pixels:
    """Return images as RGB or RGBA bytes, with their axes in the `wanted` order."""
    array, given = as_numbers(value), dataformats.upper()
    if not {"H", "W"} <= set(given) <= set(wanted) or len(set(given)) != len(given):
        raise ValueError(f"dataformats must be an order of {wanted}, got {dataformats!r}.")
    if array.ndim != len(given) or not array.size:
        raise ValueError(f"Expected pixels in the order {given}, got shape {array.shape}.")
    if "C" in given and array.shape[given.index("C")] not in (1, 3, 4):
        raise ValueError(
            f"Expected 1, 3 or 4 channels, but shape {array.shape} in the order {given} has "
            f"{array.shape[given.index('C')]}. Pass dataformats to give the order of the axes."
        )
    axes = "".join(axis for axis in wanted if axis not in given) + given
    array = array.reshape((1,) * (len(axes) - array.ndim) + array.shape)
    pixels = _as_bytes(array).transpose([axes.index(axis) for axis in wanted])
    return pixels.repeat(3, -1) if pixels.shape[-1] == 1 else pixels


def _as_bytes(array: NDArray[Any]) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "f" or array.max() <= 1:  # Integers up to 1 are a mask.
        array = np.nan_to_num(array).clip(0, 1) * 255.0
    return array.clip(0, 255).astype(np.uint8)


def tiled(batch: Pixels, columns: int = _GRID_COLUMNS) -> Pixels:
    """Return a batch of images, or of videos, side by side in rows. Spare cells are black."""
    columns = min(columns, len(batch))
    spare = np.zeros((-len(batch) % columns, *batch.shape[1:]), np.uint8)
    *frames, _, width, channels = batch.shape[1:]
    cells = np.concatenate([batch, spare]).reshape(-1, columns, *batch.shape[1:])
    return np.moveaxis(cells, (0, 1), (-5, -3)).reshape(*frames, -1, columns * width, channels)


def png(pixels: Pixels) -> Summary.Image:
    """Return one image of shape (height, width, channels)."""
    return _encoded(_picture(pixels), "PNG")


def png_with_boxes(
    pixels: Pixels, boxes: Any, labels: str | Sequence[Any] | None, rescale: float
) -> Summary.Image:
    """Return an image with red boxes on it, each given as left, top, right and bottom."""
    from PIL import Image, ImageDraw

    corners = as_numbers(boxes)
    if corners.size and corners.shape[-1:] != (4,):
        raise ValueError(f"Expected boxes of shape (count, 4), got {corners.shape}.")
    corners = corners.reshape(-1, 2, 2) * rescale
    labels = [labels] if isinstance(labels, str) else labels
    if labels is not None and len(labels) != len(corners):
        raise ValueError(f"Expected a label for each box, got {len(labels)} for {len(corners)}.")
    picture = _picture(pixels)
    size = [max(1, int(side * rescale)) for side in picture.size]
    picture = picture.resize(size, Image.Resampling.LANCZOS)
    pen = ImageDraw.Draw(picture)
    for index in np.flatnonzero(np.isfinite(corners).all((1, 2))).tolist():
        left, top, right, bottom = np.sort(corners[index], 0).ravel().tolist()
        pen.rectangle((left, top, right, bottom), outline="red", width=2)
        if labels is not None:
            label, place = str(labels[index]), (left + 2, top)
            pen.rectangle(pen.textbbox(place, label), fill="red")
            pen.text(place, label, fill="white")
    return _encoded(picture, "PNG")


def gif(videos: Pixels, fps: float) -> Summary.Image:
    """Return a batch of videos as one looping animation."""
    if not fps > 0:
        raise ValueError(f"fps must be positive, got {fps}.")
    frames = tiled(videos[..., :3], _columns_of_square(len(videos)))
    first, *later = map(_picture, frames)
    milliseconds = max(20, round(1000 / fps))  # Browsers slow down anything faster.
    return _encoded(first, "GIF", save_all=True, append_images=later, duration=milliseconds, loop=0)


def sprite(batch: Pixels) -> tuple[bytes, int]:
    """Return thumbnails as the projector wants them, squares in a square PNG, and their side."""
    count, height, width, _ = batch.shape
    side, columns = max(height, width), _columns_of_square(count)
    padding = [(0, columns**2 - count), (0, side - height), (0, side - width), (0, 0)]
    picture = _picture(tiled(np.pad(batch, padding), columns))
    side = min(side, _LARGEST_SPRITE_SIDE // columns)
    return _encoded(picture.resize((side * columns,) * 2), "PNG").encoded_image_string, side


def rendered(figures: Sequence[Any], close: bool) -> Pixels:
    """Return Matplotlib figures as a batch, padded with white to one size."""
    from PIL import Image

    pictures = []
    for figure in figures:
        if not hasattr(figure, "savefig"):
            raise TypeError(f"Expected a Matplotlib figure, got {type(figure).__name__}.")
        figure.savefig(file := io.BytesIO(), format="png", dpi="figure", transparent=False)
        pictures.append(np.asarray(Image.open(file).convert("RGB")))
        if close and (pyplot := sys.modules.get("matplotlib.pyplot")):  # Only it holds on to them.
            pyplot.close(figure)
    if not pictures:
        raise ValueError("Expected at least one figure.")
    batch = np.full((len(pictures), *np.max([x.shape for x in pictures], 0)), 255, np.uint8)
    for cell, picture in zip(batch, pictures, strict=True):
        cell[: picture.shape[0], : picture.shape[1]] = picture
    return batch


def _columns_of_square(count: int) -> int:
    return math.isqrt(count - 1) + 1


def _picture(pixels: Pixels) -> Any:
    from PIL import Image

    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _encoded(picture: Any, form: str, **options: Any) -> Summary.Image:
    picture.save(file := io.BytesIO(), form, **options)
    return Summary.Image(
        height=picture.height,
        width=picture.width,
        colorspace=len(picture.getbands()),
        encoded_image_string=file.getvalue(),
    )
