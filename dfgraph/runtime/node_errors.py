"""The one place that turns a kernel's error into an `OpError` that names the node."""

from __future__ import annotations

import linecache
import re
from collections.abc import Sequence
from typing import Any

from dfgraph.core import dims, errors
from dfgraph.core.tensor import Operation

_NUMPY_BROADCAST = re.compile(r"^operands could not be broadcast together with shapes (.*) $")


def error_at_node(
    error: BaseException, operation: Operation, inputs: Sequence[Any] | None = None
) -> errors.OpError:
    """Return `error` as raised by `operation`, whose input values were `inputs`."""
    # Users search for TensorFlow's words for this error, and libraries' tests expect them.
    said = _NUMPY_BROADCAST.sub(r"Incompatible shapes: \1", str(error))
    lines = [said or type(error).__name__]
    shapes = [each.dims for each in operation.inputs]
    if inputs is not None:
        shapes = [getattr(each, "shape", None) for each in inputs]
    taking = f" with input shapes {', '.join(map(dims.show, shapes))}" if shapes else ""
    lines.append(f"  in node {operation.name!r} (op: {operation.type}){taking}")
    path, number = operation.origin
    source = linecache.getline(path, number).strip()
    lines.append(f"  made at {path}:{number}" + (f": {source}" if source else ""))
    # An error from within a function keeps its own node, and gains the caller's lines.
    culprit = getattr(error, "op", None) or operation
    # A constant's NodeDef could be as large as the model.
    node_def = None if culprit.type == "Const" else culprit.node_def
    return errors.error_class(error)(node_def, culprit, "\n".join(lines))


def cause_to_show(error: Exception) -> BaseException | None:
    """Return what to raise a node's error from. An expected failure's traceback is only noise."""
    return error.__cause__ if isinstance(error, errors.OpError | ValueError) else error


def cause_of(error: Exception) -> str:
    """Return what went wrong, without the lines that say where, to quote within a sentence."""
    return str(error).partition("\n")[0].rstrip(".")
