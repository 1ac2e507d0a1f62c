"""Checking that a transformed graph gives the outputs that its original does."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Protocol

import numpy as np

from dfgraph.core import dtypes, errors
from dfgraph.core.arrays import as_array, unequal_elements
from dfgraph.core.callees import with_callees
from dfgraph.core.edges import parse_edge
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation
from dfgraph.core.traversal import upstream_of
from dfgraph.runtime.node_errors import cause_of
from dfgraph.transforms.decisions import scores_behind
from dfgraph.transforms.samples import centred, nudged, samples
from dfgraph_proto import RunOptions

TOLERANCE = 1e-4
# Long sums in another order can stray this much further than rounding the inputs makes them.
_NOISE_MARGIN = 100
_MOST_ROUNDING = 0.01
_GUESS_TIMEOUT_MS = 60_000  # A made-up input can keep a loop going for ever.

_Feeds = dict[str, Any]
Probe = Callable[[list[str], _Feeds], Sequence[Any]]
"""Runs a changed graph for any of its tensors, not only for its outputs."""


class Runnable(Protocol):
    """A session, or what stands in for one. It raises `NotImplementedError` if it cannot run."""

    @property
    def graph(self) -> Graph: ...

    def run(self, fetches: Any, feeds: Any, options: Any = None, /) -> Any: ...


@dataclass
class Comparison:
    """The largest difference in each output, as a share of its largest value; or why not."""

    generated: list[str] = field(default_factory=list)
    """The inputs whose values were made up."""
    differences: dict[str, float] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)


def compare_outputs(
    original: Runnable,
    changed: Runnable,
    inputs: Sequence[str],
    outputs: Sequence[str],
    feeds: Mapping[str, Any],
    bound: Mapping[str, Any] | None = None,
    tolerance: float = TOLERANCE,
    is_other_engine: bool = False,
    probe: Probe | None = None,
) -> Comparison:
    """Run both graphs on `feeds`, and on made-up values for the other `inputs`.

    All names are of tensors. Only `original` is fed the values in `bound`. Raises `ValueError` if
    an output differs by more than `tolerance`, unless `changed` runs on another engine and that
    engine's rounding can explain it. With a `probe`, it may also decide near ties another way.
    """
    present = changed.graph.operations  # Its inputs may have been given other shapes.
    graphs = {x: changed.graph if parse_edge(x)[0] in present else original.graph for x in inputs}
    missing = [graphs[name].get_tensor_by_name(name) for name in inputs if name not in feeds]
    comparison = Comparison([each.name for each in missing])
    # A lone number may be a share to keep, where 1 turns dropout off, or a loop's rate of decay.
    number = 1.0 if any(map(_is_random, changed.graph.get_operations())) else 0.5
    try:
        guesses = samples(missing, number)
        expected, fed = _reference(original, outputs, {**feeds, **(bound or {})}, guesses)
    except (errors.OpError, MemoryError, ValueError) as error:
        on = "made-up inputs" if missing else "these inputs"
        reason = f"the original does not run on {on}: {cause_of(error)}"
        return Comparison(comparison.generated, {}, dict.fromkeys(outputs, reason))
    given = {
        name: value
        for name, value in fed.items()
        if parse_edge(name)[0] in present and name not in (bound or ())
    }
    try:
        found = changed.run(list(outputs), given)
    except NotImplementedError as error:
        return Comparison(comparison.generated, {}, dict.fromkeys(outputs, str(error)))
    except errors.OpError as error:
        raise ValueError(
            f"The new graph fails where the original runs: {cause_of(error)}."
        ) from None
    trial = _Trial(original, changed, outputs, fed, given, tolerance, is_other_engine, probe)
    verdicts = list(map(trial.judge, outputs, expected, found))
    if is_other_engine and any(isinstance(each, str) for each in verdicts):
        # The offset in made-up values can drown the rest of a spectrum, or saturate a layer.
        second = trial.again(centred({x: fed[x] for x in comparison.generated}))
        verdicts = [
            second.get(x, y) if isinstance(y, str) else y
            for x, y in zip(outputs, verdicts, strict=True)
        ]
    for name, verdict in zip(outputs, verdicts, strict=True):
        if isinstance(verdict, str):
            comparison.skipped[name] = verdict
        else:
            comparison.differences[name] = verdict
    return comparison


@dataclass
class _Trial:
    """Two graphs and one set of inputs. The original was `fed`, and the changed one `given`."""

    original: Runnable
    changed: Runnable
    outputs: Sequence[str]
    fed: _Feeds
    given: _Feeds
    tolerance: float
    is_other_engine: bool
    probe: Probe | None

    def judge(self, name: str, want: Any, got: Any) -> float | str:
        """Return an output's difference, or why it tells nothing. A fault is a `ValueError`."""
        difference, allowed = _difference(want, got), max(self.tolerance, _precision(want))
        if difference <= allowed:
            return difference
        if source := _random_source(self.changed, name, list(self.given)):
            return f"it depends on the random op {source!r}"
        if self.steered and _difference(self.steered[0][name], got) <= allowed:
            return self.steered[1]
        if (exact := self.before_sigmoid(name, want, got)) <= allowed:
            return exact
        if cause := self.rounding(name, self.fed, want, got):
            return cause
        amount = f"by {difference:.2g} of its largest value" if difference < np.inf else "wholly"
        raise ValueError(
            f"The new graph's {name!r} differs from the original's {amount}, "
            f"and the tolerance is {allowed:g}."
        )

    def again(self, feeds: _Feeds) -> dict[str, float]:
        """Return the differences of the outputs that agree when some inputs have other values."""
        given = {name: feeds.get(name, value) for name, value in self.given.items()}
        trial, names = replace(self, fed=self.fed | feeds, given=given), list(self.outputs)
        if feeds:
            with suppress(errors.OpError, ValueError):  # The model may not be meant for them.
                options = RunOptions(timeout_in_ms=_GUESS_TIMEOUT_MS)
                expected = self.original.run(names, trial.fed, options)
                verdicts = map(trial.judge, names, expected, self.changed.run(names, given))
                return {
                    x: y for x, y in zip(names, verdicts, strict=True) if not isinstance(y, str)
                }
        return {}

    def logits(self, name: str, want: Any, got: Any) -> str | None:
        """Return the input of the sigmoid that gives an output, if that is off only by rounding.

        Another engine's sigmoid may have an absolute error, which swamps values near 0.
        """
        if not self.is_other_engine or _difference(want, got) == np.inf:
            return None
        node = self.changed.graph.get_tensor_by_name(name).op
        while node.spec.is_identity or node.type in ("Reshape", "Squeeze"):
            node = node.inputs[0].op
        if node.type != "Sigmoid" or np.abs(want - got).max() > 2 * np.finfo(np.float32).eps:
            return None
        return node.inputs[0].name

    def before_sigmoid(self, name: str, want: Any, got: Any) -> float:
        """Return the difference that an output would have if its sigmoid were exact."""
        if not (self.probe and (logits := self.logits(name, want, got))):
            return np.inf
        (found,) = self.probe([logits], self.given)
        exact = np.exp(-np.logaddexp(0, -found.astype(np.float64)))
        return _difference(want, exact.astype(want.dtype).reshape(want.shape))

    @cached_property
    def steered(self) -> tuple[_Feeds, float | str] | None:
        """The original's outputs when it decides on the changed graph's scores, if those agree.

        With them comes the verdict on the scores.
        """
        ends = list(map(self.changed.graph.get_tensor_by_name, self.outputs))
        if not (self.probe and (stages := scores_behind(ends, self.original.graph, self.fed))):
            return None
        names, fed, largest, doubt = list(chain(*stages)), dict(self.fed), 0.0, None
        try:
            scores = dict(zip(names, self.probe(names, self.given), strict=True))
            for stage in stages:
                for name, want in zip(stage, self.original.run(stage, fed), strict=True):
                    largest = max(largest, difference := _difference(want, scores[name]))
                    if difference > max(self.tolerance, _precision(want)) and not (
                        doubt := self.rounding(name, fed, want, scores[name])
                    ):
                        return None
                fed |= {name: scores[name] for name in stage}
            found = self.original.run(list(self.outputs), fed)
        except (errors.OpError, ValueError):  # Not every tensor can be fed.
            return None
        return dict(zip(self.outputs, found, strict=True)), doubt or largest

    def rounding(self, name: str, feeds: _Feeds, want: Any, got: Any) -> str | None:
        """Say why these inputs cannot tell a fault from rounding, if they cannot."""
        if not self.is_other_engine or (difference := _difference(want, got)) == np.inf:
            return None
        if self.logits(name, want, got):
            return "its values are within rounding of 0 on these inputs"
        noise = _difference(want, self.original.run([name], nudged(self.as_floats(feeds)))[0])
        if difference <= min(_NOISE_MARGIN * noise, _MOST_ROUNDING):
            return (
                f"it differs by {difference:.2g}, but rounding these inputs another way moves the "
                f"original's by {noise:.2g}"
            )
        return None

    def as_floats(self, feeds: _Feeds) -> _Feeds:
        """Also feed the floats that pictures of bytes are cast to, since bytes cannot be nudged."""
        tensors = map(self.original.graph.get_tensor_by_name, feeds)
        users = [user for x in tensors if x.dtype is dtypes.uint8 for user in x.consumers()]
        casts = [x.outputs[0].name for x in users if x.type == "Cast"]
        return feeds | dict(zip(casts, self.original.run(casts, feeds), strict=True))


