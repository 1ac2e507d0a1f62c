"""A traced run in the format that `chrome://tracing` and Perfetto open."""

from __future__ import annotations

import json
from typing import Any

from dfgraph.core.graph import Graph

__all__ = ["Timeline"]


class Timeline:
    """The `step_stats` of a `RunMetadata`, as a row of events for each device."""

    def __init__(self, step_stats: Any, graph: Graph | None = None) -> None:
        self._step_stats = step_stats

    def generate_chrome_trace_format(
        self, show_dataflow: bool = True, show_memory: bool = False
    ) -> str:
        """Return the trace as JSON, without arrows. Its memory is the bytes that each op makes."""
        events: list[dict[str, Any]] = []
        for row, device in enumerate(self._step_stats.dev_stats):
            title = {"name": device.device}
            events.append({"ph": "M", "name": "process_name", "pid": row, "args": title})
            events += [
                {
                    "ph": "X",
                    "cat": "Op",
                    "name": node.node_name,
                    "pid": row,
                    "tid": 0,
                    "ts": node.all_start_micros,
                    "dur": node.all_end_rel_micros,
                    "args": {"name": node.node_name, "label": node.timeline_label},
                }
                for node in device.node_stats
            ]
            events += [
                {
                    "ph": "C",
                    "cat": "Memory",
                    "name": use.allocator_name,
                    "pid": row,
                    "ts": node.all_start_micros,
                    "args": {"new bytes": use.total_bytes},
                }
                for node in (device.node_stats if show_memory else ())
                for use in node.memory
            ]
        return json.dumps({"traceEvents": events})
