"""The kernel of a region: ONNX Runtime's model of it, built when it first runs."""

from __future__ import annotations

import gc
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np

from dfgraph.backends.onnx import engine
from dfgraph.backends.onnx.cleaning import clean
from dfgraph.backends.onnx.graph import OPSET, Refusal
from dfgraph.backends.onnx.guards import is_needless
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
_MODEL_BYTES = 4 << 20  # What its threads and buffers are taken to cost.
_BYTES_PER_COLLECTION = 64 << 20
_UNBUILT = object()

_in_use: WeakSet[RegionKernel] = WeakSet()
_bytes_since_collection = 0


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

    The model is built around the weights as they first are, which lets the engine rearrange them.
    Without that it is no quicker than NumPy, which therefore runs while they have other values.
    So training builds nothing, and the same values always take the same way.
    """

    def __init__(self, region: Region, config: ConfigProto) -> None:
        self._region, self._config = region, config
        self._sources = {x.source for x in region.nodes if any(map(is_weight, x.inputs))}
        varying = [(i, x) for i, x in enumerate(region.inputs) if x.constant is None]
        self._weights = {i: value for i, value in varying if is_weight(value)}
        self._data = {i: value for i, value in varying if i not in self._weights}
        self._names = [f"x{i}" for i in range(len(self._data))]
        self._snapshot: Snapshot | None = None
        self._model: Any = _UNBUILT
        self._threads = max(config.intra_op_parallelism_threads, 0)
        forks.mended(self, RegionKernel._abandon_model)

    def repeats(self, other: RegionKernel) -> bool:
        return other._config is self._config and not self._sources.isdisjoint(other._sources)

    def __call__(self, *arrays: Array) -> Sequence[Array] | None:
        if not all(_fits(arrays[i], value) for i, value in self._data.items()):
            return None
        if (model := self._model_for([arrays[i] for i in self._weights])) is None:
            return None
        feeds = zip(self._names, [np.asarray(arrays[i]) for i in self._data], strict=True)
        try:
            results = model.run(None, dict(feeds))
        except engine.failures():  # If the inputs are at fault, NumPy's kernel says how.
            return None
        return results[: len(self._region.outputs)] if all(map(_is_tame, results)) else None

    def _model_for(self, weights: Sequence[Array]) -> Any:
        if self._model is _UNBUILT:
            with forks.postponed:  # It also keeps two threads from building one model.
                self._snapshot = self._snapshot or Snapshot(weights)
                if self._model is _UNBUILT:
                    self._model = self._build(self._snapshot.arrays)
        return self._model if self._snapshot and self._snapshot.matches(weights) else None

    def _build(self, arrays: Sequence[Array]) -> Any:
        if not all(map(_fits, arrays, self._weights.values())):
            return None
        weights = dict(zip(self._weights.values(), arrays, strict=True))
        self._threads = self._threads or min(workers.thread_count(), workers.cpu_allowance())
        try:
            model, files = _serialized(self._region, weights, self._names)
            _make_room(sum(each.nbytes for each in files.values()))
            return engine.steady_session(model, files, self._threads)
        except Exception as error:
            if signals.is_interruption(error):
                raise
            if not isinstance(error, (Refusal, *engine.failures())):
                warnings.warn(f"NumPy runs in place of ONNX Runtime: {error!r}", stacklevel=1)
            return None

    def _abandon_model(self) -> None:
        engine.abandon(self._model)
        self._model = _UNBUILT


def _make_room(size: int) -> None:
    """Plans have cycles, and Python, blind to a model's size, could keep many that are dead."""
    global _bytes_since_collection
    if _bytes_since_collection > _BYTES_PER_COLLECTION:
        gc.collect()
        _bytes_since_collection = 0
    _bytes_since_collection += size + _MODEL_BYTES


def _fits(array: Array, value: Value) -> bool:
    return array.size > 0 and (
        array.shape == value.dims or dims.compatible(array.shape, value.dims)
    )


def _is_tame(array: Array) -> bool:
    """Whether it has elements, and all are finite and far from overflowing."""
    return array.size > 0 and (array.dtype.kind != "f" or math.isfinite(np.vdot(array, array)))


def _serialized(
    region: Region, weights: Mapping[Value, Array], inputs: Sequence[str]
) -> tuple[bytes, dict[str, Array]]:
    """Return a region's model, and by name the large arrays that it leaves out."""
    graph, apart = translate_region(region, weights), dict[str, Array]()
    clean(graph, OPSET)
    guards = slice(len(region.outputs), None)
    graph.outputs[guards] = [x for x in dict.fromkeys(graph.outputs[guards]) if not is_needless(x)]

    def store(tensor: Any, array: Array) -> None:
        if array.nbytes <= _INLINE_BYTES:
            return store_inline(tensor, array)
        tensor.data_location = tensor.EXTERNAL
        tensor.external_data.add(key="location", value=(name := f"weights{len(apart)}"))
        apart[name] = np.ascontiguousarray(array)
        return None

    outputs = [f"y{i}" for i in range(len(graph.outputs))]
    return to_model(graph, inputs, outputs, store=store).SerializeToString(), apart
