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


def import_cube(x, name="import"):
    """Import `abs(x) ** 3`, as a loop with a branch in it."""
    with tf.Graph().as_default() as graph:
        given = tf.placeholder(tf.float32, [], "x")

        def body(n, product):
            return n + 1, product * tf.cond(given < 0, lambda: -given, lambda: given)

        tf.identity(tf.while_loop(lambda n, _: n < 3, body, [0, 1.0])[1], "y")
    return tf.import_graph_def(graph.as_graph_def(add_shapes=True), {"x": x}, ["y:0"], name)[0]


def test_a_loop_is_imported_into_a_branch():
    x = tf.placeholder(tf.float32, [])
    y = tf.cond(x < 0, lambda: import_cube(x), lambda: x)
    fetches = [y, *tf.gradients(y, x)]
    assert [tf.Session().run(fetches, {x: each}) for each in (-2, 5)] == [[8, -12], [5, 1]]


def test_a_loop_is_imported_into_a_loop():
    x = tf.constant(2.0)
    _, y = tf.while_loop(lambda n, _: n < 2, lambda n, v: (n + 1, import_cube(v)), [0, x])
    assert tf.Session().run([y, *tf.gradients(y, x)]) == [2**9, 9 * 2**8]


def test_an_imported_loop_waits_for_open_control_dependencies():
    runs, session = tf.Variable(0), tf.Session()
    session.run(runs.initializer)
    with tf.control_dependencies([runs.assign_add(1)]):
        y = import_cube(2.0)
    assert (session.run(y), session.run(runs)) == (8, 1)


def test_loops_with_one_frame_name_stay_apart():
    built = tf.while_loop(lambda v: v < 2, lambda v: v + 1, [0.0])
    assert tf.Session().run(import_cube(import_cube(built, ""), "")) == 512


@pytest.mark.parametrize("versions", ["min_consumer: 50000", "bad_consumers: 134", "producer: -1"])
def test_a_graph_for_other_readers_is_refused(versions):
    with pytest.raises(ValueError, match=r"GraphDef .* version"):
        tf.import_graph_def(parse(X, f"versions {{ {versions} }}"))


def test_a_graph_from_a_newer_producer_is_read():
    versions = "versions { producer: 50000 min_consumer: 987 bad_consumers: 5 }"
    assert tf.import_graph_def(parse(X, versions), return_elements=["x"])[0].name == "import/x"


def odd_graph(op_type, dtype, *shapes):
    """Return a graph with a constant `other`, and a node `odd` on placeholders of these shapes."""
    with tf.Graph().as_default() as graph:
        tf.constant(7, name="other")
        inputs = [tf.placeholder_with_default(tf.zeros(x, dtype), x).op.name for x in shapes]
    graph_def = graph.as_graph_def()
    graph_def.node.add(name="odd", op=op_type, input=inputs).attr["T"].type = dtype.as_datatype_enum
    return graph_def


@pytest.mark.parametrize(
    "node", [("Reciprocal", tf.int32, [2]), ("TanhGrad", tf.float32, [2], [3])]
)
def test_a_node_that_tensorflow_imports_fails_only_the_runs_that_need_it(node):
    graph_def = odd_graph(*node)
    tf.import_graph_def(graph_def, name="")
    assert tf.get_default_graph().as_graph_def() == graph_def
    assert tf.Session().run("other:0") == 7
    with pytest.raises(tf.errors.UnimplementedError, match=node[0]):
        tf.Session().run("odd:0")


@pytest.mark.parametrize("node", [("Sqrt", tf.int32, [2]), ("Add", tf.float32, [2], [3])])
def test_types_and_shapes_that_tensorflow_refuses_are_refused(node):
    with pytest.raises(ValueError, match="odd"):
        tf.import_graph_def(odd_graph(*node))
