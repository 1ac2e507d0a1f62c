"""Adding an operation: `apply` converts its inputs, infers its type attributes and checks both."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from dfgraph.core import dtypes, registry
from dfgraph.core.arrays import to_array
from dfgraph.core.attributes import REQUIRED, Attribute, Literal
from dfgraph.core.dtypes import DType, DTypeLike
from dfgraph.core.graph import Graph, graph_of
from dfgraph.core.operators import Operand
from dfgraph.core.registry import Arg, Op, OpSignature
from dfgraph.core.tensor import Operation, Tensor, TensorLike, mismatched_input

OpType = type[Op] | str
"""An op's class or, for one of a family that cannot be imported here, its name."""

_CONVERSIONS: list[tuple[float, Any, Callable[..., Any]]] = []


def apply(op_type: OpType, *inputs: TensorLike, name: str | None = None, **attrs: Any) -> Tensor:
    """Add an operation and return its first output."""
    return apply_op(op_type, *inputs, name=name, **attrs).outputs[0]


def apply_op(
    op_type: OpType, *inputs: TensorLike, name: str | None = None, **attrs: Any
) -> Operation:
    """Add an operation. `inputs` has one item per argument, so a list argument takes a list.

    Type and count attributes are inferred from the inputs. An attribute given as None takes its
    default.
    """
    cls = registry.lookup(op_type) if isinstance(op_type, str) else op_type
    signature = cls.signature
    if len(inputs) != len(signature.inputs):
        raise TypeError(f"{signature.type} takes {len(signature.inputs)} inputs, got {len(inputs)}")
    graph = graph_of(inputs)
    full_name = graph.claim_name(name or signature.type)
    kinds = None
    if attrs:
        attrs = {key: value for key, value in attrs.items() if value is not None}
    else:  # The types of the tensors then decide the spec, which was checked when it was made.
        kinds = tuple([each.dtype if type(each) is Tensor else type(each) for each in inputs])
        if spec := signature.by_input_kinds.get(kinds):
            if float in kinds:
                inputs = _with_constants(graph, full_name, spec, inputs)
            return graph.add_operation(full_name, spec, inputs)
    tensors = _convert_inputs(graph, full_name, signature, inputs, attrs)
    try:
        spec = cls.of(**attrs)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{error} for {full_name!r} (op: {signature.type!r}).") from None
    if problem := mismatched_input(spec, tensors):
        raise TypeError(f"{problem} for {full_name!r} (op: {signature.type!r}).")
    if kinds and all(kind is float or isinstance(kind, DType) for kind in kinds):
        signature.by_input_kinds[kinds] = spec
    return graph.add_operation(full_name, spec, tensors)


def _with_constants(graph: Graph, scope: str, spec: Op, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """Return `inputs` with a constant in place of each Python float."""
    tensors = list(inputs)
    for position, value in enumerate(inputs):
        if type(value) is float:
            literal = Literal.from_array(*to_array(value, spec.input_dtypes[position]))
            name = f"{scope}/{spec.signature.inputs[position].name}"
            tensors[position] = _add_constant(graph, literal, graph.unique_full_name(name))
    return tuple(tensors)


def _convert_inputs(
    graph: Graph, scope: str, signature: OpSignature, inputs: Sequence[Any], attrs: dict[str, Any]
) -> list[Tensor]:
    """Return the flat input tensors, and add the attributes that they imply to `attrs`."""
    # Tensors decide the types first, so that `2 * x` works as `x * 2` does.
    for arg, value in zip(signature.inputs, inputs, strict=False):
        if arg.type_attr and arg.type_attr not in attrs and not arg.is_type_list:
            first = value if type(value) is Tensor else next(operands_in(value), None)
            if first is not None:
                attrs[arg.type_attr] = first.dtype.base_dtype
    tensors = []
    for arg, value in zip(signature.inputs, inputs, strict=False):
        if not (arg.count_attr or arg.is_type_list):
            if type(value) is not Tensor:
                value = _convert_input(graph, f"{scope}/", arg.name, arg, value, signature, attrs)
            tensors.append(value)
            continue
        if not isinstance(value, list | tuple):
            raise TypeError(f"{signature.type} takes a list as {arg.name!r}, got {value!r}.")
        items = [
            _convert_input(graph, f"{scope}/", f"{arg.name}_{index}", arg, item, signature, attrs)
            for index, item in enumerate(value)
        ]
        if arg.is_type_list:
            attrs.setdefault(arg.type_attr, [item.dtype for item in items])
        else:
            attrs.setdefault(arg.count_attr, len(items))
        tensors += items
    return tensors


def _convert_input(
    graph: Graph,
    scope: str,
    name: str,
    arg: Arg,
    value: Any,
    signature: OpSignature,
    attrs: dict[str, Any],
) -> Tensor:
    infers = bool(arg.type_attr) and not arg.is_type_list
    dtype = arg.dtype
    if infers and arg.type_attr in attrs:
        dtype = dtypes.as_dtype(attrs[arg.type_attr]).base_dtype
    scope_state = graph.scope_state
    outer, scope_state.prefix = scope_state.prefix, scope
    try:
        if isinstance(value, Operand):
            return value.as_tensor(arg.is_ref)
        default = signature.attributes[arg.type_attr].default if infers else REQUIRED
        if dtype is None and default in dtypes.INDEX and isinstance(value, np.ndarray | np.generic):
            value = _as_indices(value, signature.attributes[arg.type_attr])
        tensor = _convert(graph, value, dtype, None if default is REQUIRED else default, name)
    finally:
        scope_state.prefix = outer
    if infers:
        attrs.setdefault(arg.type_attr, tensor.dtype)
    return tensor


def _as_indices(array: Any, attribute: Attribute) -> Any:
    """Cast whole numbers, such as labels read as floats, if the op refuses their type."""
    allowed = attribute.allowed or ()
    if array.dtype.kind not in "biuf" or any(each.numpy == array.dtype for each in allowed):
        return array
    with np.errstate(invalid="ignore"):
        indices = array.astype(attribute.default.numpy)
    return indices if allowed and np.array_equal(indices, array) else array


def operands_in(value: Any) -> Iterator[Operand]:
    """Yield the tensors and variables in a value or in nested lists."""
    if isinstance(value, Operand):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            if not isinstance(item, int | float):
                yield from operands_in(item)


def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike = None,
    name: str | None = None,
    preferred_dtype: DTypeLike = None,
    dtype_hint: DTypeLike = None,
) -> Tensor:
    """Return `value` as a tensor. `preferred_dtype` is used if the value has no type and fits."""
    wanted = None if dtype is None else dtypes.as_dtype(dtype).base_dtype
    if isinstance(value, Operand):
        tensor = value.as_tensor()
        if wanted is not None and tensor.dtype.base_dtype is not wanted:
            raise ValueError(
                f"Tensor conversion requested dtype {wanted.name} "
                f"for Tensor with dtype {tensor.dtype.name}: {tensor!r}"
            )
        return tensor
    hint = dtype_hint if preferred_dtype is None else preferred_dtype
    preferred = None if hint is None else dtypes.as_dtype(hint).base_dtype
    return _convert(graph_of(operands_in(value)), value, wanted, preferred, name)


