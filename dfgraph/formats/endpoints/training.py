"""The parts of a training graph: its layers, its losses, and the predictions between the two."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from dfgraph.core import dtypes
from dfgraph.core.tensor import Operation
from dfgraph.formats.endpoints.flow import Flow, Nodes
from dfgraph.formats.saveables import VARIABLE_TYPES

_OPTIMIZER = re.compile(r"(Resource)?(Sparse)?Apply.*|(Resource)?Scatter(Add|Sub)")
_UPDATE = re.compile(f"Assign|{_OPTIMIZER.pattern}")
_PRODUCT = re.compile(r".*MatMul.*|.*Conv[23]D.*|DepthwiseConv.*|Einsum|.*(LSTM|GRU|RNN).*")
_LOSS = re.compile(r".*CrossEntropyWithLogits|CTCLoss.*")
_DISTANCES = ("Square", "Abs", "Pow", "L2Loss")
_SUMS = ("Add", "AddV2", "AddN")
_SQUASHES = ("Softmax", "Sigmoid")
# What keeps the argument of a logarithm away from zero.
_GUARDS = ("Maximum", "Minimum", "ClipByValue", "Add", "AddV2")


def is_total(operation: Operation) -> bool:
    """Whether it reduces a tensor to one number."""
    if operation.type not in ("Mean", "Sum", "L2Loss"):
        return False
    rank = operation.outputs[0].rank
    return rank == 0 or (rank is None and operation.inputs[-1].op.type == "Range")


def _is_setting(origin: Operation) -> bool:
    """Whether an input is a rate or a switch, and no example."""
    return all(each.rank == 0 or each.dtype is dtypes.bool for each in origin.outputs)


def _variables(flow: Flow) -> Nodes:
    """Return the graph's variables or, if it was frozen with its loss, what they became."""
    variables = {each for each in flow.position if each.type in VARIABLE_TYPES}
    if variables or not any(_LOSS.fullmatch(each.type) for each in flow.model):
        return variables
    return {x for x in flow.model if x.type == "Const" and (x.outputs[0].rank or 0) > 1}


def _data(flow: Flow, variables: Nodes) -> Nodes:
    """Return where examples come from: inputs, or else what the first layers are given."""
    if flow.origins:
        return {each for each in flow.origins if not _is_setting(each)} or flow.origins
    products = (x for x in flow.model if x.inputs and _PRODUCT.fullmatch(x.type))
    return {each.inputs[0].op for each in products} - flow.after(variables)


