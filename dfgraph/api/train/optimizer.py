"""`Optimizer`: from a loss to the operation that takes one training step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from dfgraph import autodiff
from dfgraph.api.train.slots import create_filled_slot, create_slot
from dfgraph.core import dtypes, nest
from dfgraph.core.building import apply_op, convert_to_tensor
from dfgraph.core.collections import GraphKeys
from dfgraph.core.composites import IndexedSlices, values_of
from dfgraph.core.default_graph import init_scope, name_scope
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.shapes import ShapeLike
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph.ops import array, basic, math
from dfgraph.ops.state.assignment import ASSIGN_ADD, add_update
from dfgraph.variables.variable import Variable

Gradient = Tensor | IndexedSlices
Update = Operation | Tensor
"""Something that changes a variable when it is run."""


class Optimizer:
    """The base of optimizers.

    A subclass overrides the methods with a leading underscore, which have TensorFlow's names:
    `_apply_dense` at least, and `_create_slots`, `_prepare`, `_apply_sparse` and `_finish` at need.
    """

    GATE_NONE = 0
    GATE_OP = 1
    GATE_GRAPH = 2

    _parts: Mapping[str, Any] = MappingProxyType({})
    """The objects of a wrapper that a `Checkpoint` saves with it."""

    def __init__(self, use_locking: bool, name: str) -> None:
        if not name:
            raise ValueError("An optimizer needs a name.")
        self._use_locking = use_locking
        self._name = name
        self._slots: dict[str, dict[Variable, Variable]] = {}
        self._non_slots: dict[tuple[str, Graph], Variable] = {}

    def get_name(self) -> str:
        return self._name

    def minimize(
        self,
        loss: Tensor,
        global_step: Variable | Tensor | None = None,
        var_list: Iterable[Variable] | None = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        name: str | None = None,
        grad_loss: Tensor | None = None,
    ) -> Operation:
        """Return an operation that takes one step to lower `loss`, and counts it."""
        pairs = self.compute_gradients(
            loss,
            var_list=var_list,
            gate_gradients=gate_gradients,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
            grad_loss=grad_loss,
        )
        return self.apply_gradients(pairs, global_step=global_step, name=name)

    def compute_gradients(
        self,
        loss: Any,
        var_list: Iterable[Variable] | None = None,
        gate_gradients: int = GATE_OP,
        aggregation_method: int | None = None,
        colocate_gradients_with_ops: bool = False,
        grad_loss: Tensor | None = None,
    ) -> list[tuple[Gradient | None, Variable]]:
        """Return each variable, by default each trainable one, after its gradient or None."""
        if gate_gradients not in (self.GATE_NONE, self.GATE_OP, self.GATE_GRAPH):
            raise ValueError(
                f"gate_gradients must be GATE_NONE, GATE_OP or GATE_GRAPH, got {gate_gradients!r}."
            )
        loss = convert_to_tensor(loss() if callable(loss) else loss)
        if loss.dtype.base_dtype not in dtypes.INEXACT:
            raise ValueError(f"The loss must have a floating-point type, got {loss}.")
        if var_list is None:
            var_list = loss.graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
        variables = nest.flatten(var_list if isinstance(var_list, Variable | dict) else [*var_list])
        if not variables:
            raise ValueError("No variables to optimize.")
        grads = autodiff.gradients(
            loss,
            variables,
            grad_ys=grad_loss,
            gate_gradients=gate_gradients == self.GATE_OP,
            aggregation_method=aggregation_method,
            colocate_gradients_with_ops=colocate_gradients_with_ops,
        )
        if gate_gradients == self.GATE_GRAPH:
            grads = _all_at_once(grads)
        return list(zip(grads, variables, strict=True))

    def apply_gradients(
        self,
        grads_and_vars: Iterable[tuple[TensorLike, Variable]],
        global_step: Variable | Tensor | None = None,
        name: str | None = None,
    ) -> Operation:
        """Return an operation that updates each variable with a gradient, then counts the step."""
        pairs = _with_gradients(list(grads_and_vars))
        graph = pairs[0][1].graph
        with graph.as_default():
            with init_scope():
                self._create_slots([var for _, var in pairs])
            with name_scope(name, self._name) as scope:
                self._prepare()
                with graph.control_dependencies(_gate([grad for grad, _ in pairs])):
                    updates = [self._update(grad, var) for grad, var in pairs]
                step = graph.as_operation(
                    self._finish(updates, scope if global_step is None else "update")
                )
                if global_step is not None:
                    with graph.control_dependencies([step]), graph.device_of(global_step):
                        step = add_update(ASSIGN_ADD, global_step, 1, scope)
        graph.add_to_collection(GraphKeys.TRAIN_OP, step)
        return step

    def get_slot(self, var: Variable, name: str) -> Variable | None:
        """Return the variable in which this optimizer keeps `name` for `var`, if there is one."""
        return self._slots.get(name, {}).get(var)

    def get_slot_names(self) -> list[str]:
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """Return this optimizer's own variables in the default graph, sorted by name."""
        slots = [slot for by_variable in self._slots.values() for slot in by_variable.values()]
        graph = get_default_graph()
        own = [each for each in (*self._non_slots.values(), *slots) if each.graph is graph]
        return sorted(own, key=lambda each: each.name)

    def _update(self, grad: Gradient, var: Variable) -> Update:
        with name_scope(f"update_{var.op.name}"), var.graph.device_of(var):
            if isinstance(grad, IndexedSlices):
                if var.constraint is not None:
                    raise RuntimeError(
                        f"{var.name} has a constraint, so it needs a dense gradient."
                    )
                return self._apply_sparse_duplicate_indices(grad, var)
            apply_dense = self._resource_apply_dense if var.is_resource else self._apply_dense
            update = apply_dense(grad, var)
            if var.constraint is None:
                return update
            with var.graph.control_dependencies([update]):
                return var.assign(var.constraint(var.read_value()))

    # What a subclass overrides.

    def _create_slots(self, var_list: Sequence[Variable]) -> None:
        """Create the optimizer's variables."""

    def _prepare(self) -> None:
        """Build what the updates of all variables share."""
        self._rule_scalars: dict[str, Tensor] = {}
        for name, value in self._rule_settings().items():
            tensor = convert_to_tensor(self._call_if_callable(value), name=name)
            self._rule_scalars[name] = tensor
            # Programs read these under TensorFlow's names, such as `_lr_t` and `_momentum_tensor`.
            setattr(self, f"_{name.replace('learning_rate', 'lr')}_t", tensor)
            setattr(self, f"_{name}_tensor", tensor)

    def _apply_dense(self, grad: Tensor, var: Variable) -> Update:
        return self._rule_step(grad, var)

    def _resource_apply_dense(self, grad: Tensor, var: Variable) -> Update:
        return self._apply_dense(grad, var)

    def _apply_sparse_duplicate_indices(self, grad: IndexedSlices, var: Variable) -> Update:
        rows, positions = apply_op("Unique", grad.indices).outputs
        sums = math.unsorted_segment_sum(grad.values, positions, array.size(rows))
        if var.is_resource:
            return self._resource_apply_sparse(sums, var, rows)
        return self._apply_sparse(IndexedSlices(sums, rows, grad.dense_shape), var)

    def _apply_sparse(self, grad: IndexedSlices, var: Variable) -> Update:
        """Update the rows that `grad` names, each of them once."""
        return self._rule_step(grad, var)

    def _resource_apply_sparse(self, grad: Tensor, var: Variable, indices: Tensor) -> Update:
        return self._apply_sparse(IndexedSlices(grad, indices, array.shape(var)), var)

    def _finish(self, update_ops: list[Update], name_scope: str) -> Update:
        """Return the operation that completes a step."""
        return basic.group(update_ops, name=name_scope)

    # For a step that is one op, which comes in dense and sparse, ref and resource forms.

    def _rule_settings(self) -> dict[str, TensorLike]:
        """Return the scalars that the op takes, by the names that `_rule_step` uses for them."""
        return {}

    def _rule_step(self, grad: Gradient, var: Variable) -> Update:
        kind = "sparse" if isinstance(grad, IndexedSlices) else "dense"
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_{kind}.")

    def _rule_scalar(self, name: str, var: Variable) -> Tensor:
        return math.cast(self._rule_scalars[name], var.dtype.base_dtype)

    def _apply_rule(
        self, rule: str, var: Variable, slots: str, *operands: str | Gradient, **attrs: Any
    ) -> Operation:
        """Add the right form of `Apply<rule>`. An operand that is a string names a setting."""
        held = [var, *(self._slots[name][var] for name in slots.split())]
        inputs, form = [each.as_tensor(as_ref=True) for each in held], "Apply"
        for operand in operands:
            if isinstance(operand, IndexedSlices):
                inputs += [operand.values, operand.indices]
                form = "SparseApply"
            else:
                inputs.append(
                    self._rule_scalar(operand, var) if isinstance(operand, str) else operand
                )
        op_type = "Resource" * var.is_resource + form + rule
        return apply_op(op_type, *inputs, use_locking=self._use_locking, **attrs)

    # What a subclass calls.

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        return self._filled_slot(var, slot_name, op_name, 0)

    def _filled_slot(self, var: Variable, slot_name: str, op_name: str, value: float) -> Variable:
        slots = self._slots.setdefault(slot_name, {})
        if var not in slots:
            slots[var] = create_filled_slot(var, op_name, value)
        return slots[var]

    def _get_or_make_slot(
        self, var: Variable, val: TensorLike, slot_name: str, op_name: str
    ) -> Variable:
        return self._get_or_make_slot_with_initializer(var, val, None, None, slot_name, op_name)

    def _get_or_make_slot_with_initializer(
        self,
        var: Variable,
        initializer: Any,
        shape: ShapeLike,
        dtype: DTypeLike,
        slot_name: str,
        op_name: str,
    ) -> Variable:
        slots = self._slots.setdefault(slot_name, {})
        if var not in slots:
            slots[var] = create_slot(var, initializer, op_name, shape, dtype)
        return slots[var]

    def _create_non_slot_variable(
        self, initial_value: TensorLike, name: str, colocate_with: Variable
    ) -> Variable:
        graph = colocate_with.graph
        if (name, graph) not in self._non_slots:
            with graph.device_of(colocate_with):
                self._non_slots[name, graph] = Variable(
                    initial_value, False, name=name, use_resource=colocate_with.is_resource
                )
        return self._non_slots[name, graph]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Variable | None:
        return self._non_slots.get((name, graph or get_default_graph()))

    @staticmethod
    def _call_if_callable(param: Any) -> Any:
        return param() if callable(param) else param


