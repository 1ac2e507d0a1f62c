"""Running part of a graph through the table and ONNX Runtime."""

import pytest

import dfgraph as tf
from dfgraph.backends.onnx import engine, facts, rows, table, versions  # noqa: F401
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning import clean
from dfgraph.backends.onnx.flow import translate_tensors
from dfgraph.backends.onnx.graph import OPSET, Refusal, stored_dtype
from dfgraph.backends.onnx.serializing import to_model
from dfgraph.core.traversal import upstream_of
from tests.ops import harness

# Their answers are random, or depend on files and on state that outlives a run.
OTHER_FAMILIES = ("data_", "queues_", "random_", "saving", "state_", "summary_")
FAMILIES = [each for each in harness.families() if not each.startswith(OTHER_FAMILIES)]


def translated(graph, feeds, fetches):
    """Return a model's inputs, its graph and the op types whose rows made it."""
    used = set()

    def spy(op_type, row):
        def function(*args):
            used.add(op_type)
            return row.function(*args)

        return row._replace(function=function)

    needed = upstream_of([each.op for each in fetches])
    inputs = [x for x in map(graph.get_tensor_by_name, feeds) if x.op in needed]
    types = {each.type for each in graph.get_operations()} | {
        node.op for each in graph.header.library.function for node in each.node_def
    }
    with pytest.MonkeyPatch.context() as patch:
        for op_type in types & table.ROWS.keys():
            patch.setitem(table.ROWS, op_type, spy(op_type, table.ROWS[op_type]))
        out = OnnxBuilder()
        wires = {x: out.input(stored_dtype(x.dtype), table.stored_dims(x)) for x in inputs}
        out.graph.outputs += translate_tensors(out, wires, fetches)
    return inputs, out.graph, used


def as_exported(graph, opset):
    clean(graph, opset)
    try:
        versions.convert(graph, opset)
    except ValueError as error:
        raise Refusal(str(error)) from None


def check(case, graph, feeds, answers, opset=None):
    """Compare some outputs of a case with TensorFlow's, and return the op types that this tests.

    With an opset, the graph is first cleaned and converted as for an export.
    """
    inputs, onnx_graph, used = translated(graph, feeds, list(answers))
    if any(each.dtype is tf.bfloat16 for each in answers):
        raise Refusal("NumPy cannot take bfloat16 from ONNX Runtime")
    if any(node.type in facts.RANDOM for node in onnx_graph.walk()):
        raise Refusal("its values are random")
    given = {f"x{i}": engine.to_runtime(feeds[each.name]) for i, each in enumerate(inputs)}
    if used:
        if opset:
            as_exported(onnx_graph, opset)
        model = to_model(
            onnx_graph, list(given), [f"y{i}" for i in range(len(answers))], opset or OPSET
        )
        session = engine.session(model.SerializeToString(), intra_op_num_threads=1)
        found = map(engine.from_runtime, session.run(None, given), [each.dtype for each in answers])
        harness.assert_matches(list(found), list(answers.values()), case.tolerance)
    return used
