"""What convolution and pooling share. ONNX has its channels first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dfgraph.backends.onnx.rows.kit import OnnxBuilder, Refusal, Wire, require
from dfgraph.ops.nn.channels import channel_axis
from dfgraph.ops.nn.windows import Sliding


def channels_first(out: OnnxBuilder, x: Wire, data_format: str) -> Wire:
    rank = len(data_format)
    is_first = channel_axis(data_format) == 1
    return x if is_first else out.transpose(x, [0, rank - 1, *range(1, rank - 1)])


def in_format(out: OnnxBuilder, x: Wire, data_format: str) -> Wire:
    """Undo `channels_first`."""
    is_first = channel_axis(data_format) == 1
    return x if is_first else out.transpose(x, [0, *range(2, len(data_format)), 1])


def sizes_of(x: Wire, rank: int) -> Sequence[int | None]:
    """Return what is known of the spatial sizes of a wire that has its channels first."""
    return [None] * (rank - 2) if x.dims is None else x.dims[2:]


def static_pads(
    spec: Sliding, sizes: Sequence[int | None], window: Sequence[int]
) -> list[int] | None:
    """Return the padding before each axis and then after each, unless a run's sizes decide it."""
    before, after = [], []
    for size, taps, (stride, dilation, pads) in zip(sizes, window, spec.motion, strict=True):
        if pads is None:
            if size is None and min(stride, taps) > 1:
                return None
            total = max((taps - 1) * dilation - ((size or 1) - 1) % stride, 0)
            pads = total // 2, total - total // 2
        before.append(pads[0])
        after.append(pads[1])
    return before + after


def same_padding(out: OnnxBuilder, spec: Sliding, sizes: Wire, window: Sequence[int]) -> Wire:
    """Compute how much SAME padding adds to each spatial axis, on both sides together."""
    strides, dilations, _ = zip(*spec.motion, strict=True)
    reach = [(taps - 1) * gap for taps, gap in zip(window, dilations, strict=True)]
    beyond_last_step = out.add("Mod", out.add("Sub", sizes, 1), strides)
    return out.add("Max", out.add("Sub", reach, beyond_last_step), 0)


def slide(
    out: OnnxBuilder, spec: Sliding, x: Wire, window: Sequence[int], fill: Any
) -> tuple[Wire, dict[str, Any]]:
    """Return the input and the attributes for an ONNX op that has the windows of `spec`.

    `fill` is a value that the op ignores, for padding that attributes cannot say, or else None.
    """
    try:
        spec.check_attributes()
    except NotImplementedError as error:
        raise Refusal(str(error)) from None
    x = channels_first(out, x, spec.data_format)
    strides, dilations, _ = zip(*spec.motion, strict=True)
    attrs: dict[str, Any] = {"kernel_shape": window, "strides": strides}
    if is_dilated := max(dilations) > 1:
        attrs["dilations"] = dilations
    if (pads := static_pads(spec, sizes_of(x, spec.rank), window)) is not None:
        return x, attrs | {"pads": pads}
    # ONNX Runtime's own SAME padding is right only where the windows leave no gaps.
    if not is_dilated and all(taps >= step for taps, step in zip(window, strides, strict=True)):
        return x, attrs | {"auto_pad": "SAME_UPPER"}
    require(fill is not None, "its padding depends on sizes that are unknown")
    total = same_padding(out, spec, out.shape(x, 2), window)
    before = out.add("Div", total, 2)
    amounts = out.add("Concat", [0, 0], before, [0, 0], out.add("Sub", total, before), axis=0)
    return out.add("Pad", x, amounts, fill), attrs
