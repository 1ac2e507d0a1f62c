"""The kernel of a region: ONNX Runtime's model of it, built when it first runs."""

from __future__ import annotations

import ctypes
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np

from dfgraph.backends.onnx import engine
from dfgraph.backends.onnx.cleaning import clean
from dfgraph.backends.onnx.graph import OPSET, Refusal
from dfgraph.backends.onnx.serializing import store_inline, to_model
from dfgraph.backends.onnx.translating import translate_region
from dfgraph.backends.onnx.weights import Snapshot, is_weight
from dfgraph.core import dims, forks, signals, workers
from dfgraph.core.registry import Kernel
from dfgraph.runtime.ir import Value
from dfgraph.runtime.regions import Region
from dfgraph_proto import ConfigProto
from dfgraph_proto.tensors import Array

_INLINE_BYTES = 1 << 10  # The engine reads shapes and axes from the model itself.
_MOST_COPIES = 4  # Each model has its own copy of its weights, and a session may have many plans.

_in_use: WeakSet[RegionKernel] = WeakSet()


def kernel_for(region: Region, config: ConfigProto) -> Kernel | None:
    """Return a region's kernel, unless its session has enough models of the same layers."""
    with forks.postponed:
        kernel = RegionKernel(region, config)
        if sum(map(kernel.repeats, _in_use)) >= _MOST_COPIES:
            return None
        _in_use.add(kernel)
    return kernel


class RegionKernel:
    """Gives a region's outputs, or None where NumPy must: for empty arrays, NaN and infinities.

    One model is built around the weights as they first are, which lets the engine rearrange them.
    For any other values, a second takes them as inputs. So nothing is built again in training, and
    the same values always take the same way.
    """

    def __init__(self, region: Region, config: ConfigProto) -> None:
        self._region, self._config = region, config
        self._sources = {x.source for x in region.nodes if any(map(is_weight, x.inputs))}
        varying = [i for i, x in enumerate(region.inputs) if x.constant is None]
        self._weights = [i for i in varying if is_weight(region.inputs[i])]
        self._data = [i for i in varying if i not in self._weights]
        self._snapshot: Snapshot | None = None
        self._models: dict[bool, Any] = {}
        self._threads = 0
        forks.mended(self, RegionKernel._abandon_models)

    def repeats(self, other: RegionKernel) -> bool:
        return other._config is self._config and not self._sources.isdisjoint(other._sources)

    def __call__(self, *arrays: Array) -> Sequence[Array] | None:
        inputs = self._region.inputs
        if not all(_fits(arrays[i], inputs[i]) for i in self._data):
            return None
        weights = [arrays[i] for i in self._weights]
        if self._snapshot is None:
            with forks.postponed:
                self._snapshot = self._snapshot or Snapshot(weights)
        is_frozen = self._snapshot.matches(weights)
        if is_frozen not in self._models:
            with forks.postponed:  # It also keeps two threads from building one model.
                if is_frozen not in self._models:
                    given = {inputs[i]: arrays[i] for i in self._weights if is_frozen}
                    self._models[is_frozen] = self._build(given)
        if (model := self._models[is_frozen]) is None:
            return None
        fed = self._data if is_frozen else sorted(self._data + self._weights)
        try:
            results = model.run(None, {f"x{n}": np.asarray(arrays[i]) for n, i in enumerate(fed)})
        except engine.failures():  # If the inputs are at fault, NumPy's kernel says how.
            return None
        return results[: len(self._region.outputs)] if all(map(_is_tame, results)) else None

    def _build(self, weights: Mapping[Value, Array]) -> Any:
        if not all(_fits(array, value) for value, array in weights.items()):
            return None
        self._threads = self._threads or self._config.intra_op_parallelism_threads
        if self._threads <= 0:
            self._threads = min(workers.thread_count(), workers.cpu_allowance())
        try:
            return engine.steady_session(*_serialized(self._region, weights), self._threads)
        except Exception as error:
            if signals.is_interruption(error):
                raise
            if not isinstance(error, (Refusal, *engine.failures())):
                warnings.warn(f"NumPy runs in place of ONNX Runtime: {error!r}", stacklevel=1)
            return None

    def _abandon_models(self) -> None:
        """A forked child has none of their threads, and would wait for those to free a model."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._models))
        self._models = {}


def _fits(array: Array, value: Value) -> bool:
    return array.size > 0 and (
        array.shape == value.dims or dims.compatible(array.shape, value.dims)
    )


def _is_tame(array: Array) -> bool:
    """Whether it has elements, and all are finite and far from overflowing."""
    return array.size > 0 and (array.dtype.kind != "f" or math.isfinite(np.vdot(array, array)))


def _serialized(region: Region, weights: Mapping[Value, Array]) -> tuple[bytes, dict[str, Array]]:
    """Return a region's model, and by name the large arrays that it leaves out."""
    graph, apart = translate_region(region, weights), {}
    clean(graph, OPSET)

    def store(tensor: Any, array: Array) -> None:
        if array.nbytes <= _INLINE_BYTES:
            return store_inline(tensor, array)
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=(name := f"weights{len(apart)}"))
        apart[name] = np.ascontiguousarray(array)
        return None

    inputs = [f"x{i}" for i in range(len(graph.inputs))]
    outputs = [f"y{i}" for i in range(len(graph.outputs))]
    return to_model(graph, inputs, outputs, store=store).SerializeToString(), apart
