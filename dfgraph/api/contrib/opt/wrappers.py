"""What can be added to any optimizer: weight decay, and averages of the variables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import dfgraph as tf
from dfgraph.api import train
from dfgraph.api.train.optimizer import Gradient, Optimizer, Update
from dfgraph.core.composites import IndexedSlices, values_of
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph.formats.saveables import named_items
from dfgraph.variables.variable import Variable


class DecoupledWeightDecayExtension(Optimizer):
    """A base class that takes `weight_decay` of each variable away before its step.

    The decay is not scaled by the learning rate. `decay_var_list` limits it to some variables.
    """

    def __init__(self, weight_decay: TensorLike, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._weight_decay = weight_decay
        self._decayed: set[Variable] = set()

    def minimize(
        self, *args: Any, decay_var_list: Iterable[Variable] | None = None, **kwargs: Any
    ) -> Operation:
        self._decayed = set(decay_var_list or ())
        try:
            return super().minimize(*args, **kwargs)
        finally:
            self._decayed = set()

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[TensorLike, Variable]],
        global_step: Variable | Tensor | None = None,
        name: str | None = None,
        decay_var_list: Iterable[Variable] | None = None,
    ) -> Operation:
        self._decayed_now = set(decay_var_list or self._decayed)
        return super().apply_gradients(grads_and_vars, global_step, name)

    def _update(self, grad: Gradient, var: Variable) -> Update:
        if self._decayed_now and var not in self._decayed_now:
            return super()._update(grad, var)
        rate = tf.cast(self._call_if_callable(self._weight_decay), var.dtype.base_dtype)
        with tf.control_dependencies([values_of(grad)]):
            if isinstance(grad, IndexedSlices):
                rows, _ = tf.unique(grad.indices)
                decay = tf.scatter_sub(var, rows, rate * tf.gather(var, rows))
            else:
                decay = tf.assign_sub(var, rate * var)
        with tf.control_dependencies([decay]):
            return super()._update(grad, var)


def extend_with_decoupled_weight_decay(base_optimizer: type[Optimizer]) -> type[Optimizer]:
    """Return a class that takes `weight_decay`, and then the arguments of `base_optimizer`."""
    bases = DecoupledWeightDecayExtension, base_optimizer
    return type("OptimizerWithDecoupledWeightDecay", bases, {})


class AdamWOptimizer(DecoupledWeightDecayExtension, train.AdamOptimizer):
    """Adam with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: TensorLike,
        learning_rate: TensorLike = 0.001,
        beta1: TensorLike = 0.9,
        beta2: TensorLike = 0.999,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, train.MomentumOptimizer):
    """Momentum with decoupled weight decay."""

    def __init__(
        self,
        weight_decay: TensorLike,
        learning_rate: TensorLike,
        momentum: TensorLike,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)


class OptimizerWrapper(Optimizer):
    """An optimizer that leaves its work to another."""

    def __init__(self, opt: Optimizer, *_: Any, **__: Any) -> None:
        super().__init__(False, opt.get_name())
        self._opt = opt

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        return self._opt.compute_gradients(*args, **kwargs)

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Variable | Tensor | None = None,
        name: str | None = None,
    ) -> Operation:
        return self._opt.apply_gradients(grads_and_vars, global_step, name)

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        return self._opt.get_slot(var, name)

    def get_slot_names(self) -> list[str]:
        return self._opt.get_slot_names()

    def variables(self) -> list[Variable]:
        return self._opt.variables()


class MovingAverageOptimizer(OptimizerWrapper):
    """Keeps a moving average of each variable that `opt` trains."""

    def __init__(
        self,
        opt: Optimizer,
        average_decay: TensorLike = 0.9999,
        num_updates: TensorLike = None,
        sequential_update: bool = True,
    ) -> None:
        super().__init__(opt)
        self._ema = train.ExponentialMovingAverage(average_decay, num_updates)
        self._is_sequential = sequential_update
        self._twins: dict[Any, Any] = {}

    def apply_gradients(
        self,
        grads_and_vars: Any,
        global_step: Variable | Tensor | None = None,
        name: str | None = None,
    ) -> Operation:
        pairs = list(grads_and_vars)
        step = super().apply_gradients(pairs, global_step, name)
        trained = [var for grad, var in pairs if grad is not None]
        with tf.control_dependencies([step] * self._is_sequential):
            averaged = self._ema.apply(trained)
        for var in trained:
            self._twins |= {var: self._ema.average(var), self._ema.average(var): var}
        return tf.group(step, averaged, name="train_with_avg")

    def swapping_saver(
        self, var_list: Any = None, name: str = "swapping_saver", **kwargs: Any
    ) -> train.Saver:
        """Return a saver that gives each variable its average's name, and the average its name."""
        if not self._twins:
            raise RuntimeError("Call minimize or apply_gradients before swapping_saver.")
        swapped: dict[str, list[Any]] = {}
        items = list(named_items(tf.global_variables() if var_list is None else var_list))
        listed = {var for _, var in items}
        for key, var in items:
            if self._twins.get(var, var) not in listed:
                raise ValueError(f"var_list has {key} without {self._twins[var].op.name}.")
            swapped.setdefault(key, []).append(self._twins.get(var, var))
        return train.Saver(swapped, name=name, **kwargs)
