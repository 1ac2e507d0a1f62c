"""The update rules of optimizers: the `Apply...` op types and their sparse and resource forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import Array, since_v2
from dfgraph.ops.state.rule import Rule, rule


def _approach(average: Array, target: Array, rate: Any, scratch: Array | None = None) -> Array:
    """Move a running average towards `target`. Returns the scratch array for further use."""
    step: Array = np.subtract(target, average, scratch)
    step *= rate
    average += step
    return step


def _approach_square(average: Array, x: Array, rate: Any, scratch: Array | None = None) -> Array:
    square = np.square(x, scratch)
    return _approach(average, square, rate, square)


def _shrunk(x: Array, threshold: Any) -> Array:
    """Return `x` moved towards zero by `threshold`, but not past it."""
    shrunk: Array = x - np.clip(x, -threshold, threshold)
    return shrunk


@rule("var", "alpha delta", sparse=False)
class GradientDescent(Rule):
    def update(self, var: Array, grad: Array, alpha: Any) -> None:
        var -= grad * alpha


def _descend_proximally(var: Array, grad: Array, lr: Any, l1: Any, l2: Any) -> None:
    var -= grad * lr
    np.divide(_shrunk(var, lr * l1), 1 + lr * l2, var)


@rule("var", "alpha l1 l2 delta")
class ProximalGradientDescent(Rule):
    def update(self, var: Array, grad: Array, alpha: Any, l1: Any, l2: Any) -> None:
        _descend_proximally(var, grad, alpha, l1, l2)


@rule("var accum", "lr grad momentum")
class Momentum(Rule):
    use_nesterov: bool = False

    def update(self, var: Array, accum: Array, grad: Array, lr: Any, momentum: Any) -> None:
        accum *= momentum
        accum += grad
        var -= grad * lr + accum * momentum * lr if self.use_nesterov else accum * lr


@rule("var accum", "lr grad momentum", refs=False)
class KerasMomentum(Rule):
    use_nesterov: bool = False

    def update(self, var: Array, accum: Array, grad: Array, lr: Any, momentum: Any) -> None:
        step = grad * lr
        accum *= momentum
        accum -= step
        var += accum * momentum - step if self.use_nesterov else accum


class AdamLike(Rule):
    def coefficients(
        self, beta1_power: Any, beta2_power: Any, lr: Any, beta1: Any, beta2: Any, epsilon: Any
    ) -> Sequence[Any]:
        return lr * np.sqrt(1 - beta2_power) / (1 - beta1_power), 1 - beta1, 1 - beta2, epsilon


def _descend(var: Array, direction: Array, root: Array, lr: Any, epsilon: Any) -> None:
    """Take `lr * direction / (root + epsilon)` from `var`, using `root` up."""
    root += epsilon
    np.divide(direction, root, root)
    root *= lr
    var -= root


@rule("var m v", "beta1_power beta2_power lr beta1 beta2 epsilon grad", sparse=False)
class Adam(AdamLike):
    use_nesterov: bool = False

    def update(self, var: Array, m: Array, v: Array, grad: Array, *factors: Any) -> None:
        step_size, m_rate, v_rate, epsilon = factors
        scratch = _approach_square(v, grad, v_rate, _approach(m, grad, m_rate))
        direction = m + (grad - m) * m_rate if self.use_nesterov else m
        _descend(var, direction, np.sqrt(v, scratch), step_size, epsilon)


@rule(
    "var m v vhat", "beta1_power beta2_power lr beta1 beta2 epsilon grad", sparse=False, refs=False
)
class AdamWithAmsgrad(AdamLike):
    def update(
        self, var: Array, m: Array, v: Array, vhat: Array, grad: Array, *factors: Any
    ) -> None:
        step_size, m_rate, v_rate, epsilon = factors
        scratch = _approach_square(v, grad, v_rate, _approach(m, grad, m_rate))
        np.maximum(vhat, v, out=vhat)
        _descend(var, m, np.sqrt(vhat, scratch), step_size, epsilon)


@rule("var m v", "beta1_power lr beta1 beta2 epsilon grad", sparse=False)
class AdaMax(Rule):
    def update(self, var: Array, m: Array, v: Array, grad: Array, *factors: Any) -> None:
        beta1_power, lr, beta1, beta2, epsilon = factors
        scratch = _approach(m, grad, 1 - beta1)
        v *= beta2
        np.maximum(v, np.abs(grad, scratch), out=v)
        scratch[...] = v
        _descend(var, m, scratch, lr / (1 - beta1_power), epsilon)


def _descend_with_momentum(
    var: Array, mom: Array, grad: Array, variance: Array, lr: Any, momentum: Any
) -> None:
    """Take a step of RMSProp, using `variance` up."""
    step = np.divide(grad, np.sqrt(variance, variance), variance)
    step *= lr
    mom *= momentum
    mom += step
    var -= mom


@rule("var ms mom", "lr rho momentum epsilon grad")
class RMSProp(Rule):
    def update(self, var: Array, ms: Array, mom: Array, grad: Array, *factors: Any) -> None:
        lr, rho, momentum, epsilon = factors
        scratch = _approach_square(ms, grad, 1 - rho)
        _descend_with_momentum(var, mom, grad, np.add(ms, epsilon, scratch), lr, momentum)


@rule("var mg ms mom", "lr rho momentum epsilon grad")
class CenteredRMSProp(Rule):
    def update(
        self, var: Array, mg: Array, ms: Array, mom: Array, grad: Array, *factors: Any
    ) -> None:
        lr, rho, momentum, epsilon = factors
        scratch = _approach_square(ms, grad, 1 - rho, _approach(mg, grad, 1 - rho))
        variance = np.subtract(ms, np.square(mg, scratch), scratch)
        variance += epsilon
        _descend_with_momentum(var, mom, grad, variance, lr, momentum)


@rule("var accum", "lr grad")
class Adagrad(Rule):
    update_slots: bool = True

    def update(self, var: Array, accum: Array, grad: Array, lr: Any, epsilon: Any = 0) -> None:
        scratch = np.square(grad)
        if self.update_slots:
            accum += scratch
        _descend(var, grad, np.sqrt(accum, scratch), lr, epsilon)


@rule("var accum", "lr epsilon grad")
class AdagradV2(Adagrad):
    pass


@rule("var accum", "lr l1 l2 grad")
class ProximalAdagrad(Rule):
    def update(self, var: Array, accum: Array, grad: Array, *factors: Any) -> None:
        lr, l1, l2 = factors
        accum += np.square(grad)
        _descend_proximally(var, grad, lr / np.sqrt(accum), l1, l2)


@rule("var gradient_accumulator gradient_squared_accumulator", "grad lr l1 l2 global_step:int64")
class AdagradDA(Rule):
    def update(self, var: Array, total: Array, squares: Array, grad: Array, *factors: Any) -> None:
        lr, l1, l2, step = factors
        total += grad
        squares += np.square(grad)
        np.divide(_shrunk(total, l1 * int(step)) * -lr, np.sqrt(squares) + l2 * int(step) * lr, var)


@rule("var accum accum_update", "lr rho epsilon grad")
class Adadelta(Rule):
    def update(
        self, var: Array, accum: Array, accum_update: Array, grad: Array, *factors: Any
    ) -> None:
        lr, rho, epsilon = factors
        scratch = _approach_square(accum, grad, 1 - rho)
        step = accum_update + epsilon
        step /= np.add(accum, epsilon, scratch)
        np.sqrt(step, step)
        step *= grad
        _approach_square(accum_update, step, 1 - rho, scratch)
        step *= lr
        var -= step


@rule("var accum linear", "grad lr l1 l2 l2_shrinkage lr_power")
class FtrlV2(Rule):
    multiply_linear_by_lr: bool = since_v2(False)

    def update(self, var: Array, accum: Array, linear: Array, grad: Array, *factors: Any) -> None:
        lr, l1, l2, l2_shrinkage, lr_power = factors
        if lr < 0 or l1 < 0 or l2 < 0 or l2_shrinkage < 0 or lr_power > 0:
            raise ValueError("lr, l1 and l2 must not be negative, nor lr_power positive")
        scale, divisor = (lr, 1) if self.multiply_linear_by_lr else (1, lr)
        before = accum**-lr_power
        accum += np.square(grad)
        after = accum**-lr_power
        linear += (grad + 2 * l2_shrinkage * var) * scale - (after - before) / divisor * var
        pull = -_shrunk(linear, l1 * scale)
        var[...] = np.where(pull == 0, 0, pull / (after / divisor + 2 * l2 * scale))


@rule("var accum linear", "grad lr l1 l2 lr_power")
class Ftrl(FtrlV2):
    def coefficients(self, lr: Any, l1: Any, l2: Any, lr_power: Any) -> Sequence[Any]:
        return lr, l1, l2, 0, lr_power
