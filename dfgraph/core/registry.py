"""Op types: the base class that each one extends, and the table of them all."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

from dfgraph.core import dtypes
from dfgraph.core.attributes import REQUIRED, Attribute, Function
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph_proto import NodeDef, OpDef

if TYPE_CHECKING:
    from dfgraph.core.channel_affine import ChannelAffine, Channels
    from dfgraph.core.tensor import Operation, Tensor

Kernel = Callable[..., Any]
"""Takes one value per input tensor. Returns the output, or a sequence of them if the op's
signature has several or a list. It never changes an array that it was given."""

Contents = tuple[tuple[DType, Dims], ...] | None
"""What is statically known of the tensors behind a resource or variant handle."""

_State = TypeVar("_State")
_OpClass = TypeVar("_OpClass", bound="type[Op]")
_SHARED_SPECS_PER_TYPE = 4096


class Context(Protocol):
    """What the runtime lends to the kernel of one node."""

    @property
    def node(self) -> Operation:
        """The operation that the kernel runs for."""

    def state(self, create: Callable[[], _State], shared_name: object = None) -> _State:
        """Return the session's object for this node, or for all that give this `shared_name`."""

    def function(self, function: Function) -> Callable[..., Sequence[Any]]:
        """Return a library function as a callable from its inputs to its outputs."""

    def check_running(self) -> None:
        """Raise if the run has timed out or its session is closed. Blocking kernels poll this."""

    def check_file(self, path: str | bytes, writing: bool = False) -> None:
        """Raise if the session may not touch this file. A kernel asks before it opens one."""


class Arg(NamedTuple):
    """One named input or output: a tensor, or a list of them."""

    name: str
    dtype: DType | None  # Fixed, or else given by `type_attr`.
    type_attr: str
    count_attr: str  # For a list of one type.
    is_type_list: bool
    is_ref: bool

    @classmethod
    def parse(cls, text: str) -> Arg:
        """Read `x:T`, `x:int32`, `x:&T` (a variable), `x:N*T` (N alike) or `x:T...` (any types)."""
        name, _, declared = text.partition(":")
        count_attr, _, kind = declared.lstrip("&").removesuffix("...").rpartition("*")
        fixed = getattr(dtypes, kind, None)
        dtype = fixed if isinstance(fixed, DType) else None
        is_type_list, is_ref = declared.endswith("..."), declared.startswith("&")
        return cls(name, dtype, "" if dtype else kind, count_attr, is_type_list, is_ref)

    @property
    def is_list(self) -> bool:
        return self.is_type_list or bool(self.count_attr)

    def dtypes_in(self, attrs: Mapping[str, Any]) -> Sequence[DType]:
        """Return the type of each tensor that this argument stands for."""
        if self.is_type_list:
            found: Sequence[DType] = attrs[self.type_attr]
        else:
            count = attrs[self.count_attr] if self.count_attr else 1
            if not 0 <= count < 1 << 20:
                raise ValueError(f"attribute {self.count_attr!r} is no count of tensors: {count}")
            found = [self.dtype or attrs[self.type_attr]] * count
        return [dtype.ref for dtype in found] if self.is_ref else found

    def to_proto(self) -> OpDef.ArgDef:
        return OpDef.ArgDef(
            name=self.name,
            type=self.dtype and self.dtype.as_datatype_enum,
            type_attr="" if self.is_type_list else self.type_attr,
            type_list_attr=self.type_attr if self.is_type_list else "",
            number_attr=self.count_attr,
            is_ref=self.is_ref,
        )


class OpSignature:
    """An op type's name, inputs, outputs and attributes."""

    def __init__(
        self, op_type: str, inputs: str, outputs: str, attributes: Mapping[str, Attribute]
    ) -> None:
        self.type = op_type
        self.inputs = tuple(map(Arg.parse, inputs.split()))
        self.outputs = tuple(map(Arg.parse, outputs.split()))
        self.returns_list = len(self.outputs) != 1 or self.outputs[0].is_list
        self.attributes = dict(attributes)
        # Types and counts that the class does not declare are required, and take any value.
        for arg in self.inputs + self.outputs:
            kind = "tuple[DType, ...]" if arg.is_type_list else "DType"
            for name, annotation in ((arg.type_attr, kind), (arg.count_attr, "int")):
                if name and name not in self.attributes:
                    self.attributes[name] = Attribute(name, annotation)
        self.shareable = all(each.kind.field != "tensor" for each in self.attributes.values())
        self.shared: dict[tuple[Any, ...], Any] = {}
        self.by_input_kinds: dict[tuple[Any, ...], Op] = {}

    def to_proto(self, is_stateful: bool) -> OpDef:
        return OpDef(
            name=self.type,
            input_arg=[each.to_proto() for each in self.inputs],
            output_arg=[each.to_proto() for each in self.outputs],
            attr=[each.to_proto() for each in self.attributes.values()],
            is_stateful=is_stateful,
        )


