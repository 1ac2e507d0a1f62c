"""The one module that imports ONNX Runtime, so that its telemetry is off before it loads."""

from __future__ import annotations

import os
from functools import cache
from typing import Any

from dfgraph.backends.onnx.graph import OPSET
from dfgraph.core import dtypes, forks
from dfgraph.core.dtypes import DType

_FATAL_ONLY = 4  # Failures reach us as exceptions, and need not be logged as well.


@cache
def onnxruntime() -> Any:
    """Return the module `onnxruntime`."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    with forks.postponed:  # A child could not finish the import.
        import onnxruntime as module
    module.disable_telemetry_events()  # In case that the program has imported it already.
    return module


def session(model: bytes | str, **options: Any) -> Any:
    """Return an `InferenceSession` on the CPU for a model or its path, with these options."""
    settings = onnxruntime().SessionOptions()
    for name, value in {"log_severity_level": _FATAL_ONLY, **options}.items():
        setattr(settings, name, value)
    return onnxruntime().InferenceSession(model, settings, ["CPUExecutionProvider"])


@cache
def kernel_types() -> dict[str, set[DType]]:
    """Return the types that each standard op has a CPU kernel for: often fewer than ONNX allows."""
    found: dict[str, set[DType]] = {}
    for kernel in onnxruntime().capi._pybind_state.get_all_opkernel_def():
        first, last = kernel.version_range
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            constraints = kernel.type_constraints
            names = constraints.get("T") or constraints.get("T1") or ()
            if names and first <= OPSET <= last:
                found.setdefault(kernel.op_name, set()).update(
                    each for each in _TENSOR_TYPES if f"tensor({_spelled(each)})" in names
                )
    return {op_type: types for op_type, types in found.items() if types}


_TENSOR_TYPES = dtypes.REAL | {dtypes.bool, dtypes.string}


def _spelled(dtype: DType) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
