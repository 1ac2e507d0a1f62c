"""`Benchmark`: timing the runs of a graph."""

from __future__ import annotations

import statistics
import timeit
from collections.abc import Mapping
from typing import Any

from dfgraph.core.default_stacks import get_default_session
from dfgraph.runtime.session import Session
from dfgraph_proto import ConfigProto


def benchmark_config() -> ConfigProto:
    """Return the settings for a timed session, which are the usual ones."""
    return ConfigProto()


class Benchmark:
    """The base of classes whose methods time something, and print what they find."""

    def evaluate(self, tensors: Any) -> Any:
        return (get_default_session() or Session()).run(tensors)

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: Mapping[str, Any] | None = None,
        name: str | None = None,
        metrics: Any = None,
    ) -> None:
        """Print the figures that are given."""
        figures = {"iters": iters, "cpu_time": cpu_time, "wall_time": wall_time}
        figures |= {"throughput": throughput, "metrics": metrics, **(extras or {})}
        given = ", ".join(f"{key}: {value}" for key, value in figures.items() if value is not None)
        print(f"Benchmark [{name or type(self).__name__}] {given}")

    def run_op_benchmark(
        self,
        sess: Session,
        op_or_tensor: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: Mapping[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Report and return the median seconds of a run. Traces and memory are not recorded."""
        runs = burn_iters + min_iters
        times = timeit.repeat(lambda: sess.run(op_or_tensor, feed_dict), repeat=runs, number=1)
        median = statistics.median(times[burn_iters:])
        found: dict[str, Any] = {"iters": min_iters, "wall_time": median, "name": name}
        found |= {"throughput": mbs / median, "extras": dict(extras or {})}
        self.report_benchmark(**found)
        return found
