"""A graph's likely outputs, and the tensor that a user means by a name."""

from __future__ import annotations

import re
from typing import NamedTuple

from dfgraph.core import dtypes
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.formats.endpoints.flow import Flow, Nodes, inputs, is_pipeline, kind
from dfgraph.formats.endpoints.inner import open_calls
from dfgraph.formats.endpoints.training import Network, is_total
from dfgraph.ops.nn.batch_norm import FusedBatchNorm

# Ops whose unused outputs are leftovers.
_NO_RESULT_TYPE = re.compile(
    r"Const|Placeholder.*|Variable(V2)?|VarHandleOp|ReadVariableOp|Iterator.*"
    r"|TensorArray(Write|Scatter|Split)?(V\d)?"
)
_MOMENTS = re.compile(r"(^|/)moments(_\d+)?/")
_DECORATION = re.compile(r"V\d|_\d+$|_")
# Names that library functions give, and that are unlike their ops' types.
_DEFAULT_NAMES = ("div", "truediv", "floordiv", "stack", "unstack", "value", "controldependency")
_MOST_UNNAMED = 16


class Guess(NamedTuple):
    """A graph's likely outputs. Unless `is_clear`, they are rivals, and the user must choose.

    `scores` are the losses and metrics of a training graph.
    """

    outputs: list[Tensor]
    scores: list[Tensor]
    is_clear: bool


def likely_outputs(graph: Graph) -> list[Tensor]:
    """Return a training graph's predictions, or else the results that the model does not use."""
    return guess_outputs(graph).outputs


def guess_outputs(graph: Graph) -> Guess:
    """Find the likely outputs, and whether they belong to one model."""
    # Drawings of other frameworks' models mark their outputs.
    marks = (x for x in graph.get_operations() if x.type in ("Output", "IO Node"))
    if marked := [each.inputs[0] for each in marks if each.inputs]:
        return Guess(marked, [], True)
    flow = Flow(graph)
    network = Network(flow)
    results = {x for x in network.top_level & flow.model if _gives_result(x)} - _statistics(network)
    if predictions := network.predictions(results):
        outputs, is_clear = _of_training(network, results, predictions)
    else:
        outputs = _of_inference(network, results)
        # A loss is no output to rely on, even where nothing better is found.
        is_clear = not (network.layers and outputs & network.scores)
    if network.layers:  # A frozen graph has none, and was cut to its outputs.
        outputs = _marked(network, outputs)
    is_clear = is_clear and sum(not _is_named(each) for each in outputs) <= _MOST_UNNAMED
    scores = _last(flow, results & network.scores) - outputs
    return Guess(_tensors(graph, outputs), _tensors(graph, scores), is_clear)


def _of_inference(network: Network, results: Nodes) -> Nodes:
    flow = network.flow
    # Where some results depend on an input, the others are initial values and the like.
    results = (results & flow.after(flow.origins)) or results
    results = _without_leftovers(network, results) or results
    results = _on_purpose(network, results) or results
    reported = flow.before(flow.position.keys() - flow.model)
    kept = flow.before(results - reported)
    # What only summaries and updates take counts if it is the end of a network.
    ends = flow.values_after(network.heads - kept) if kept or network.heads else results
    ends = ends - flow.after(filter(is_total, reported & ends)) or ends
    return _last(flow, (results - reported) | (results & ends))


def _of_training(
    network: Network, results: Nodes, predictions: dict[Operation, Operation]
) -> tuple[Nodes, bool]:
    flow = network.flow
    serving = flow.before([*network.scores, *(flow.position.keys() - flow.model)])
    spare = (
        _without_leftovers(network, results & network.learned)
        - serving
        - flow.after(network.scores)
    )
    # A name marks a result even if a metric takes it too, such as the predicted class.
    named = (results & network.tail) - flow.before(predictions.values()) - network.scores
    named = {x for x in named if _is_named(x) and (_is_refinement(x) or x.type == "ArgMax")}
    spare = _last(flow, _on_purpose(network, spare) | named)
    # A copy of a trained head that no loss takes is the one for inference.
    copies = (network.heads & flow.values_before(spare)) - predictions.keys()
    for group in network.sharing_weights(network.heads):
        if group & copies:
            predictions = {x: made for x, made in predictions.items() if x not in group}
            spare -= flow.values_after(group - copies)
    refined = flow.before(x for x in spare if x.outputs[0].dtype.is_floating and _is_refinement(x))
    outputs = spare | (_last(flow, set(predictions.values())) - refined)
    outputs = (outputs - flow.after(filter(is_pipeline, flow.origins))) or outputs
    generated = results.intersection(network.generated())
    origins = {frozenset(flow.values_before([x]) & network.data) for x in outputs}
    has_towers = network.sharing_weights(network.heads & flow.values_before(outputs))
    is_clear = not generated and (len(outputs) == 1 or (len(origins) == 1 and not has_towers))
    return outputs | generated, is_clear


