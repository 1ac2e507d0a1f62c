"""Gradients that programs supply in place of an op's own."""

from __future__ import annotations

import functools
import inspect
import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from dfgraph.autodiff import stored
from dfgraph.core import nest, registry
from dfgraph.core.collections import GraphKeys
from dfgraph.core.graph import Graph, get_default_graph
from dfgraph.core.traversal import reachable
from dfgraph.ops.basic import identity_n
from dfgraph.ops.kit import Operation, Tensor, convert_to_tensor, dtypes
from dfgraph.ops.state.storage import VariableV2

GradientFunction = Callable[..., Any]
"""Takes the operation and the gradient of each output; returns that of each input."""

_Function = TypeVar("_Function", bound=GradientFunction)
_REGISTERED: dict[str, GradientFunction] = {}
# These have a gradient here but none in TensorFlow 1.15, whose programs may bring their own.
_OPEN = re.compile(
    "ClipByValue|DeepCopy|Einsum|GuaranteeConst|I?RFFT3D|MaxPoolGradGradV2|SegmentProd|Snapshot"
    "|SoftsignGrad|StackPopV2|TensorArray(Pack|Unpack)|TensorStridedSliceUpdate"
)
# No gradient flows through these, and TensorFlow lets no program change that. It does for many
# others. Only those where it could matter, and the most common, are listed.
_CLOSED = re.compile(
    "Floor|Ceil|Rint|Round|(Floor|Truncate)Div|StopGradient|(Zeros|Ones)Like|OneHot|Range|LinSpace"
    "|Const|ShapeN?|Size|Rank|Arg(Max|Min)|(Less|Greater)(Equal)?|(Not)?Equal|Logical(And|Or|Not)"
    "|Assign(Add|Sub)?|Scatter(Add|Sub|Mul|Div|Nd(Update|Add|Sub))|PyFunc(Stateless)?|Multinomial"
    "|ParameterizedTruncatedNormal|SparseConcat|HSVToRGB|ExtractGlimpse|DrawBoundingBoxes"
)


class RegisterGradient:
    """A decorator that names a gradient function, for an op type or `gradient_override_map`."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError("op_type must be a string")
        self._op_type = op_type

    def __call__(self, function: _Function) -> _Function:
        if self._op_type in _REGISTERED or _has_own_gradient(self._op_type):
            raise KeyError(f"A gradient named {self._op_type!r} is registered already.")
        _REGISTERED[self._op_type] = function
        return function


def NotDifferentiable(op_type: str) -> None:
    """Say that no gradient flows through an op type."""
    RegisterGradient(op_type)(lambda operation, *grads: [None] * len(operation.inputs))


def override_name(operation: Operation) -> str | None:
    """Return the name that `gradient_override_map` gave an operation's gradient."""
    node = operation.stored
    if node is None or "_gradient_op_type" not in node.attr:
        return None
    name: str = node.attr["_gradient_op_type"].s.decode()
    return name


def registered_gradient(operation: Operation) -> GradientFunction | None:
    name = override_name(operation) or operation.type
    if found := _REGISTERED.get(name) or operation.custom_gradient:
        return found
    if stored.gradient_function_of(operation):
        return stored.call_gradient_function
    if name.startswith("CustomGradient-") and stored.is_swish(operation):
        return stored.pass_through
    return None


def _has_own_gradient(op_type: str) -> bool:
    cls = registry.find(op_type)
    if cls is None or cls.grad in (registry.Op.grad, registry.no_gradient):
        return _CLOSED.fullmatch(op_type) is not None
    return _OPEN.fullmatch(op_type) is None


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that returns its result and a function for the result's gradient.

    If the result depends on trainable variables other than through the arguments, the gradient
    function takes them as `variables`, and returns a pair: the arguments' gradients, and theirs.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        graph = get_default_graph()
        inputs = [convert_to_tensor(each) for each in args]
        first_new = graph.version
        result, gradient = f(*inputs, **kwargs)
        new = graph.get_operations()[first_new:]
        if made := [each.name for each in new if isinstance(each.spec, VariableV2)]:
            raise TypeError(
                "The variables that a function under @custom_gradient makes must be resource "
                f"variables, but {made[0]!r} is not. Make it with use_resource=True."
            )
        outputs = [convert_to_tensor(each) for each in nest.flatten(result)]
        variables = _variables_behind(graph, outputs, inputs, new)
        if variables and not _takes_variables(gradient):
            raise TypeError(
                f"A function under @custom_gradient uses the variable {variables[0].name!r}, "
                "so its gradient function must accept a keyword argument 'variables'."
            )

        def backward(operation: Operation, *grads: Tensor) -> list[Any]:
            upstream = grads[: len(outputs)]
            if variables:
                of_inputs, of_variables = gradient(*upstream, variables=variables)
                if len(of_variables) != len(variables):
                    raise ValueError("The gradient function must give one for each variable.")
            else:
                of_inputs, of_variables = gradient(*upstream), []
            return [*[None] * len(outputs), *nest.flatten(of_inputs), *of_variables]

        sources = [each.handle if each.is_resource else each.value() for each in variables]
        with graph.gradient_override_map({"IdentityN": f"CustomGradient-{uuid.uuid4().hex}"}):
            passed = identity_n([*outputs, *inputs, *sources])
        # On the operation, so that it goes when the graph does.
        passed[0].op.custom_gradient = backward
        return nest.pack_sequence_as(result, passed[: len(outputs)])

    return decorated


def _takes_variables(gradient: Callable[..., Any]) -> bool:
    parameters = inspect.signature(gradient).parameters.values()
    return any(each.name == "variables" or each.kind is each.VAR_KEYWORD for each in parameters)


def _variables_behind(
    graph: Graph, outputs: Sequence[Tensor], inputs: Sequence[Tensor], new: Sequence[Operation]
) -> list[Any]:
    """Return the trainable variables that `new` ops read, or that a gradient would flow to.

    Those that matter only by way of `inputs` are left out.
    """
    given = set(inputs)

    def sources(tensor: Tensor) -> Sequence[Tensor]:
        stops = tensor in given or type(tensor.op.spec).grad is registry.no_gradient
        return () if stops else tensor.op.inputs

    starts = [*outputs, *(x for each in new for x in each.inputs if x.dtype is dtypes.resource)]
    reached = {each.op for each in reachable(starts, sources) if each not in given}
    trainable = graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
    return [each for each in trainable if each.op in reached]
