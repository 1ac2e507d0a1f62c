"""What the passes that join several steps into one have in common."""

from __future__ import annotations

from collections.abc import Sequence

from dfgraph.core.registry import Kernel, Op, Signature
from dfgraph.runtime.ir import Draft, Step, Value
from dfgraph.runtime.passes.layer_kernels import Layer


class Fused(Op):
    """The spec of a step that does the work of several. No graph holds one."""

    signature = Signature("Fused", "", "output:float32", {})
    allocates_outputs = parallel = True

    def __init__(self, layer: Layer | None) -> None:
        self.layer = layer


class Fuser:
    """Says which steps may be joined, and joins them."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.users = draft.users()
        self.awaited = draft.awaited()
        self.fetched = set(draft.fetches)
        self.absorbed: set[Step] = set()
        self.after_update: set[Step] = set()
        for step in draft.steps:
            if step.spec.mutates or not self.after_update.isdisjoint(step.predecessors()):
                self.after_update.add(step)

    def can_defer(self, step: Step, until: Step) -> bool:
        """Whether only its first output ties `step` down, so that it may run as part of `until`."""
        return not (
            step.control
            or step in self.awaited
            or step.outputs[0] in self.fetched
            or self.gives_more_than_one(step)
            # It would read its variables after an update that it does not wait for.
            or (step in self.after_update) != (until in self.after_update)
        )

    def gives_more_than_one(self, step: Step) -> bool:
        return any(value in self.users or value in self.fetched for value in step.outputs[1:])

    def join(
        self,
        steps: Sequence[Step],
        inputs: Sequence[Value],
        kernel: Kernel,
        layer: Layer | None = None,
    ) -> None:
        """Make the last of `steps` do the work of all."""
        *earlier, last = steps
        self.absorbed.update(earlier)
        last.spec, last.kernel = Fused(layer), kernel
        last.inputs, last.outputs = list(inputs), last.outputs[:1]

    def finish(self) -> None:
        self.draft.steps = [step for step in self.draft.steps if step not in self.absorbed]
