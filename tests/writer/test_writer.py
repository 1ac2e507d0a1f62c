"""What `SummaryWriter` logs, read back by `summary_iterator` and by TensorBoard's loader."""

import math
import sys
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

import dfgraph as tf
from dfgraph_proto import Event, GraphDef, Summary
from dfgraph_proto.records import CorruptRecordError, frame_record
from dfgraph_writer import SummaryWriter, summary_iterator
from tests.writer import logs


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        x = tf.placeholder(tf.float32, [None, 500], "x")
        weights = tf.constant(np.arange(500, dtype=np.float32), name="weights")
        tf.add(tf.multiply(x, weights), tf.constant(1.0, name="bias"), "y")
    return graph


def loaded_by_tensorboard(logdir):
    return EventAccumulator(str(logdir)).Reload()


def series(board, tag):
    return [(each.step, make_ndarray(each.tensor_proto).tolist()) for each in board.Tensors(tag)]


def test_tensorboard_loads_the_graph_scalars_and_histograms(tmp_path, graph):
    with graph.as_default():
        tf.scalar_summary("old style", 2.5)
        tf.histogram_summary("spread", [1.0, 2.0, 2.0])
        merged = tf.merge_all_summaries()
    assert merged.name == "MergeSummary/MergeSummary:0"
    with tf.Session(graph=graph) as session, tf.summary.FileWriter(tmp_path, graph) as writer:
        writer.add_summary(session.run(merged), np.int32(4))
        writer.add_scalar("loss", 0.5, 0)
        writer.add_scalar("loss", 0.25, 1)
        writer.add_histogram("weights", [0, 1, 1, 4], 7, bins=2)
        writer.add_histogram("nothing", [], 7)
    board = loaded_by_tensorboard(tmp_path)
    assert board.file_version == 2
    assert [node.name for node in board.Graph().node] == [op.name for op in graph.get_operations()]
    assert set(board.PluginTagToContent("scalars")) == {"loss", "old style"}
    assert set(board.PluginTagToContent("histograms")) == {"nothing", "spread", "weights"}
    assert series(board, "loss") == [(0, 0.5), (1, 0.25)]
    assert series(board, "old style") == [(4, 2.5)]
    assert series(board, "weights") == [(7, [[0, 2, 3], [2, 4, 1]])]
    assert [row[2] for row in series(board, "spread")[0][1]] == [1, 0, 2]


def test_tensorboard_shows_the_last_graph(tmp_path, graph):
    with SummaryWriter(tmp_path, graph) as writer:
        writer.add_graph(GraphDef(node=[{"name": "later", "op": "NoOp"}]))
    assert [node.name for node in loaded_by_tensorboard(tmp_path).Graph().node] == ["later"]


def test_tensorboard_purges_on_the_first_resume(tmp_path, graph):
    with SummaryWriter(tmp_path) as writer:
        for step in range(4):
            writer.add_scalar("loss", 1, step)
    with SummaryWriter(tmp_path, graph, purge_step=2) as writer:
        writer.add_scalar("loss", 2, 2)
    board = loaded_by_tensorboard(tmp_path)
    assert series(board, "loss") == [(0, 1), (1, 1), (2, 2)]
    assert board.Graph().node


def test_graphs_carry_shapes_and_leave_out_large_constants(tmp_path, graph):
    SummaryWriter(tmp_path, graph).close()
    nodes = {node.name: node.attr for node in logs.graphs(tmp_path)[0].node}
    assert [dim.size for dim in nodes["y"]["_output_shapes"].list.shape[0].dim] == [-1, 500]
    assert "value" not in nodes["weights"]
    assert nodes["weights"]["_too_large_attrs"].list.s == [b"value"]
    assert "value" in nodes["bias"]


