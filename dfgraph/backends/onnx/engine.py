"""The one module that imports ONNX Runtime, so that its telemetry is off before it loads."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from dfgraph.backends.onnx.graph import OPSET, Refusal
from dfgraph.core import dtypes, forks
from dfgraph.core.dtypes import DType
from dfgraph_proto.tensors import Array

_DISABLED_OPTIMIZERS = "optimization.disable_specified_optimizers"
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


def steady_session(
    model: bytes, files: Mapping[str, Array], threads: int, keeps_memory: bool = True
) -> Any:
    """Return a session whose threads rest between runs. `files` hold the model's external data."""
    settings = onnxruntime().SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = _FATAL_ONLY, threads
    settings.enable_cpu_mem_arena = settings.enable_mem_pattern = keeps_memory
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    settings.add_session_config_entry("session.use_external_initializer_file_buffers_directly", "1")
    # That fused op is slower than the sum and the layer norm that it replaces.
    settings.add_session_config_entry(_DISABLED_OPTIMIZERS, "SkipLayerNormFusion")
    if buffers := list(files.values()):
        sizes = [each.nbytes for each in buffers]
        settings.add_external_initializers_from_files_in_memory(list(files), buffers, sizes)
    made = onnxruntime().InferenceSession(model, settings, ["CPUExecutionProvider"])
    made.disable_fallback()
    made.buffers = buffers  # It reads them where they lie.
    return made


def abandon(session: Any) -> None:
    """Never free a session. A forked child has none of its threads, and would wait for them."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


def failures() -> tuple[type[Exception], ...]:
    """Return the exceptions that ONNX Runtime raises. They have no base class of their own."""
    members = vars(onnxruntime().capi.onnxruntime_pybind11_state).values()
    return tuple(x for x in members if isinstance(x, type) and issubclass(x, Exception))


def to_runtime(value: Any) -> Array:
    """Return an array as a model takes it: text as `str`, and complex numbers as pairs."""
    array = np.asarray(value)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], -1)
    if array.dtype.name == "bfloat16":  # Its NumPy type would take a second to import.
        raise Refusal("NumPy cannot pass bfloat16 to ONNX Runtime")
    try:
        return np.vectorize(bytes.decode, [object])(array) if array.dtype.hasobject else array
    except UnicodeDecodeError:
        raise Refusal("ONNX's strings are UTF-8") from None


def from_runtime(array: Array, dtype: DType) -> Array:
    """Undo `to_runtime`."""
    if dtype.is_complex:
        return np.ascontiguousarray(array).view(dtype.numpy)[..., 0]
    return np.vectorize(str.encode, [object])(array) if array.dtype.hasobject else array


@cache
def kernel_types(opset: int = OPSET) -> dict[str, set[DType]]:
    """Return the types that each standard op has a CPU kernel for: often fewer than ONNX allows."""
    found: dict[str, set[DType]] = {}
    for kernel in onnxruntime().capi._pybind_state.get_all_opkernel_def():
        first, last = kernel.version_range
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            constraints = kernel.type_constraints
            names = constraints.get("T") or constraints.get("T1") or ()
            if names and first <= opset <= last:
                found.setdefault(kernel.op_name, set()).update(
                    each for each in _TENSOR_TYPES if f"tensor({_spelled(each)})" in names
                )
    return {op_type: types for op_type, types in found.items() if types}


def has_kernel(op_type: str, dtype: DType, opset: int) -> bool:
    """Whether a version of an op runs on a type, if the version that rows use does."""
    runs = [dtype in kernel_types(each).get(op_type, ()) for each in (opset, OPSET)]
    return runs[0] or not runs[1]


_TENSOR_TYPES = dtypes.REAL | {dtypes.bool, dtypes.string}


def _spelled(dtype: DType) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.name, dtype.name)
