"""The update rules of optimizers. Each gives an `Apply...` and a `ResourceApply...` op type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from dfgraph.ops.kit import Array, Dims, DType, Kernel, Tensor, dims, dtypes, one_of, op
from dfgraph.ops.state.assignment import Update, check_same_shape
from dfgraph.ops.state.cell import Cell
from dfgraph.ops.state.storage import stored_dims

# A rule makes many passes over its arrays, so it gets them in pieces that stay in the cache.
_PIECE_BYTES = 1 << 17


class Rule(Update):
    """An elementwise update of a variable and its slots from a gradient and some scalars."""

    T: DType = one_of(dtypes.INEXACT)
    use_locking: bool = False

    variable_count: ClassVar[int]
    gradient_position: ClassVar[int]

    def coefficients(self, *scalars: Any, **_: Any) -> Sequence[Any]:
        """Turn the scalar inputs into those that `update` takes, once in each run."""
        return scalars

    def update(self, *args: Any, **_: Any) -> None:
        """Given `(*variables, grad, *coefficients)`, change the variables, all flat, in place."""
        raise NotImplementedError

    def _common_shape(self, shapes: Sequence[Dims]) -> Dims:
        """Return the variable's shape, given that of every input."""
        common = shapes[0]
        for position, (arg, shape) in enumerate(zip(self.signature.inputs, shapes, strict=True)):
            if position < self.variable_count or position == self.gradient_position:
                common = check_same_shape(common, shape, arg.name)
            else:
                dims.with_rank(shape, 0, arg.name)
        return common

    def infer_shape(self, *inputs: Tensor) -> Dims | list[Dims]:
        shapes = [stored_dims(each, self.T) for each in inputs]
        return self.outputs_of_shape(self._common_shape(shapes))

    def kernel(self) -> Kernel:
        count, gradient_at = self.variable_count, self.gradient_position - self.variable_count
        piece = _PIECE_BYTES // self.T.numpy.itemsize
        update, coefficients = self.update, self.coefficients

        def apply_to(variables: list[Array], operands: Sequence[Array]) -> None:
            scalars = [each[()] for each in operands]
            del scalars[gradient_at]
            arrays = [*variables, operands[gradient_at]]
            if len({each.shape for each in arrays}) > 1 or any(each.ndim for each in scalars):
                self._common_shape([each.shape for each in (*variables, *operands)])
            flat, factors = [each.ravel() for each in arrays], coefficients(*scalars)
            if flat[0].size <= piece:
                update(*flat, *factors)
                return
            for start in range(0, flat[0].size, piece):
                update(*[each[start : start + piece] for each in flat], *factors)

        def locked(*inputs: Any) -> Cell:
            cells: Sequence[Cell] = inputs[:count]
            # Taken in one order everywhere, so that two updates cannot wait for each other.
            locks = sorted([cell.lock for cell in cells], key=id)
            for lock in locks:
                lock.acquire()
            try:
                apply_to([cell.writable() for cell in cells], inputs[count:])
            finally:
                for lock in locks:
                    lock.release()
            return cells[0]

        return locked


def rule(
    variables: str, operands: str, gradient: str = "grad"
) -> Callable[[type[Rule]], type[Rule]]:
    """Register the two op types of a rule, named after its class. The arguments name inputs."""

    def register(cls: type[Rule]) -> type[Rule]:
        cls.variable_count = len(variables.split())
        cls.gradient_position = cls.variable_count + operands.split().index(gradient)
        for prefix, kind, outputs in (("Apply", "&T", "out:&T"), ("ResourceApply", "resource", "")):
            inputs = [f"{name}:{kind}" for name in variables.split()]
            inputs += [f"{name}:T" for name in operands.split()]
            op_type = prefix + cls.__name__
            op(op_type, " ".join(inputs), outputs)(type(op_type, (cls,), {}))
        return cls

    return register


@rule("var", "alpha delta", gradient="delta")
class GradientDescent(Rule):
    def update(self, var: Array, grad: Array, alpha: Any) -> None:
        var -= grad * alpha


@rule("var accum", "lr grad momentum")
class Momentum(Rule):
    use_nesterov: bool = False

    def update(self, var: Array, accum: Array, grad: Array, lr: Any, momentum: Any) -> None:
        accum *= momentum
        accum += grad
        var -= grad * lr + accum * momentum * lr if self.use_nesterov else accum * lr


@rule("var m v", "beta1_power beta2_power lr beta1 beta2 epsilon grad")
class Adam(Rule):
    use_nesterov: bool = False

    def coefficients(
        self, beta1_power: Any, beta2_power: Any, lr: Any, beta1: Any, beta2: Any, epsilon: Any
    ) -> Sequence[Any]:
        return lr * np.sqrt(1 - beta2_power) / (1 - beta1_power), 1 - beta1, 1 - beta2, epsilon

    def update(
        self,
        var: Array,
        m: Array,
        v: Array,
        grad: Array,
        step_size: Any,
        m_rate: Any,
        v_rate: Any,
        epsilon: Any,
    ) -> None:
        scratch = grad - m
        scratch *= m_rate
        m += scratch
        np.square(grad, scratch)
        scratch -= v
        scratch *= v_rate
        v += scratch
        np.sqrt(v, scratch)
        scratch += epsilon
        np.divide(m + (grad - m) * m_rate if self.use_nesterov else m, scratch, scratch)
        scratch *= step_size
        var -= scratch
