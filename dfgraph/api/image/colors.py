"""Pixel types, colour spaces and adjustments. Float pixels lie in [0, 1]."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from dfgraph.ops import array, math
from dfgraph.ops.checking import checked
from dfgraph.ops.image import codecs, color
from dfgraph.ops.kit import (
    Array,
    DTypeLike,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dims,
    dtypes,
    name_scope,
)
from dfgraph.ops.naming import named

_LUMA = [0.2989, 0.5870, 0.1140]
# A row for each channel of the result.
_YIQ = np.array(
    [[0.299, 0.587, 0.114], [0.595901, -0.274557, -0.321344], [0.211500, -0.522736, 0.311200]]
)
_FROM_YIQ = np.array([[1, 0.955986, 0.620825], [1, -0.272013, -0.647204], [1, -1.106740, 1.704231]])
_YUV = np.array(
    [[0.299, 0.587, 0.114], [-0.147141, -0.288869, 0.436010], [0.614975, -0.514965, -0.100010]]
)


def convert_image_dtype(
    image: TensorLike, dtype: DTypeLike, saturate: bool = False, name: str | None = None
) -> Tensor:
    """Cast pixels, scaling between [0, 1] for floats and the full range of an integer type."""
    image, new = convert_to_tensor(image, name="image"), dtypes.as_dtype(dtype).base_dtype
    old, cast = image.dtype.base_dtype, math.saturate_cast if saturate else math.cast
    if new not in dtypes.REAL:
        raise TypeError(f"dtype must be a float or integer type, got {new.name}.")
    if new is old:
        return apply("Identity", image, name=name)
    with name_scope(name, "convert_image", [image]) as scope:
        if old.is_floating and new.is_floating:
            return math.cast(image, new, scope)
        if old.is_floating:
            return cast(image * (new.max + 0.5), new, scope)
        if new.is_floating:
            return math.multiply(math.cast(image, new), 1 / old.max, scope)
        if old.max > new.max:
            return cast(image // ((old.max + 1) // (new.max + 1)), new, scope)
        return math.multiply(cast(image, new), (new.max + 1) // (old.max + 1), scope)


def _in_floats(
    scope: tuple[str | None, str], image: TensorLike, change: Callable[[Tensor], Tensor]
) -> Tensor:
    """Change an image as floats, within a name scope, and return it in its own type."""
    with name_scope(*scope, [image]):
        image = convert_to_tensor(image, name="image")
        if image.dtype.base_dtype in (dtypes.float16, dtypes.float32):
            return named(change(image), "Identity")
        changed = change(convert_image_dtype(image, dtypes.float32))
        return convert_image_dtype(changed, image.dtype, saturate=True)


def adjust_brightness(image: TensorLike, delta: TensorLike) -> Tensor:
    """Add `delta` to every channel."""
    return _in_floats((None, "adjust_brightness"), image, lambda x: x + math.cast(delta, x.dtype))


def adjust_contrast(images: TensorLike, contrast_factor: TensorLike) -> Tensor:
    """Scale each channel's distance from its mean over the image."""
    scope = (None, "adjust_contrast")
    return _in_floats(scope, images, lambda x: apply(color.AdjustContrastv2, x, contrast_factor))


def adjust_hue(image: TensorLike, delta: TensorLike, name: str | None = None) -> Tensor:
    """Rotate the hue of RGB pixels by `delta` turns."""
    return _in_floats((name, "adjust_hue"), image, lambda x: apply(color.AdjustHue, x, delta))


def adjust_saturation(
    image: TensorLike, saturation_factor: TensorLike, name: str | None = None
) -> Tensor:
    """Scale the saturation of RGB pixels."""
    scope = (name, "adjust_saturation")
    return _in_floats(scope, image, lambda x: apply(color.AdjustSaturation, x, saturation_factor))


