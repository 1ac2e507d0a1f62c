"""Running a few pure nodes one by one, with no code generated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from dfgraph.core import signals
from dfgraph.runtime.ir import PlanNode, Value
from dfgraph.runtime.node_errors import cause_to_show, error_at_node


def interpreter(
    nodes: Sequence[PlanNode], inputs: Sequence[Value], outputs: Sequence[Value]
) -> Callable[..., list[Any]]:
    """Return a function from `inputs` to `outputs`, whose errors name the node that failed.

    Later edits of the nodes do not change it.
    """
    made = [value for node in nodes for value in node.outputs]
    slots = {value: index for index, value in enumerate([*inputs, *made])}
    last_reader: dict[Value, PlanNode | None] = {x: node for node in nodes for x in node.inputs}
    last_reader.update(dict.fromkeys(outputs))
    wanted = [slots[value] for value in outputs]
    calls = [
        (
            node.kernel,
            node.spec,
            node.source,
            [slots[value] for value in node.inputs],
            [slots[value] for value in node.inputs if last_reader[value] is node],
        )
        for node in nodes
    ]

    def run(*arrays: Any) -> list[Any]:
        values = list(arrays)
        for kernel, spec, source, arguments, finished in calls:
            operands = [values[index] for index in arguments]
            try:
                result = (kernel or spec.shared_kernel)(*operands)
            except Exception as error:
                if signals.is_interruption(error):
                    raise
                raise error_at_node(error, source, operands) from cause_to_show(error)
            values.extend(result if spec.signature.returns_list else [result])
            for index in finished:
                values[index] = None
        return [values[index] for index in wanted]

    return run
