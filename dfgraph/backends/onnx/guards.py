"""Extra outputs of a session's models, which are finite unless a row has left TensorFlow's meaning.

Rows do not check shapes, and a few treat NaN in another way. If a guard fails, NumPy runs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from dfgraph.backends.onnx.assertions import channel_means
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.graph import Wire
from dfgraph.backends.onnx.rows.products import axis_letters
from dfgraph.core import dtypes
from dfgraph.runtime.ir import PlanNode

Guard = Callable[..., Iterator[Wire]]
"""Takes the builder, the node, its first output and its inputs."""


def _holds(out: OnnxBuilder, truths: Wire) -> Wire:
    return out.add("Log", out.cast(truths, dtypes.float32))


def _same(out: OnnxBuilder, a: Wire, b: Wire) -> Iterator[Wire]:
    if a is not b:
        yield _holds(out, out.add("Equal", a, b))


def is_needless(guard: Wire) -> bool:
    """Whether cleaning has left a guard that compares some sizes with themselves."""
    while node := guard.made_by("Log", "Cast"):
        guard = node.inputs[0]
    test = guard.made_by("Equal")
    return test is not None and test.inputs[0] is test.inputs[1]


def _finite_images(out: OnnxBuilder, node: PlanNode, y: Wire, x: Wire, *_: Wire) -> Iterator[Wire]:
    yield channel_means(out, node, x)


def _one_shape(out: OnnxBuilder, node: PlanNode, y: Wire, x: Wire, *rest: Wire) -> Iterator[Wire]:
    for other in rest:
        yield from _same(out, out.shape(x), out.shape(other))


def _one_batch(out: OnnxBuilder, node: PlanNode, y: Wire, a: Wire, b: Wire) -> Iterator[Wire]:
    yield from _same(out, out.shape(a, 0, -2), out.shape(b, 0, -2))


def _as_asked(out: OnnxBuilder, node: PlanNode, y: Wire, sizes: Wire, *_: Wire) -> Iterator[Wire]:
    yield from _same(out, out.shape(y), out.int64(sizes))


def _reshaped(out: OnnxBuilder, node: PlanNode, y: Wire, x: Wire, shape: Wire) -> Iterator[Wire]:
    if shape.constant is None:  # Cleaning may put -1 in the place of a computed size.
        asked = out.int64(shape)
        is_free, is_met = out.add("Equal", asked, -1), out.add("Equal", asked, out.shape(y))
        yield _holds(out, out.add("Or", is_free, is_met))


def _letters_agree(out: OnnxBuilder, node: PlanNode, y: Wire, *inputs: Wire) -> Iterator[Wire]:
    sizes: dict[str, Wire] = {}
    terms = node.spec.attrs["equation"].replace(" ", "").partition("->")[0].split(",")
    for term, x in zip(terms, inputs, strict=True):
        for axis, letter in enumerate(axis_letters(term, x.rank)):
            if letter != ".":
                size = out.shape(x, axis, axis + 1)
                yield from _same(out, sizes.setdefault(letter, size), size)


GUARDS: dict[str, Guard] = {
    "AddN": _one_shape,
    "BatchMatMul": _one_batch,
    "Conv2DBackpropInput": _as_asked,
    "Einsum": _letters_agree,
    "MaxPool": _finite_images,
    "MaxPool3D": _finite_images,
    "Reshape": _reshaped,
    "ResizeBilinear": _finite_images,
    "Select": _one_shape,
}
