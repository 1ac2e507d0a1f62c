"""`dfg export -o model.onnx`: names, shapes, options, refusals and the proof."""

import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import dfgraph as tf
from dfgraph.backends.onnx import engine, table
from dfgraph.core.building import apply_op
from dfgraph.core.function_builder import trace
from dfgraph.exporting import export_graph
from dfgraph.formats import save_graph

RANDOM = np.random.default_rng(0)
FILTER, IMAGES = RANDOM.random((3, 3, 3, 16), np.float32), RANDOM.random((2, 5, 6, 3), np.float32)


@pytest.fixture(autouse=True)
def graph():
    with tf.Graph().as_default() as graph:
        yield graph


def saved(*outputs):
    save_graph(outputs[0].graph, "model.pb")


def run(feeds, path="out.onnx"):
    onnx.checker.check_model(path, full_check=True)
    session = engine.session(path, intra_op_num_threads=1)
    return dict(zip([x.name for x in session.get_outputs()], session.run(None, feeds), strict=True))


def inputs():
    return {x.name: x.shape for x in engine.session("out.onnx").get_inputs()}


def convolution(x, layout="NHWC"):
    return tf.nn.conv2d(x, FILTER, [1, 1, 1, 1], "SAME", data_format=layout, name="y")


def test_names_are_as_typed_and_sizes_stay_symbolic(dfg, model):
    printed = dfg("export model.pb -o new/out.onnx --inputs x:0 --outputs y,x:0").stdout
    assert "Compared 2 outputs" in printed
    found = run({"x:0": np.ones((5, 2), np.float32)}, "new/out.onnx")
    assert found["y"].tolist() == [[3, 3]] * 5
    assert found["x:0"].tolist() == [[1, 1]] * 5
    assert [node.name for node in onnx.load("new/out.onnx").graph.node] == ["layer/doubled", "y"]


def test_a_signature_gives_its_keys(dfg):
    x = tf.placeholder(tf.float32, [None])
    with tf.Session() as session:
        tf.saved_model.simple_save(session, "saved", {"a": x}, {"a": x * 2, "b": x * 2})
    assert "'a_output'" in dfg("export saved -o out.onnx").stderr
    assert run({"a": np.float32([4])}) == {"a_output": [8], "b": [8]}


def test_defaults_are_fixed_unless_they_are_named(dfg):
    x, is_training = (
        tf.placeholder(tf.float32, [1], "x"),
        tf.placeholder_with_default(False, [], "t"),
    )
    saved(tf.identity(tf.cond(is_training, lambda: x * 0, lambda: x + 1), "y"))
    dfg("export model.pb -o out.onnx")
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Add"]
    dfg("export model.pb -o out.onnx --inputs x,t")
    assert run({"x": np.float32([4]), "t": np.array(True)}) == {"y": [0]}


def test_state_is_an_input_that_starts_at_its_stored_value(dfg):
    total = tf.Variable(10.0, name="total")
    tf.identity(total.assign_add(tf.placeholder(tf.float32, [], "x")), "y")
    with tf.Session() as session:
        session.run(total.initializer)
        tf.train.Saver().save(session, "./model")
    states = json.loads(dfg("export model.meta -o out.onnx --outputs y --json").stdout)["states"]
    assert states == {"total/state": "total/next_state"}
    first = run(feeds := {"x": np.array(1, np.float32)})
    assert (first["y"], run({**feeds, "total/state": first["total/next_state"]})["y"]) == (11, 12)


def test_an_update_op_among_the_outputs_becomes_state(dfg):
    calls = tf.Variable(0, name="calls")
    tf.group(calls.assign_add(1), name="count")
    tf.add(calls, tf.placeholder(tf.int32, [], "x"), "y")
    with tf.Session() as session:
        session.run(calls.initializer)
        tf.train.Saver().save(session, "./model")
    dfg("export model.meta -o out.onnx --outputs y,count")
    assert run({"x": np.array(5, np.int32)}) == {"y": 5, "calls/next_state": 1}


def test_an_unknown_rank_is_inferred_or_given(dfg):
    saved(convolution(tf.placeholder(tf.float32, name="x") * tf.placeholder(tf.float32, name="k")))
    result = dfg("export model.pb -o out.onnx --shape x=?,?,?,3")
    assert "rank of the input 'k'" in result.stderr
    assert inputs() == {"x": ["x_dim0", "x_dim1", "x_dim2", 3], "k": []}


