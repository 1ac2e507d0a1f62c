"""Running two models on the same inputs, to find the first tensor on which they disagree."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dfgraph.core.arrays import as_array
from dfgraph.core.registry import Kernel
from dfgraph.core.tensor import Operation
from dfgraph.inference import SignatureRunner, split_composites
from dfgraph.inspection.observing import ObservedSession, output_arrays
from dfgraph.inspection.values import mismatch
from dfgraph.runtime.ir import PlanNode
from dfgraph.runtime.session import Session
from dfgraph_proto.tensors import Array

RTOL, ATOL = 1e-4, 1e-5  # Above the rounding that another order of float32 operations causes.

_OnTensor = Callable[[Operation, str, Array], None]


@dataclass(frozen=True)
class Divergence:
    """A tensor with different values in two runs. `op` computes it in the second model."""

    tensor: str
    op: str
    detail: str


@dataclass(frozen=True)
class RunComparison:
    """How two runs differ. `compared` counts the values that both computed under one name.

    `outputs` says how each result differs, or has None where it agrees.
    """

    compared: int
    first: Divergence | None
    outputs: dict[str, str | None]

    @property
    def agrees(self) -> bool:
        return self.first is None and not any(self.outputs.values())


Comparison = RunComparison


def compare_runs(
    a: SignatureRunner,
    b: SignatureRunner,
    feeds: Mapping[str, Any],
    fetches: Sequence[str] = (),
    init: Sequence[str] = (),
    rtol: float = RTOL,
    atol: float = ATOL,
) -> RunComparison:
    """Run two loaded models as their `run` does, and compare the tensors that share a name.

    A tensor in a loop is compared in each iteration. What `a` computes is held until `b` has run.
    """
    kept: defaultdict[str, deque[Array]] = defaultdict(deque)
    compared, first = 0, None

    def keep(node: Operation, name: str, value: Array) -> None:
        kept[name].append(value)

    def compare(node: Operation, name: str, value: Array) -> None:
        nonlocal compared, first
        if first is None and kept[name]:
            compared += 1
            if detail := mismatch(kept[name].popleft(), value, rtol, atol):
                first = Divergence(name, node.type, detail)

    old = _run_tapped(a, keep, fetches, feeds, init)
    new = _run_tapped(b, compare, fetches, feeds, init)
    outputs = {
        name: mismatch(old[name], new[name], rtol, atol)
        if name in old and name in new
        else f"only the {'first' if name in old else 'second'} model gives it"
        for name in old | new
    }
    return RunComparison(compared, first, outputs)


def _run_tapped(model: SignatureRunner, on_tensor: _OnTensor, *request: Any) -> dict[str, Array]:
    plain, model.session = model.session, _Tap(model.session, on_tensor)
    try:
        results = split_composites(model.run(*request))
    finally:
        model.session = plain
    return {name: as_array(value) for name, value in results.items()}


class _Tap(ObservedSession):
    def __init__(self, session: Session, on_tensor: _OnTensor) -> None:
        super().__init__(session)
        self._on_tensor = on_tensor

    def observe(self, node: PlanNode, kernel: Kernel) -> Kernel:
        def tap(*inputs: Any) -> Any:
            result = kernel(*inputs)
            for index, array in output_arrays(node, result).items():
                self._on_tensor(node.source, f"{node.source.name}:{index}", array)
            return result

        return super().observe(node, tap)