class Op:
    """An op type. Annotated fields are its attributes, and an instance (a "spec") sets them all.

    Nodes with equal attributes share one spec, so a spec never changes.
    """

    signature: ClassVar[OpSignature]
    stateful: ClassVar[bool] = False
    """The inputs alone do not decide the result, so it is never folded or merged."""
    mutates: ClassVar[bool] = False
    """It changes what other ops read, so it runs after all that need not wait for it."""
    is_identity: ClassVar[bool] = False
    """Its one output is its first input, untouched."""
    allocates_outputs: ClassVar[bool] = False
    """Its outputs are new arrays that share memory with nothing else."""
    parallel: ClassVar[bool] = False
    """Its kernel shares large inputs among the `workers`."""
    cost_per_element = 0
    """If it has `independent_axes`, roughly how many passes over its input the kernel costs."""
    moves_elements_of: ClassVar[tuple[int, ...] | slice] = ()
    """The inputs whose elements it only moves, so that a partly known shape can pass through."""
    takes_raw_grads: ClassVar[bool] = False
    """Its `grad` takes None and `IndexedSlices`, where others get zeros and dense tensors."""

    def __init__(self, attrs: Mapping[str, Any]) -> None:
        vars(self).update(attrs)
        signature = self.signature
        for attribute in signature.attributes.values():
            attribute.check(attrs[attribute.name])
        self.input_dtypes = tuple([t for arg in signature.inputs for t in arg.dtypes_in(attrs)])
        self.output_dtypes = tuple([t for arg in signature.outputs for t in arg.dtypes_in(attrs)])

    @classmethod
    def of(cls, **attrs: Any) -> Self:
        """Return the spec with these attributes, and defaults for the others."""
        declared = cls.signature.attributes
        if unknown := attrs.keys() - declared.keys():
            raise TypeError(f"{cls.signature.type} has no attribute {min(unknown)!r}")
        return cls._from_values(
            [
                attribute.coerce(attrs[name]) if name in attrs else attribute.default
                for name, attribute in declared.items()
            ]
        )

    @classmethod
    def from_node_def(cls, node: NodeDef, producer: int) -> Self:
        """Return the spec of a stored node. `producer` is the GraphDef version that wrote it."""
        stored = node.attr
        return cls._from_values(
            [
                attribute.decode(stored[name]) if name in stored else attribute.default
                for name, attribute in cls.signature.attributes.items()
            ]
        )

    @classmethod
    def _from_values(cls, values: list[Any]) -> Self:
        signature, key = cls.signature, tuple(values)
        spec: Self | None = signature.shared.get(key)
        if spec is None:
            attrs = dict(zip(signature.attributes, values, strict=True))
            for name, value in attrs.items():
                if value is REQUIRED:
                    raise ValueError(f"attribute {name!r} is missing")
            spec = cls(attrs)
            if signature.shareable and len(signature.shared) < _SHARED_SPECS_PER_TYPE:
                signature.shared[key] = spec
        return spec

    @property
    def attrs(self) -> dict[str, Any]:
        """Every attribute by name, as `apply` takes them."""
        return {name: getattr(self, name) for name in self.signature.attributes}

    def op_def(self) -> OpDef:
        """Return the definition of the op type."""
        return self.signature.to_proto(self.stateful)

    def write_node_def(self, node: NodeDef) -> None:
        """Set the op type and attributes of `node`."""
        node.MergeFrom(self._template if self.signature.shareable else self._encode())

    @cached_property
    def _template(self) -> NodeDef:
        return self._encode()

    def _encode(self) -> NodeDef:
        declared = self.signature.attributes
        attrs = {
            name: declared[name].encode(value)
            for name, value in self.attrs.items()
            if not (declared[name].is_addition and value == declared[name].default)
        }
        return NodeDef(op=self.signature.type, attr=attrs)

    def infer_shape(self, *inputs: Any, **_: Any) -> Any:
        """Given the input tensors, return the output's `Dims`, or a list with one per output.

        Raises `ValueError` if the inputs cannot fit together.
        """
        return [None] * len(self.output_dtypes) if self.signature.returns_list else None

    def infer_contents(self, *inputs: Any, **_: Any) -> Sequence[Contents]:
        """Return the `Contents` of each output. Asked only of ops that make a handle."""
        return [
            next((each.contents for each in inputs if each.dtype is dtype), None)
            for dtype in self.output_dtypes
        ]

    def known_value(self, *inputs: Tensor) -> Any:
        """Return the first output if static facts decide it, with None for unknown elements."""
        return None

    def known_output(self, index: int, *inputs: Tensor) -> Any:
        """Like `known_value`, for an op that knows more than its first output."""
        return self.known_value(*inputs) if index == 0 else None

    def kernel(self) -> Kernel:
        """Return the function that computes the outputs, specialised to the attributes."""
        raise NotImplementedError(f"{self.signature.type} has no kernel")

    def independent_axes(self, rank: int) -> int:
        """Return how many leading axes it may be cut along, to compute each part by itself."""
        return 0

    def channel_affine(self, channels: Channels, *inputs: Any, **_: Any) -> ChannelAffine | None:
        """Return how it scales and shifts each channel of one input, if that is all it does.

        That input is given as None, and the others as constant arrays of floats.
        """
        return None

    def kernel_in_place(self, position: int) -> Kernel | None:
        """Return a kernel that may overwrite one input, if the op can gain by that."""
        return None

    def kernel_with(self, methods: type[Op]) -> Kernel:
        """Return the kernel that this spec has when `methods` override those of its own class."""
        combined: type[Op] = type(methods.__name__, (methods, type(self)), {})
        return combined(self.attrs).kernel()

    @cached_property
    def shared_kernel(self) -> Kernel:
        return self.kernel()

    def bind(self, context: Context) -> Kernel:
        """Return the kernel for one node in one session. Ops that need state override this."""
        return self.shared_kernel

    def grad(self, *args: Any, **_: Any) -> Any:
        """Given `(g, out, *inputs)`, return the gradient of each input; trailing Nones may go.

        `g` and `out` are lists if the op's signature has several outputs or a list.
        """
        raise LookupError(f"No gradient defined for op type {self.signature.type}")