def test_weights_decide_the_depth_of_an_input(dfg):
    saved(convolution(tf.placeholder(tf.float32, name="x") / 255))
    assert "Compared 1 output" in dfg("export model.pb -o out.onnx").stdout
    assert inputs() == {"x": ["x_dim0", "x_dim1", "x_dim2", 3]}


def test_channels_first(dfg):
    saved(y := convolution(x := tf.placeholder(tf.float32, [None, 5, 6, 3], "x")))
    dfg("export model.pb -o out.onnx --channels-first")
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Conv", "Transpose"]
    expected = tf.Session().run(y, {x: IMAGES})
    np.testing.assert_allclose(run({"x": IMAGES.transpose(0, 3, 1, 2)})["y"], expected, 1e-5)


def test_channels_that_are_first_stay_so(dfg):
    saved(convolution(tf.placeholder(tf.float32, [1, 3, 5, 6], "x"), "NCHW"))
    dfg("export model.pb -o out.onnx --channels-first")
    assert inputs() == {"x": [1, 3, 5, 6]}


@pytest.mark.parametrize("opset", [13, 17, 23])
def test_opsets(dfg, opset):
    x = tf.placeholder(tf.float32, [None, 4], "x")
    saved(
        tf.reduce_max(tf.subtract(*tf.split(x, 2, 1)) + tf.ones([tf.shape(x)[0], 2]), 1, name="y")
    )
    dfg(f"export model.pb -o out.onnx --opset {opset}")
    assert onnx.load("out.onnx").opset_import[0].version == opset
    assert run({"x": np.float32([[5, 9, 1, 2]])}) == {"y": [8]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--opset 9", "from 13 to"),
        ("--opset 18", "StringConcat in a form that opset 18 lacks"),
        ("--channels-first", "rank 4 or more"),
    ],
)
def test_options_that_cannot_work(dfg, options, message):
    saved(tf.placeholder(tf.string, [None], "x") + "!")
    assert message in dfg(f"export model.pb -o out.onnx {options}", 1).stderr
    assert os.listdir() == ["model.pb"]


def test_weights_past_the_limit_go_beside_the_file(dfg, monkeypatch):
    x, matrix = tf.placeholder(tf.float32, [None, 99], "x"), RANDOM.random((99, 99), np.float32)
    first, second = (tf.Variable(tf.zeros(matrix.shape)) for _ in range(2))
    tf.matmul(tf.matmul(x, first), second, name="y")
    with tf.Session() as session:
        first.load(matrix)
        second.load(matrix.T)
        tf.train.Saver().save(session, "./model")
    monkeypatch.setattr(tf.limits, "file_bytes", 50_000)
    dfg("export model.meta -o big/out.onnx --outputs y")
    assert os.path.getsize("big/out.onnx") < 1000 < os.path.getsize("big/out.onnx.data")
    found = run({"x": matrix}, "big/out.onnx")["y"]
    np.testing.assert_allclose(found, matrix @ matrix @ matrix.T, 1e-5)


def test_a_refusal_names_every_op_and_where_to_cut(dfg):
    def decode(text):
        return tf.reshape(tf.image.decode_jpeg(tf.decode_base64(text), 3), [64, 64, 3])

    images = tf.map_fn(decode, tf.placeholder(tf.string, [None], "x"), tf.uint8)
    saved(convolution(tf.to_float(images) * tf.placeholder(tf.float32, [], "k")))
    message = dfg("export model.pb -o out.onnx", 1).stderr
    assert "cannot express DecodeBase64, DecodeJpeg." in message
    assert message.endswith(f"--inputs {images.name},k:0.\n")
    dfg(f"export model.pb -o out.onnx --inputs {images.name},k:0")


