import numpy as np
import pytest
from google.protobuf import text_format

import dfgraph as tf
from dfgraph.core.attributes import Function
from dfgraph.core.callees import with_callees
from dfgraph.core.function_builder import trace
from dfgraph.core.function_defs import flatten, inline
from dfgraph.core.library import Library
from dfgraph_proto import AttrValue, NameAttrList
from dfgraph_proto.limits import limits
from tests.ops.cases.functional_calls import INT, LIBRARY, TYPES, func, node

GENERIC = """
function {
  signature { name: "Twice" attr { name: "T" type: "type" }
    input_arg { name: "x" type_attr: "T" } output_arg { name: "y" type_attr: "T" } }
  node_def { name: "sum" op: "Add" input: ["x", "x"] attr { key: "T" value { placeholder: "T" } } }
  ret { key: "y" value: "sum:z:0" }
}
function {
  signature { name: "Total" attr { name: "T" type: "type" } attr { name: "N" type: "int" }
    input_arg { name: "xs" type_attr: "T" number_attr: "N" }
    output_arg { name: "y" type_attr: "T" }
    output_arg { name: "rows" type_attr: "T" number_attr: "N" } }
  node_def { name: "all" op: "Pack" input: "xs"
    attr { key: "T" value { placeholder: "T" } } attr { key: "N" value { placeholder: "N" } } }
  node_def { name: "more" op: "Twice" input: "all:output"
    attr { key: "T" value { placeholder: "T" } } }
  node_def { name: "rows" op: "Unpack" input: "more:y:0"
    attr { key: "T" value { placeholder: "T" } } attr { key: "num" value { placeholder: "N" } } }
  node_def { name: "sum" op: "AddN" input: ["rows:output", "^all"]
    attr { key: "T" value { placeholder: "T" } } attr { key: "N" value { placeholder: "N" } } }
  ret { key: "y" value: "sum:sum:0" } ret { key: "rows" value: "rows:output" }
}
"""


def unary(name, nodes, result="a:y:0"):
    ends = 'input_arg { name: "x" type: DT_INT32 } output_arg { name: "y" type: DT_INT32 }'
    body = " ".join(f"node_def {{ {each} }}" for each in nodes)
    ret = f'ret {{ key: "y" value: "{result}" }}'
    return f'function {{ signature {{ name: "{name}" {ends} }} {body} {ret} }}'


def calling(name, op_type):
    return unary(name, [f'name: "a" op: "{op_type}" input: "x"'])


def run(fetches, **options):
    return tf.Session().run(fetches, **options)


def test_attributes_and_lists_pass_through_nested_calls():
    xs = [tf.constant([1.0, 2.0]), tf.constant([10.0, 20.0])]
    outputs = node(tf, "Total", xs, GENERIC, T="type: DT_FLOAT", N="i: 2")
    assert [each.shape for each in outputs] == [[2]] * 3
    np.testing.assert_array_equal(run(outputs), [[22, 44], [2, 4], [20, 40]])


def test_inlined_nodes_compute_what_the_call_does():
    holder = text_format.Parse(f"library {{ {GENERIC} }}", tf.GraphDef())
    attrs = {"T": AttrValue(type=tf.int32.as_datatype_enum), "N": AttrValue(i=2)}
    function = Function.from_proto(NameAttrList(name="Total", attr=attrs))
    flat = inline(flatten(Library(holder), function), "call/", ["x", "x"], ["x"])
    tf.constant(3, name="x")
    holder.node.extend([*tf.get_default_graph().as_graph_def().node, *flat.nodes])
    assert flat.results == ["call/sum", "call/rows", "call/rows:1"]
    assert run(tf.import_graph_def(holder, return_elements=["call/sum:0"])) == [12]


def test_a_round_trip_after_a_run_changes_nothing():
    (y,) = node(tf, "PartitionedCall", [tf.constant(1)], f=func("Twice"), **TYPES)
    before = y.graph.as_graph_def()
    with tf.Graph().as_default() as copy:
        tf.import_graph_def(before, name="")
        assert run(y.name) == 2
    assert copy.as_graph_def() == before


