"""What the nodes behind a term tell of its values, so that rows can leave out needless care."""

from __future__ import annotations

from collections.abc import Callable, Collection

from dfgraph.backends.onnx import facts
from dfgraph.backends.onnx.rows.kit import Term, Wire, dtypes
from dfgraph.core.traversal import reachable

_MOVES = ("Expand", "Gather", "Reshape", "Slice", "Squeeze", "Tile", "Transpose", "Unsqueeze")
_PLACES = ("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape")
_NEVER_NEGATIVE = (*_PLACES, "Abs", "Relu", "Sigmoid", "Softmax")
_KEEP_NAN = ("Add", "LogSoftmax", "Mul", "Relu", "Resize", "Sigmoid", "Slice", "Softmax")


def _origins(x: Term) -> list[Wire]:
    """Return the wires whose values were only moved here, or cast to int32 or int64."""

    def sources(wire: Wire) -> list[Wire]:
        node = wire.made_by("Cast", "Concat", *_MOVES)
        if not node or (node.type == "Cast" and wire.dtype not in (dtypes.int32, dtypes.int64)):
            return []
        return node.inputs if node.type == "Concat" else node.inputs[:1]

    return [each for each in reachable([x.wire], sources) if not sources(each)]


def is_never_negative(x: Term) -> bool:
    def holds(wire: Wire) -> object:
        if wire.constant is not None:
            return (wire.constant >= 0).all()
        is_place = (node := wire.made_by("TopK")) and wire is node.outputs[1]
        return is_place or wire.dtype is dtypes.bool or wire.made_by(*_NEVER_NEGATIVE)

    return all(map(holds, _origins(x)))


def is_small(x: Term) -> bool:
    """Whether these integers are flags, bytes or sizes, of which no sum comes near 2**53."""
    return holds_sizes(x) or all(each.dtype.size <= 2 for each in _origins(x))


def holds_sizes(x: Term) -> bool:
    """Whether it is made of tensors' shapes, some of whose sizes may be constants."""
    others = [x for x in _origins(x) if x.constant is None or (abs(x.constant) >= 2**31).any()]
    return bool(others) and all(each.made_by("Shape") for each in others)


def _along(
    x: Term, axis: int, through: Collection[str], holds: Callable[[Wire, int], object]
) -> bool:
    """Follow an axis back through some ops, and return whether every path ends where `holds`."""

    def sources(place: tuple[Wire, int]) -> list[tuple[Wire, int]]:
        wire, axis = place
        if holds(wire, axis) or not (node := wire.made_by("Transpose", *through)):
            return []
        if node.type == "Transpose":
            perm = node.attrs["perm"]
            return [(node.inputs[0], perm[axis] - len(perm))] if -axis <= len(perm) else []
        given = node.inputs if node.type in facts.ELEMENTWISE else node.inputs[:1]
        return [(each, axis) for each in given if each and each.constant is None]

    if not x.dims:
        return False
    start = x.wire, axis % x.rank - x.rank  # Broadcasting aligns the last axes.
    return all(holds(*each) or sources(each) for each in reachable([start], sources))


def is_never_empty(x: Term, axis: int) -> bool:
    """Whether an axis has a known size other than 0, or is the height or width of a feature map."""

    def holds(wire: Wire, axis: int) -> object:
        if wire.dims is not None and (-axis > wire.rank or wire.dims[axis]):
            return True
        node = wire.made_by("Conv")  # ONNX Runtime fails where no window fits.
        return node and -axis <= len(node.attrs["strides"])

    return _along(x, axis, {*facts.ELEMENTWISE, "BatchNormalization"}, holds)


def shares_nan(x: Term, axis: int) -> bool:
    """Whether an axis has a layer's channels, of which a NaN reaches all or none."""

    def holds(wire: Wire, axis: int) -> object:
        if node := wire.made_by("Conv", "ConvTranspose"):
            return node.attrs.get("group", 1) == 1 and wire.dims and axis == 1 - wire.rank
        if node := wire.made_by("MatMul"):
            return axis == -1 and node.inputs[1].constant is not None
        return axis == -1 and wire.made_by("Softmax")

    return _along(x, axis, _KEEP_NAN, holds)