def test_a_refusal_near_the_end_names_outputs_and_unknown_ops(dfg, graph):
    y = convolution(tf.placeholder(tf.float32, [1, 5, 6, 3], "x"))
    tf.identity(tf.string_to_hash_bucket_fast(tf.as_string(tf.negative(y, "own")), 2), "z")
    graph_def = graph.as_graph_def()
    next(node for node in graph_def.node if node.name == "own").op = "MyOwnOp"
    Path("model.pb").write_bytes(graph_def.SerializeToString())
    message = dfg("export model.pb -o out.onnx", 1).stderr
    assert "AsString, MyOwnOp, StringToHashBucketFast." in message
    assert message.endswith("--outputs y:0.\n")


def test_a_branch_that_keeps_values_for_its_gradient(dfg):
    def branch(x):
        optional = tf.raw_ops.OptionalFromValue(components=[x])
        return [x * 2, optional]

    x = tf.placeholder(tf.float32, [1], "x")
    doubling = trace(branch, [(x.dtype, x.dims)], "doubling").function
    keeping = trace(lambda x: [x, tf.raw_ops.OptionalNone()], [(x.dtype, x.dims)], "same").function
    types = [tf.float32, tf.variant]
    results = apply_op("If", x[0] > 0, [x], Tout=types, then_branch=doubling, else_branch=keeping)
    saved(tf.identity(results.outputs[0], "y"))
    dfg("export model.pb -o out.onnx --outputs y")
    assert [run({"x": np.float32([each])})["y"] for each in (3, -3)] == [6, -3]


@pytest.mark.parametrize("factor", [-1.0, 1.001])
def test_a_wrong_row_writes_nothing(dfg, model, monkeypatch, factor):
    export_graph("model.pb", "out.onnx")
    before = Path("out.onnx").read_bytes()
    wrong = table.Row(lambda out, _, x, y: out.add("Mul", out.add("Mul", x, y), factor), False)
    monkeypatch.setitem(table.ROWS, "Mul", wrong)
    assert "differs from the original's" in dfg("export model.pb -o out.onnx", 1).stderr
    assert Path("out.onnx").read_bytes() == before


def test_a_sigmoid_near_zero_is_compared_by_its_logits(dfg, monkeypatch):
    saved(tf.sigmoid(tf.placeholder(tf.float32, [2], "x") - 30, "y"))
    assert "Could not compare" not in dfg("export model.pb -o out.onnx").stderr
    skewed(monkeypatch, "Sub", 1.01)
    assert "Could not compare y:0" in dfg("export model.pb -o out.onnx").stderr


def test_inputs_around_zero_are_tried_where_an_offset_magnifies_rounding(dfg, monkeypatch):
    x = tf.placeholder(tf.float32, [64], "x")
    saved(tf.identity(tf.square(x) - tf.abs(x) * (x * (1 - 1e-4)), "y"))
    skewed(monkeypatch, "Square", 1 + 2e-7)
    assert "Could not compare" not in dfg("export model.pb -o out.onnx").stderr
    np.save("x.npy", np.linspace(0, 1, 64, dtype=np.float32))
    assert "rounding these inputs" in dfg("export model.pb -o out.onnx --feed x=@x.npy").stderr


def skewed(monkeypatch, op_type, factors):
    """Make the row of an op type give slightly other values, as another engine may."""
    row = table.ROWS[op_type]

    def function(out, *args):
        return out.add("Mul", row.function(out, *args), np.float32(factors))

    monkeypatch.setitem(table.ROWS, op_type, row._replace(function=function))


@pytest.mark.parametrize("in_loop", [False, True])
def test_a_tie_may_go_either_way_but_the_scores_must_agree(dfg, monkeypatch, in_loop):
    scores = tf.exp(tf.tile(tf.placeholder(tf.float32, [None, 1], "x"), [1, 2]))
    best = tf.map_fn(tf.argmax, scores, tf.int64) if in_loop else tf.argmax(scores, 1)
    saved(tf.identity(best, "y"))
    skewed(monkeypatch, "Exp", [1, 1 + 1e-6])
    assert "Compared 1 output" in dfg("export model.pb -o out.onnx").stdout
    assert run({"x": np.float32([[1]])}) == {"y": [1]}
    skewed(monkeypatch, "Exp", [1, 1.001])
    assert "differs from the original's" in dfg("export model.pb -o out.onnx", 1).stderr


