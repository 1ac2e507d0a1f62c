"""The geometry that convolution and pooling share, for any number of spatial dimensions.

Arrays here have their channels last: (batch, *space, channels).
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from dfgraph.ops.kit import Array, Dim, Dims, Kernel, dims, one_of, since_v2
from dfgraph.ops.nn.channels import (
    FORMATS_2D,
    FORMATS_3D,
    channel_axis,
    from_channels_last,
    to_channels_last,
)
from dfgraph.ops.nn.precision import Widening
from dfgraph_proto.limits import limits

PADDINGS = ("SAME", "VALID")

Ints = tuple[int, ...]
Pads = tuple[int, int]


class Axis(NamedTuple):
    """How a window moves along one spatial axis."""

    size: int
    taps: int
    stride: int
    dilation: int
    before: int
    after: int
    steps: int

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def tap(self, index: int) -> slice:
        """Select from the padded axis what one element of the window meets at each step."""
        start = index * self.dilation
        return slice(start, start + self.steps * self.stride, self.stride)

    def grouped(self, group: int) -> Axis:
        """Return the motion of a wider window that covers `group` steps at a time."""
        steps = math.ceil(self.steps / group)
        return self._replace(
            taps=self.span + (group - 1) * self.stride,
            stride=group * self.stride,
            dilation=1,
            after=self.after + (steps * group - self.steps) * self.stride,
            steps=steps,
        )


class Windows:
    """Every position of a window on inputs of one spatial shape."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        self.sizes = tuple([axis.size for axis in axes])
        self.steps = tuple([axis.steps for axis in axes])
        self.window = tuple([axis.taps for axis in axes])
        self.padded_sizes = tuple([axis.before + axis.size + axis.after for axis in axes])
        self.is_padded = self.padded_sizes != self.sizes
        self.is_dense = all(axis.stride == 1 for axis in axes)
        self.is_pointwise = self.is_dense and not self.is_padded and math.prod(self.window) == 1
        self.is_partition = not self.is_padded and all(
            a.span == a.taps == a.stride and a.steps * a.taps == a.size for a in axes
        )
        self.interior = (slice(None), *[slice(a.before, a.before + a.size) for a in axes])
        self.margins = [
            (*[slice(None)] * position, side)
            for position, axis in enumerate(axes, 1)
            for side, amount in (
                (slice(axis.before), axis.before),
                (slice(axis.before + axis.size, None), axis.after),
            )
            if amount
        ]

    def pad(self, x: Array, fill: Any = 0) -> Array:
        """Return `x` with its padding: `x` itself if there is none."""
        if not self.is_padded:
            return x
        padded = allocate((len(x), *self.padded_sizes, x.shape[-1]), x.dtype)
        for margin in self.margins:
            padded[margin] = fill
        padded[self.interior] = x
        return padded

    def padded_zeros(self, batch: int, channels: int, dtype: np.dtype[Any]) -> Array:
        """Return an array in which to gather the gradient of a padded input."""
        return zeros((batch, *self.padded_sizes, channels), dtype)

    def crop(self, padded: Array) -> Array:
        """Undo `pad`."""
        return np.ascontiguousarray(padded[self.interior])

    def patches(self, padded: Array) -> Array:
        """View a padded array as (batch, *steps, *window, channels). Patches may overlap."""
        batch, *space, channel = padded.strides
        pairs = list(zip(space, self.axes, strict=True))
        between = [stride * axis.stride for stride, axis in pairs]
        within = [stride * axis.dilation for stride, axis in pairs]
        shape = (len(padded), *self.steps, *self.window, padded.shape[-1])
        strides = (batch, *between, *within, channel)
        if padded.flags.c_contiguous and all(shape):  # Several times quicker to set up.
            return np.ndarray(shape, padded.dtype, padded, 0, strides)
        return as_strided(padded, shape, strides)

    def taps(self) -> Iterator[tuple[Any, ...]]:
        """Yield the index into `patches` of each element of the window, in row-major order."""
        for tap in itertools.product(*map(range, self.window)):
            yield (..., *tap, slice(None))

    def positions(self) -> Array:
        """Return `patches` of one channel of pixel numbers, counted row by row; padding is -1."""
        numbers = np.arange(math.prod(self.sizes)).reshape(1, *self.sizes, 1)
        return self.patches(self.pad(numbers, -1))

    @cached_property  # Tiles and bands are cached by the identity of their windows.
    def reversed(self) -> Windows | None:
        """The windows that lead from the output back to the input, if strides allow."""
        if not self.is_dense or any(max(a.before, a.after) >= a.span for a in self.axes):
            return None
        return Windows(
            [
                a._replace(
                    size=a.steps,
                    steps=a.size,
                    before=a.span - 1 - a.before,
                    after=a.span - 1 - a.after,
                )
                for a in self.axes
            ]
        )