class Network:
    """A graph read as layers that lead from data to `scores`: losses and metrics.

    `heads` are the layers that no other follows, and the `tail` is all that follows those.
    """

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.top_level = flow.top_level()
        variables = _variables(flow)
        self.data = _data(flow, variables)
        self.valued = flow.values_after(self.data)
        self._variables = self._trained(variables)
        self._weighted = flow.values_after(self._variables)
        self._weights = self._weighted - self.valued
        users = {x for x in self.valued if not self._weights.isdisjoint(flow.sources[x])}
        self.layers = {each for each in users if _PRODUCT.fullmatch(each.type)} or {
            each for each in users if not is_total(each) and each.type != "AddN"
        }
        self.learned = flow.values_after(self.layers)
        self._trunk = flow.values_before(x for each in self.layers for x in flow.sources[each])
        self.heads = self._heads()
        self.tail = flow.values_after(self.heads)
        self.scores = flow.values_after(self._comparisons())

    def _trained(self, variables: Nodes) -> Nodes:
        """Those that an optimizer updates, so that a target network counts as a label."""
        flow = self.flow
        updates = (x for x in flow.backward if x.inputs and _OPTIMIZER.fullmatch(x.type))
        updated = variables.intersection(each.inputs[0].op for each in updates)
        # Workers may send their gradients to a copy of the network that has no loss.
        is_judged = self.valued & flow.values_after(updated) & flow.before(flow.backward)
        return updated if is_judged else variables

    def _heads(self) -> Nodes:
        """An unused copy of an inner layer is none: Keras and quantizers make such for shapes."""
        flow, last = self.flow, self.layers - self._trunk
        own = flow.after(self._variables - flow.before(self.layers & self._trunk))
        return (last & (own | flow.before(flow.backward))) or last

    def _comparisons(self) -> Iterator[Operation]:
        """Yield the nodes at which judging a prediction begins."""
        flow = self.flow
        losses = {each for each in flow.model if _LOSS.fullmatch(each.type)}
        totals = set(filter(is_total, self.tail & self.top_level))
        judged = flow.before([*losses, *totals, *flow.backward])
        # Labels pass through no layer. One output of a queue may be a label and another not.
        taken = {x for each in self._trunk | self.layers for x in each.inputs}
        given = flow.values_after(self.data & judged) - self.learned - self._trunk
        labels = {x for each in given | (self.data & judged) for x in each.outputs} - taken
        # A further input that is added is a residual.
        meetings = (x for x in self.tail & self.top_level if x.type not in (*_SUMS, "Exit"))
        compared = [each for each in meetings if not labels.isdisjoint(each.inputs)]
        is_trained = any(_UPDATE.match(each.type) for each in flow.backward)
        measures = list(filter(self._measures, self.tail & judged))
        is_evaluated = measures and totals & flow.values_after(self.data - self._trunk)
        if losses or is_trained or is_evaluated:
            yield from (*losses, *totals, *compared, *measures)

    def _measures(self, node: Operation) -> bool:
        """Whether it is a logarithm, a distance or a match, of which scores are made."""
        users = {each.type for each in self.flow.users[node] if each in self.flow.model}
        if node.type == "Sub":
            return not users.isdisjoint(_DISTANCES)
        return node.type in ("Log", "Log1p", "LogSoftmax", "SquaredDifference", "Equal")

    def predictions(self, fetchable: Nodes) -> dict[Operation, Operation]:
        """Return, by head, the last tensor through which all of its way to the scores leads."""
        flow, judged = self.flow, self.flow.values_before(self.scores)
        found = {}
        for head in (self.heads & judged) - self.scores:
            way = flow.values_after([head]) & judged
            waiting: dict[Operation, Nodes] = {}  # The users that each node has yet to reach.
            gates = []
            for node in sorted(way - self.scores, key=flow.position.__getitem__):
                for source in flow.sources[node]:
                    waiting.get(source, set()).discard(node)
                    if not waiting.get(source, True):
                        del waiting[source]
                if not waiting and node in fetchable and node.outputs[0].dtype.is_floating:
                    gates.append(node)
                waiting[node] = way.intersection(flow.users[node])
            while gates[1:] and self._serves_loss(gates[-1]):
                judged_by = gates.pop()
                if judged_by.type == "Reshape":
                    break
            if gates:
                found[head] = self._squashed(gates[-1])
        return found

    def _serves_loss(self, node: Operation) -> bool:
        """Whether it only flattens logits for a cross entropy, or clips a probability."""
        users = [each for each in self.flow.users[node] if each in self.flow.model]
        if node.type == "Reshape":
            return all(_LOSS.fullmatch(each.type) for each in users)
        if node.type in _GUARDS:
            source = next((x for x in self.flow.sources[node] if x in self.learned), node)
            while source.type in _GUARDS and source.inputs[0].op in self.learned:
                source = source.inputs[0].op
            return source.type in _SQUASHES
        return False

    def _squashed(self, logits: Operation) -> Operation:
        """Return the probabilities, if the graph has them."""
        users = (each for each in self.flow.users[logits] if each not in self.scores)
        return next((x for x in users if x.type in _SQUASHES and x in self.flow.model), logits)

    def sharing_weights(self, layers: Iterable[Operation]) -> list[Nodes]:
        """Return the groups of `layers` that use the same variables, as towers do."""
        groups = defaultdict(set)
        for layer in layers:
            weights = [x for x in self.flow.sources[layer][1:] if x in self._weights]
            groups[frozenset(self.flow.before(weights) & self._variables)].add(layer)
        return [group for variables, group in groups.items() if variables and len(group) > 1]

    def generated(self) -> Iterator[Operation]:
        """Yield what one network makes and another takes in place of real data, as in a GAN."""
        products = [x for x in self.flow.model if x.inputs and _PRODUCT.fullmatch(x.type)]
        for group in self.sharing_weights(products):
            real = group.intersection(
                x for x in self.layers if x.inputs[0].op not in self._weighted
            )
            if real:
                others = (each.inputs[0].op for each in group - self.flow.after(real))
                yield from (each for each in others if each in self._weighted)