def _with_gradients(pairs: list[tuple[TensorLike, Variable]]) -> list[tuple[Gradient, Variable]]:
    """Return the pairs that have a gradient, converted."""
    if not pairs:
        raise ValueError("No variables provided.")
    kept: list[tuple[Gradient, Variable]] = []
    for grad, var in pairs:
        if grad is None:
            continue
        if not isinstance(var, Variable):
            raise NotImplementedError(f"Only a variable can be optimized, got {var!r}.")
        if var.dtype.base_dtype not in dtypes.INEXACT:
            raise ValueError(f"Only floating-point variables can be optimized, got {var!r}.")
        with var.graph.as_default():
            is_sparse = isinstance(grad, IndexedSlices)
            kept.append((grad if is_sparse else convert_to_tensor(grad, var.dtype), var))
    if not kept:
        raise ValueError(
            f"No gradients provided for any variable: {[var.name for _, var in pairs]}. "
            "Check that the loss depends on them through ops that have gradients."
        )
    return kept


def _gate(grads: Sequence[Gradient]) -> list[Operation]:
    """Return what updates wait for, lest TensorFlow change a variable that a gradient reads."""
    if len(grads) == 1:
        return []
    with name_scope("gate"):
        # Waiting for a gradient's own operation would run it even when the gradient is fed.
        return [basic.group(*[basic.identity(values_of(each)) for each in grads])]


def _all_at_once(grads: Sequence[Gradient | None]) -> list[Any]:
    """Return gradients of which none is ready before all are."""
    if all(each is None for each in grads):
        return list(grads)
    gated = basic.tuple([g.values if isinstance(g, IndexedSlices) else g for g in grads])
    return [
        IndexedSlices(new, old.indices, old.dense_shape) if isinstance(old, IndexedSlices) else new
        for old, new in zip(grads, gated, strict=True)
    ]
