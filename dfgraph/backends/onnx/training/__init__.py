"""ONNX Runtime's arithmetic for the convolutions and matrix products of plans that train.

A region is built around its weights, which training changes at every step. So here each layer
stays a node of the plan, and calls a model of a few ops that takes the weights as an input.
"""

from __future__ import annotations

import platform
from typing import Self

from dfgraph.backends.onnx import backend
from dfgraph.runtime.backend import Backend, Request, Stage, fast_setting
from dfgraph.runtime.ir import PlanGraph

_MACHINES = ("x86_64", "AMD64")  # Elsewhere BLAS may have a matrix unit, as on Apple's processors.


class Training(Backend):
    name = "onnxruntime"
    stage = Stage.LAYERS_FUSED

    @classmethod
    def attach(cls, ir: PlanGraph, request: Request) -> Self | None:
        is_wanted = fast_setting() == "auto" and platform.machine() in _MACHINES
        return cls() if is_wanted and backend.trains_heavily(ir) else None

    def claim(self, ir: PlanGraph) -> None:
        if backend.loads():
            from dfgraph.backends.onnx.training.kernels import kernel_for

            for node in ir.nodes:
                if not (node.backend or node.is_constant) and (kernel := kernel_for(node)):
                    node.kernel, node.backend = kernel, self.name
