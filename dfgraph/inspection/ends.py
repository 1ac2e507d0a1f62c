"""The tensors that a user feeds and fetches. A GraphDef marks neither, so they are inferred."""

from __future__ import annotations

import re
from collections.abc import Collection
from operator import attrgetter

from dfgraph.core import dtypes
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Operation, Tensor
from dfgraph.formats.left_out import is_left_out
from dfgraph.ops.nn.batch_norm import FusedBatchNorm

_INPUT_TYPES = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault", "IteratorGetNext")
_MEASURES = ("Shape", "ShapeN", "Size", "Rank")
# Ops that train, save or report on a model, and so are no part of computing its results.
_UPKEEP_TYPE = re.compile(
    r"(Resource)?(Sparse)?Apply.*|(Ref)?Assign.*|.*Summary(V\d)?|Save(V2|Slices)?|Restore(V2|Slice)?"
    r"|MergeV2Checkpoints|ShardedFilename|IsVariableInitialized|VarIsInitializedOp|Assert"
    r"|Queue(Enqueue|Close|Size).*"
)
_UPKEEP_SCOPE = re.compile(
    r"(^|/)(gradients|save|Initializer|AssignMovingAvg|report_uninitialized\w*)(_\d+)?/"
)
# Ops whose unused outputs are leftovers.
_NO_RESULT_TYPE = re.compile(
    r"Const|Placeholder.*|Variable(V2)?|VarHandleOp|ReadVariableOp"
    r"|(Ref)?(Switch|Enter|NextIteration)|LoopCond|Iterator.*"
)


def inputs(graph: Graph) -> list[Tensor]:
    """Return the graph's placeholders, except a saver's, and what its iterators give."""
    return [
        tensor
        for operation in graph.get_operations()
        if operation.type in _INPUT_TYPES and not (_is_upkeep(operation) or is_left_out(operation))
        for tensor in operation.outputs
    ]


def likely_outputs(graph: Graph, without: Collection[Tensor] = ()) -> list[Tensor]:
    """Return the results that nothing uses but savers, initializers, gradients and summaries.

    Given inputs to do `without`, such as labels, return the last results that do not need them.
    """
    upkeep: set[Operation] = set()
    fed = {tensor.op for tensor in inputs(graph)}
    valued = set(fed)  # What depends on the values of an input, and not just on its shape.
    used: set[Operation] = set()
    for operation in sorted(graph.get_operations(), key=attrgetter("serial")):
        sources = [tensor.op for tensor in operation.inputs]
        if operation in fed:  # An input is cut off from whatever would compute it.
            used.update(sources)
            continue
        lacks_input = bool(without) and any(tensor in without for tensor in operation.inputs)
        if lacks_input or _is_upkeep(operation) or not upkeep.isdisjoint(sources):
            upkeep.add(operation)
        elif operation.outputs:
            used.update(sources, operation.control_inputs)
            if not fed.isdisjoint(sources):
                fed.add(operation)
            if not (valued.isdisjoint(sources) or operation.type in _MEASURES):
                valued.add(operation)
    ends = [
        operation
        for operation in graph.get_operations()
        if operation not in used and operation not in upkeep and _gives_result(operation)
    ]
    # Where some ends depend on an input, the others are initial values and the like.
    ends = [operation for operation in ends if operation in fed] or ends
    used_loops = {_scope(each) for each in used if each.type == "Exit"}
    ends = [each for each in ends if not _is_leftover(each, each in valued, used_loops)] or ends
    return [tensor for each in ends for tensor in _results(each)]


def _results(operation: Operation) -> list[Tensor]:
    if isinstance(operation.spec, FusedBatchNorm):  # Its other outputs serve training.
        return operation.outputs[:1]
    return [tensor for tensor in operation.outputs if not tensor.dtype.is_handle]


def _scope(operation: Operation) -> str:
    return operation.name.rpartition("/")[0]


def _is_leftover(operation: Operation, is_valued: bool, used_loops: Collection[str]) -> bool:
    """Whether it is a loop's spare result, or a size or a check that a library function made."""
    if operation.type == "Exit" and _scope(operation) in used_loops:
        return True
    tensor = operation.outputs[0]
    is_count = tensor.dtype in (dtypes.int32, dtypes.bool) and (tensor.rank == 0 or not is_valued)
    return is_count and bool(_scope(operation))


def find_element(graph: Graph, name: str) -> Tensor | Operation:
    """Return the tensor that a user means by `name`: `y` is `y:0`, unless `y` has no outputs."""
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


def _is_upkeep(operation: Operation) -> bool:
    return bool(
        _UPKEEP_TYPE.fullmatch(operation.type)
        or _UPKEEP_SCOPE.search(operation.name)
        or operation.name == "saver_filename"
    )


def _gives_result(operation: Operation) -> bool:
    if not operation.outputs or _NO_RESULT_TYPE.fullmatch(operation.type):
        return False
    # An identity of a variable, or of one side of a branch, is made whether it is needed or not.
    return not (
        operation.type == "Identity"
        and operation.inputs[0].op.type in ("Variable", "VariableV2", "Switch", "RefSwitch")
    ) and not re.search(r"/(read|pred_id)$", operation.name)
