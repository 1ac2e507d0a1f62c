"""`Variable`: the few nodes that hold, start and read one piece of state, as one object."""

from __future__ import annotations

import copy
import enum
import inspect
from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, ClassVar

from dfgraph.core import dims
from dfgraph.core.building import apply, convert_to_tensor, operands_in
from dfgraph.core.collections import GraphKeys
from dfgraph.core.composites import IndexedSlices
from dfgraph.core.default_graph import init_scope, name_scope
from dfgraph.core.default_stacks import Runner
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.graph import Graph, get_default_graph, graph_of
from dfgraph.core.operators import OVERLOADS, Operand
from dfgraph.core.scopes import DeviceRule
from dfgraph.core.shapes import ShapeLike, TensorShape, as_dims
from dfgraph.core.tensor import Operation, Tensor, TensorLike
from dfgraph.ops.array.gathering import gather, gather_nd
from dfgraph.ops.array.strided import StridedSlice
from dfgraph.ops.basic import identity
from dfgraph.ops.state import assignment, scatter
from dfgraph.ops.state.assignment import ASSIGN, ASSIGN_ADD, ASSIGN_SUB, add_update, value_after
from dfgraph.ops.state.batches import batch_scatter_update
from dfgraph.ops.state.resources import ResourceGather
from dfgraph.ops.state.storage import (
    VarHandleOp,
    VariableV2,
    VarIsInitializedOp,
    is_variable_initialized,
    read_variable,
    stored_dims,
    stored_dtype,
)
from dfgraph.variables.initial_values import current_or, on_initialized_values
from dfgraph_proto import SaveSliceInfoDef, VariableDef
from dfgraph_proto.tensors import encode_shape

Constraint = Callable[[Tensor], Tensor]
"""What an optimizer applies to a variable after each step."""