def test_the_callers_graph_def_is_unchanged(tmp_path, graph):
    graph_def = graph.as_graph_def()
    graph_def.library.function.add().node_def.extend(graph_def.node)
    before = GraphDef.FromString(graph_def.SerializeToString())
    with SummaryWriter(tmp_path, graph_def=graph_def) as writer:
        writer.add_graph(SimpleNamespace(as_graph_def=lambda add_shapes: graph_def))
        writer.add_graph(graph_def, keep_constants=True)
    stripped, from_duck, whole = logs.graphs(tmp_path)
    assert graph_def == before == whole
    assert stripped == from_duck
    for weights in (stripped.node[1], stripped.library.function[0].node_def[1]):
        assert sorted(weights.attr) == ["_output_shapes", "_too_large_attrs", "dtype"]


def test_scalars_are_encoded_as_protobuf_would(tmp_path):
    steps = [None, -1, 2**63 - 1, *(2**bits + d for bits in (0, 7, 14, 21, 28) for d in (-1, 0))]
    tags = ["", "loss", "é" * 200]
    with SummaryWriter(tmp_path) as writer:
        for step in steps:
            for tag in tags:
                writer.add_scalar(tag, 0.1, step, walltime=12.5)
    assert logs.events(tmp_path)[1:] == [
        Event(wall_time=12.5, step=step, summary={"value": [{"tag": tag, "simple_value": 0.1}]})
        for step in steps
        for tag in tags
    ]


def test_scalars_take_any_kind_of_number(tmp_path):
    halves = [np.float16(0.5), np.float32(0.5), np.full((1, 1), 0.5), [0.5], Fraction(1, 2)]
    with SummaryWriter(tmp_path) as writer:
        for number in [*halves, True, 2**70, -1e300, math.nan]:
            writer.add_scalar("x", number, np.array(3.0))
    _, steps, numbers = zip(*logs.scalars(tmp_path), strict=True)
    np.testing.assert_array_equal(numbers, [0.5] * 5 + [1, 2.0**70, -math.inf, math.nan])
    assert set(steps) == {3}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w: w.add_scalar("x", [1, 2]), ValueError, r"one number.*\(2,\)"),
        (lambda w: w.add_scalar("x", "1"), TypeError, "real numbers"),
        (lambda w: w.add_scalar("x", None), TypeError, "real numbers"),
        (lambda w: w.add_scalar("x", 1, 2**63), ValueError, "range"),
        (lambda w: w.add_histogram("x", [1j]), TypeError, "real numbers"),
        (lambda w: w.add_histogram("x", [1], max_bins=0), ValueError, "max_bins"),
        (lambda w: w.add_summary(tf.constant("")), TypeError, "Session.run"),
        (lambda w: w.add_event(Summary()), TypeError, "Expected Event"),
        (lambda w: w.add_graph(object()), TypeError, "Graph or a GraphDef"),
        (lambda w: w.add_graph(GraphDef(), graph_def=GraphDef()), ValueError, "not both"),
    ],
)
def test_bad_input_is_refused_and_the_file_stays_sound(tmp_path, call, error, message):
    with SummaryWriter(tmp_path) as writer, tf.Graph().as_default():
        with pytest.raises(error, match=message):
            call(writer)
        writer.add_scalar("after", 1, 1)
    assert logs.scalars(tmp_path) == [("after", 1, 1)]


def test_histograms_count_only_finite_values(tmp_path):
    with SummaryWriter(tmp_path) as writer, pytest.warns(RuntimeWarning) as warned:
        writer.add_histogram("mixed", [[math.nan, 1, -math.inf], [3, math.inf, 3]], 4)
        writer.add_histogram("none", [math.nan], bins="auto")
        writer.add_histogram("extreme", [sys.float_info.max, -sys.float_info.max])
        writer.add_histogram("mixed", [math.nan], 5)
    assert [str(each.message).partition(":")[0] for each in warned] == [
        "Histogram 'mixed' leaves out 3 of 6 values at step 4",
        "Histogram 'none' leaves out 1 of 1 values at step 0",
    ]
    mixed, none, extreme, _ = (value.histo for value in logs.values(tmp_path))
    assert (mixed.min, mixed.max, mixed.num, mixed.sum, mixed.sum_squares) == (1, 3, 3, 7, 19)
    assert (sum(mixed.bucket), none.num, sum(extreme.bucket)) == (3, 0, 2)


