"""The update rules of optimizers. Their scalars stay on the host, and so cost no waiting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from dfgraph.backends.torch.devices import Device
from dfgraph.backends.torch.table import kernel
from dfgraph.backends.torch.variables import storage_of
from dfgraph.core.registry import Kernel, op_types
from dfgraph.ops.array.gathering import check_indices
from dfgraph.ops.array.rows import distinct_rounds
from dfgraph.ops.state import training
from dfgraph.ops.state.rule import Rule, SparseRule

Values = Sequence[Tensor]
Update = Callable[..., Values]
"""Given `(spec, *variables, grad, *coefficients)`, returns the variables' new values."""


def _build(update: Update, spec: Rule, device: Device) -> Kernel:
    count, at = spec.variable_count, spec.gradient_position
    is_sparse = isinstance(spec, SparseRule)

    @lru_cache(16)
    def check(*shapes: Sequence[int]) -> None:
        spec.common_shape([tuple(shape) for shape in shapes])

    def update_rows(values: Values, grad: Tensor, indices: Any, factors: list[float]) -> Values:
        check_indices(indices, len(values[0]))
        values = [each.clone() for each in values]
        for positions in distinct_rounds(indices):
            rows = device.indices(indices[positions])
            some = grad[positions if isinstance(positions, slice) else device.indices(positions)]
            parts = update(spec, *[each[rows] for each in values], some, *factors)
            for value, part in zip(values, parts, strict=True):
                value.index_copy_(0, rows, part)
        return values

    def apply(*inputs: Any) -> Any:
        storages = list(map(storage_of, inputs[:count]))
        with ExitStack() as locks:
            # In the order of the host's kernels, so that two updates cannot wait for each other.
            for lock in sorted([storage.lock for storage in storages], key=id):
                locks.enter_context(lock)
            values: Values = [storage.tensor(to_update=True) for storage in storages]
            check(*[each.shape for each in (*values, *inputs[count:])])
            scalars = [each[()] for each in (*inputs[count:at], *inputs[at + 1 + is_sparse :])]
            factors = list(map(float, spec.coefficients(*scalars)))
            if is_sparse:
                values = update_rows(values, inputs[at], inputs[at + 1], factors)
            else:
                values = update(spec, *values, inputs[at], *factors)
            for storage, value in zip(storages, values, strict=True):
                storage.set_tensor(value)
        return inputs[0]

    return apply


def rule(*classes: type[Rule]) -> Callable[[Update], Update]:
    """Register an update for the dense, sparse and resource op types of some rules."""

    def register(update: Update) -> Update:
        for op_type, cls in op_types().items():
            if cls.__bases__[-1] in classes:
                names = [arg.name for arg in cls.signature.inputs]
                scalars = set(names[classes[0].variable_count :]) - {"grad", "delta"}
                kernel(op_type, host=" ".join(scalars))(
                    lambda spec, device: _build(update, spec, device)
                )
        return update

    return register


def _approach_square(average: Tensor, x: Tensor, rate: float) -> Tensor:
    return (average * (1 - rate)).addcmul_(x, x, value=rate)


def _shrunk(x: Tensor, threshold: Any) -> Tensor:
    return x - x.clamp(-threshold, threshold)


def _descend_proximally(var: Tensor, grad: Tensor, lr: Any, l1: float, l2: float) -> Tensor:
    moved: Tensor = _shrunk(var - grad * lr, lr * l1) / (1 + lr * l2)
    return moved


@rule(training.GradientDescent)
def descend(spec: Any, var: Tensor, grad: Tensor, alpha: float) -> Values:
    return [var.sub(grad, alpha=alpha)]


@rule(training.ProximalGradientDescent)
def descend_proximally(spec: Any, var: Tensor, grad: Tensor, *factors: float) -> Values:
    return [_descend_proximally(var, grad, *factors)]


@rule(training.Momentum)
def momentum(spec: Any, var: Tensor, accum: Tensor, grad: Tensor, lr: float, keep: float) -> Values:
    accum = grad.add(accum, alpha=keep)
    return var.sub(grad.add(accum, alpha=keep) if spec.use_nesterov else accum, alpha=lr), accum


@rule(training.KerasMomentum)
def keras_momentum(spec: Any, var: Tensor, accum: Tensor, grad: Tensor, *factors: float) -> Values:
    lr, keep = factors
    step = grad * -lr
    accum = step.add(accum, alpha=keep)
    return var + (step.add(accum, alpha=keep) if spec.use_nesterov else accum), accum


