"""What a module of rows needs, in one import."""

from dfgraph.backends.onnx.builder import OnnxBuilder, Operand, shaped
from dfgraph.backends.onnx.graph import Refusal, Wire, stored_dtype
from dfgraph.backends.onnx.table import Node, require, same_in_onnx, translates
from dfgraph.core import dtypes

__all__ = [
    "Node",
    "OnnxBuilder",
    "Operand",
    "Refusal",
    "Wire",
    "dtypes",
    "require",
    "same_in_onnx",
    "shaped",
    "stored_dtype",
    "translates",
]
