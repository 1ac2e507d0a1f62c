"""Running a source and what was made of it on the same inputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfgraph import transforms
from dfgraph.core.arrays import to_array
from dfgraph.core.dims import Dims
from dfgraph.exporting.preparing import Prepared, is_placeholder, type_of
from dfgraph.exporting.sources import Source
from dfgraph.inference.examples import features_of, serialize
from dfgraph.runtime.regions import numpy_alone
from dfgraph.runtime.session import Session
from dfgraph.transforms.capturing import variable_values
from dfgraph.transforms.comparing import Comparison, Probe
from dfgraph.transforms.reshaping import relabel

Run = Callable[[dict[str, Any]], Mapping[str, Any]]
"""Calls what is to be written: from arrays by the inputs' keys to arrays by the outputs' keys.

It raises `NotImplementedError`, with the reason, if that cannot be run here.
"""


@numpy_alone()  # Or else ONNX Runtime would be compared with itself.
def prove(
    prepared: Prepared, run: Run | None = None, engine: Callable[[Prepared], Run] | None = None
) -> Comparison | None:
    """Compare `run`, or else the prepared graph, with the source. A difference is a `ValueError`.

    The result says which outputs could not be compared, and why. It is None if that was not wanted.
    If `run` is on another engine, `engine` makes such a function for other outputs.
    """
    source, graph = prepared.source, prepared.source.ends.graph
    feeds, tolerance = source.by_tensor(source.options.feeds), source.options.tolerance
    inputs = list(dict.fromkeys(prepared.inputs.values()))
    if stray := [x for x in feeds if x not in inputs and not is_placeholder(graph, x)]:
        raise ValueError(f"{stray[0]!r} is fed, but is no input. Name it among the inputs too.")
    if tolerance is None:
        return None
    source.options.progress("Comparing with the original")
    fetches = [name for name in prepared.outputs.values() if ":" in name]
    required = [x for x in inputs if type_of(prepared.graph, x) != "PlaceholderWithDefault"]
    required += [x for x in prepared.shapes if x not in required and type_of(prepared.graph, x)]
    required += transforms.pipeline_ends(prepared.graph_def, required, prepared.keep)
    examples = {x: made for x in required if x not in feeds and (made := _examples(prepared, x))}
    feeds |= examples
    original, result = _Original(prepared), _Result(prepared, run)
    # Measuring what rounding does takes further runs, which must not change any state.
    is_other_engine = bool(engine) and not prepared.states
    probe = None if prepared.states else _probe(prepared, engine)
    settings = prepared.bound, tolerance, is_other_engine, probe
    for _ in range(2 if prepared.states else 1):  # A second call shows that the state is read.
        comparison = transforms.compare_outputs(
            original, result, required, fetches, feeds, *settings
        )
        if comparison.skipped:
            break
    comparison.generated += examples
    return comparison


def _probe(prepared: Prepared, engine: Callable[[Prepared], Run] | None) -> Probe:
    def probe(fetches: list[str], feeds: dict[str, Any]) -> list[Any]:
        opened = replace(prepared, outputs=dict(zip(fetches, fetches, strict=True)))
        return _Result(opened, engine and engine(opened)).run(fetches, feeds)

    return probe


def _examples(prepared: Prepared, name: str) -> Any:
    """Return made-up `tf.Example`s with the features that an input must have, if any."""
    tensor = prepared.graph.get_tensor_by_name(name) if type_of(prepared.graph, name) else None
    features = {key: each for key, each in features_of(tensor).items() if each.required}
    if not (tensor is not None and features):
        return None
    filling = {"float32": 0.5, "int64": 1, "string": "a"}
    example = {
        key: np.full([size or 1 for size in each.shape or ()], filling[each.dtype], object)
        for key, each in features.items()
    }
    shape = [size or 2 for size in ((None,) if tensor.dims is None else tensor.dims)]
    return np.full(shape, np.array(serialize(example, features), object), object).tolist()


class _Original:
    """The source, answering as the prepared graph should: with its state, and at its shapes."""

    def __init__(self, prepared: Prepared) -> None:
        self._session = _widened(prepared)
        self.graph, self._prepared = self._session.graph, prepared
        pairs = prepared.states.items()
        self._states = {prepared.outputs[to]: key.rpartition("/")[0] for key, to in pairs}
        batches = {x: self.graph.get_tensor_by_name(x).dims for x in prepared.shapes}
        self._batches = {x: old[0] for x, old in batches.items() if old and old[0]}

    def run(self, fetches: Sequence[str], feeds: Mapping[str, Any], options: Any = None) -> Any:
        plain = [name for name in fetches if name not in self._states]
        if self._states:  # An op among the outputs may be what updates them.
            plain += [name for name in self._prepared.outputs.values() if ":" not in name]
        found = dict(zip(plain, self._in_batches(plain, feeds, options), strict=True))
        values = variable_values(self._session, self._states.values())
        return [found[x] if x in found else values[self._states[x]] for x in fetches]

    def _in_batches(self, fetches: list[str], feeds: Mapping[str, Any], options: Any) -> Any:
        """Run the rows in batches of the source's fixed size, the last one filled up."""
        batches = {x: size for x, size in self._batches.items() if np.ndim(feeds.get(x, 0))}
        rows, size = next(((len(feeds[x]), size) for x, size in batches.items()), (0, 0))
        if rows in (size, 0):
            return self._session.run(fetches, feeds, options)
        pieces = []
        for start in range(0, rows, size):
            taken = np.arange(start, start + size)
            batch = {name: np.take(feeds[name], taken, 0, mode="wrap") for name in batches}
            pieces.append(self._session.run(fetches, {**feeds, **batch}, options))
        find = self._prepared.graph.get_tensor_by_name
        shapes = (find(name).dims if ":" in name else () for name in fetches)
        columns = zip(zip(*pieces, strict=True), shapes, strict=True)
        return [_joined(parts, shape, size, rows) for parts, shape in columns]


