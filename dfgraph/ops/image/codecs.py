"""Ops that decode and encode image files. A decoder goes by the content, whatever its name."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from dfgraph.ops.image import bitmaps, jpeg, png
from dfgraph.ops.kit import (
    Array,
    Dims,
    DType,
    DTypeLike,
    Kernel,
    Op,
    Tensor,
    TensorLike,
    apply,
    constant_dims,
    dims,
    dtypes,
    index_type,
    no_gradient,
    one_of,
    op,
)

_CHANNELS = (0, 1, 2, 3, 4)
_DEPTHS = frozenset({dtypes.uint8, dtypes.uint16})


@contextmanager
def _reading(contents: Array) -> Iterator[bytes]:
    """Yield the one file in `contents`, and turn what a damaged one raises into `ValueError`."""
    dims.with_rank(contents.shape, 0, "contents")
    try:
        yield contents.item()
    except (EOFError, IndexError, OSError, SyntaxError, struct.error, zlib.error) as error:
        raise ValueError(f"the image cannot be decoded: {error}") from None


def _converted(pixels: Array, dtype: DType) -> Array:
    """Rescale uint8 or uint16 pixels to the full range of `dtype`."""
    if dtype is dtypes.float32:
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    if pixels.dtype == dtype.numpy:
        return pixels
    return pixels * np.uint16(257) if dtype is dtypes.uint16 else (pixels >> 8).astype(np.uint8)


class Decoding(Op):
    allocates_outputs = True
    grad = no_gradient

    def decode(self, contents: Array, channels: int, all_frames: bool = True) -> Array:
        """Return an image, or for a GIF its frames."""
        with _reading(contents) as data:
            if data.startswith(b"\xff\xd8\xff"):
                pixels = jpeg.decode(data, channels, self.jpeg_settings())
            elif data.startswith(png.SIGNATURE):
                pixels = png.decode(data, channels, self.output_dtypes[0] is not dtypes.uint8)
            elif data.startswith(b"BM"):
                pixels = bitmaps.decode_bmp(data, channels)
            elif not data.startswith(b"GIF8"):
                raise ValueError(f"expected a JPEG, PNG, GIF or BMP file, got {data[:16]!r}")
            elif channels in (0, 3):
                pixels = bitmaps.decode_gif(data, all_frames)
            else:
                raise ValueError(f"a GIF is decoded to 0 or 3 channels, got {channels}")
        return _converted(pixels, self.output_dtypes[0])

    def jpeg_settings(self) -> jpeg.Settings:
        return jpeg.Settings()


class DecodingStill(Decoding):
    channels: int = one_of(_CHANNELS, 0)

    def infer_shape(self, contents: Tensor, *_: Tensor) -> Dims:
        dims.with_rank(contents.dims, 0, "contents")
        return (None, None, self.channels or None)

    def kernel(self) -> Kernel:
        return self.still

    def still(self, contents: Array) -> Array:
        pixels = self.decode(contents, self.channels)
        if pixels.ndim == 4 and len(pixels) != 1:
            raise ValueError(f"got a GIF of {len(pixels)} frames: use decode_gif or decode_image")
        return pixels.reshape(pixels.shape[-3:])


@op("DecodePng", inputs="contents:string", outputs="image:dtype")
class DecodePng(DecodingStill):
    dtype: DType = one_of(_DEPTHS, dtypes.uint8)


@op("DecodeBmp", inputs="contents:string", outputs="image:uint8")
class DecodeBmp(DecodingStill):
    pass


@op("DecodeJpeg", inputs="contents:string", outputs="image:uint8")
class DecodeJpeg(DecodingStill):
    ratio: int = one_of((1, 2, 4, 8), 1)
    fancy_upscaling: bool = True
    try_recover_truncated: bool = False
    acceptable_fraction: float = 1.0
    dct_method: str = one_of(("", "INTEGER_FAST", "INTEGER_ACCURATE"), "")

    def jpeg_settings(self) -> jpeg.Settings:
        recovers = self.try_recover_truncated
        if self.acceptable_fraction < 1 and not recovers:
            raise NotImplementedError("acceptable_fraction below 1 needs try_recover_truncated")
        return jpeg.Settings(self.ratio, self.fancy_upscaling, recovers, self.dct_method)


@op("DecodeAndCropJpeg", inputs="contents:string crop_window:int32", outputs="image:uint8")
class DecodeAndCropJpeg(DecodeJpeg):
    def infer_shape(self, contents: Tensor, *window: Tensor) -> Dims:
        dims.with_rank(contents.dims, 0, "contents")
        dims.merge(window[0].dims, (4,))
        return (*dims.with_rank(constant_dims(window[0]), 4)[2:], self.channels or None)

    def kernel(self) -> Kernel:
        def crop(contents: Array, window: Array) -> Array:
            dims.merge(window.shape, (4,))
            top, left, height, width = window.tolist()
            pixels = self.still(contents)
            part = pixels[top : top + height, left : left + width]
            if min(top, left) < 0 or not part.size or part.shape[:2] != (height, width):
                raise ValueError(
                    f"crop_window {window.tolist()} is outside an image of {list(pixels.shape)}"
                )
            return part.copy()

        return crop


@op("DecodeGif", inputs="contents:string", outputs="image:uint8")
class DecodeGif(Decoding):
    def infer_shape(self, contents: Tensor) -> Dims:
        dims.with_rank(contents.dims, 0, "contents")
        return (None, None, None, 3)

    def kernel(self) -> Kernel:
        return lambda contents: np.array(self.decode(contents, 3), copy=None, ndmin=4)


@op("DecodeImage", inputs="contents:string", outputs="image:dtype")
class DecodeImage(Decoding):
    channels: int = one_of(_CHANNELS, 0)
    dtype: DType = one_of(_DEPTHS | {dtypes.float32}, dtypes.uint8)
    expand_animations: bool = True

    def infer_shape(self, contents: Tensor) -> Dims:
        dims.with_rank(contents.dims, 0, "contents")
        return None if self.expand_animations else (None, None, self.channels or None)

    def kernel(self) -> Kernel:
        def decode(contents: Array) -> Array:
            pixels = self.decode(contents, self.channels, self.expand_animations)
            return pixels if self.expand_animations else pixels.reshape(pixels.shape[-3:])

        return decode


@op("ExtractJpegShape", inputs="contents:string", outputs="image_shape:output_type")
class ExtractJpegShape(Op):
    output_type: DType = index_type()

    def infer_shape(self, contents: Tensor) -> Dims:
        dims.with_rank(contents.dims, 0, "contents")
        return (3,)

    def kernel(self) -> Kernel:
        def measure(contents: Array) -> Array:
            with _reading(contents) as data:
                return np.array(jpeg.shape_of(data), self.output_type.numpy)

        return measure


@op("EncodePng", inputs="image:T", outputs="contents:string")
class EncodePng(Op):
    compression: int = one_of(range(-1, 10), -1)
    T: DType = one_of(_DEPTHS, dtypes.uint8)

    def infer_shape(self, image: Tensor) -> Dims:
        shape = dims.at_least_rank(image.dims, 3, "image")
        return None if shape is None else shape[:-3]

    def kernel(self) -> Kernel:
        def encode(images: Array) -> Array:
            dims.at_least_rank(images.shape, 3, "image")
            files = np.empty(images.shape[:-3], object)
            for index in np.ndindex(files.shape):
                files[index] = png.encode(images[index], self.compression)
            return files

        return encode


@op("EncodeJpeg", inputs="image:uint8", outputs="contents:string")
class EncodeJpeg(Op):
    format: str = one_of(("", "grayscale", "rgb"), "")
    quality: int = 95
    progressive: bool = False
    optimize_size: bool = False
    chroma_downsampling: bool = True
    density_unit: str = one_of(("in", "cm"), "in")
    x_density: int = 300
    y_density: int = 300
    xmp_metadata: bytes = b""

    def infer_shape(self, image: Tensor) -> Dims:
        dims.with_rank(image.dims, 3, "image")
        return ()

    def kernel(self) -> Kernel:
        def encode(image: Array) -> Array:
            dims.merge(image.shape, (None, None, {"grayscale": 1, "rgb": 3}.get(self.format)))
            data = jpeg.encode(
                image,
                quality=self.quality,
                progressive=self.progressive,
                optimize=self.optimize_size,
                subsampling="4:2:0" if self.chroma_downsampling else "4:4:4",
                xmp=self.xmp_metadata,
            )
            data = jpeg.with_density(data, self.density_unit, self.x_density, self.y_density)
            return np.array(data, object)

        return encode


@op("EncodeJpegVariableQuality", inputs="images:uint8 quality:int32", outputs="contents:string")
class EncodeJpegVariableQuality(Op):
    def infer_shape(self, images: Tensor, quality: Tensor) -> Dims:
        dims.with_rank(images.dims, 3, "images")
        return dims.with_rank(quality.dims, 0, "quality")

    def kernel(self) -> Kernel:
        return lambda image, quality: EncodeJpeg.of(quality=quality.item()).shared_kernel(image)


def decode_jpeg(
    contents: TensorLike,
    channels: int | None = 0,
    ratio: int | None = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """Return the uint8 pixels of a JPEG file, at one `ratio`th of its size."""
    attrs = jpeg.Settings(ratio or 1, fancy_upscaling, try_recover_truncated, dct_method)._asdict()
    attrs |= {"channels": channels, "acceptable_fraction": acceptable_fraction}
    return apply(DecodeJpeg, contents, name=name, **attrs)


def decode_and_crop_jpeg(
    contents: TensorLike,
    crop_window: TensorLike,
    channels: int | None = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """Return the part `[top, left, height, width]` of a JPEG file."""
    attrs = jpeg.Settings(ratio, fancy_upscaling, try_recover_truncated, dct_method)._asdict()
    attrs |= {"channels": channels, "acceptable_fraction": acceptable_fraction}
    return apply(DecodeAndCropJpeg, contents, crop_window, name=name, **attrs)


def decode_png(
    contents: TensorLike,
    channels: int | None = 0,
    dtype: DTypeLike = dtypes.uint8,
    name: str | None = None,
) -> Tensor:
    """Return the pixels of a PNG file, as uint8 or uint16."""
    return apply(DecodePng, contents, channels=channels, dtype=dtype, name=name)


def decode_bmp(contents: TensorLike, channels: int | None = 0, name: str | None = None) -> Tensor:
    """Return the uint8 pixels of a BMP file."""
    return apply(DecodeBmp, contents, channels=channels, name=name)


def decode_gif(contents: TensorLike, name: str | None = None) -> Tensor:
    """Return the frames of a GIF file, as uint8 `[frames, height, width, 3]`."""
    return apply(DecodeGif, contents, name=name)


def extract_jpeg_shape(
    contents: TensorLike, output_type: DTypeLike = dtypes.int32, name: str | None = None
) -> Tensor:
    """Return the height, width and channels of a JPEG file without decoding it."""
    return apply(ExtractJpegShape, contents, output_type=output_type, name=name)


def encode_png(image: TensorLike, compression: int = -1, name: str | None = None) -> Tensor:
    """Return a uint8 or uint16 image of 1 to 4 channels as a PNG file."""
    return apply(EncodePng, image, compression=compression, name=name)


def encode_jpeg(
    image: TensorLike,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """Return a grey or RGB uint8 image as a JPEG file."""
    return apply(
        EncodeJpeg,
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )
