"""Values that are known before a run, which shape rules need for sizes and axes."""

from __future__ import annotations

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dfgraph.core import dims as dim_math
from dfgraph.core.arrays import as_array
from dfgraph.core.dims import Dim, Dims
from dfgraph.core.evaluation import try_kernel
from dfgraph.core.tensor import Tensor
from dfgraph_proto.tensors import Array

# Shape arithmetic is small and shallow. Anything else is left to the run.
_MAX_DEPTH = 40
_MAX_ELEMENTS = 1024
_MAX_UNSTORED_ELEMENTS = 1 << 16


class _Finding(NamedTuple):
    """What one search found. If it has gaps, a deeper search or a later one may find more."""

    value: Array | None
    depth: int
    refinements: int


_found: WeakKeyDictionary[Tensor, _Finding] = WeakKeyDictionary()


def constant_value(tensor: Tensor) -> Array | None:
    """Return the value of `tensor` if all of it is known without a run."""
    value = _partial_value(tensor, _MAX_DEPTH)
    return None if value is None or _has_gaps(value, tensor) else value


def constant_int(tensor: Tensor) -> int | None:
    """Return the value of a tensor that holds one integer, if it is known."""
    if dim_math.product(tensor.dims) not in (1, None):
        raise ValueError(f"{tensor.name} must be one integer, got {dim_math.show(tensor.dims)}")
    value = constant_value(tensor)
    return None if value is None else int(value.item())


def constant_ints(tensor: Tensor) -> tuple[int, ...] | None:
    """Return the elements of an integer tensor, flattened, if all are known."""
    value = constant_value(tensor)
    return None if value is None else tuple(value.ravel().tolist())


def partial_ints(tensor: Tensor) -> tuple[Dim, ...] | None:
    """Return the elements of an integer tensor with None for each unknown one.

    The result is None if even their number is unknown.
    """
    count = dim_math.product(tensor.dims)
    if count is not None and count > _MAX_ELEMENTS:
        return None
    value = _partial_value(tensor, _MAX_DEPTH)
    if value is not None:
        return tuple(value.ravel().tolist())
    return None if count is None else (None,) * count


def constant_dims(tensor: Tensor) -> Dims:
    """Return what is known of the shape that `tensor` holds. Negative sizes count as unknown."""
    sizes = partial_ints(tensor)
    if sizes is None or (tensor.dims == () and sizes[0] in (-1, None)):
        return None
    dim_math.check_rank(len(sizes))
    return tuple([None if size is None or size < 0 else size for size in sizes])


def _has_gaps(value: Array, tensor: Tensor) -> bool:
    return value.dtype.hasobject and tensor.dtype.is_integer


def _partial_value(tensor: Tensor, depth: int) -> Array | None:
    """Return the value, as an object array with None for the gaps if only part is known."""
    refinements = tensor.graph.refinements
    if earlier := _found.get(tensor):
        is_whole = earlier.value is not None and not _has_gaps(earlier.value, tensor)
        if is_whole or (earlier.depth >= depth and earlier.refinements == refinements):
            return earlier.value
    if depth == 0:
        return None
    value: Array | None = _evaluate(tensor, depth - 1)
    if value is not None:
        value = as_array(value)
        if not (_has_gaps(value, tensor) and None in value.ravel().tolist()):
            value = value.astype(tensor.dtype.numpy, copy=False)
    _found[tensor] = _Finding(value, depth, refinements)
    return value


def _is_inflated(tensor: Tensor) -> bool:
    """Whether a few stored bytes stand for a large value, which only a run should pay for."""
    stored, count = tensor.op.stored, dim_math.product(tensor.dims) or 0
    return stored is not None and count > _MAX_UNSTORED_ELEMENTS and count > stored.ByteSize()


def _evaluate(tensor: Tensor, depth: int) -> Any:
    operation = tensor.op
    spec = operation.spec
    if _is_inflated(tensor):
        return None
    if (value := spec.known_output(tensor.value_index, *operation.inputs)) is not None:
        return value
    sizes = [dim_math.product(each.dims) for each in (*operation.outputs, *operation.inputs)]
    if spec.stateful or not operation.inputs or tensor.dtype.is_handle:
        return None
    if any(size is None or size > _MAX_ELEMENTS for size in sizes):
        return None
    positions = range(len(operation.inputs))
    moved = (
        positions[spec.moves_elements_of]
        if isinstance(spec.moves_elements_of, slice)
        else spec.moves_elements_of
    )
    values = []
    for position, each in enumerate(operation.inputs):
        value = _partial_value(each, depth)
        if position in moved and each.dtype.is_integer and tensor.dtype.is_integer:
            value = np.full(each.dims or (), None) if value is None else value.astype(object)
        elif value is None or _has_gaps(value, each):
            return None
        values.append(value)
    results = try_kernel(spec, values)
    return None if results is None else results[tensor.value_index]
