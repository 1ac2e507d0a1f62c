"""ONNX Runtime as a back end, for the heavy regions of plans that do not train.

This module decides which regions are heavy, and imports nothing of the engine until one is.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache
from typing import Self

from dfgraph.backends.onnx.weights import is_steady
from dfgraph.core import dtypes, forks
from dfgraph.core.registry import Kernel
from dfgraph.runtime.backend import RegionBackend, Request, fast_setting, trains
from dfgraph.runtime.ir import PlanGraph, PlanNode, Value
from dfgraph.runtime.regions import Region

_HEAVY = 1 << 24  # Multiplications. Fewer would take long to repay loading and building a model.
_ASSUMED_BATCH, _ASSUMED_SIZE, _ASSUMED_ITERATIONS = 16, 32, 16
_DEPTHWISE_COST = 8  # Its multiplications are that much slower than those of a matrix product.
_PRODUCTS = ("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum", "MatMul")
_CONVOLUTIONS = ("Conv2D", "Conv2DBackpropInput", "Conv3D", "DepthwiseConv2dNative")
_SIGNS_OF_A_LOOP = ("LoopCond", "TensorListGetItem")  # A `While` has a plan for its body.
_LAYERS = frozenset(_PRODUCTS + _CONVOLUTIONS)


class OnnxRuntime(RegionBackend):
    name = "onnxruntime"

    def __init__(self, request: Request, least_work: int) -> None:
        self._config, self._least_work = request.config, least_work

    @classmethod
    def attach(cls, ir: PlanGraph, request: Request) -> Self | None:
        if fast_setting() == "never" or (work := _work(ir.nodes)) < _HEAVY // _ASSUMED_ITERATIONS:
            return None
        loops = any(node.type in _SIGNS_OF_A_LOOP for node in ir.nodes)
        least = _HEAVY // _ASSUMED_ITERATIONS if loops else _HEAVY
        return None if work < least or trains(ir) else cls(request, least)

    def claim(self, ir: PlanGraph) -> None:
        if self._is_heavy(ir.nodes) and loads():
            super().claim(ir)

    def supports(self, node: PlanNode) -> bool:
        from dfgraph.backends.onnx.admission import admits

        return admits(node)

    def compile(self, region: Region) -> Kernel | None:
        from dfgraph.backends.onnx.running import kernel_for

        return kernel_for(region, self._config) if self._is_heavy(region.nodes) else None

    def _is_heavy(self, nodes: Iterable[PlanNode]) -> bool:
        """The engine gains where it can prepare the weights once."""
        return _work(x for x in nodes if any(map(is_steady, x.inputs[1:2]))) >= self._least_work


def trains_heavily(ir: PlanGraph) -> bool:
    return _work(ir.nodes) >= _HEAVY and trains(ir)


@cache
def loads() -> bool:
    """Import the engine and the table, if they are there."""
    try:
        with forks.postponed:  # A child could not finish the import.
            from dfgraph.backends.onnx import admission, engine, running, serializing  # noqa: F401

            return bool(engine.onnxruntime() and serializing.messages())
    except ImportError:
        return False


def _work(nodes: Iterable[PlanNode]) -> int:
    """Estimate the multiplications of the layers among some nodes, from static shapes alone."""
    return sum(_multiplications(x) for x in nodes if x.type in _LAYERS and len(x.inputs) > 1)


def _multiplications(layer: PlanNode) -> int:
    weights, result = layer.inputs[1], layer.outputs[0]
    if result.dtype is not dtypes.float32 or not (weights.dims and result.dims):
        return 0
    channels = 1 if getattr(layer.spec, "data_format", "").startswith("NC") else -1
    count = _size(result) // (result.dims[channels] or _ASSUMED_SIZE) * _size(weights)
    return count * _DEPTHWISE_COST if "Depthwise" in layer.type else count


def _size(value: Value) -> int:
    sizes = enumerate(value.dims or ())
    return math.prod(size or (_ASSUMED_SIZE if axis else _ASSUMED_BATCH) for axis, size in sizes)
