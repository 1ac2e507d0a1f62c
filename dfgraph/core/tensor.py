"""The nodes and edges of a graph: `Operation` and `Tensor`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from dfgraph.core import dims as dim_math
from dfgraph.core import dtypes
from dfgraph.core.attributes import python_value
from dfgraph.core.default_stacks import Runner, run_in_session
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.operators import Operand
from dfgraph.core.registry import Contents, Op
from dfgraph.core.shapes import ShapeLike, TensorShape, as_dims
from dfgraph_proto import AttrValue, NodeDef, OpDef
from dfgraph_proto.nodes import leaders_of

if TYPE_CHECKING:
    from dfgraph.core.graph import Graph
    from dfgraph.core.scopes import FlowContext

TensorLike = Any
"""A tensor, a variable, a NumPy array, a Python value, or nested lists of them."""

Origin = tuple[str, int]
"""The file and line of the user's code that made an operation."""


class Tensor(Operand):
    """One output of an operation. It has a type and a static shape, but no value until a run."""

    # Programs hang their own attributes on tensors, hence `__dict__`.
    __slots__ = ("op", "value_index", "dtype", "dims", "contents", "__dict__", "__weakref__")
    assign: Callable[..., Tensor]
    """Only a slice of a variable has this. It sets that part of the variable."""
    dtype: DType

    def __init__(self, op: Operation, value_index: int, dtype: DType, dims: Dims) -> None:
        self.op = op
        self.value_index = value_index
        self.dtype = dtype
        self.dims = dims
        self.contents: Contents = None

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.dims)

    @property
    def rank(self) -> int | None:
        """The static number of dimensions."""
        return None if self.dims is None else len(self.dims)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Add to what is known of the static shape."""
        merged = dim_math.merge(self.dims, as_dims(shape))
        if merged != self.dims:
            self.dims = merged
            self.op.graph.refinements += 1

    def consumers(self) -> list[Operation]:
        """Return the operations that take this tensor as an input."""
        return self.graph.consumers_of(self)

    def eval(self, feed_dict: Any = None, session: Runner | None = None) -> Any:
        """Return this tensor's value, computed in `session` or the default session."""
        return run_in_session(self, feed_dict, session)

    def as_tensor(self, as_ref: bool = False) -> Tensor:
        return self

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "Using a `tf.Tensor` as a Python `bool` is not allowed. "
            "Use `if t is not None:` to test for a tensor, and tf.cond to branch on its value."
        )

    def __copy__(self) -> Tensor:
        return self

    def __repr__(self) -> str:
        return f"<tf.Tensor {self.name!r} shape={self.shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = "" if self.dims is None else f", shape={self.shape}"
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'