def test_calls_nest_up_to_the_limit():
    depth = limits.function_nesting - 1
    chain = [calling(f"F{i}", f"F{i - 1}" if i else "Twice") for i in range(depth)]
    assert run(node(tf, f"F{depth - 1}", [tf.constant(2)], LIBRARY + " ".join(chain))) == [4]


def test_recursion_is_refused():
    outputs = node(tf, "Ping", [tf.constant(1)], calling("Ping", "Pong") + calling("Pong", "Ping"))
    with pytest.raises(tf.errors.ResourceExhaustedError, match="function_nesting"):
        run(outputs)


def test_unknown_ops_matter_only_where_they_run():
    unused = ['name: "a" op: "Twice" input: "x"', 'name: "b" op: "Idle" input: "x"']
    library = LIBRARY + calling("A", "Odd") + calling("B", "Rare") + unary("C", unused)
    inputs = [tf.constant(True), tf.constant(1)]
    branches = {"then_branch": func("A"), "else_branch": func("B")}
    (bad,) = node(tf, "If", inputs, library, Tcond="type: DT_BOOL", **branches, **TYPES)
    (good,) = node(tf, "C", [tf.constant(1)], library)
    assert run(good) == 2
    with pytest.raises(tf.errors.UnimplementedError, match="Odd"):
        run(bad)
    reached = {each.type for each in with_callees([bad.op, good.op])}
    assert reached & {"Odd", "Rare", "Idle"} == {"Odd", "Rare"}


@pytest.mark.parametrize(
    ("library", "error", "message"),
    [
        ("", tf.errors.NotFoundError, "no function named 'F'"),
        (unary("F", []), tf.errors.InvalidArgumentError, "neither an argument nor"),
        (unary("F", [], "x:1"), tf.errors.InvalidArgumentError, "none of the 1 tensors"),
        (LIBRARY.replace('"Small"', '"F"'), tf.errors.InvalidArgumentError, "must map"),
    ],
    ids=["missing", "dangling", "index", "types"],
)
def test_a_bad_function_fails_the_run_that_calls_it(library, error, message):
    outputs = node(tf, "PartitionedCall", [tf.constant(1)], library, f=func("F"), **TYPES)
    with pytest.raises(error, match=message):
        run(outputs)


def test_an_endless_loop_times_out():
    outputs = node(tf, "While", [tf.constant(1)], T=INT, cond=func("Small"), body=func("Same"))
    with pytest.raises(tf.errors.DeadlineExceededError):
        run(outputs, options=tf.RunOptions(timeout_in_ms=20))


def test_a_call_that_updates_runs_after_one_that_reads():
    v = tf.Variable(1, use_resource=True)
    bump, read = trace(lambda: v.assign_add(1), [], "bump"), trace(v.read_value, [], "read")
    names = [
        tf.raw_ops.StatefulPartitionedCall(args=f.captured, Tout=[tf.int32], f=f.function)[0].name
        for f in (bump, read)
    ]
    with tf.Graph().as_default():
        tf.import_graph_def(v.graph.as_graph_def(), name="")
        session = tf.Session()
    session.run(v.initializer.name)
    assert session.run(names) == [2, 1]


def test_tracing_captures_tensors_through_nested_functions():
    scale, shape = tf.placeholder(tf.float32, []), tf.constant([2, 1])

    def outer(x):
        inner = trace(lambda y: tf.map_fn(lambda z: z * scale, y), [(tf.float32, (2,))], "inner")
        (y,) = tf.raw_ops.PartitionedCall(
            args=[x, *inner.captured], Tout=[tf.float32], f=inner.function
        )
        tf.assert_positive(x, message="unused but run")
        return tf.reshape(y, shape)

    traced = trace(outer, [(tf.float32, (2,))], "<lambda>")
    assert (traced.captured, traced.results[0].shape) == ([scale], [2, 1])
    x = tf.constant([1.0, 2.0])
    (y,) = tf.raw_ops.StatefulPartitionedCall(args=[x, scale], Tout=[tf.float32], f=traced.function)
    assert run(y, feed_dict={scale: 3}).tolist() == [[3], [6]]
    with pytest.raises(tf.errors.InvalidArgumentError, match="unused but run"):
        run(y, feed_dict={scale: 3, x: [0, 1]})
