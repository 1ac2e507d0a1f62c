import numpy as np
import pytest

import dfgraph as tf

FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
X = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
              attr { key: "shape" value { shape {} } } }"""


def negation(name, *inputs):
    edges = " ".join(f'input: "{each}"' for each in inputs)
    return f'node {{ name: "{name}" op: "Neg" {edges} {FLOAT} }}'


def parse(*parts):
    return tf.text_format.Parse("\n".join(parts), tf.GraphDef())


def test_import_and_export_lose_nothing():
    original = parse(
        negation("y", "strange:1"),
        'node { name: "strange" op: "Acme" input: "x:0" device: "/gpu:3"',
        '       attr { key: "level" value { i: 3 } } }',
        X,
        'library { function { signature { name: "f" } } } versions { producer: 7 }',
    )
    with_unknown_field = tf.GraphDef.FromString(original.SerializeToString() + b"\xf8\x07\x01")
    tf.import_graph_def(with_unknown_field, name="")
    assert tf.get_default_graph().as_graph_def() == with_unknown_field


def test_only_a_run_that_needs_unknown_ops_fails_and_it_names_them_all():
    nodes = 'node { name: "a" op: "Acme" input: "x" } node { name: "b" op: "Bolt" input: "a" }'
    tf.import_graph_def(parse(X, nodes, negation("y", "x"), negation("z", "b")), name="")
    session = tf.Session()
    assert session.run("y:0", {"x:0": 2}) == -2
    assert session.run("z:0", {"b:0": 5}) == -5
    with pytest.raises(tf.errors.UnimplementedError, match=r"Acme.*Bolt"):
        session.run("z:0", {"x:0": 2})


@pytest.mark.parametrize(("producer", "dims"), [(0, None), (21, None), (22, ())])
def test_an_old_placeholder_without_dimensions_takes_any_shape(producer, dims):
    graph_def = parse(X, f"versions {{ producer: {producer} }}")
    assert tf.import_graph_def(graph_def, return_elements=["x:0"])[0].dims == dims


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([negation("a", "b"), negation("b", "a")], "cycle"),
        ([negation("a", "absent")], "absent"),
        ([negation("a", "x"), negation("a", "x")], "not unique"),
        ([negation("a", "x:1")], "output 1"),
        ([negation("a", "x", "x")], "expected 1 inputs"),
        (['node { name: "a" op: "Neg" input: "x" }'], "'T' is missing"),
        ([negation("a", "x").replace("DT_FLOAT", "DT_INT32")], "does not match"),
    ],
)
def test_a_broken_graph_is_refused_whole(nodes, cause):
    with pytest.raises(ValueError, match=cause):
        tf.import_graph_def(parse(X, *nodes))
    assert tf.get_default_graph().get_operations() == []


def test_input_map_rewires_and_names_that_are_taken_are_numbered():
    graph_def = parse(X, negation("y", "x"))
    (once,) = tf.import_graph_def(graph_def, {"x": tf.constant(3.0)}, ["y:0"], name="")
    (twice,) = tf.import_graph_def(graph_def, {"x:0": once}, ["y:0"], name="")
    assert (twice.name, twice.op.node_def.input) == ("y_1:0", ["y"])
    assert tf.Session().run(twice) == 3


def test_later_changes_to_the_message_do_not_reach_the_graph():
    graph_def = parse(X)
    tf.import_graph_def(graph_def, name="")
    graph_def.node[0].name = "changed"
    assert tf.get_default_graph().as_graph_def().node[0].name == "x"


def test_a_long_unsorted_chain_needs_no_recursion():
    chain = [negation(f"n{index}", f"n{index - 1}" if index else "x") for index in range(5000)]
    tf.import_graph_def(parse(*reversed(chain), X), name="")
    assert tf.Session().run("n4999:0", {"x:0": 2}) == 2


def with_weights(values):
    with tf.Graph().as_default() as graph:
        tf.negative(tf.constant(values, name="w"), name="y")
    return graph.as_graph_def()


@pytest.mark.parametrize("count", [3, 100_000])
def test_weights_of_any_size_are_run_shown_and_exported_whole(count):
    values = np.arange(count, dtype=np.float32)
    original = with_weights(values)
    tensor = original.node[0].attr["value"].tensor
    tensor.MergeFromString(b"\xf8\x07\x01")  # An unknown field.
    before = original.SerializeToString(deterministic=True)
    w, y = tf.import_graph_def(original, return_elements=["w", "y:0"], name="")
    assert original.SerializeToString(deterministic=True) == before
    assert tf.get_default_graph().as_graph_def() == original
    assert w.get_attr("value") == w.spec.value.to_proto() == tensor
    tensor.tensor_content = b""
    np.testing.assert_array_equal(tf.Session().run(y), -values)


def test_large_weights_that_are_cut_short_fail_only_the_run():
    damaged = with_weights(np.ones(100_000, np.float32))
    tensor = damaged.node[0].attr["value"].tensor
    tensor.tensor_content = tensor.tensor_content[:-4]
    tf.import_graph_def(damaged)
    assert tf.get_default_graph().as_graph_def().node[0].attr["value"].tensor == tensor
    with pytest.raises(tf.errors.InvalidArgumentError, match="need 400000 bytes, got 399996"):
        tf.Session().run("import/y:0")