def test_a_wrong_decision_is_a_fault(dfg, monkeypatch):
    saved(tf.argmax(tf.exp(tf.placeholder(tf.float32, [None, 3], "x")), 1, name="y"))
    wrong = table.Row(lambda out, _, x, axis: out.add("ArgMin", x, axis=1, keepdims=0), False)
    monkeypatch.setitem(table.ROWS, "ArgMax", wrong)
    assert "differs from the original's" in dfg("export model.pb -o out.onnx", 1).stderr


def test_made_up_lengths_fit_the_sequences(dfg):
    x, lengths = tf.placeholder(tf.float32, [None, 7]), tf.placeholder(tf.int32, [None], "seq_len")
    saved(tf.multiply(x, tf.sequence_mask(lengths, dtype=x.dtype), "y"))
    with tf.control_dependencies([tf.assert_greater(lengths, 1)]):
        saved(tf.identity(x, "z"))
    assert "Compared 2 outputs" in dfg("export model.pb -o out.onnx --outputs y,z").stdout


def test_made_up_rows_fit_a_reshape(dfg):
    saved(tf.reshape(tf.placeholder(tf.float32, name="x"), [-1, 7, 5], "y"))
    assert "Compared 1 output" in dfg("export model.pb -o out.onnx").stdout


def test_a_made_up_batch_has_the_size_that_the_graph_needs(dfg):
    saved(tf.concat([tf.placeholder(tf.float32, [None, 3]), tf.ones([50, 2])], 1, "y"))
    assert "Compared 1 output" in dfg("export model.pb -o out.onnx").stdout


def test_made_up_texts_have_the_words_of_a_table(dfg, monkeypatch):
    words = tf.string_split(tf.placeholder(tf.string, [None], "x")).values
    entries = tf.lookup.KeyValueTensorInitializer(["one", "two"], [1.0, 2.0])
    tf.exp(tf.lookup.StaticHashTable(entries, -np.inf).lookup(words), "y")
    tf.train.export_meta_graph("model.meta")
    assert "Compared 1 output" in dfg("export model.meta -o out.onnx --outputs y").stdout
    skewed(monkeypatch, "Exp", 2)  # This shows only for a word that is found.
    assert "differs" in dfg("export model.meta -o out.onnx --outputs y", 1).stderr


def test_inputs_for_training_are_pointed_out(dfg):
    x, keep = tf.placeholder(tf.float32, [2], "x"), tf.placeholder(tf.float32, [], "keep_prob")
    is_training = tf.placeholder(tf.bool, [], "phase_train")
    saved(tf.identity(tf.cond(is_training, lambda: x * keep, lambda: x), "y"))
    said = dfg("export model.pb -o out.onnx").stderr
    assert "--bind keep_prob=1." in said
    assert "--bind phase_train=false." in said
    assert not dfg("export model.pb -o out.onnx --bind phase_train=false").stderr


def test_a_refusal_names_a_cut_within_a_call(dfg):
    def network(text):
        return [tf.exp(tf.string_to_number(text, name="number"))]

    x = tf.placeholder(tf.string, [None], "x")
    function = trace(network, [(x.dtype, x.dims)], "network").function
    call = apply_op("PartitionedCall", [x], Tout=[tf.float32], f=function, name="call")
    saved(tf.identity(call.outputs[0], "y"))
    assert dfg("export model.pb -o out.onnx", 1).stderr.endswith("--inputs call/number:0.\n")
    dfg("export model.pb -o out.onnx --inputs call/number:0")
    assert run({"call/number:0": np.float32([0])}) == {"y": [1]}


def test_a_made_up_switch_is_a_scalar_beside_a_picture(dfg):
    x, switch = tf.placeholder(tf.float32, name="x"), tf.placeholder(tf.bool, name="switch")
    saved(tf.identity(tf.cond(switch, lambda: x, lambda: convolution(x)), "z"))
    assert "Compared 1 output" in dfg("export model.pb -o serve/saved_model.pb").stdout


def test_a_saved_model_with_no_signature_and_no_input_is_refused(dfg):
    tf.identity(tf.constant(1.0) * 2, "y")
    builder = tf.saved_model.Builder("saved")
    builder.add_meta_graph_and_variables(tf.Session(), ["serve"])
    builder.save()
    assert "has no signature" in dfg("export saved -o out.onnx", 1).stderr
    dfg("export saved -o out.onnx --outputs y")
