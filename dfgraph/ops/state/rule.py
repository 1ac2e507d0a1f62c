"""What the update rules of optimizers share. One rule gives up to four op types."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from dfgraph.core import workers
from dfgraph.ops.array.gathering import check_indices
from dfgraph.ops.array.rows import distinct_rounds
from dfgraph.ops.kit import Array, Dims, DType, Kernel, Tensor, dims, dtypes, one_of, op
from dfgraph.ops.state.assignment import Update, check_same_shape
from dfgraph.ops.state.storage import stored_dims
from dfgraph.ops.state.variable_storage import VariableStorage

# A rule makes many passes over its arrays, so it gets them in pieces that stay in the cache.
_PIECE_BYTES = 1 << 17

Applier = Callable[[list[Array], Sequence[Array]], None]
"""Given the variables' arrays and the other inputs, updates the former."""


class Rule(Update):
    """An elementwise update of a variable and its slots from a gradient and some scalars."""

    T: DType = one_of(dtypes.INEXACT)
    use_locking: bool = False

    variable_count: ClassVar[int]
    gradient_position: ClassVar[int]
    parallel = True

    def coefficients(self, *scalars: Any, **_: Any) -> Sequence[Any]:
        """Turn the scalar inputs into those that `update` takes, once in each run."""
        return scalars

    def update(self, *args: Any, **_: Any) -> None:
        """Given `(*variables, grad, *coefficients)`, change the variables in place."""
        raise NotImplementedError

    def update_whole(self, arrays: list[Array], factors: Sequence[Any]) -> None:
        """Call `update` on pieces of the flat variables and gradient."""
        size, piece = arrays[0].size, _PIECE_BYTES // arrays[0].itemsize
        if size <= piece:
            return self.update(*arrays, *factors)
        # Threads need long pieces, or they spend their time handing over the GIL.
        shares = workers.threads_for(size)
        rounds = math.ceil(size / shares / (piece if shares == 1 else 4 * piece))
        pieces = workers.cut(size, shares * rounds)
        return workers.parallel_for(
            lambda some: self.update(*[x[some] for x in arrays], *factors), pieces
        )

    def common_shape(self, shapes: Sequence[Dims]) -> Dims:
        """Return the variable's shape, given that of every input."""
        common = shapes[0]
        for position, (arg, shape) in enumerate(zip(self.signature.inputs, shapes, strict=True)):
            if position < self.variable_count or position == self.gradient_position:
                common = check_same_shape(common, shape, arg.name)
            elif arg.name != "indices":
                dims.with_rank(shape, 0, arg.name)
        return common

    def infer_shape(self, *inputs: Tensor) -> Dims | list[Dims]:
        shapes = [stored_dims(each, self.T) for each in inputs]
        return self.outputs_of_shape(self.common_shape(shapes))

    def applier(self) -> Applier:
        gradient_at = self.gradient_position - self.variable_count

        def apply_to(variables: list[Array], operands: Sequence[Array]) -> None:
            scalars = [each[()] for each in operands]
            del scalars[gradient_at]
            arrays = [*variables, operands[gradient_at]]
            if len({each.shape for each in arrays}) > 1 or any(each.ndim for each in scalars):
                self.common_shape([each.shape for each in (*variables, *operands)])
            self.update_whole([each.ravel() for each in arrays], self.coefficients(*scalars))

        return apply_to

    def kernel(self) -> Kernel:
        count, apply_to = self.variable_count, self.applier()

        def locked(*inputs: Any) -> VariableStorage:
            storages: Sequence[VariableStorage] = inputs[:count]
            # Taken in one order everywhere, so that two updates cannot wait for each other.
            locks = sorted([storage.lock for storage in storages], key=id)
            for lock in locks:
                lock.acquire()
            try:
                apply_to([storage.writable() for storage in storages], inputs[count:])
            finally:
                for lock in locks:
                    lock.release()
            return storages[0]

        return locked


class SparseRule(Rule):
    """A rule for the rows in `indices`, which follows the gradient. Repeats apply in turn."""

    Tindices: DType = one_of(dtypes.INDEX)

    def common_shape(self, shapes: Sequence[Dims]) -> Dims:
        at = self.gradient_position
        dims.at_least_rank(shapes[0], 1, "var")
        (count,) = dims.with_rank(shapes[at + 1], 1, "indices")
        grad = dims.at_least_rank(shapes[at], 1, "grad")
        if grad is not None:
            dims.merge_dim(count, grad[0], "the lengths of indices and grad")
            grad = (None, *grad[1:])
        return super().common_shape([*shapes[:at], grad, *shapes[at + 1 :]])

    def applier(self) -> Applier:
        at = self.gradient_position - self.variable_count

        def apply_to(variables: list[Array], operands: Sequence[Array]) -> None:
            self.common_shape([each.shape for each in (*variables, *operands)])
            grad, indices = operands[at : at + 2]
            check_indices(indices, len(variables[0]))
            factors = self.coefficients(*[x[()] for x in (*operands[:at], *operands[at + 2 :])])
            for positions in distinct_rounds(indices):
                rows = indices[positions]
                parts = [each.take(rows, 0) for each in variables]
                self.update(*parts, grad[positions], *factors)
                for variable, part in zip(variables, parts, strict=True):
                    variable[rows] = part

        return apply_to


def rule(
    variables: str, operands: str, *, sparse: bool = True, refs: bool = True
) -> Callable[[type[Rule]], type[Rule]]:
    """Register `[Resource][Sparse]Apply<class name>`, given the names of the dense op's inputs.

    The gradient is the operand `grad` or `delta`. Without `refs`, only resource ops exist.
    """
    names = operands.split()
    at = names.index("delta" if "delta" in names else "grad")
    typed = [name if ":" in name else f"{name}:T" for name in names]
    forms: dict[str, tuple[list[str], tuple[type[Rule], ...]]] = {"Apply": (typed, ())}
    if sparse:
        indexed = [*typed[:at], "grad:T", "indices:Tindices", *typed[at + 1 :]]
        forms["SparseApply"] = (indexed, (SparseRule,))
    kinds = [("Resource", "resource", "")] + [("", "&T", "out:&T")] * refs

    def register(cls: type[Rule]) -> type[Rule]:
        cls.variable_count = len(variables.split())
        cls.gradient_position = cls.variable_count + at
        for prefix, kind, outputs in kinds:
            held = [f"{name}:{kind}" for name in variables.split()]
            for form, (others, bases) in forms.items():
                op_type = prefix + form + cls.__name__
                op(op_type, " ".join(held + others), outputs)(type(op_type, (*bases, cls), {}))
        return cls

    return register
