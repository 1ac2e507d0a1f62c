"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from dfgraph.api.train.slots import create_filled_slot, create_slot
from dfgraph.core import dtypes
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import init_scope, name_scope
from dfgraph.core.graph import get_default_graph, graph_of
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph.ops import basic, math
from dfgraph.ops.state import assign, assign_add, assign_sub
from dfgraph.variables import listing
from dfgraph.variables.initializers import Zeros
from dfgraph.variables.scopes import variable_scope
from dfgraph.variables.sharing import get_variable
from dfgraph.variables.variable import Variable


def assign_moving_average(
    variable: Variable,
    value: TensorLike,
    decay: TensorLike,
    zero_debias: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return a tensor that, when run, moves `variable` by `1 - decay` of the way to `value`.

    `zero_debias` makes up for a start from zeros, at the cost of two more variables.
    """
    with name_scope(name, "AssignMovingAvg", [variable, value, decay]) as scope:
        dtype = variable.dtype.base_dtype
        rate = math.cast(convert_to_tensor(1.0 - decay, name="decay"), dtype)
        if not zero_debias:
            return assign_sub(variable, (variable - value) * rate, name=scope)
        with variable_scope(variable.op.name) as own:
            # A second average of one variable has variables of its own, unless the scope reuses.
            ends = itertools.chain([""], map("_{}".format, itertools.count(1)))
            taken = () if own.reuse else variable.graph.operations
            end = next(each for each in ends if own.full_name(f"biased{each}") not in taken)
            biased = get_variable(f"biased{end}", variable.shape, dtype, Zeros(), trainable=False)
            steps = get_variable(f"local_step{end}", [], dtype, Zeros(), trainable=False)
        average = assign_sub(biased, (biased - value) * rate)
        return assign(variable, average / (1 - (1 - rate) ** assign_add(steps, 1)), name=scope)


class ExponentialMovingAverage:
    """Keeps shadow variables that follow others. `num_updates` lowers the decay at the start."""

    def __init__(
        self,
        decay: TensorLike,
        num_updates: TensorLike = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay = decay
        self._num_updates = num_updates
        self._zero_debias = zero_debias
        self.name = name
        self._averages: dict[Variable | Tensor, Variable] = {}

    def apply(self, var_list: Iterable[Variable | Tensor] | None = None) -> Operation:
        """Return an operation that updates the averages, by default of the trainable variables."""
        followed = list(listing.trainable_variables() if var_list is None else var_list)
        with graph_of(followed).as_default():
            for each in followed:
                if each not in self._averages:
                    self._averages[each] = self._create_shadow(each)
            with name_scope(self.name) as scope:
                decay = convert_to_tensor(self._decay, name="decay")
                if self._num_updates is not None:
                    count = math.cast(self._num_updates, decay.dtype.base_dtype)
                    decay = math.minimum(decay, (1 + count) / (10 + count))
                return basic.group([self._update(each, decay) for each in followed], name=scope)

    def _create_shadow(self, followed: Variable | Tensor) -> Variable:
        if followed.dtype.base_dtype not in dtypes.FLOAT:
            raise TypeError(f"Only floating-point values can be averaged, got {followed!r}.")
        with init_scope():
            if not isinstance(followed, Variable):
                return create_filled_slot(followed, self.name)
            get_default_graph().add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, followed)
            return create_slot(followed, followed.initialized_value(), self.name)

    def _update(self, followed: Variable | Tensor, decay: Tensor) -> Tensor:
        # The shadow of a variable starts from its initial value, so it has no bias.
        debias = self._zero_debias and not isinstance(followed, Variable)
        return assign_moving_average(self._averages[followed], followed, decay, debias)

    def average(self, var: Variable | Tensor) -> Variable | None:
        """Return the shadow of `var`, if `apply` has made one."""
        return self._averages.get(var)

    def average_name(self, var: Variable | Tensor) -> str:
        """Return the name that the shadow of `var` has, or would have."""
        if var in self._averages:
            return self._averages[var].op.name
        return var.graph.unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(
        self, moving_avg_variables: Iterable[Variable] | None = None
    ) -> dict[str, Variable]:
        """Return a map for `Saver` that loads each average in place of its variable."""
        if moving_avg_variables is None:
            moving_avg_variables = (
                listing.trainable_variables() + listing.moving_average_variables()
            )
        by_name = {self.average_name(each): each for each in moving_avg_variables}
        averaged = set(by_name.values())
        for each in listing.global_variables():
            if each not in averaged:
                by_name.setdefault(each.op.name, each)
        return by_name
