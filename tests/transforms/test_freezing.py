import pytest
from dfgraph.graph_util import convert_variables_to_constants, remove_training_nodes

import dfgraph as tf


def frozen(*outputs, **options):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return convert_variables_to_constants(session, session.graph_def, outputs, **options)


def run(graph_def, fetch):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return session.run(fetch)


@pytest.mark.parametrize("use_resource", [False, True])
def test_reads_in_loops_branches_and_gathers(use_resource):
    table = tf.Variable([1.0, 2.0, 3.0], use_resource=use_resource)
    word = tf.Variable("a\0", use_resource=use_resource)
    _, total = tf.while_loop(
        lambda i, _: i < 3, lambda i, total: (i + 1, total + tf.gather(table, i)), [0, 0.0]
    )
    is_ready = tf.is_variable_initialized(table)
    tf.identity(tf.cond(is_ready, lambda: total + table[0], lambda: total), name="y")
    tf.identity(word, name="word")
    graph_def = frozen("y", "word")
    assert not [node.op for node in graph_def.node if "Var" in node.op]
    assert run(graph_def, ["y:0", "word:0"]) == [7, b"a\0"]


def test_some_variables_can_stay():
    tf.add(tf.Variable(1, name="a"), tf.Variable(2, name="b"), name="y")
    for options in {"variable_names_whitelist": ["a"]}, {"variable_names_blacklist": ["b"]}:
        ops = {node.name: node.op for node in frozen("y", **options).node}
        assert (ops["a"], ops["b"]) == ("Const", "VariableV2")


def test_refusals():
    tf.identity(tf.Variable(1, name="v", use_resource=True).assign_add(1), name="y")
    with pytest.raises(ValueError, match="Cannot freeze the variable 'v'"):
        frozen("y")
    with pytest.raises(AssertionError, match="no node named 'z'"):
        frozen("z")


def test_removing_training_nodes():
    x = tf.identity(tf.identity(tf.constant(2, name="x")))
    with tf.control_dependencies([tf.identity(x, name="awaited")]):
        tf.identity(tf.square(x, name="square"), name="y")
    graph_def = remove_training_nodes(x.graph.as_graph_def(), ["y"])
    assert [node.name for node in graph_def.node] == ["x", "awaited", "square", "y"]
    assert run(graph_def, "y:0") == 4
