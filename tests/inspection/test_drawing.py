"""Grouping the nodes of wide scopes, and the picture for notebooks."""

from collections import defaultdict
from xml.etree import ElementTree

import pytest

import dfgraph as tf
from dfgraph.formats.signatures import Signature
from dfgraph.inspection.drawing import arranged
from dfgraph.inspection.grouping import wide_scopes
from dfgraph.inspection.profiling import Profiler
from dfgraph_proto import SignatureDef
from tests import layered


def chain(length, x=None):
    x = tf.placeholder(tf.float32, name="x") if x is None else x
    for _ in range(length):
        x = x + 1
    return x


def widths(graph_def):
    members = defaultdict(set)
    for node in graph_def.node:
        parts = node.name.split("/")
        for level, part in enumerate(parts):
            members[tuple(parts[:level])].add(part)
    return [len(each) for each in members.values()]


def test_a_narrow_graph_is_left_alone():
    graph = chain(150).graph
    drawing = arranged(graph)
    assert (drawing.graph_def, drawing.changes) == (graph.as_graph_def(add_shapes=True), [])


@pytest.mark.parametrize("scope", ["", "part_1/deep/"])
def test_a_grouped_graph_is_narrow_and_computes_the_same(scope):
    x = tf.placeholder(tf.float32, name="x")
    with tf.name_scope(scope):
        y = tf.while_loop(lambda y: y < 1005, lambda y: y + 1, [chain(1000, x)])
        with tf.control_dependencies([y]):
            tf.identity(tf.unstack([y, x], 2)[1] + y, name="y")
    graph_def = arranged(x.graph).graph_def
    assert not wide_scopes(graph_def)
    assert max(widths(graph_def)) <= 30
    (fed,) = (node.name for node in graph_def.node if node.op == "Placeholder")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        assert session.run(f"{graph_def.node[-1].name}:0", {f"{fed}:0": 2}) == 1007


def test_neighbours_stay_together_and_constants_follow_their_users():
    constants = [tf.constant(1.0) for _ in range(400)]
    graph_def = arranged(sum(constants, tf.placeholder(tf.float32)).graph).graph_def
    edges = [(x, node.name) for node in graph_def.node for x in node.input]
    crossing = [x for x, y in edges if x.rpartition("/")[0] != y.rpartition("/")[0]]
    assert len(crossing) < 25
    assert not any("Const" in name for name in crossing)


def test_calls_become_scopes_and_a_profile_follows_the_new_names(calls):
    (y,) = tf.import_graph_def(calls, name="", return_elements=["y:0"])
    profiler = Profiler(tf.Session())
    profiler.run(chain(300, y), {"x:0": [[9, 9]]})
    drawing = arranged(y.graph)
    assert len(drawing.changes) == 2
    assert not drawing.graph_def.library.function
    timed = drawing.profile(profiler.run_metadata).step_stats.dev_stats[0].node_stats
    op_of = {node.name: node.op for node in drawing.graph_def.node}
    assert [op_of[each.node_name] for each in timed[:4]] == ["MatMul", "Log"] * 2
    assert len(timed) == 304


def test_a_saved_model_is_drawn_without_its_saver(calls):
    tf.import_graph_def(calls, name="")
    tf.identity(tf.placeholder(tf.string, name="saver_filename"))
    ops = [node.op for node in arranged(tf.get_default_graph()).graph_def.node]
    assert sorted(ops) == sorted(["Placeholder", *["Const", "MatMul", "Log"] * 2, "Output"])


def edges(graph_def):
    return {node.name: list(node.input) for node in graph_def.node if node.op != "Const"}


