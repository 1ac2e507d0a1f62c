"""The image functions of `scipy.misc`, which were thin layers over Pillow."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image

__all__ = ["bytescale", "fromimage", "imread", "imresize", "imsave", "toimage"]


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> Any:
    """Stretch the range of an array, or `cmin` to `cmax`, over bytes. Bytes stay as they are."""
    data = np.asarray(data)
    if data.dtype == np.uint8:
        return data
    least, most = data.min() if cmin is None else cmin, data.max() if cmax is None else cmax
    scaled = (data - least) * (float(high - low) / ((most - least) or 1)) + low
    return (scaled.clip(low, high) + 0.5).astype(np.uint8)


def toimage(
    arr: Any,
    high: int = 255,
    low: int = 0,
    cmin: Any = None,
    cmax: Any = None,
    *,
    mode: str | None = None,
) -> Image.Image:
    """Return a matrix, or an array with an axis of 3 or 4 channels, as an image."""
    if mode == "F":
        return Image.fromarray(np.asarray(arr, np.float32))
    if mode not in (None, "L", "RGB", "RGBA"):
        raise NotImplementedError(f"mode must be L, RGB, RGBA or F, got {mode!r}.")
    data = bytescale(arr, cmin, cmax, high, low)
    if data.ndim == 3 and {3, 4} & set(data.shape):
        data = np.moveaxis(data, data.shape.index(3 if 3 in data.shape else 4), -1)
    elif data.ndim != 2:
        raise ValueError(f"An array of shape {data.shape} is no image.")
    return Image.fromarray(data)


def fromimage(im: Image.Image, flatten: bool = False, mode: str | None = None) -> Any:
    """Return an image as an array; with `flatten`, of gray floats."""
    if mode is None and im.mode == "P":
        mode = "RGBA" if "transparency" in im.info else "RGB"
    im = im.convert(mode) if mode else im
    return np.array(im.convert("F" if flatten else "L") if flatten or im.mode == "1" else im)


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Any:
    with Image.open(name) as image:
        return fromimage(image, flatten, mode)


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    toimage(arr).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> Any:
    """Resize to a height and width, to a float's share, or to an integer's percentage."""
    image = toimage(arr, mode=mode)
    if np.ndim(size) == 0:
        share = size / 100 if isinstance(size, int | np.integer) else size
        size = image.height * share, image.width * share
    method = Image.Resampling["BICUBIC" if interp == "cubic" else interp.upper()]
    return fromimage(image.resize((int(size[1]), int(size[0])), method))
