"""Which nodes of a graph compute a model's values, and which depend on which."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter

from dfgraph.core.errors import OpError
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.core.traversal import in_order, reachable
from dfgraph.formats.stripped_constants import is_left_out

Nodes = set[Operation]

_INPUT_TYPES = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault", "IteratorGetNext")
_PIPELINE_TYPE = re.compile(r"QueueDequeue.*|ReaderRead.*|IteratorGetNext.*|Unstage")
_MEASURES = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")
_GRADIENT_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/(?!$)")
# Ops that train, save or report on a model, and so are no part of computing its results.
_UPKEEP_TYPE = re.compile(
    r"(Resource)?(Sparse)?Apply.*|(Ref)?Assign.*|.*Summary(V\d)?|Save(V2|Slices)?|Restore(V2|Slice)?"
    r"|MergeV2Checkpoints|ShardedFilename|IsVariableInitialized|VarIsInitializedOp|Assert"
    r"|Queue(Enqueue|Close|Size).*"
)
_UPKEEP_SCOPE = re.compile(
    r"(^|/)(save|Initializer|AssignMovingAvg|report_uninitialized\w*)(_\d+)?/|^saver_filename$"
)


def inputs(graph: Graph) -> list[Tensor]:
    """Return the graph's placeholders, except a saver's, and what its iterators give."""
    return [tensor for each in graph.get_operations() if is_input(each) for tensor in each.outputs]


def is_input(operation: Operation) -> bool:
    if operation.type in ("Input", "IO Node"):  # As drawings of other frameworks' models mark them.
        return not operation.inputs
    return operation.type in _INPUT_TYPES and not (_is_upkeep(operation) or is_left_out(operation))


def is_pipeline(operation: Operation) -> bool:
    """Whether it takes examples from a queue, a reader or an iterator."""
    return bool(_PIPELINE_TYPE.fullmatch(operation.type))


def _is_upkeep(operation: Operation) -> bool:
    return bool(_UPKEEP_TYPE.fullmatch(operation.type) or _UPKEEP_SCOPE.search(operation.name))


def kind(operation: Operation) -> str:
    """Return its type, in which `RefSwitch` and the like count as the plain op."""
    return operation.type.removeprefix("Ref")


def _reach(
    starts: Iterable[Operation],
    edges: Mapping[Operation, Sequence[Operation]],
    avoiding: Collection[Operation],
) -> Nodes:
    return set(reachable(starts, lambda x: () if x in avoiding else edges[x])).difference(avoiding)


class Flow:
    """A graph's data edges, without cycles: a loop's results follow from its last turn.

    `model` has the nodes that are neither `backward`, as gradients are, nor other upkeep.
    """

    def __init__(self, graph: Graph) -> None:
        nodes = sorted(graph.get_operations(), key=attrgetter("serial"))
        self.sources = _sources(nodes)
        self.users: dict[Operation, list[Operation]] = {each: [] for each in nodes}
        for each, sources in self.sources.items():
            for source in sources:
                self.users[source].append(each)
        self.position: dict[Operation, int] = {}
        with suppress(OpError):  # What follows a malformed loop cannot run, so it is left out.
            for each in in_order(nodes, self.sources.__getitem__):
                self.position[each] = len(self.position)
        self.backward = self.after(x for x in nodes if _GRADIENT_SCOPE.search(x.name))
        self.origins = {x for x in nodes if is_input(x) or is_pipeline(x)} - self.backward
        self.model = self._model()
        self._measures = {each for each in nodes if each.type in _MEASURES}

    def after(self, starts: Iterable[Operation]) -> Nodes:
        """Return `starts` and all that depends on them."""
        return _reach(starts, self.users, ())

    def before(self, starts: Iterable[Operation]) -> Nodes:
        """Return `starts` and all that they depend on."""
        return _reach(starts, self.sources, ())

    def values_after(self, starts: Iterable[Operation]) -> Nodes:
        """Return the model's nodes that depend on the values of `starts`, not just on shapes."""
        return _reach(starts, self.users, self._measures) & self.model

    def values_before(self, starts: Iterable[Operation]) -> Nodes:
        """Return `starts` and the nodes whose values they depend on."""
        return _reach(starts, self.sources, self._measures)

    def top_level(self) -> Nodes:
        """Return the nodes outside all loops and branches, which alone can always be fetched."""
        depth: dict[Operation, int] = {}
        for each in self.position:
            around = [depth.get(x, 0) for x in (*self.sources[each], *each.control_inputs)]
            depth[each] = max(max(around, default=0) + _nesting(each), 0)
        return {each for each in depth if not depth[each]}

    def _model(self) -> Nodes:
        """What follows an update is upkeep too, unless it also takes data from elsewhere."""
        model: Nodes = set()
        fed: Nodes = set()
        for each in self.position:
            sources = self.sources[each]
            if each in self.backward or _is_upkeep(each):
                continue
            if each in self.origins or not fed.isdisjoint(sources) or _returns_update(each):
                fed.add(each)
            if each in fed or model.issuperset(sources):
                model.add(each)
        return model


def _returns_update(operation: Operation) -> bool:
    """Whether it marks a variable's new value as a result, as a stateful model does."""
    is_mark = operation.type == "Identity" and "/" not in operation.name
    return is_mark and operation.inputs[0].op.type.startswith("Assign")


def _sources(nodes: Sequence[Operation]) -> dict[Operation, list[Operation]]:
    last_turns: dict[Tensor, list[Operation]] = defaultdict(list)  # By the loop's condition.
    for each in nodes:
        if _is_loop_switch(each) and not _GRADIENT_SCOPE.search(each.name):
            merged = (x.op for x in each.inputs[0].op.inputs)
            last_turns[each.inputs[1]] += [x for x in merged if kind(x) == "NextIteration"]
    sources = {}
    for each in nodes:
        found = [x.op for x in each.inputs if kind(x.op) != "NextIteration"]
        if kind(each) == "Exit" and found and _is_loop_switch(found[0]):
            found += last_turns[found[0].inputs[1]]
        # An input is cut off from whatever would compute it.
        sources[each] = [] if is_input(each) else list(dict.fromkeys(found))
    return sources


def _is_loop_switch(operation: Operation) -> bool:
    return kind(operation) == "Switch" and operation.inputs[1].op.type == "LoopCond"


def _nesting(operation: Operation) -> int:
    match kind(operation):
        case "Enter":
            return 1
        case "Exit":
            return -1
        case "Switch":
            return not _is_loop_switch(operation)
        case "Merge":
            return -all(kind(each.op) != "NextIteration" for each in operation.inputs)
    return 0
