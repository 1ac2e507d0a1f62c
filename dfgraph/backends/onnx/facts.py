"""What the builder must know of ONNX's ops: the types and shapes of their results."""

from __future__ import annotations

from functools import reduce
from typing import Any, cast

from dfgraph.backends.onnx import engine
from dfgraph.backends.onnx.graph import OnnxNode, Refusal, Wire
from dfgraph.core import dims, dtypes
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.traversal import reachable

_TESTS = "Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual"
ELEMENTWISE = frozenset(
    f"""Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr
    BitwiseXor Cast Ceil Clip Cos Cosh Div Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity
    LeakyRelu Log Max Min Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu Sigmoid Sign Sin
    Sinh Softplus Softsign Sqrt Sub Sum Tan Tanh Where Xor {_TESTS}""".split()
)
REDUCTIONS = [f"Reduce{how}" for how in ("L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum")]
RANDOM = frozenset(
    {"Bernoulli", "Multinomial"}
    | {f"Random{kind}{like}" for kind in ("Normal", "Uniform") for like in ("", "Like")}
)
_COUNTS = ("ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "SequenceLength", "Shape", "Size")
_RESULT_TYPES = dict.fromkeys([*_TESTS.split(), "RegexFullMatch"], dtypes.bool) | dict.fromkeys(
    _COUNTS, dtypes.int64
)
# Each type's values all fit in those that follow it.
_WIDER = {
    dtypes.bool: (dtypes.uint8, dtypes.int32, dtypes.int64, dtypes.float32),
    dtypes.int8: (dtypes.int32, dtypes.int64, dtypes.float32),
    dtypes.uint8: (dtypes.int32, dtypes.int64, dtypes.float32),
    dtypes.int16: (dtypes.int32, dtypes.int64, dtypes.float32),
    dtypes.uint16: (dtypes.int32, dtypes.int64, dtypes.float32),
    dtypes.int32: (dtypes.int64, dtypes.float64),
    dtypes.uint32: (dtypes.int64, dtypes.float64),
    dtypes.bfloat16: (dtypes.float32,),
}


def main_position(op_type: str) -> int:
    """Return which input has the type that an op computes in."""
    return {"Where": 1, "OneHot": 2}.get(op_type, 0)


def result_dtype(op_type: str, main: DType) -> DType:
    return _RESULT_TYPES.get(op_type, main)


def result_dims(node: OnnxNode) -> Dims:
    """Infer a shape where TensorFlow's may be missing, as it is for what goes round a loop."""
    shapes: list[Any] = [each.dims for each in node.inputs if each]
    if node.type in ELEMENTWISE:
        return reduce(dims.broadcast, shapes[1:], cast(Dims, shapes[0]))
    if node.type == "MatMul" and shapes[0] and len(shapes[1] or ()) == 2:
        return *shapes[0][:-1], shapes[1][1]
    if node.type == "Split" and "num_outputs" in node.attrs and shapes[0]:
        sizes, axis = list(shapes[0]), node.attrs.get("axis", 0)
        sizes[axis] = sizes[axis] and sizes[axis] // node.attrs["num_outputs"]
        return tuple(sizes)
    return None


def working_dtype(op_type: str, dtype: DType) -> DType:
    """Return `dtype`, or a wider one if stock ONNX Runtime could not run the op on it."""
    if dtype is dtypes.float32 or op_type in ("Cast", "OneHot"):
        return dtype
    if (supported := engine.kernel_types().get(op_type)) is None:
        return dtype
    if dtype is dtypes.float16 and dtypes.float32 in supported:  # It widens these by itself.
        return dtype
    for each in (dtype, *_WIDER.get(dtype, ())):
        if each in supported:
            return each
    raise Refusal(f"ONNX Runtime has no {op_type} for {dtype.name}")


def is_feature_map(x: Wire) -> bool:
    """Whether a convolution or a product went into it."""
    behind = reachable([x], lambda wire: filter(None, wire.node.inputs if wire.node else ()))
    return any(each.made_by("Conv", "ConvTranspose", "MatMul") for each in behind)
