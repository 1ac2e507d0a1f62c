"""Running a source and what was made of it on the same inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dfgraph import transforms
from dfgraph.core.arrays import to_array
from dfgraph.exporting.preparing import Prepared, is_placeholder, type_of
from dfgraph.transforms.comparing import Comparison

Run = Callable[[dict[str, Any]], Mapping[str, Any]]
"""Calls what is to be written: from arrays by the inputs' keys to arrays by the outputs' keys.

It raises `NotImplementedError`, with the reason, if that cannot be run here.
"""


def prove(prepared: Prepared, run: Run | None = None) -> Comparison | None:
    """Compare `run`, or else the prepared graph, with the source. A difference is a `ValueError`.

    The result says which outputs could not be compared, and why. It is None if that was not wanted.
    """
    source, graph = prepared.source, prepared.source.ends.graph
    feeds = source.by_tensor(source.options.feeds)
    inputs = list(dict.fromkeys(prepared.inputs.values()))
    if stray := [x for x in feeds if x not in inputs and not is_placeholder(graph, x)]:
        raise ValueError(f"{stray[0]!r} is fed, but is no input. Name it among the inputs too.")
    if source.options.tolerance is None:
        return None
    source.options.progress("Comparing with the original")
    fetches = [name for name in prepared.outputs.values() if ":" in name]
    required = [x for x in inputs if type_of(prepared.graph, x) != "PlaceholderWithDefault"]
    required += transforms.pipeline_ends(prepared.graph_def, required, prepared.keep)
    result = _Result(prepared, run)
    return transforms.compare_outputs(
        source.session, result, required, fetches, feeds, prepared.bound, source.options.tolerance
    )


class _Result:
    """What is to be written, in the guise of a session on the prepared graph."""

    def __init__(self, prepared: Prepared, run: Run | None) -> None:
        self.graph, self._prepared, self._run = prepared.graph, prepared, run
        self._session = prepared.source.session_for(self.graph)

    def run(self, fetches: Sequence[str], feeds: Mapping[str, Any], _: Any = None) -> list[Any]:
        if self._run is None:
            return list(self._session.run(fetches, feeds))
        inputs, outputs = self._prepared.inputs, self._prepared.outputs
        dtype = {name: self.graph.get_tensor_by_name(name).dtype.base_dtype for name in feeds}
        given = {key: to_array(feeds[x], dtype[x])[0] for key, x in inputs.items() if x in feeds}
        found = {outputs[key]: value for key, value in self._run(given).items()}
        return [found[name] for name in fetches]