class Operation:
    """A node of a graph. `spec` is its op type with the attributes set.

    `serial` grows along every edge that existed when the node was made. An imported node keeps its
    NodeDef in `stored`, so that whatever dfgraph does not understand is exported again.
    """

    __slots__ = (
        *("graph", "name", "spec", "inputs", "control_inputs", "outputs", "device"),
        *("serial", "origin", "flow_context", "stored", "__dict__", "__weakref__"),
    )
    weights = b""
    """The `tensor_content` that `stored` lacks, if this is a large imported constant."""
    custom_gradient: Callable[..., Any] | None = None
    """Takes the place of its type's gradient, if `tf.custom_gradient` made this node."""
    variable: Any = None
    """The `Variable` whose storage this node is, if there is one."""

    def __init__(
        self,
        graph: Graph,
        name: str,
        spec: Op,
        inputs: Sequence[Tensor],
        control_inputs: Sequence[Operation],
        origin: Origin,
    ) -> None:
        self.graph = graph
        self.name = name
        self.spec = spec
        self.inputs = inputs
        self.control_inputs = control_inputs
        self.device = ""
        self.serial = next(graph.serials)
        self.origin = origin
        self.flow_context: FlowContext | None = None
        self.stored: NodeDef | None = None
        self.outputs = self._make_outputs()

    def _make_outputs(self) -> list[Tensor]:
        spec, output_dtypes = self.spec, self.spec.output_dtypes
        try:
            shapes = spec.infer_shape(*self.inputs)
        except ValueError as error:
            given = ", ".join(dim_math.show(tensor.dims) for tensor in self.inputs)
            raise ValueError(
                f"{error} for {self.name!r} (op: {self.type!r}) with input shapes: {given}."
            ) from None
        if spec.signature.returns_list:
            pairs = enumerate(zip(output_dtypes, shapes, strict=True))
            outputs = [Tensor(self, index, dtype, dims) for index, (dtype, dims) in pairs]
        else:
            outputs = [Tensor(self, 0, output_dtypes[0], shapes)]
        for dtype in output_dtypes:
            if dtype.is_handle:
                for tensor, known in zip(outputs, spec.infer_contents(*self.inputs), strict=True):
                    tensor.contents = known
                break
        return outputs

    @property
    def type(self) -> str:
        return self.spec.signature.type

    @property
    def loop(self) -> object:
        """The innermost `while_loop` whose body or condition made this node, if any."""
        return self.flow_context and self.flow_context.loop

    @property
    def node_def(self) -> NodeDef:
        """A copy of this node as a message."""
        node = NodeDef()
        self.write_node_def(node)
        return node

    @property
    def op_def(self) -> OpDef:
        """The definition of this node's op type, as a message."""
        return self.spec.op_def()

    def colocation_groups(self) -> list[bytes]:
        """Return the nodes that this one shares a device with, or else itself, as `loc:@name`."""
        leaders = [] if self.stored is None else leaders_of(self.stored)
        return [f"loc:@{name}".encode() for name in leaders or [self.name]]

    def write_node_def(self, node: NodeDef) -> None:
        """Fill an empty message with this node."""
        if self.stored is not None:
            node.CopyFrom(self.stored)
            if self.weights:
                node.attr["value"].tensor.tensor_content = self.weights
            return
        self.spec.write_node_def(node)
        self.write_wiring(node)

    def write_wiring(self, node: NodeDef) -> None:
        """Set the name, inputs and device of a message to this node's."""
        node.name, node.device = self.name, self.device
        names = [each.name if each.value_index else each.op.name for each in self.inputs]
        node.input[:] = names + [f"^{each.name}" for each in self.control_inputs]

    def values(self) -> tuple[Tensor, ...]:
        return tuple(self.outputs)

    def get_attr(self, name: str) -> Any:
        """Return the value of an attribute, as stored or by default."""
        stored = self.node_def if self.weights and name == "value" else self.stored
        if stored is not None and name in stored.attr:
            return python_value(stored.attr[name])
        if attribute := self.spec.signature.attributes.get(name):
            return python_value(attribute.encode(getattr(self.spec, name)))
        raise ValueError(f"Operation {self.name!r} has no attr named {name!r}.")

    def annotate(self, name: str, value: AttrValue) -> None:
        """Set an attribute that the op type does not declare, such as `_class`."""
        if self.stored is None:
            self.stored = self.node_def
        self.stored.attr[name].CopyFrom(value)

    def rewire(
        self,
        inputs: Sequence[Tensor] | None = None,
        control_inputs: Sequence[Operation] | None = None,
    ) -> None:
        """Change this node's edges, as closing a loop must. Sessions then plan afresh."""
        if inputs is not None:
            self.inputs = list(inputs)
        if control_inputs is not None:
            self.control_inputs = list(control_inputs)
        if self.stored is not None:
            self.write_wiring(self.stored)
        self.graph.edits += 1

    def run(self, feed_dict: Any = None, session: Runner | None = None) -> None:
        """Run this operation in `session` or the default session."""
        run_in_session(self, feed_dict, session)

    def __repr__(self) -> str:
        return f"<tf.Operation {self.name!r} type={self.type}>"

    def __str__(self) -> str:
        return str(self.node_def)


def mismatched_input(spec: Op, inputs: Sequence[Tensor], need_refs: bool = True) -> str | None:
    """Say which of `inputs` is not of the type that `spec` takes, if any."""
    expected = spec.input_dtypes
    if len(inputs) != len(expected):
        return f"expected {len(expected)} inputs, got {len(inputs)}"
    for position, tensor in enumerate(inputs):
        given, dtype = tensor.dtype, expected[position]
        if given is dtype or given.base_dtype is (dtype if need_refs else dtype.base_dtype):
            continue
        if dtypes.unknown not in (given, dtype):
            return f"input {tensor.name!r} has type {given.name} that does not match {dtype.name}"
    return None
