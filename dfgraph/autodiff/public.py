"""`tf.gradients` and `tf.hessians`."""

from __future__ import annotations

import enum
from typing import Any

from dfgraph.autodiff.sums import Gradient, Sums
from dfgraph.autodiff.walk import Walk, is_differentiable
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.nest import as_list
from dfgraph.core.operators import Operand
from dfgraph.ops.array import concat, fill, reshape, shape, size, zeros, zeros_like
from dfgraph.ops.basic import constant, identity
from dfgraph.ops.flow.looping import while_loop
from dfgraph.ops.kit import Tensor, convert_to_tensor, dims, dtypes, name_scope


class UnconnectedGradients(enum.Enum):
    """What `gradients` gives for an `x` that the `ys` do not depend on."""

    NONE = "none"
    ZERO = "zero"


class AggregationMethod:
    """Ways to add up gradients. All give the same sum here."""

    ADD_N = DEFAULT = 0
    EXPERIMENTAL_TREE = 1
    EXPERIMENTAL_ACCUMULATE_N = 2


def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
    stop_gradients: Any = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Any]:
    """Return the gradient of the sum of `ys` by each of `xs`, or None where there is none.

    `grad_ys` weighs the `ys`, and `stop_gradients` are held constant. The arguments on gating
    and aggregation change no result: an optimizer's updates wait for all their gradients.
    """
    as_zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
    ys, xs = as_list(ys), as_list(xs)
    grad_ys = [None] * len(ys) if grad_ys is None else as_list(grad_ys)
    if len(grad_ys) != len(ys):
        raise ValueError(f"Passed {len(grad_ys)} grad_ys for {len(ys)} ys")
    with name_scope(name, "gradients", [*ys, *xs]):
        targets, sources = list(map(convert_to_tensor, ys)), list(map(_source, xs))
        stops = set(map(_source, [] if stop_gradients is None else as_list(stop_gradients)))
        sums = Sums()
        for y, weight in zip(targets, grad_ys, strict=True):
            if is_differentiable(y):
                sums.add(y, _seed(y, weight))
        Walk(targets, sources, stops, colocate_gradients_with_ops).run(sums, targets)
        found = map(sums.total, sources)
        return [
            zeros_like(x) if g is None and as_zeros else g for x, g in zip(xs, found, strict=True)
        ]


def _source(x: Any) -> Tensor:
    """A variable is differentiated at its storage, which every read of it starts from."""
    if isinstance(x, Operand) and not isinstance(x, Tensor | IndexedSlices):
        source: Tensor = x.op.outputs[0]  # type: ignore[attr-defined]
        return source
    return convert_to_tensor(x)


def _seed(y: Tensor, weight: Any) -> Gradient:
    if isinstance(weight, IndexedSlices):
        return weight
    if weight is not None:
        seed = convert_to_tensor(weight, None if isinstance(weight, Operand) else y.dtype)
        if seed.dtype.base_dtype is not y.dtype.base_dtype and y.dtype is not dtypes.resource:
            raise TypeError(f"The gradient given for {y} has type {seed.dtype.name}.")
        # A new node, since libraries that recompute make each result wait for the weight.
        return identity(seed, "grad_ys_0")
    if y.dtype.is_complex:
        raise TypeError(f"Gradients of complex tensors must set grad_ys: {y}")
    return fill(shape(y), constant(1, y.dtype, name="grad_ys_0"))


def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: int | None = None,
) -> list[Tensor]:
    """Return the second derivatives of the sum of `ys` by each `x`, shaped as `x` twice over."""
    xs = as_list(xs)
    with name_scope(name, "hessians", xs):
        return list(map(_jacobian, gradients(ys, xs, unconnected_gradients="zero"), xs))


def _jacobian(y: Tensor, x: Any) -> Tensor:
    flat, count = reshape(y, [-1]), size(x)

    def add_row(index: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        (row,) = gradients(flat[index], x, unconnected_gradients="zero")
        return index + 1, concat([rows, reshape(row, [-1])], 0)

    start = (0, zeros([0], y.dtype))
    _, rows = while_loop(lambda index, rows: index < count, add_row, start, [(), (None,)])
    jacobian = reshape(rows, concat([shape(x), shape(x)], 0))
    jacobian.dims = dims.merge(jacobian.dims, None if y.dims is None else y.dims + y.dims)
    return jacobian
