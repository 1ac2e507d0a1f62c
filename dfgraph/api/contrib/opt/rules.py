"""Variants of Adam and of momentum."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dfgraph as tf
from dfgraph.api.train import AdamOptimizer, MomentumOptimizer
from dfgraph.api.train.optimizer import Gradient, Update
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.variables.variable import Variable


class LazyAdamOptimizer(AdamOptimizer):
    """Adam that, for a sparse gradient, leaves the other rows and their moments alone."""

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        slots, rows = [self._slots[name][var] for name in "mv"], grad.indices
        m, v = (tf.gather(each, rows) for each in slots)
        m, v, step = self._rule(grad.values, m, v, var)
        moments = self._store(slots[0], rows, m, "beta1"), self._store(slots[1], rows, v, "beta2")
        return tf.group(tf.scatter_sub(var, rows, step), *moments)

    def _rule(self, g: Any, m: Any, v: Any, var: Variable) -> tuple[Any, Any, Any]:
        """Return the new moments of some rows, and their step."""
        rate, beta1, beta2, epsilon = (self._rule_scalar(name, var) for name in self._rule_scalars)
        power1, power2 = (tf.cast(x, g.dtype) for x in self._get_beta_accumulators())
        m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g
        size = rate * tf.sqrt(1 - power2) / (1 - power1)
        return m, v, size * self._direction(g, m, beta1) / (tf.sqrt(v) + epsilon)

    def _direction(self, g: Any, m: Any, beta1: Any) -> Any:
        return m

    def _store(self, slot: Variable, rows: Tensor, values: Tensor, beta: str) -> Update:
        return tf.scatter_update(slot, rows, values)


class NadamOptimizer(LazyAdamOptimizer):
    """Adam with Nesterov's momentum. A sparse step moves only its rows, but all moments decay."""

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        powers = [tf.cast(each, var.dtype.base_dtype) for each in self._get_beta_accumulators()]
        return self._apply_rule(
            "Adam", var, "m v", *powers, *self._rule_scalars, grad, use_nesterov=True
        )

    def _direction(self, g: Any, m: Any, beta1: Any) -> Any:
        return beta1 * m + (1 - beta1) * g

    def _store(self, slot: Variable, rows: Tensor, values: Tensor, beta: str) -> Update:
        decayed = slot * self._rule_scalar(beta, slot)
        return slot.assign(tf.tensor_scatter_update(decayed, rows[:, None], values))


class AdaMaxOptimizer(LazyAdamOptimizer):
    """Adam that divides by a decaying maximum of the gradients."""

    def __init__(
        self,
        learning_rate: TensorLike = 0.001,
        beta1: TensorLike = 0.9,
        beta2: TensorLike = 0.999,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "AdaMax",
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, use_locking, name)

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        first = min(var_list, key=lambda var: var.name)
        self._power = self._create_non_slot_variable(self._beta1, "beta1_power", first)
        for var in var_list:
            self._zeros_slot(var, "m", self._name)
            self._zeros_slot(var, "v", self._name)

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        power = tf.cast(self._power, var.dtype.base_dtype)
        return self._apply_rule("AdaMax", var, "m v", power, *self._rule_scalars, grad)

    def _rule(self, g: Any, m: Any, v: Any, var: Variable) -> tuple[Any, Any, Any]:
        rate, beta1, beta2, epsilon = (self._rule_scalar(name, var) for name in self._rule_scalars)
        m, v = beta1 * m + (1 - beta1) * g, tf.maximum(beta2 * v, tf.abs(g))
        return m, v, rate / (1 - tf.cast(self._power, g.dtype)) * m / (v + epsilon)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Update:
        with tf.control_dependencies(update_ops):
            advanced = self._power.assign(self._power * self._rule_scalar("beta1", self._power))
        return tf.group(advanced, name=name_scope)


class LARSOptimizer(MomentumOptimizer):
    """Momentum with a rate for each variable, by the ratio of its norm to its gradient's.

    A variable whose name contains an item of `skip_list` keeps the plain rate, and does not decay.
    """

    def __init__(
        self,
        learning_rate: TensorLike,
        momentum: float = 0.9,
        weight_decay: float = 0.0001,
        eeta: float = 0.001,
        epsilon: float = 0.0,
        name: str = "LARSOptimizer",
        skip_list: Sequence[str] | None = None,
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(learning_rate, momentum, False, name, use_nesterov)
        self._weight_decay, self._eeta, self._epsilon = weight_decay, eeta, epsilon
        self._skip_list = skip_list or ()

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        g, rate = tf.convert_to_tensor(grad), self._rule_scalar("learning_rate", var)
        if not any(part in var.name for part in self._skip_list):
            size, slope = tf.norm(var), tf.norm(g)
            trust = self._eeta * size / (slope + self._weight_decay * size + self._epsilon)
            rate *= tf.where((size > 0) & (slope > 0), trust, tf.ones_like(trust))
            g += self._weight_decay * var
        operands = tf.ones_like(rate), g * rate, "momentum"
        return self._apply_rule(
            "Momentum", var, "momentum", *operands, use_nesterov=self._use_nesterov
        )