def test_a_saved_model_opens_on_its_layers_with_shapes():
    graph = layered.layered_model()
    ends = {"features": "serving_default_x:0"}, {"squash": "StatefulPartitionedCall:0"}
    infos = [{key: tf.TensorInfo(name=name) for key, name in each.items()} for each in ends]
    signature = Signature(graph, "serve", SignatureDef(inputs=infos[0], outputs=infos[1]))
    graph_def = arranged(graph, signature).graph_def
    assert edges(graph_def) == {
        "features": [],
        "dense/kernel": [],
        "dense/MatMul": ["features", "dense/kernel"],
        "squash/input": ["dense/MatMul"],
        "squash/Tanh": ["squash/input"],
        "squash/Mul": ["squash/input", "squash/Tanh"],
        "squash_output": ["squash/Mul"],
    }
    shapes = {
        node.name: [dim.size for dim in node.attr["_output_shapes"].list.shape[0].dim]
        for node in graph_def.node
        if node.op != "Output"
    }
    assert (shapes["dense/kernel"], shapes["squash/input"]) == ([2, 3], [-1, 3])


def test_calls_side_by_side_take_their_functions_names():
    graph_def = tf.GraphDef(node=[layered.placeholder("x")])
    for name, callee in [("PartitionedCall", "encode"), ("PartitionedCall_1", "decode")]:
        body = [layered.node("Tanh", "Tanh", "a")]
        layered.define(graph_def, f"__inference_{callee}_7", body, "Tanh:y:0")
        graph_def.node.append(
            layered.call(name, f"__inference_{callee}_7", graph_def.node[-1].name)
        )
    graph_def.node.append(layered.node("logits", "Identity", "PartitionedCall_1"))
    tf.import_graph_def(graph_def, name="")
    assert edges(arranged(tf.get_default_graph()).graph_def) == {
        "x": [],
        "encode/Tanh": ["x"],
        "decode_1/Tanh": ["encode/Tanh"],
        "logits": ["decode_1/Tanh"],
    }


def test_branches_open_into_scopes():
    graph_def = tf.GraphDef(node=[layered.placeholder("x")])
    layered.define(graph_def, "yes", [layered.node("cond/Tanh", "Tanh", "a")], "cond/Tanh:y:0")
    layered.define(graph_def, "no", [layered.node("cond/Neg", "Neg", "a")], "cond/Neg:y:0")
    attrs = {"Tin": layered.FLOATS, "Tout": layered.FLOATS, "Tcond": layered.FLOAT}
    attrs |= {"then_branch": {"func": {"name": "yes"}}, "else_branch": {"func": {"name": "no"}}}
    graph_def.node.append(layered.node("cond", "StatelessIf", "x", "x", **attrs))
    tf.import_graph_def(graph_def, name="")
    drawn = arranged(tf.get_default_graph()).graph_def
    assert edges(drawn)["cond"] == ["x", "cond/else_branch/Neg", "cond/then_branch/Tanh"]
    assert not drawn.library.function


def test_a_recursive_function_stays_a_call(calls):
    calls.library.function[0].node_def.add(name="again", op="layer", input=["a"])
    tf.import_graph_def(calls, name="")
    assert [node.name for node in arranged(tf.get_default_graph()).graph_def.node] == [
        "x",
        "first",
        "y",
    ]


def picture():
    svg = ElementTree.fromstring(tf.get_default_graph()._repr_svg_())
    return svg, [each.text for each in svg.iterfind(".//{*}text")]


def test_the_picture_opens_a_scope_that_holds_nearly_everything():
    x = tf.placeholder(tf.float32, name="x")
    for name in ("model/first/", "model/second/"):
        with tf.name_scope(name):
            x = chain(3, x)
    svg, texts = picture()
    assert texts == ["x", "Placeholder", "first", "6 nodes", "second", "6 nodes"]
    assert len(svg.findall("{*}path")) == 2


def test_the_picture_stays_small():
    assert picture()[1] == ["empty graph"]
    chain(1000)
    assert len(picture()[0].findall("{*}g")) <= 40


def test_names_stay_text_in_the_picture():
    graph_def = tf.GraphDef(node=[{"name": "<script>&\x1b", "op": "<b>"}])
    tf.import_graph_def(graph_def, name="")
    assert picture()[1] == ["<script>&\ufffd", "<b>"]
