"""`Layer`: a function of tensors that creates its variables when it is first called."""

from __future__ import annotations

import copy
import functools
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

from dfgraph.api import initializers
from dfgraph.api.layers.input_spec import InputSpec
from dfgraph.core import dtypes, nest
from dfgraph.core.building import convert_to_tensor
from dfgraph.core.collections import GraphKeys
from dfgraph.core.default_graph import init_scope, name_scope
from dfgraph.core.dtypes import DTypeLike
from dfgraph.core.graph import Graph, get_default_graph, graph_of
from dfgraph.core.operators import Operand
from dfgraph.core.shapes import ShapeLike, TensorShape
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import upstream_of
from dfgraph.ops import array, basic, math
from dfgraph.variables.partitioned import PartitionedVariable
from dfgraph.variables.scopes import (
    Regularizer,
    Reuse,
    VariableScope,
    get_variable_scope,
    variable_scope,
)
from dfgraph.variables.sharing import get_variable
from dfgraph.variables.variable import (
    Constraint,
    Variable,
    VariableAggregation,
    VariableSynchronization,
)

Scope = str | VariableScope | None

_WORD_BREAK = re.compile(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])")


class Layer:
    """The base of layers. A subclass creates variables in `build` and uses them in `call`.

    The first call fixes the variable scope: the layer's name or its class's, numbered until new.
    """

    input_spec: InputSpec | list[InputSpec] | None = None

    def __init__(
        self,
        trainable: bool = True,
        name: Scope = None,
        dtype: DTypeLike = None,
        activity_regularizer: Callable[[Tensor], Tensor] | None = None,
        _scope: Scope = None,
        _reuse: Reuse = None,
    ) -> None:
        self.trainable = trainable
        self.dtype = None if dtype is None else dtypes.as_dtype(dtype).base_dtype.name
        self.activity_regularizer = activity_regularizer
        self.built = False
        self.updates: list[Tensor | Operation] = []
        self.losses: list[Tensor] = []
        self._given_name = name.name if isinstance(name, VariableScope) else name
        self._reuse = _reuse
        self._scope: VariableScope | None = None
        self._base_name = self._given_name or _WORD_BREAK.sub("_", type(self).__name__).lower()
        self._variables: dict[Variable, None] = {}
        self._conditional: set[Tensor | Operation] = set()
        """The losses and updates that depend on an input."""
        if _scope:
            self._fix_scope(_scope)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        """A program may call `build` itself, and the first call must then not build again."""
        super().__init_subclass__(**kwargs)
        if inspect.isfunction(build := vars(cls).get("build")):

            @functools.wraps(build)
            def build_once(self: Layer, *args: Any, **kwargs: Any) -> None:
                build(self, *args, **kwargs)
                self.built = True

            cls.build = build_once  # type: ignore[method-assign]

    @property
    def name(self) -> str:
        if self._given_name:
            return self._given_name
        if self._scope is not None:
            return self._scope.name.rpartition("/")[2]
        return self._base_name

    @property
    def scope_name(self) -> str:
        if self._scope is None:
            raise ValueError(f"Layer {self.name!r} has no scope until it is called.")
        return self._scope.name

    @property
    def trainable_weights(self) -> list[Variable]:
        return [each for each in self._variables if each.trainable and self.trainable]

    @property
    def non_trainable_weights(self) -> list[Variable]:
        return [each for each in self._variables if not (each.trainable and self.trainable)]

    @property
    def weights(self) -> list[Variable]:
        return self.trainable_weights + self.non_trainable_weights

    variables = weights
    trainable_variables = trainable_weights
    non_trainable_variables = non_trainable_weights

    def get_weights(self) -> list[Any]:
        """Return the value of each variable in the default session."""
        return [each.eval() for each in self.weights]

    def set_weights(self, weights: Iterable[Any]) -> None:
        """Give each variable a value in the default session."""
        for variable, value in list(zip(self.weights, weights, strict=True)):
            variable.load(value)

    def count_params(self) -> int:
        if not self.built:
            raise ValueError(f"Layer {self.name!r} has no variables until it is called.")
        return sum(each.shape.num_elements() or 0 for each in self._variables)

    def build(self, input_shape: Any) -> None:
        """Create the variables, given the `TensorShape` of each input."""

    def call(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the outputs."""
        return inputs

    def __call__(self, inputs: Any, *args: Any, scope: Scope = None, **kwargs: Any) -> Any:
        graph = graph_of(nest.flatten(inputs))
        created = graph.get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
        count = len(created)
        with graph.as_default():
            own = self._fix_scope(scope)
            with (
                variable_scope(
                    own, reuse=self.built or self._reuse, auxiliary_name_scope=False
                ) as opened,
                name_scope(own.original_name_scope),
            ):
                inputs = _as_tensors(inputs)
                self._check(inputs)
                if not self.built:
                    self._build_for(inputs)
                if "scope" in inspect.signature(self.call).parameters:
                    kwargs["scope"] = opened
                outputs = self.call(inputs, *args, **kwargs)
                if self.activity_regularizer is not None:
                    self._regularize_activity(self.activity_regularizer, outputs)
        self._variables.update(dict.fromkeys(created[count:]))
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """Call the layer."""
        return self(inputs, *args, **kwargs)

    def compute_output_shape(self, input_shape: ShapeLike) -> TensorShape:
        """Return the static shape of the output, by calling a copy in a graph of its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), built=False, updates=[], losses=[])
        twin._scope, twin._reuse, twin._variables = None, None, {}
        with Graph().as_default():
            output: Tensor = twin(basic.placeholder(self.dtype or dtypes.float32, input_shape))
        return output.shape

    def add_weight(
        self,
        name: str,
        shape: ShapeLike,
        dtype: DTypeLike = None,
        initializer: Any = None,
        regularizer: Regularizer | None = None,
        trainable: bool | None = None,
        constraint: Constraint | None = None,
        use_resource: bool | None = None,
        partitioner: object = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
    ) -> Variable:
        """Create a variable of this layer or, if its scope reuses, find it."""
        if trainable and synchronization is VariableSynchronization.ON_READ:
            raise ValueError(f"{name} is synchronized ON_READ, so it cannot be trainable.")
        graph = get_default_graph()
        created = graph.get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
        count = len(created)
        own, current = self._fix_scope(None), get_variable_scope()
        # A cell may ask in `call`, where every call but the first has its scope reuse.
        reuse = self._reuse or (current.name == own.name and current.reuse)
        with variable_scope(own, reuse=reuse, auxiliary_name_scope=False):
            variable = get_variable(
                name,
                shape,
                dtype or self.dtype,
                _initializer_of(initializer),
                trainable=trainable if self.trainable else False,
                partitioner=partitioner,
                use_resource=use_resource,
                constraint=constraint,
                synchronization=synchronization,
                aggregation=aggregation,
            )
        for part in variable if isinstance(variable, PartitionedVariable) else [variable]:
            self._variables[part] = None
            if regularizer is not None and len(created) > count:
                with init_scope(), name_scope(f"{name}/Regularizer"):
                    self.add_loss(regularizer(part))
        return variable

    add_variable = add_weight

    def add_loss(self, losses: Tensor | Iterable[Tensor] | None, inputs: Any = None) -> None:
        """Record losses here and in the collection `REGULARIZATION_LOSSES`."""
        for loss in nest.flatten(losses):
            if loss is not None:
                self.losses.append(loss)
                self._conditional.update([] if inputs is None else [loss])
                loss.graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Record updates here and in the collection `UPDATE_OPS`, unless the layer is frozen."""
        for update in nest.flatten(updates) if self.trainable else ():
            self.updates.append(update)
            self._conditional.update([] if inputs is None else [update])
            update.graph.add_to_collection(GraphKeys.UPDATE_OPS, update)

    def get_losses_for(self, inputs: Any) -> list[Tensor]:
        """Return the losses that follow from `inputs` or, given None, from no input."""
        return self._following(inputs, self.losses)

    def get_updates_for(self, inputs: Any) -> list[Tensor | Operation]:
        """Return the updates that follow from `inputs` or, given None, from no input."""
        return self._following(inputs, self.updates)

    def _following(self, inputs: Any, items: list[Any]) -> list[Any]:
        if inputs is None:
            return [each for each in items if each not in self._conditional]
        sources = {each.op for each in nest.flatten(inputs)}
        return [
            each
            for each in items
            if each in self._conditional
            and sources.intersection(upstream_of([each.graph.as_operation(each)]))
        ]

    def _check(self, inputs: Any) -> None:
        if self.input_spec is not None:
            for spec, x in zip(nest.flatten(self.input_spec), nest.flatten(inputs), strict=False):
                if spec is not None and not spec.fits(x):
                    raise ValueError(f"Layer {self.name!r} takes {spec}, got {x}.")

    def __deepcopy__(self, memo: dict[int, Any]) -> Layer:
        """The copy shares the scope, and all that is in a graph."""
        twin = memo[id(self)] = copy.copy(self)
        for name, value in vars(self).items():
            if name != "_scope":
                vars(twin)[name] = copy.deepcopy(value, memo)
        return twin

    def _fix_scope(self, scope: Scope) -> VariableScope:
        if self._scope is None:
            # To reuse is to ask for the unnumbered name.
            wanted = self.name if scope is None and self._reuse else scope
            with variable_scope(wanted, self.name) as self._scope:
                pass
        return self._scope

    def _build_for(self, inputs: Any) -> None:
        first = next((each for each in nest.flatten(inputs) if isinstance(each, Tensor)), None)
        if self.dtype is None and first is not None:
            self.dtype = first.dtype.base_dtype.name
        self.build(nest.map_structure(lambda each: getattr(each, "shape", None), inputs))
        self.built = True

    def _regularize_activity(self, regularizer: Callable[[Tensor], Tensor], outputs: Any) -> None:
        with name_scope("ActivityRegularizer"):
            for output in nest.flatten(outputs):
                loss = regularizer(output)
                self.add_loss(loss / math.cast(array.shape(output)[0], loss.dtype), output)


def _as_tensors(inputs: Any) -> Any:
    """Convert arrays and variables, and nested lists of plain numbers as a whole."""
    leaves = nest.flatten(inputs)
    if leaves and all(isinstance(leaf, int | float) for leaf in leaves):
        return convert_to_tensor(inputs)
    return nest.map_structure(
        lambda x: convert_to_tensor(x) if isinstance(x, Operand) or hasattr(x, "__array__") else x,
        inputs,
    )


def _initializer_of(initializer: Any) -> Any:
    if not isinstance(initializer, str):
        return initializer
    if initializer not in initializers.__all__:
        raise ValueError(f"Unknown initializer {initializer!r}.")
    return getattr(initializers, initializer)()