class VariableSynchronization(enum.Enum):
    """When the replicas of a variable are combined. There is one replica, so it is only kept."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How the replicas of a variable are combined. There is one replica, so it is only kept."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = ONLY_FIRST_TOWER = 3


def _by_rows(update: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return a scatter function as a method that takes `IndexedSlices`."""

    def method(
        self: Variable,
        sparse_delta: IndexedSlices,
        use_locking: bool = False,
        name: str | None = None,
    ) -> Tensor:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta must be IndexedSlices, got {sparse_delta!r}.")
        return update(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    return method


def variable_creator_scope(variable_creator: Callable[..., Any]) -> AbstractContextManager[None]:
    """Have `variable_creator(next_creator, **arguments)` make the variables of a block."""
    graph = get_default_graph()
    return graph.setting(variable_creators=(*graph.scope_state.variable_creators, variable_creator))


class _ThroughCreators(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        create = super().__call__
        creators = get_default_graph().scope_state.variable_creators
        if not creators or cls is not Variable:
            return create(*args, **kwargs)
        for creator in creators:
            create = partial(creator, create)
        given = inspect.signature(Variable).bind(*args, **kwargs)
        given.apply_defaults()
        return create(**given.arguments)

    @property
    def __signature__(cls) -> inspect.Signature:
        return inspect.signature(partial(cls.__init__, None))  # type: ignore[misc]


class Variable(Operand, metaclass=_ThroughCreators):
    """A tensor whose value each session keeps between runs, once `initializer` has run.

    `initial_value` may be a function without arguments, which is called outside any loop or branch.
    With `use_resource`, each use of the variable is a read of its own, ordered like any other op.
    """

    resource_by_default: ClassVar[bool] = False
    """What `use_resource` is where neither the call nor a variable scope says."""

    initializer: Operation
    trainable: bool
    save_slice_info: SaveSliceInfoDef | None = None
    """For a part of a partitioned variable, its place in the whole."""

    def __init__(
        self,
        initial_value: TensorLike = None,
        trainable: bool | None = None,
        collections: Iterable[Hashable] | None = None,
        validate_shape: bool = True,
        caching_device: DeviceRule | None = None,
        name: str | None = None,
        variable_def: VariableDef | None = None,
        dtype: DTypeLike = None,
        expected_shape: ShapeLike = None,
        import_scope: str | None = None,
        constraint: Constraint | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: ShapeLike = None,
    ) -> None:
        if constraint is not None and not callable(constraint):
            raise ValueError(f"The `constraint` argument must be a callable, got {constraint!r}.")
        self.constraint = constraint
        if variable_def is not None:
            if initial_value is not None:
                raise ValueError("variable_def and initial_value are mutually exclusive.")
            self._adopt(variable_def, import_scope)
            return
        if initial_value is None:
            raise ValueError("initial_value must be specified.")
        if not isinstance(collections, list | tuple | set | None):
            raise ValueError(f"collections must be a list, tuple or set, got {collections!r}.")
        self.synchronization = VariableSynchronization(synchronization)
        self.aggregation = VariableAggregation(aggregation)
        if trainable is None:
            trainable = self.synchronization is not VariableSynchronization.ON_READ
        self.trainable = bool(trainable)

        graph = graph_of([initial_value])
        if use_resource is None and graph.scope_state.variable_scope is not None:
            use_resource = graph.scope_state.variable_scope.use_resource
        if use_resource is None:
            use_resource = Variable.resource_by_default
        # A variable outlives the function that creates it, unless it starts from a tensor there.
        is_bound = any(each.graph is graph for each in operands_in(initial_value))
        with (
            graph.as_default(),
            graph.control_dependencies(None) if is_bound else init_scope(),
            name_scope(name or "Variable") as scope,
        ):
            start = _convert_initial_value(initial_value, dtype, use_resource)
            self._initial_value: Tensor | None = start
            self._storage = _add_storage(scope, start, shape, validate_shape, use_resource)
            self._add_initializer(start, validate_shape)
            with nullcontext() if caching_device is None else self.graph.device(caching_device):
                name = "Read/ReadVariableOp" if use_resource else "read"
                self._snapshot = read_variable(self._storage, name)
        self.op.variable = self
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        keys += [GraphKeys.TRAINABLE_VARIABLES] * self.trainable
        self.graph.add_to_collections(keys, self)

    def _add_initializer(self, start: Tensor, validate_shape: bool) -> None:
        if self.is_resource:
            apply(VarIsInitializedOp, self._storage, name="IsInitialized/VarIsInitializedOp")
        start = on_initialized_values(start, _initialized_value_of, self.op.name)
        with self.graph.device_of(self.op):
            self.initializer = add_update(
                ASSIGN, self._storage, start, "Assign", validate_shape=validate_shape
            )

    def _adopt(self, saved: VariableDef, import_scope: str | None) -> None:
        """Stand for nodes that the default graph has already."""
        graph = get_default_graph()
        prefix = f"{import_scope.removesuffix('/')}/" if import_scope else ""
        if saved.HasField("save_slice_info_def"):
            self.save_slice_info = info = copy.copy(saved.save_slice_info_def)
            info.full_name = prefix + info.full_name
        self._storage = graph.get_tensor_by_name(prefix + saved.variable_name)
        self._snapshot = graph.get_tensor_by_name(prefix + saved.snapshot_name)
        self.initializer = graph.as_operation(prefix + saved.initializer_name)
        self._initial_value = None
        if saved.initial_value_name:
            self._initial_value = graph.get_tensor_by_name(prefix + saved.initial_value_name)
        self.trainable = saved.trainable
        self.synchronization = VariableSynchronization(saved.synchronization)
        self.aggregation = VariableAggregation(saved.aggregation)
        self.op.variable = self

    @staticmethod
    def from_proto(variable_def: VariableDef, import_scope: str | None = None) -> Variable:
        """Return the variable that a message describes, among the nodes of the default graph."""
        return Variable(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: str | None = None) -> VariableDef | None:
        """Return the names of this variable's nodes, or None if it is outside `export_scope`."""
        prefix = f"{export_scope.removesuffix('/')}/" if export_scope else ""
        if not self.name.startswith(prefix):
            return None
        start = self._initial_value
        saved = VariableDef(
            variable_name=self.name.removeprefix(prefix),
            initial_value_name="" if start is None else start.name.removeprefix(prefix),
            initializer_name=self.initializer.name.removeprefix(prefix),
            snapshot_name=self._snapshot.name.removeprefix(prefix),
            save_slice_info_def=self.save_slice_info,
            is_resource=self.is_resource,
            trainable=self.trainable,
            synchronization=f"VARIABLE_SYNCHRONIZATION_{self.synchronization.name}",
            aggregation=f"VARIABLE_AGGREGATION_{self.aggregation.name}",
        )
        if self.save_slice_info is not None:
            saved.save_slice_info_def.full_name = self.save_slice_info.full_name.removeprefix(
                prefix
            )
        return saved

    @property
    def is_resource(self) -> bool:
        return self._storage.dtype.is_handle

    @property
    def handle(self) -> Tensor:
        """The tensor that ops on a resource variable take."""
        if not self.is_resource:
            raise AttributeError(f"{self!r} is a reference variable, so it has no handle.")
        return self._storage

    @property
    def op(self) -> Operation:
        return self._storage.op

    @property
    def graph(self) -> Graph:
        return self._storage.graph

    @property
    def name(self) -> str:
        return self._storage.name

    @property
    def device(self) -> str:
        return self._storage.device

    @property
    def dtype(self) -> DType:
        """The type, which for a reference variable is a `_ref` type."""
        return stored_dtype(self._storage) if self.is_resource else self._storage.dtype

    @property
    def shape(self) -> TensorShape:
        return TensorShape(stored_dims(self._storage))

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Add to what is known of the static shape."""
        self._snapshot.set_shape(shape)
        if self.is_resource:
            self._storage.contents = ((self.dtype, self._snapshot.dims),)
        else:
            self._storage.set_shape(shape)

    @property
    def initial_value(self) -> Tensor:
        """The tensor that the variable was given to start from."""
        if self._initial_value is None:
            raise ValueError(f"{self.name} was imported without its initial value.")
        return self._initial_value

    def initialized_value(self) -> Tensor:
        """Return the current value if there is one, and else the initial value."""
        is_assignment = isinstance(self.initializer.spec, ASSIGN)
        start = self.initializer.inputs[1] if is_assignment else self.initial_value
        value = current_or(self._storage, start)
        value.dims = stored_dims(self._storage)
        return value

    def value(self) -> Tensor:
        """Return the tensor that an op gets when it is given this variable."""
        return read_variable(self._storage) if self.is_resource else self._snapshot

    def read_value(self) -> Tensor:
        """Return a new read, which the open control dependencies apply to."""
        if not self.is_resource:
            return read_variable(self._storage)
        return identity(read_variable(self._storage, "Read/ReadVariableOp"))

    def as_tensor(self, as_ref: bool = False) -> Tensor:
        return self._storage if as_ref else self.value()

    def as_graph_element(self) -> Tensor:
        """Return the tensor that is fetched or fed in place of this variable."""
        return self._snapshot if self.is_resource else self._storage

    def eval(self, session: Runner | None = None) -> Any:
        """Return the value that the variable has in `session` or the default session."""
        return self.as_graph_element().eval(session=session)

    def load(self, value: Any, session: Runner | None = None) -> None:
        """Set the value in `session` or the default session, without adding to the graph."""
        self.initializer.run({self.initializer.inputs[1]: value}, session)

    def assign(
        self,
        value: TensorLike,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Tensor | Operation:
        """Return the new value or, without `read_value`, the operation that sets it."""
        update = add_update(ASSIGN, self, value, name, use_locking=use_locking)
        return value_after(update) if read_value else update

    def assign_add(
        self,
        delta: TensorLike,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Tensor | Operation:
        """Like `assign`, for the current value plus `delta`."""
        update = add_update(ASSIGN_ADD, self, delta, name, use_locking=use_locking)
        return value_after(update) if read_value else update

    def assign_sub(
        self,
        delta: TensorLike,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Tensor | Operation:
        """Like `assign`, for the current value minus `delta`."""
        update = add_update(ASSIGN_SUB, self, delta, name, use_locking=use_locking)
        return value_after(update) if read_value else update

    # Each changes some rows and returns the new value.
    scatter_update = _by_rows(scatter.scatter_update)
    scatter_add = _by_rows(scatter.scatter_add)
    scatter_sub = _by_rows(scatter.scatter_sub)
    scatter_mul = _by_rows(scatter.scatter_mul)
    scatter_div = _by_rows(scatter.scatter_div)
    scatter_min = _by_rows(scatter.scatter_min)
    scatter_max = _by_rows(scatter.scatter_max)

    def batch_scatter_update(
        self, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        """Like `scatter_update`, for a batch of lists of indices."""
        indices, values = sparse_delta.indices, sparse_delta.values
        return batch_scatter_update(self, indices, values, use_locking, name)

    def scatter_nd_update(
        self, indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> Tensor:
        """Replace the elements or slices at some coordinates, and return the new value."""
        return scatter.scatter_nd_update(self, indices, updates, name=name)

    def scatter_nd_add(
        self, indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> Tensor:
        """Like `scatter_nd_update`, adding `updates`."""
        return scatter.scatter_nd_add(self, indices, updates, name=name)

    def scatter_nd_sub(
        self, indices: TensorLike, updates: TensorLike, name: str | None = None
    ) -> Tensor:
        """Like `scatter_nd_update`, subtracting `updates`."""
        return scatter.scatter_nd_sub(self, indices, updates, name=name)

    def is_initialized(self, name: str | None = None) -> Tensor:
        """Return whether the variable has a value."""
        return identity(is_variable_initialized(self), name)

    def gather_nd(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """Return the elements or slices at some coordinates."""
        return gather_nd(self, indices, name)

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """Return the rows at `indices`."""
        if self.is_resource:
            return apply(ResourceGather, self.handle, indices, dtype=self.dtype, name=name)
        return gather(self, indices, name=name)

    def __getitem__(self, key: Any) -> Tensor:
        """Return a slice. Its method `assign` sets that part of the variable."""
        part = OVERLOADS["getitem"](self, key)
        if isinstance(part.op.spec, StridedSlice):
            part.assign = partial(scatter.assign_slice, self, part)
        return part

    def count_up_to(self, limit: int) -> Tensor:
        """Return the value and then add one to it. At `limit` a run raises OutOfRangeError."""
        return assignment.count_up_to(self, limit)

    def __repr__(self) -> str:
        return f"<tf.Variable {self.name!r} shape={self.shape} dtype={self.dtype.name}>"


def _convert_initial_value(value: TensorLike, dtype: DTypeLike, use_resource: bool) -> Tensor:
    with name_scope("Initializer") if use_resource or callable(value) else nullcontext():
        tensor = convert_to_tensor(value() if callable(value) else value, dtype, "initial_value")
    if tensor.op.flow_context is not None:
        raise ValueError(
            f"The initial value {tensor.name!r} is from inside a loop or branch. "
            "To create a variable there, give a function that returns the initial value."
        )
    return tensor


def _add_storage(
    scope: str, start: Tensor, shape: ShapeLike, validate_shape: bool, use_resource: bool
) -> Tensor:
    """Add the node that holds a variable, named after `scope`."""
    declared = start.dims if validate_shape or use_resource else None
    if shape is not None:
        declared = as_dims(shape)
    elif validate_shape and not use_resource and not dims.fully_known(declared):
        raise ValueError(
            f"initial_value must have a fully known shape unless validate_shape=False: {start}"
        )
    return apply(
        VarHandleOp if use_resource else VariableV2,
        name=scope,
        dtype=start.dtype,
        shape=encode_shape(declared),
        shared_name=scope.removesuffix("/") if use_resource else "",
    )


def _initialized_value_of(storage: Tensor) -> Tensor | None:
    owner: Variable | None = storage.op.variable
    return None if owner is None else owner.initialized_value()
