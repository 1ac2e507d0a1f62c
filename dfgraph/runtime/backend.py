"""The interface of a back end: an engine that runs some nodes in place of their ops' own kernels.

A back end claims a node by setting its `backend`. Passes and other back ends then leave the node
alone, so any number of back ends can share a run with NumPy.
"""

from __future__ import annotations

import importlib
import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from functools import cache
from typing import ClassVar, NamedTuple, Protocol, Self

from dfgraph.core import forks
from dfgraph.core.registry import Kernel
from dfgraph.ops.state.rule import Rule
from dfgraph.runtime.ir import Device, PlanGraph, PlanNode
from dfgraph.runtime.passes import LAYER_PASSES, SIMPLIFYING_PASSES, Pass, fuse_chains
from dfgraph.runtime.regions import Region, claim_regions, partition
from dfgraph_proto import ConfigProto

BACKENDS = [
    "dfgraph.backends.torch:Torch",
    "dfgraph.backends.onnx.backend:OnnxRuntime",
    "dfgraph.backends.numba:Numba",
    "dfgraph.backends.onnx.training:Training",
]
"""Every back end, as `module:class`. Within a stage, an earlier one has first choice of nodes.

The first plan imports these modules, so none of them may import its engine until it is needed.
"""


class Stage(Enum):
    """When a back end claims its nodes."""

    PLACEMENT = auto()
    """Before all passes, even if rewrites are off. For back ends that have devices."""
    SIMPLIFIED = auto()
    """Once constants are folded, while every node is still one op."""
    LAYERS_FUSED = auto()
    """Once each convolution and product is one node with its bias, scale and ReLU."""


class Request(NamedTuple):
    """What a session asks of one plan."""

    config: ConfigProto
    named: Mapping[str, Device | None] = {}
    """At placement: the GPU, or None for the CPU, of each device name that has a type in it."""
    default: Device | None = None
    """At placement: the GPU for nodes that name no device."""


class Backend(Protocol):
    """An engine, attached to one plan."""

    name: ClassVar[str]
    stage: ClassVar[Stage]

    @classmethod
    @abstractmethod
    def attach(cls, ir: PlanGraph, request: Request) -> Self | None:
        """Return the back end for a plan, or None to stay out. Every plan asks, so be quick."""

    @abstractmethod
    def claim(self, ir: PlanGraph) -> None:
        """Give kernels to some nodes that no back end has yet, and set their `backend`."""

    @classmethod
    def gpus(cls, config: ConfigProto) -> Sequence[Device]:
        return ()

    @classmethod
    def why_no_gpus(cls) -> str:
        """Return a sentence for a user who asks for a GPU while `gpus` gives none."""
        return ""


class RegionBackend(Backend):
    """A back end that compiles whole regions, from arrays to arrays."""

    stage = Stage.SIMPLIFIED

    @abstractmethod
    def supports(self, node: PlanNode) -> bool:
        """Whether a region may hold this node, which is a pure function of numeric arrays."""

    @abstractmethod
    def compile(self, region: Region) -> Kernel | None:
        """Return a kernel that gives the region's outputs as a sequence, or None to refuse it.

        The kernel too may give None, to leave one run to NumPy.
        """

    def claim(self, ir: PlanGraph) -> None:
        claim_regions(ir, self.name, partition(ir, self.supports), self.compile)


def fast_setting() -> str:
    """Return which engines the user allows on the CPU."""
    setting = os.environ.get("DFGRAPH_FAST") or "auto"
    if setting not in ("auto", "always", "never"):
        raise ValueError(f"DFGRAPH_FAST must be auto, always or never, got {setting!r}")
    return setting


def trains(ir: PlanGraph) -> bool:
    """Whether a plan computes gradients or descends along them."""
    endings = ("Grad", "BackpropFilter", "AssignSub", "AssignSubVariableOp")
    return any(isinstance(node.spec, Rule) or node.type.endswith(endings) for node in ir.nodes)


@cache
def _load(path: str) -> type[Backend]:
    module, _, name = path.partition(":")
    with forks.postponed:  # A child could not finish the import.
        backend: type[Backend] = getattr(importlib.import_module(module), name)
    return backend


def all_backends() -> list[type[Backend]]:
    return list(map(_load, BACKENDS))


def attached(ir: PlanGraph, request: Request, *stages: Stage) -> list[Backend]:
    """Return the back ends of some stages that want a part in a plan."""
    offers = (each.attach(ir, request) for each in all_backends() if each.stage in stages)
    return list(filter(None, offers))


def passes_with(backends: Sequence[Backend]) -> list[Pass]:
    """Return all that rewrites a placed plan graph, in order."""

    def claims(stage: Stage) -> list[Pass]:
        return [each.claim for each in backends if each.stage is stage]

    return [
        *SIMPLIFYING_PASSES,
        *claims(Stage.SIMPLIFIED),
        *LAYER_PASSES,
        *claims(Stage.LAYERS_FUSED),
        fuse_chains,
    ]
