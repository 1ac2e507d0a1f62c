"""What a module of rows needs, in one import."""

from dfgraph.backends.onnx.builder import OnnxBuilder, Operand, shaped
from dfgraph.backends.onnx.graph import Refusal, Wire, stored_dtype
from dfgraph.backends.onnx.rows.terms import Term, formula, formulas, join, repeat, stack
from dfgraph.backends.onnx.table import Node, require, same_in_onnx, translates
from dfgraph.core import dtypes

__all__ = [
    "Node",
    "OnnxBuilder",
    "Operand",
    "Refusal",
    "Term",
    "Wire",
    "dtypes",
    "formula",
    "formulas",
    "join",
    "repeat",
    "require",
    "same_in_onnx",
    "shaped",
    "stack",
    "stored_dtype",
    "translates",
]
