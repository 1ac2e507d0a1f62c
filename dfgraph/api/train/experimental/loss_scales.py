"""Loss scaling, which keeps small gradients from rounding to zero in float16."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import dfgraph as tf
from dfgraph.api.train.objects.tracking import Tracked
from dfgraph.api.train.optimizer import Optimizer
from dfgraph.core import nest
from dfgraph.core.composites import values_of
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.variables.variable import Variable


class LossScale(Tracked):
    """The factor of the loss. Calling it gives its value."""

    def __call__(self) -> Tensor:
        raise NotImplementedError

    def update(self, grads: Any) -> tuple[Operation, Any]:
        """Return what adapts the factor to some gradients, and whether to apply them."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)


class FixedLossScale(LossScale):
    """A factor that never changes."""

    def __init__(self, loss_scale_value: float) -> None:
        if not isinstance(loss_scale_value, int | float) or loss_scale_value < 1:
            raise ValueError(f"A loss scale is a number from 1 up, got {loss_scale_value!r}.")
        self._value = float(loss_scale_value)

    def __call__(self) -> Tensor:
        return tf.constant(self._value)

    def update(self, grads: Any) -> tuple[Operation, Any]:
        return tf.no_op(), True

    def get_config(self) -> dict[str, Any]:
        return {"loss_scale_value": self._value}


class DynamicLossScale(LossScale):
    """Shrinks when a gradient overflows, and grows after `increment_period` steps without that."""

    def __init__(
        self,
        initial_loss_scale: float = 2**15,
        increment_period: int = 2000,
        multiplier: float = 2.0,
    ) -> None:
        self.initial_loss_scale = float(initial_loss_scale)
        self.increment_period = int(increment_period)
        self.multiplier = float(multiplier)
        # These attributes name the variables in a `Checkpoint`.
        self.current_loss_scale = _state(self.initial_loss_scale, "current_loss_scale", tf.float32)
        self.good_steps = _state(0, "good_steps", tf.int64)

    def __call__(self) -> Tensor:
        return self.current_loss_scale.read_value()

    def update(self, grads: Any) -> tuple[Operation, Any]:
        values = [values_of(each) for each in nest.flatten(grads) if each is not None]
        is_finite = tf.reduce_all([tf.reduce_all(tf.is_finite(each)) for each in values])
        scale, count = self(), self.good_steps + 1
        is_due, larger = count >= self.increment_period, scale * self.multiplier
        grown = tf.where(is_due & tf.is_finite(larger), larger, scale)
        shrunk = tf.maximum(scale / self.multiplier, 1)
        # With one `cond` here, Adam's powers get TensorFlow's names, which start with "cond_1".
        update = tf.group(
            self.current_loss_scale.assign(tf.cond(is_finite, lambda: grown, lambda: shrunk)),
            self.good_steps.assign(count * tf.cast(is_finite & ~is_due, tf.int64)),
        )
        return update, is_finite

    def get_config(self) -> dict[str, Any]:
        names = "initial_loss_scale", "increment_period", "multiplier"
        return {name: getattr(self, name) for name in names}


def _state(value: float, name: str, dtype: tf.DType) -> Variable:
    return Variable(value, False, name=name, dtype=dtype, use_resource=True)


def _times(x: Any, factor: Tensor) -> Any:
    if isinstance(x, tf.IndexedSlices):
        return tf.IndexedSlices(_times(x.values, factor), x.indices, x.dense_shape)
    return None if x is None else x * tf.cast(factor, x.dtype)


class MixedPrecisionLossScaleOptimizer(Optimizer):
    """Scales the loss up and the gradients down. `loss_scale` may be a number or "dynamic"."""

    def __init__(self, opt: Optimizer, loss_scale: Any) -> None:
        if not isinstance(opt, Optimizer):
            raise ValueError(f"opt must be a tf.train.Optimizer, got {opt!r}.")
        super().__init__(opt._use_locking, opt.get_name())
        if not isinstance(loss_scale, LossScale):
            is_dynamic = loss_scale == "dynamic"
            loss_scale = DynamicLossScale() if is_dynamic else FixedLossScale(loss_scale)
        self._optimizer, self._loss_scale = opt, loss_scale
        self._parts = {"base_optimizer": opt, "loss_scale": loss_scale}

    def compute_gradients(self, loss: Any, *args: Any, **kwargs: Any) -> list[Any]:
        scale = self._loss_scale()
        loss = tf.convert_to_tensor(loss() if callable(loss) else loss)
        pairs = self._optimizer.compute_gradients(_times(loss, scale), *args, **kwargs)
        return [(_times(grad, 1 / scale), var) for grad, var in pairs]

    def apply_gradients(
        self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None
    ) -> Operation:
        """Under a dynamic scale, a step whose gradients overflow is neither taken nor counted."""
        pairs = list(grads_and_vars)
        if not isinstance(self._loss_scale, DynamicLossScale):
            return self._optimizer.apply_gradients(pairs, global_step, name)
        name = name or self.get_name()
        update, is_finite = self._loss_scale.update([grad for grad, _ in pairs])

        def step() -> Operation:
            return self._optimizer.apply_gradients(pairs, global_step, f"{name}-wrapped")

        return tf.group(tf.cond(is_finite, step, tf.no_op), update, name=name)