def check_size(shape: Ints, dtype: np.dtype[Any]) -> None:
    limits.check("tensor_bytes", math.prod(shape) * dtype.itemsize, "a tensor")


def allocate(shape: Ints, dtype: np.dtype[Any]) -> Array:
    """Return an uninitialised array whose size a graph decides."""
    check_size(shape, dtype)
    return np.empty(shape, dtype)


def zeros(shape: Ints, dtype: np.dtype[Any]) -> Array:
    result = allocate(shape, dtype)
    result.fill(0)
    return result


def _place(size: int, taps: int, stride: int, dilation: int, pads: Pads | None) -> Axis:
    """Lay windows along one axis. `pads` is None for SAME padding."""
    if taps < 1:
        raise ValueError(f"a window must have a size of at least 1, got {taps}")
    span = (taps - 1) * dilation + 1
    if pads is None:
        steps = -(-size // stride)
        total = max((steps - 1) * stride + span - size, 0)
        return Axis(size, taps, stride, dilation, total // 2, total - total // 2, steps)
    room = size + sum(pads) - span + stride
    if room <= -stride:  # TensorFlow rounds towards zero, so a small shortfall gives no steps.
        raise ValueError(f"a window of {span} does not fit a padded input of {size + sum(pads)}")
    return Axis(size, taps, stride, dilation, *pads, max(room, 0) // stride)


@lru_cache(maxsize=1024)
def _windows(
    sizes: Ints, window: Ints, motion: tuple[tuple[int, int, Pads | None], ...]
) -> Windows:
    along = zip(sizes, window, motion, strict=True)
    return Windows([_place(size, taps, *move) for size, taps, move in along])


class Sliding(Widening):
    """An op that slides a window. It may declare `data_format`, and `dilations` or `rates`.

    `compute` sees the inputs listed in `images` with their channels last, whatever the format.
    """

    strides: tuple[int, ...]
    padding: str = one_of(PADDINGS)

    data_format = "NHWC"
    rank: ClassVar[int] = 4
    images: ClassVar[Ints] = (0,)
    returns_image: ClassVar[bool] = True
    parallel = True

    def __init__(self, attrs: Mapping[str, Any]) -> None:
        super().__init__(attrs)
        strides = self.spatial("strides", self.strides)
        gaps = "rates" if "rates" in attrs else "dilations"
        dilations = self.spatial(gaps, attrs.get(gaps, (1,) * self.rank))
        pads = self._pads(attrs.get("explicit_paddings", ()))
        self.motion = tuple(zip(strides, dilations, pads, strict=True))

    def spatial(self, name: str, values: Ints) -> Ints:
        """Return the spatial part of an attribute that has a positive number for each axis."""
        if len(values) != self.rank or min(values) < 1:
            raise ValueError(f"{name} must be {self.rank} positive numbers, got {list(values)}")
        return to_channels_last(values, self.data_format)[1:-1]

    def _pads(self, explicit: Ints) -> Sequence[Pads | None]:
        if self.padding != "EXPLICIT":
            if explicit:
                raise ValueError(f"explicit_paddings must be empty for {self.padding} padding")
            return [None if self.padding == "SAME" else (0, 0)] * (self.rank - 2)
        if len(explicit) != 2 * self.rank or min(explicit) < 0:
            raise ValueError(
                f"explicit_paddings must be {2 * self.rank} numbers, none negative, "
                f"got {list(explicit)}"
            )
        pairs = list(zip(explicit[::2], explicit[1::2], strict=True))
        batch, *space, channels = to_channels_last(pairs, self.data_format)
        if any(batch + channels):
            raise ValueError(f"batch and channels cannot be padded, got {list(explicit)}")
        return space

    def windows(self, shape: Ints, window: Ints) -> Windows:
        """Return the windows on a channels-last input of this shape."""
        return _windows(shape[1:-1], window, self.motion)

    def image_dims(self, shape: Dims, what: str = "input") -> dims.Ranked:
        """Return the shape of an input with its channels last."""
        return to_channels_last(dims.with_rank(shape, self.rank, what), self.data_format)

    def image_shape(self, sizes: Array, what: str) -> Ints:
        """Return the channels-last shape that a vector of sizes describes."""
        return to_channels_last(self.shape_in(sizes, what), self.data_format)

    def shape_in(self, sizes: Array, what: str) -> Ints:
        if sizes.shape != (self.rank,) or sizes.min() < 0:
            raise ValueError(f"{what} must be {self.rank} sizes, got {sizes.tolist()}")
        return tuple(sizes.tolist())

    def output_dims(self, image: dims.Ranked, window: Sequence[Dim], channels: Dim) -> Dims:
        """Return the static shape of the output, given that of the channels-last input."""
        along = zip(image[1:-1], window, self.motion, strict=True)
        steps = [_static_steps(size, taps, *move) for size, taps, move in along]
        return from_channels_last((image[0], *steps, channels), self.data_format)

    def check_attributes(self) -> None:
        """Refuse what a graph may hold but no run can do."""
        self.require_spatial("strides", "dilations", "rates")

    def require_spatial(self, *names: str) -> None:
        for name in names:
            values = getattr(self, name, (1, 1))
            if values[0] != 1 or values[channel_axis(self.data_format)] != 1:
                raise NotImplementedError(
                    f"{name} must be 1 for the batch and the channels, got {list(values)}"
                )

    def kernel(self) -> Kernel:
        self.check_attributes()
        compute, rank, images = super().kernel(), self.rank, self.images
        channels_first = channel_axis(self.data_format) == 1

        def slide(*inputs: Array) -> Any:
            for position in images:
                if inputs[position].ndim != rank:
                    dims.with_rank(inputs[position].shape, rank, f"input {position}")
            if not channels_first:
                return compute(*inputs)
            moved = [np.moveaxis(x, 1, -1) if i in images else x for i, x in enumerate(inputs)]
            result = compute(*moved)
            return np.moveaxis(result, -1, 1).copy() if self.returns_image else result

        return slide


class Planar(Sliding):
    data_format: str = one_of(FORMATS_2D, "NHWC")


class FreelyPadded(Planar):
    padding: str = one_of((*PADDINGS, "EXPLICIT"))
    explicit_paddings: tuple[int, ...] = since_v2(())


class Volumetric(Sliding):
    data_format: str = one_of(FORMATS_3D, "NDHWC")

    rank = 5


def _static_steps(size: Dim, taps: Dim, stride: int, dilation: int, pads: Pads | None) -> Dim:
    if size is None or (taps is None and pads is not None):
        return None
    axis = _place(size, 1 if taps is None else taps, stride, dilation, pads)
    if pads is not None and size + sum(pads) < axis.span:
        raise ValueError(
            f"Negative dimension size caused by subtracting {axis.span} from {size + sum(pads)}"
        )
    return axis.steps


def check_gradient(g: Array, batch: int, windows: Windows, channels: int) -> None:
    """Raise unless `g` has the shape of the forward op's output."""
    expected = (batch, *windows.steps, channels)
    if g.shape != expected:
        raise ValueError(
            f"the gradient must have shape {dims.show(expected)} (channels last), "
            f"got {dims.show(g.shape)}"
        )


def per_axis(value: Any, data_format: str | None, name: str, rank: int = 4) -> Ints:
    """Expand one number, or one for each spatial axis, to one for every axis."""
    values = (1,) if value is None else tuple(value) if np.iterable(value) else (value,)
    if len(values) == rank:
        return values
    if len(values) not in (1, rank - 2):
        raise ValueError(f"{name} must have length 1, {rank - 2} or {rank}, got {len(values)}")
    space = values * ((rank - 2) // len(values))
    return from_channels_last((1, *space, 1), data_format or "NHWC")


def padding_attrs(padding: Any) -> dict[str, Any]:
    """Return the attributes for "SAME", "VALID", or a pair of amounts for each axis."""
    if not isinstance(padding, list | tuple):
        return {"padding": padding}
    if any(np.shape(pair) != (2,) for pair in padding):
        raise ValueError(f"explicit padding must be a pair for each axis, got {padding}")
    return {"padding": "EXPLICIT", "explicit_paddings": [n for pair in padding for n in pair]}
