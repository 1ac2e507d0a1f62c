"""Arithmetic, comparisons and functions of single elements."""

from __future__ import annotations

from dfgraph.backends.onnx.rows.kit import (
    Node,
    OnnxBuilder,
    Wire,
    dtypes,
    require,
    same_in_onnx,
    translates,
)

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor Greater Less Log
    Mul Neg Sigmoid Sin Sinh Sqrt Sub Tan Tanh"""
same_in_onnx({name: name for name in _SAME_NAME.split()})
same_in_onnx(
    {
        "GreaterEqual": "GreaterOrEqual",
        "IsInf": "IsInf",
        "IsNan": "IsNaN",
        "LessEqual": "LessOrEqual",
        "LogicalAnd": "And",
        "LogicalNot": "Not",
        "LogicalOr": "Or",
        "Maximum": "Max",
        "Minimum": "Min",
        "Pow": "Pow",
        "RealDiv": "Div",
        "Rint": "Round",
        "SelectV2": "Where",
    }
)


@translates("Add", "AddV2")
def add(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    return out.add("StringConcat" if x.dtype is dtypes.string else "Add", x, y)


@translates("Square")
def square(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Mul", x, x)


@translates("SquaredDifference")
def squared_difference(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    return square(out, node, out.add("Sub", x, y))


@translates("Rsqrt")
def rsqrt(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    return out.add("Reciprocal", out.add("Sqrt", x))


@translates("Equal", "NotEqual")
def equal(out: OnnxBuilder, node: Node, x: Wire, y: Wire) -> Wire:
    require(node.spec.incompatible_shape_error, "incompatible_shape_error is false")
    result = out.add("Equal", x, y)
    return result if node.type == "Equal" else out.add("Not", result)


@translates("Cast")
def cast(out: OnnxBuilder, node: Node, x: Wire) -> Wire:
    require(not node.spec.Truncate, "Truncate is set")
    return out.cast(x, node.dtype)
