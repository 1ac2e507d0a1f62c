"""`cond`, built from `Switch` and `Merge`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from dfgraph.core import nest
from dfgraph.core.composites import IndexedSlices
from dfgraph.ops.basic import identity
from dfgraph.ops.flow.carried import converted, rebuilt, tensors_of
from dfgraph.ops.flow.frames import Merge, switch
from dfgraph.ops.flow.regions import Branch
from dfgraph.ops.kit import (
    DType,
    Operation,
    Tensor,
    TensorLike,
    apply,
    convert_to_tensor,
    dtypes,
    name_scope,
)

BranchFunction = Callable[[], Any]


def cond(
    pred: TensorLike,
    true_fn: BranchFunction | None = None,
    false_fn: BranchFunction | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: BranchFunction | None = None,
    fn2: BranchFunction | None = None,
) -> Any:
    """Return `true_fn()` if `pred`, else `false_fn()`. A run computes only the branch taken.

    Unless `strict`, a list of one result is unpacked.
    """
    if (true_fn and fn1) or (false_fn and fn2):
        raise TypeError("fn1 and fn2 are other names for true_fn and false_fn; give each once.")
    true_fn, false_fn = true_fn or fn1, false_fn or fn2
    if not (callable(true_fn) and callable(false_fn)):
        raise TypeError("true_fn and false_fn must be callable, as in `lambda: x + 1`.")
    if isinstance(pred, bool):
        raise TypeError("pred must not be a Python bool; use a plain `if`.")
    with name_scope(name, "cond", [pred]):
        pred = convert_to_tensor(pred, dtypes.bool)
        if pred.rank:
            pred = apply("Squeeze", pred)
        if_false, if_true = switch(pred, pred)
        pivots = identity(if_true, "switch_t"), identity(if_false, "switch_f")
        pred = identity(pred, "pred_id")
        branches = Branch(pred, True, pivots[0]), Branch(pred, False, pivots[1])
        first, firsts = _build(branches[0], true_fn, strict)
        second, seconds = _build(branches[1], false_fn, strict)
        try:
            nest.assert_same_structure(first, second, check_types=strict)
        except ValueError as error:
            raise ValueError(
                f"Incompatible return values of true_fn and false_fn. {error}"
            ) from None
        if _index_types(first) != _index_types(second):
            first, firsts = _build(branches[0], lambda: _with_int64_indices(first), True)
            second, seconds = _build(branches[1], lambda: _with_int64_indices(second), True)
        types = [[tensor.dtype.base_dtype.name for tensor in side] for side in (firsts, seconds)]
        if types[0] != types[1]:
            raise ValueError(
                f"Outputs of true_fn and false_fn must have the same type: {types[0]}, {types[1]}"
            )
        return rebuilt(first, [apply(Merge, pair) for pair in zip(seconds, firsts, strict=True)])


def _index_types(result: Any) -> list[DType]:
    return [each.indices.dtype for each in nest.flatten(result) if isinstance(each, IndexedSlices)]


def _with_int64_indices(result: Any) -> Any:
    def widened(leaf: Any) -> Any:
        if not isinstance(leaf, IndexedSlices):
            return leaf
        indices = apply("Cast", leaf.indices, DstT=dtypes.int64)
        return IndexedSlices(leaf.values, indices, leaf.dense_shape)

    return nest.map_structure(widened, result)


def _build(branch: Branch, function: BranchFunction, strict: bool) -> tuple[Any, list[Tensor]]:
    """Return what `function` gives within `branch`, and its tensors."""

    def as_result(leaf: Any) -> Any:
        if isinstance(leaf, Operation):
            with branch.graph.control_dependencies([leaf]):
                return identity(branch.taken, "control_dependency")
        return None if leaf is None else converted(leaf)

    with branch.inside():
        result = function()
        if result is None:
            raise ValueError(
                f"{'true_fn' if branch.side else 'false_fn'} must have a return value."
            )
        if not strict and isinstance(result, list | tuple) and len(result) == 1:
            (result,) = result
        result = nest.map_structure(as_result, result)
        return result, list(map(branch.visible, tensors_of(result)))