@pytest.mark.parametrize("values", [[1e30, 1e30], [sys.float_info.max, -sys.float_info.max]])
def test_histograms_of_a_range_that_cannot_be_divided(tmp_path, values):
    with SummaryWriter(tmp_path) as writer:
        writer.add_histogram("h", values, bins=10)
    assert sum(logs.values(tmp_path)[0].histo.bucket) == 2


def test_a_new_writers_graph_replaces_an_earlier_writers(tmp_path):
    for name in ("first", "second"):
        SummaryWriter(tmp_path, GraphDef(node=[{"name": name}])).close()
    assert loaded_by_tensorboard(tmp_path).Graph().node[0].name == "second"


def test_max_bins_joins_neighbours(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_histogram("h", np.arange(10), bins=np.arange(-5, 15), max_bins=3)
    histo = logs.values(tmp_path)[0].histo
    assert (histo.bucket_limit, histo.bucket) == ([4, 8, 10], [4, 4, 2])


def test_add_event_logs_a_copy(tmp_path):
    event = Event(step=1, summary={"value": [{"tag": "a"}]})
    with SummaryWriter(tmp_path) as writer:
        writer.add_event(event)
        writer.add_event(event, 5, 2.0)
    _, first, second = logs.events(tmp_path)
    assert (first.step, first.wall_time > 1e9, second.step, second.wall_time) == (1, True, 5, 2)
    assert (event.step, event.wall_time) == (1, 0)


def test_a_closed_writer_goes_on_in_a_new_file(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.reopen()
    writer.close()
    assert len(logs.files(tmp_path)) == 1
    writer.reopen()
    assert len(logs.files(tmp_path)) == 2
    writer.close()
    writer.add_scalar("late", 1, 1)
    writer.close()
    assert [event.file_version for event in logs.events(tmp_path)] == ["brain.Event:2"] * 3 + [""]


def test_constructor_spellings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert tf.train.SummaryWriter is tf.summary.FileWriter is SummaryWriter
    with SummaryWriter(None, "-trial") as writer:
        assert logs.files(tmp_path / writer.get_logdir())[0].parent.match("runs/*-trial")
    SummaryWriter(log_dir="a/b", max_queue=1, flush_secs=0, filename_suffix=".x").close()
    assert logs.files(tmp_path / "a/b")[0].match("events.out.tfevents.*.x")
    with pytest.raises(ValueError, match="filename_suffix"):
        SummaryWriter("refused", filename_suffix="/../x")
    with pytest.raises(TypeError, match="GraphDef"):
        SummaryWriter("refused", 3)
    assert not (tmp_path / "refused").exists()


def test_reading_ends_at_a_torn_tail_and_raises_at_damage(tmp_path):
    record, path = frame_record(Event(step=1).SerializeToString()), tmp_path / "log"
    path.write_bytes(record + record[:-1])
    assert list(summary_iterator(path)) == [Event(step=1)]
    for damage in (record[:-1] + b"?", frame_record(b"\xff")):
        path.write_bytes(record + damage)
        found = summary_iterator(path)
        assert next(found).step == 1
        with pytest.raises(CorruptRecordError, match=f"log: .* at offset {len(record)}"):
            next(found)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_pytorch_tensors_that_need_gradients_are_logged(tmp_path, dtype):
    torch = pytest.importorskip("torch")
    weights = torch.tensor([1.0, 2.0, 4.0], dtype=getattr(torch, dtype), requires_grad=True)
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("loss", weights.sum(), torch.tensor(3))
        writer.add_histogram("weights", weights, 3)
    (path,) = tmp_path.iterdir()
    _, scalar, histogram = summary_iterator(path)
    assert (scalar.step, scalar.summary.value[0].simple_value) == (3, 7)
    assert histogram.summary.value[0].histo.sum == 7
