"""The built-in optimizers. Each builds one `Apply...` op for every variable.

All derive straight from `Optimizer`, which GPflow insists on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dfgraph.api.train.optimizer import Gradient, Optimizer, Update
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.graph import get_default_graph
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, basic, math
from dfgraph.ops.state.scatter import scatter_add, scatter_sub
from dfgraph.variables.variable import Variable


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


class GradientDescentOptimizer(Optimizer):
    """Steps against the gradient."""

    def __init__(
        self, learning_rate: TensorLike, use_locking: bool = False, name: str = "GradientDescent"
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate

    def _rule_settings(self) -> dict[str, TensorLike]:
        return {"learning_rate": self._learning_rate}

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        return self._apply_rule("GradientDescent", var, "", "learning_rate", grad)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        steps = grad.values * self._rule_scalar("learning_rate", var)
        return scatter_sub(var, grad.indices, steps, self._use_locking)


class ProximalGradientDescentOptimizer(Optimizer):
    """Gradient descent that shrinks the variables after each step."""

    def __init__(
        self,
        learning_rate: TensorLike,
        l1_regularization_strength: TensorLike = 0.0,
        l2_regularization_strength: TensorLike = 0.0,
        use_locking: bool = False,
        name: str = "ProximalGradientDescent",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}

    def _rule_settings(self) -> dict[str, TensorLike]:
        return {"learning_rate": self._learning_rate, **self._penalties}

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        return self._apply_rule("ProximalGradientDescent", var, "", *self._rule_scalars, grad)


class MomentumOptimizer(Optimizer):
    """Steps against a decaying sum of the gradients."""

    def __init__(
        self,
        learning_rate: TensorLike,
        momentum: TensorLike,
        use_locking: bool = False,
        name: str = "Momentum",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._momentum = momentum
        self._use_nesterov = use_nesterov

    def _rule_settings(self) -> dict[str, TensorLike]:
        return {"learning_rate": self._learning_rate, "momentum": self._momentum}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "momentum", self._name)

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        operands = ("learning_rate", grad, "momentum")
        return self._apply_rule(
            "Momentum", var, "momentum", *operands, use_nesterov=self._use_nesterov
        )


class AdamOptimizer(Optimizer):
    """Steps by the running mean of the gradients over the root of their running mean square."""

    def __init__(
        self,
        learning_rate: TensorLike = 0.001,
        beta1: TensorLike = 0.9,
        beta2: TensorLike = 0.999,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adam",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._beta1 = beta1
        self._beta2 = beta2
        self._epsilon = epsilon

    def _rule_settings(self) -> dict[str, TensorLike]:
        betas = {"beta1": self._beta1, "beta2": self._beta2}
        return {"learning_rate": self._lr, **betas, "epsilon": self._epsilon}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        first = min(var_list, key=lambda var: var.name)
        self._create_non_slot_variable(self._beta1, "beta1_power", first)
        self._create_non_slot_variable(self._beta2, "beta2_power", first)
        for var in var_list:
            self._zeros_slot(var, "m", self._name)
            self._zeros_slot(var, "v", self._name)

    def _get_beta_accumulators(self) -> tuple[Variable, Variable]:
        graph = get_default_graph()
        return self._non_slots["beta1_power", graph], self._non_slots["beta2_power", graph]

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        powers = [math.cast(each, var.dtype.base_dtype) for each in self._get_beta_accumulators()]
        return self._apply_rule("Adam", var, "m v", *powers, *self._rule_scalars, grad)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        hooks = "_apply_sparse", "_resource_apply_sparse", "_apply_sparse_shared"
        if any(getattr(type(self), each) is not getattr(AdamOptimizer, each) for each in hooks):
            return super()._apply_sparse_duplicate_indices(grad, var)  # They expect each row once.
        return self._apply_sparse(grad, var)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        return self._apply_sparse_shared(grad.values, var, grad.indices, scatter_add)

    def _apply_sparse_shared(
        self, grad: Tensor, var: Variable, indices: Tensor, scatter_add: object
    ) -> Update:
        # The moments of every row decay and move it, so a sparse step is a dense one.
        dense = math.unsorted_segment_sum(grad, indices, array.shape(var)[0])
        return self._rule_step(dense, var)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Update:
        graph, powers = get_default_graph(), self._get_beta_accumulators()
        with graph.control_dependencies(update_ops), graph.device_of(powers[0]):
            advances = [
                power.assign(
                    power * self._rule_scalar(beta, power), self._use_locking, read_value=False
                )
                for power, beta in zip(powers, ("beta1", "beta2"), strict=True)
            ]
        return basic.group(update_ops, advances, name=name_scope)


class RMSPropOptimizer(Optimizer):
    """Steps by the gradient over the root of its running mean square or, if centered, variance."""

    def __init__(
        self,
        learning_rate: TensorLike,
        decay: TensorLike = 0.9,
        momentum: TensorLike = 0.0,
        epsilon: TensorLike = 1e-10,
        use_locking: bool = False,
        centered: bool = False,
        name: str = "RMSProp",
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._decay = decay
        self._momentum = momentum
        self._epsilon = epsilon
        self._centered = centered

    def _rule_settings(self) -> dict[str, TensorLike]:
        rates = {"learning_rate": self._learning_rate, "decay": self._decay}
        return {**rates, "momentum": self._momentum, "epsilon": self._epsilon}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, "rms", self._name, 1)
            if self._centered:
                self._zeros_slot(var, "mg", self._name)
            self._zeros_slot(var, "momentum", self._name)

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        if self._centered:
            return self._apply_rule(
                "CenteredRMSProp", var, "mg rms momentum", *self._rule_scalars, grad
            )
        return self._apply_rule("RMSProp", var, "rms momentum", *self._rule_scalars, grad)


class AdagradOptimizer(Optimizer):
    """Steps by the gradient over the root of the sum of all its squares so far."""

    def __init__(
        self,
        learning_rate: TensorLike,
        initial_accumulator_value: float = 0.1,
        use_locking: bool = False,
        name: str = "Adagrad",
    ) -> None:
        start = initial_accumulator_value
        _require(start > 0, f"initial_accumulator_value must be positive, got {start}.")
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._initial_accumulator_value = start

    def _rule_settings(self) -> dict[str, TensorLike]:
        return {"learning_rate": self._learning_rate}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, "accumulator", self._name, self._initial_accumulator_value)

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        return self._apply_rule("Adagrad", var, "accumulator", *self._rule_scalars, grad)


class ProximalAdagradOptimizer(Optimizer):
    """Adagrad that shrinks the variables after each step."""

    def __init__(
        self,
        learning_rate: TensorLike,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: TensorLike = 0.0,
        l2_regularization_strength: TensorLike = 0.0,
        use_locking: bool = False,
        name: str = "ProximalAdagrad",
    ) -> None:
        start = initial_accumulator_value
        _require(start > 0, f"initial_accumulator_value must be positive, got {start}.")
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._initial_accumulator_value = start
        self._penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}

    def _rule_settings(self) -> dict[str, TensorLike]:
        return {"learning_rate": self._learning_rate, **self._penalties}

    _create_slots = AdagradOptimizer._create_slots

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        return self._apply_rule("ProximalAdagrad", var, "accumulator", *self._rule_scalars, grad)


class AdagradDAOptimizer(Optimizer):
    """Adagrad with dual averaging, for sparse linear models."""

    def __init__(
        self,
        learning_rate: TensorLike,
        global_step: Variable,
        initial_gradient_squared_accumulator_value: float = 0.1,
        l1_regularization_strength: TensorLike = 0.0,
        l2_regularization_strength: TensorLike = 0.0,
        use_locking: bool = False,
        name: str = "AdagradDA",
    ) -> None:
        start = initial_gradient_squared_accumulator_value
        _require(start > 0, f"The initial accumulator value must be positive, got {start}.")
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._global_step = global_step
        self._initial_accumulator_value = start
        self._penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}

    def _rule_settings(self) -> dict[str, TensorLike]:
        return {"learning_rate": self._learning_rate, **self._penalties}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "gradient_accumulator", self._name)
            self._filled_slot(
                var, "gradient_squared_accumulator", self._name, self._initial_accumulator_value
            )

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        slots = "gradient_accumulator gradient_squared_accumulator"
        count = math.to_int64(self._global_step) + 1
        return self._apply_rule("AdagradDA", var, slots, grad, *self._rule_scalars, count)


class AdadeltaOptimizer(Optimizer):
    """Scales the gradient by the ratio of the recent steps' size to the recent gradients'."""

    def __init__(
        self,
        learning_rate: TensorLike = 0.001,
        rho: TensorLike = 0.95,
        epsilon: TensorLike = 1e-8,
        use_locking: bool = False,
        name: str = "Adadelta",
    ) -> None:
        super().__init__(use_locking, name)
        self._lr = learning_rate
        self._rho = rho
        self._epsilon = epsilon

    def _rule_settings(self) -> dict[str, TensorLike]:
        return {"lr": self._lr, "rho": self._rho, "epsilon": self._epsilon}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            self._zeros_slot(var, "accum", self._name)
            self._zeros_slot(var, "accum_update", self._name)

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        return self._apply_rule("Adadelta", var, "accum accum_update", *self._rule_scalars, grad)


class FtrlOptimizer(Optimizer):
    """Follow the regularized leader, which drives many weights to exactly zero."""

    def __init__(
        self,
        learning_rate: TensorLike,
        learning_rate_power: float = -0.5,
        initial_accumulator_value: float = 0.1,
        l1_regularization_strength: float = 0.0,
        l2_regularization_strength: float = 0.0,
        use_locking: bool = False,
        name: str = "Ftrl",
        accum_name: str | None = None,
        linear_name: str | None = None,
        l2_shrinkage_regularization_strength: float = 0.0,
    ) -> None:
        super().__init__(use_locking, name)
        self._learning_rate = learning_rate
        self._learning_rate_power = learning_rate_power
        self._initial_accumulator_value = initial_accumulator_value
        self._accum_name = accum_name or name
        self._linear_name = linear_name or name
        self._penalties = {"l1": l1_regularization_strength, "l2": l2_regularization_strength}
        if l2_shrinkage_regularization_strength:
            self._penalties["l2_shrinkage"] = l2_shrinkage_regularization_strength
        _require(learning_rate_power <= 0, "learning_rate_power must not be positive.")
        _require(
            min(initial_accumulator_value, *self._penalties.values()) >= 0,
            "initial_accumulator_value and the regularization strengths must not be negative.",
        )

    def _rule_settings(self) -> dict[str, Any]:
        power = self._learning_rate_power
        return {"learning_rate": self._learning_rate, **self._penalties, "lr_power": power}

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        for var in var_list:
            self._filled_slot(var, "accum", self._accum_name, self._initial_accumulator_value)
            self._zeros_slot(var, "linear", self._linear_name)

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        rule = "FtrlV2" if "l2_shrinkage" in self._penalties else "Ftrl"
        return self._apply_rule(rule, var, "accum linear", grad, *self._rule_scalars)