def no_gradient(self: Op, *args: Any, **_: Any) -> tuple[()]:
    """Assign this to `grad` to say that no gradient flows through an op."""
    return ()


_OP_TYPES: dict[str, type[Op]] = {}


def op(op_type: str, inputs: str = "", outputs: str = "") -> Callable[[_OpClass], _OpClass]:
    """Register a class as an op type. `Arg.parse` gives the notation of `inputs` and `outputs`."""

    def register(cls: _OpClass) -> _OpClass:
        if op_type in _OP_TYPES:
            raise ValueError(f"op type {op_type} is registered twice")
        cls.signature = OpSignature(op_type, inputs, outputs, dict(_declared_attributes(cls)))
        _OP_TYPES[op_type] = cls
        return cls

    return register


def _declared_attributes(cls: type[Op]) -> Iterator[tuple[str, Attribute]]:
    for owner in reversed(cls.__mro__):
        if owner is not Op and owner is not object:
            for name, annotation in inspect.get_annotations(owner).items():
                if not annotation.startswith("ClassVar"):
                    yield name, Attribute(name, annotation, getattr(cls, name, REQUIRED))


def find(op_type: str) -> type[Op] | None:
    """Return the class of an op type, or None if dfgraph does not have it."""
    return _OP_TYPES.get(op_type)


def lookup(op_type: str) -> type[Op]:
    """Return the class of an op type that must exist."""
    cls = find(op_type)
    if cls is None:
        raise NotImplementedError(f"op type {op_type} is not supported")
    return cls


def op_types() -> Mapping[str, type[Op]]:
    """Return every supported op type by name."""
    return _OP_TYPES


class UnknownOp(Op):
    """The spec of an imported node whose type is not registered. It can be kept but not run."""

    stateful = True

    def __init__(self, op_type: str, input_count: int, output_dtypes: Sequence[DType]) -> None:
        self.signature = OpSignature(op_type, "", "", {})  # type: ignore[misc]
        self.input_dtypes = (dtypes.unknown,) * input_count
        self.output_dtypes = tuple(output_dtypes)


class Unsupported(UnknownOp):
    """The spec of a node of a registered type that only TensorFlow can run, for this `reason`."""

    def __init__(self, signature: OpSignature, attrs: Mapping[str, Any], reason: str) -> None:
        def types_of(args: Sequence[Arg]) -> tuple[DType, ...]:
            return tuple(dtype for arg in args for dtype in arg.dtypes_in(attrs))

        vars(self).update(attrs, mutates=lookup(signature.type).mutates)
        super().__init__(signature.type, 0, types_of(signature.outputs))
        self.input_dtypes = types_of(signature.inputs)
        self.reason = reason