def adjust_gamma(image: TensorLike, gamma: TensorLike = 1, gain: TensorLike = 1) -> Tensor:
    """Return `gain * image ** gamma`."""

    def adjusted(x: Tensor) -> Tensor:
        x = checked(x, gamma >= 0, "gamma must not be negative, got", gamma)
        return math.multiply(gain, x**gamma, "mul")

    return _in_floats((None, "adjust_gamma"), image, adjusted)


def adjust_jpeg_quality(
    image: TensorLike, jpeg_quality: TensorLike, name: str | None = None
) -> Tensor:
    """Return the image as it looks after JPEG compression at a quality from 0 to 100."""
    with name_scope(name, "adjust_jpeg_quality", [image]):
        image = convert_to_tensor(image, name="image")
        pixels = convert_image_dtype(image, dtypes.uint8, saturate=True)
        decoded = codecs.decode_jpeg(apply(codecs.EncodeJpegVariableQuality, pixels, jpeg_quality))
        decoded.set_shape(image.shape)
        return convert_image_dtype(decoded, image.dtype)


def per_image_standardization(image: TensorLike) -> Tensor:
    """Give each image a mean of 0 and a variance of 1. Integer pixels become float32."""
    with name_scope(None, "per_image_standardization", [image]):
        image, axes = convert_to_tensor(image, name="image"), [-1, -2, -3]
        dims.at_least_rank(image.dims, 3, "image")
        name = "Identity" if image.dtype.is_floating else "convert_image_1"
        image = image if image.dtype.is_floating else math.to_float(image)
        centered = image - math.reduce_mean(image, axes, keepdims=True)
        deviation = math.sqrt(math.reduce_mean(math.square(centered), axes, keepdims=True))
        count = math.cast(math.reduce_prod(array.shape(image)[-3:]), image.dtype)
        return math.realdiv(centered, math.maximum(deviation, math.rsqrt(count)), name)


def rgb_to_grayscale(images: TensorLike, name: str | None = None) -> Tensor:
    """Return the brightness of RGB pixels, as one channel."""
    with name_scope(name, "rgb_to_grayscale", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        grey = _mixed(convert_image_dtype(images, dtypes.float32), np.array([_LUMA]))
        return convert_image_dtype(grey, images.dtype, name=scope)


def grayscale_to_rgb(images: TensorLike, name: str | None = None) -> Tensor:
    """Repeat the one channel of grey pixels three times."""
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        images = _with_channels(images, 1)
        return array.concat([images] * 3, -1, scope)


def _with_channels(images: TensorLike, count: int) -> Tensor:
    tensor = convert_to_tensor(images, name="images")
    if tensor.dims is not None and not dims.compatible(tensor.dims[-1:], (count,)):
        raise ValueError(f"The last dimension must have size {count}, got shape {tensor.shape}.")
    if tensor.dims and tensor.dims[-1] == count:
        return tensor
    last = array.shape(tensor)[-1]
    return checked(tensor, math.equal(last, count), f"the last size must be {count}, got", last)


def _mixed(images: TensorLike, weights: Array) -> Tensor:
    """Return one weighted sum of the three channels for each row of `weights`."""
    images = _with_channels(images, 3)
    mixed = math.matmul(array.reshape(images, [-1, 3]), weights.T.astype(images.dtype.numpy))
    shape = array.concat([array.shape(images)[:-1], [len(weights)]], 0)
    result = array.reshape(mixed, shape, "Tensordot")
    result.set_shape(images.dims and (*images.dims[:-1], len(weights)))
    return result


def rgb_to_yiq(images: TensorLike) -> Tensor:
    """Return float RGB pixels in NTSC's colour space."""
    return _mixed(images, _YIQ)


def yiq_to_rgb(images: TensorLike) -> Tensor:
    """Undo `rgb_to_yiq`."""
    return _mixed(images, _FROM_YIQ)


def rgb_to_yuv(images: TensorLike) -> Tensor:
    """Return float RGB pixels in PAL's colour space."""
    return _mixed(images, _YUV)


def yuv_to_rgb(images: TensorLike) -> Tensor:
    """Undo `rgb_to_yuv`."""
    return _mixed(images, np.linalg.inv(_YUV))