@rule(training.Adam)
def adam(spec: Any, var: Tensor, m: Tensor, v: Tensor, grad: Tensor, *factors: float) -> Values:
    step_size, m_rate, v_rate, epsilon = factors
    m, v = m.lerp(grad, m_rate), _approach_square(v, grad, v_rate)
    direction = m.lerp(grad, m_rate) if spec.use_nesterov else m
    return var.addcdiv(direction, v.sqrt().add_(epsilon), value=-step_size), m, v


@rule(training.AdamWithAmsgrad)
def amsgrad(
    spec: Any, var: Tensor, m: Tensor, v: Tensor, vhat: Tensor, grad: Tensor, *factors: float
) -> Values:
    step_size, m_rate, v_rate, epsilon = factors
    m, v = m.lerp(grad, m_rate), _approach_square(v, grad, v_rate)
    vhat = vhat.maximum(v)
    return var.addcdiv(m, vhat.sqrt().add_(epsilon), value=-step_size), m, v, vhat


@rule(training.AdaMax)
def adamax(spec: Any, var: Tensor, m: Tensor, v: Tensor, grad: Tensor, *factors: float) -> Values:
    beta1_power, lr, beta1, beta2, epsilon = factors
    m, v = m.lerp(grad, 1 - beta1), grad.abs().maximum(v * beta2)
    return var - m * lr / (1 - beta1_power) / (v + epsilon), m, v


@rule(training.RMSProp)
def rmsprop(spec: Any, var: Tensor, ms: Tensor, mom: Tensor, grad: Tensor, *rates: float) -> Values:
    lr, rho, keep, epsilon = rates
    ms = _approach_square(ms, grad, 1 - rho)
    mom = (mom * keep).addcdiv_(grad, (ms + epsilon).sqrt_(), value=lr)
    return var - mom, ms, mom


@rule(training.CenteredRMSProp)
def centered_rmsprop(
    spec: Any, var: Tensor, mg: Tensor, ms: Tensor, mom: Tensor, grad: Tensor, *rates: float
) -> Values:
    lr, rho, keep, epsilon = rates
    mg, ms = mg.lerp(grad, 1 - rho), _approach_square(ms, grad, 1 - rho)
    deviation = ms.addcmul(mg, mg, value=-1).add_(epsilon).sqrt_()
    mom = (mom * keep).addcdiv_(grad, deviation, value=lr)
    return var - mom, mg, ms, mom


@rule(training.Adagrad, training.AdagradV2)
def adagrad(
    spec: Any, var: Tensor, accum: Tensor, grad: Tensor, lr: float, epsilon: float = 0
) -> Values:
    accum = accum.addcmul(grad, grad) if spec.update_slots else accum
    return var.addcdiv(grad, accum.sqrt().add_(epsilon), value=-lr), accum


@rule(training.ProximalAdagrad)
def proximal_adagrad(spec: Any, var: Tensor, accum: Tensor, grad: Tensor, *rates: float) -> Values:
    lr, l1, l2 = rates
    accum = accum.addcmul(grad, grad)
    return _descend_proximally(var, grad, accum.rsqrt() * lr, l1, l2), accum


@rule(training.AdagradDA)
def dual_averaging(
    spec: Any, var: Tensor, total: Tensor, squares: Tensor, grad: Tensor, *factors: float
) -> Values:
    lr, l1, l2, step = factors
    total, squares = total + grad, squares.addcmul(grad, grad)
    return _shrunk(total, l1 * step) * -lr / (squares.sqrt() + l2 * step * lr), total, squares


@rule(training.Adadelta)
def adadelta(
    spec: Any, var: Tensor, accum: Tensor, accum_update: Tensor, grad: Tensor, *factors: float
) -> Values:
    lr, rho, epsilon = factors
    accum = _approach_square(accum, grad, 1 - rho)
    step = (accum_update + epsilon).div_(accum + epsilon).sqrt_().mul_(grad)
    return var.sub(step, alpha=lr), accum, _approach_square(accum_update, step, 1 - rho)


@rule(training.Ftrl, training.FtrlV2)
def ftrl(
    spec: Any, var: Tensor, accum: Tensor, linear: Tensor, grad: Tensor, *factors: float
) -> Values:
    lr, l1, l2, l2_shrinkage, lr_power = factors
    if min(lr, l1, l2, l2_shrinkage, -lr_power) < 0:
        raise ValueError("lr, l1 and l2 must not be negative, nor lr_power positive")
    scale, divisor = (lr, 1.0) if spec.multiply_linear_by_lr else (1.0, lr)
    before, accum = accum.pow(-lr_power), accum.addcmul(grad, grad)
    after = accum.pow(-lr_power)
    linear = linear + (grad + 2 * l2_shrinkage * var) * scale - (after - before) / divisor * var
    pull = -_shrunk(linear, l1 * scale)
    return torch.where(pull == 0, 0, pull / (after / divisor + 2 * l2 * scale)), accum, linear