def _reference(
    session: Runnable, outputs: Sequence[str], feeds: Mapping[str, Any], guesses: Iterable[_Feeds]
) -> tuple[list[Any], _Feeds]:
    """Return the outputs for the first guess at the missing inputs that runs, and that guess."""
    failures = []
    for guess in guesses:
        options = RunOptions(timeout_in_ms=_GUESS_TIMEOUT_MS if guess else 0)
        try:
            return session.run(list(outputs), guess | dict(feeds), options), guess | dict(feeds)
        except errors.InvalidArgumentError as error:
            failures.append(error)
    raise failures[0]


def _precision(value: Any) -> float:
    """Half-width floats cannot be held to a tolerance that is meant for wider ones."""
    return {"float16": 1e-2, "bfloat16": 5e-2}.get(as_array(value).dtype.name, 0.0)


def _difference(expected: Any, found: Any) -> float:
    want, got = as_array(expected), as_array(found)
    if (want.shape, want.dtype) != (got.shape, got.dtype):
        return np.inf
    if not (gaps := unequal_elements(want, got)[2]).size:
        return 0.0
    if want.dtype.kind in "iu" or not np.isfinite(gaps).all():
        return np.inf
    return float(gaps.max()) / (float(np.abs(want[np.isfinite(want)]).max()) or 1)


def _random_source(session: Runnable, output: str, fed: Sequence[str]) -> str | None:
    find = session.graph.get_tensor_by_name
    result, given = find(output), set(map(find, fed))
    operations = with_callees(upstream_of([] if result in given else [result.op], given))
    return next((each.name for each in operations if _is_random(each)), None)


def _is_random(operation: Operation) -> bool:
    return "seed2" in operation.spec.signature.attributes or operation.type == "Timestamp"