def register_tensor_conversion_function(
    base_type: type | tuple[type, ...], conversion_func: Callable[..., Any], priority: float = 100
) -> None:
    """Let ops take objects of a type, through `conversion_func(value, dtype, name, as_ref)`.

    The lowest priority is asked first. A function declines by returning `NotImplemented`.
    """
    kinds = base_type if isinstance(base_type, tuple) else (base_type,)
    if not (callable(conversion_func) and all(isinstance(each, type) for each in kinds)):
        raise TypeError("Expected a type or a tuple of types, and a function.")
    _CONVERSIONS.append((priority, base_type, conversion_func))
    _CONVERSIONS.sort(key=lambda row: row[0])


def convert_alike(*values: TensorLike, names: Sequence[str] = "xyz") -> list[Tensor]:
    """Convert values that should share a type: the first tensor's, or else the first value's."""
    operands = [each for each in values if isinstance(each, Operand)]  # These before lists of them.
    first = next(operands_in(operands or values), None)
    dtype = None if first is None else first.dtype
    tensors = []
    for index, value in enumerate(values):
        name = names[index] if index < len(names) else None
        tensors.append(
            convert_to_tensor(value, None if isinstance(value, Operand) else dtype, name)
        )
        dtype = dtype or tensors[0].dtype
    return tensors


def _convert(
    graph: Graph, value: Any, dtype: DType | None, preferred: DType | None, name: str | None
) -> Tensor:
    for _, kind, convert in _CONVERSIONS:
        if isinstance(value, kind):
            converted = convert(value, dtype=dtype, name=name, as_ref=False)
            if converted is not NotImplemented:
                return convert_to_tensor(converted, dtype)
    if isinstance(value, list | tuple) and next(operands_in(value), None) is not None:
        items = [_cast_item(each, dtype) for each in value]
        return apply("Pack", items, name=name or "packed", T=dtype)
    array, found = to_array(value, dtype)
    if dtype is None and preferred is not None:
        if hasattr(value, "__array__"):  # `np.array([])` is float64, even where it holds axes.
            takes = array.size == 0 and preferred.is_integer and found.is_floating
        else:
            widens = preferred.is_floating or (preferred is dtypes.int64 and found.is_integer)
            takes = array.size == 0 or (widens and found in dtypes.REAL)
        if takes:
            array, found = to_array(value, preferred)
    return add_constant(graph, Literal.from_array(array, found), name)


def _cast_item(item: Any, dtype: DType | None) -> Any:
    """A tensor in a list takes the type asked of the list, as in `box * [rows, columns]`."""
    if dtype is not None and isinstance(item, Operand) and item.dtype.base_dtype is not dtype:
        return apply("Cast", item, DstT=dtype)
    return item


def add_constant(graph: Graph, value: Literal, name: str | None = None) -> Tensor:
    """Add a `Const` node."""
    return _add_constant(graph, value, graph.claim_name(name or "Const"))


def _add_constant(graph: Graph, value: Literal, full_name: str) -> Tensor:
    spec = registry.lookup("Const")({"value": value, "dtype": value.dtype})
    return graph.add_operation(full_name, spec).outputs[0]


def renamed_argument(new_name: str, new: Any, old_name: str, old: Any) -> Any:
    """Return the argument given under either of two spellings, such as `axis` and `dim`."""
    if new is not None and old is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}")
    return old if new is None else new