def _joined(parts: Sequence[Any], shape: Dims, size: int, rows: int) -> Any:
    """Join an output's batches along the axis that the batch size decides, and drop the filling."""
    sizes = np.shape(parts[0])
    for axis, (old, new) in enumerate(zip(sizes, shape or [None] * len(sizes), strict=False)):
        if old != new and old % size == 0:
            return np.concatenate(parts, axis).take(range(old // size * rows), axis)
    return parts[0]


def _widened(prepared: Prepared) -> Session:
    """Return a session on the source, whose inputs take their new sizes, but for a fixed batch."""
    source, shapes = prepared.source, {}
    for name, new in prepared.shapes.items():
        old = source.ends.graph.get_tensor_by_name(name).dims
        if old is not None and new is not None:
            shape = (*old[:1], *new[1:]) if len(old) == len(new) else new
            if len(old) != len(new) or any(
                a not in (b, None) for a, b in zip(old, shape, strict=True)
            ):
                shapes[name] = shape
    if not (shapes and source.stored):  # A script's values are in a session on its own graph.
        return source.session
    stored = replace(source.stored, graph_def=relabel(source.graph_def, shapes))
    other = Source.of(stored, source.options)
    source.closing.enter_context(other.closing)
    return other.session


class _Result:
    """What is to be written, in the guise of a session. It carries its state from run to run."""

    def __init__(self, prepared: Prepared, run: Run | None) -> None:
        self.graph, self._prepared, self._run = prepared.graph, prepared, run
        self._session = prepared.source.session_for(self.graph)
        self._state: dict[str, Any] = {}

    def run(self, fetches: Sequence[str], feeds: Mapping[str, Any], _: Any = None) -> list[Any]:
        inputs, outputs = self._prepared.inputs, self._prepared.outputs
        feeds = {**feeds, **self._state}
        if self._run is None:
            found = self._session.run({name: name for name in fetches}, feeds)
        else:
            dtype = {x: self.graph.get_tensor_by_name(x).dtype.base_dtype for x in feeds}
            given = {
                key: to_array(feeds[x], dtype[x])[0] for key, x in inputs.items() if x in feeds
            }
            found = {outputs[key]: value for key, value in self._run(given).items()}
        pairs = self._prepared.states.items()
        self._state = {inputs[key]: found[outputs[to]] for key, to in pairs}
        return [found[name] for name in fetches]