def _on_purpose(network: Network, results: Nodes) -> Nodes:
    """Drop what only branches off between the layers, in a scope: a state, say, or a statistic."""
    inner = {x for x in results - network.tail if _scope(x) and not _is_named(x)}
    return results - inner if network.layers else results


def _marked(network: Network, outputs: Nodes) -> Nodes:
    """Exporters mark outputs with named identities. Beside those, unnamed ends are leftovers."""
    marked = {
        each for each in outputs if each.type == "Identity" and _is_named(each) and not _scope(each)
    }
    if not marked:
        return outputs
    others = network.flow.values_after(network.heads - network.flow.before(marked))
    return {each for each in outputs if each in others or (_is_named(each) and not _scope(each))}


def _is_named(operation: Operation) -> bool:
    """Whether someone chose its name. In a scope, library functions name all but identities."""
    scope, _, name = operation.name.rpartition("/")
    plain = _DECORATION.sub("", name).lower()
    is_default = plain in (_DECORATION.sub("", operation.type).lower(), *_DEFAULT_NAMES)
    return not is_default and (not scope or operation.type == "Identity")


def _is_refinement(operation: Operation) -> bool:
    return operation.type in ("Softmax", "Sigmoid", "Identity", "Reshape", "Squeeze")


def _last(flow: Flow, nodes: Nodes) -> Nodes:
    """Return those of `nodes` that no other one needs."""
    needed = flow.before(x for each in nodes for x in (*flow.sources[each], *each.control_inputs))
    return nodes - needed


def _statistics(network: Network) -> Nodes:
    """Return the means and variances that a batch norm takes, and what follows from them alone."""
    found: Nodes = set()
    for node in network.flow.position:
        taken = [each for each in node.inputs if each.op in network.valued]
        if node in network.layers:  # A network may pool by means and variances.
            continue
        if (
            taken
            and all(
                each.op in found or (each.value_index and isinstance(each.op.spec, FusedBatchNorm))
                for each in taken
            )
        ) or (network.layers and _MOMENTS.search(node.name)):
            found.add(node)
    return found


def _without_leftovers(network: Network, results: Nodes) -> Nodes:
    """Drop the sizes, checks and spare loop results that library functions leave behind."""
    flow = network.flow
    used_loops = {
        _scope(each)
        for each in flow.model
        if kind(each) == "Exit" and not flow.model.isdisjoint(flow.users[each])
    }

    def is_leftover(node: Operation) -> bool:
        tensor = node.outputs[0]
        if kind(node) == "Exit" and _scope(node) in used_loops:
            return True
        is_count = tensor.rank == 0 or node not in network.valued
        return is_count and tensor.dtype in (dtypes.int32, dtypes.bool) and bool(_scope(node))

    return {each for each in results if not is_leftover(each)}


def _tensors(graph: Graph, nodes: Nodes) -> list[Tensor]:
    return [x for each in graph.get_operations() if each in nodes for x in _results(each)]


def _results(operation: Operation) -> list[Tensor]:
    # The other outputs of these serve training and control flow.
    if isinstance(operation.spec, FusedBatchNorm) or kind(operation) == "Merge":
        return operation.outputs[:1]
    return [tensor for tensor in operation.outputs if not tensor.dtype.is_handle]


def _scope(operation: Operation) -> str:
    return operation.name.rpartition("/")[0]


def _gives_result(operation: Operation) -> bool:
    if not _results(operation) or _NO_RESULT_TYPE.fullmatch(operation.type):
        return False
    # An identity of a variable, or of a branch's predicate, is made whether it is needed or not.
    return not (
        operation.type == "Identity" and operation.inputs[0].op.type in ("Variable", "VariableV2")
    ) and not re.search(r"/(read|pred_id)$", operation.name)


def find_element(graph: Graph, name: str) -> Tensor | Operation:
    """Return the tensor that a user means by `name`: `y` is `y:0`, unless `y` has no outputs.

    One that lies within a function, as `call/dense/MatMul` does, is brought into the graph.
    """
    open_calls(graph, name)
    try:
        element = graph.as_graph_element(name)
    except KeyError as error:
        raise ValueError(error.args[0] + _hint(graph, name, error.args[0])) from None
    return element.outputs[0] if isinstance(element, Operation) and element.outputs else element


def _hint(graph: Graph, name: str, said: str) -> str:
    """Suggest what spelling alone does not find: the same name within a scope, or the ends."""
    node = name.partition(":")[0]
    if node in graph.operations:
        return ""
    last = node.rpartition("/")[2].lower()
    scoped = [each for each in graph.operations if each.rpartition("/")[2].lower() == last]
    if unsaid := [each for each in scoped[:3] if repr(each) not in said]:
        return f" It has {', '.join(map(repr, unsaid))}."
    ends = inputs(graph)[:4] + likely_outputs(graph)[:4]
    if "Did you mean" in said or not ends:
        return ""
    return f" Its inputs and outputs include {', '.join(repr(each.name) for each in ends)}."
