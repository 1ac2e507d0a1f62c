"""What recorded cases cannot cover: ImageSummary's pixels, the retired AudioSummary, profiles."""

import io

import numpy as np
import pytest
from PIL import Image

import dfgraph as tf
from dfgraph.runtime.tracing import costs_by
from dfgraph_proto.records import frame_record
from tests.writer import logs

FULL_TRACE = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)


def values_of(summary):
    with tf.Session() as session:
        return tf.Summary.FromString(session.run(summary)).value


@pytest.mark.parametrize(
    ("given", "tensorflows"),
    [
        ([0, 1, 2, 0.7], [0, 127, 255, 89]),
        ([-1, 0, 2, 0.7], [64, 128, 255, 172]),
        ([-3, -2, -1, -0.5], [1, 43, 85, 106]),
        ([np.nan, 1, np.inf, 0.5], [255, 255, 255, 127]),
        ([1e-7, 0, 2e-7, 0], [0, 0, 0, 0]),
        ([[np.nan, 9, 1], [1, 2, 3]], [[255, 0, 0], [85, 170, 255]]),
    ],
)
def test_float_images_are_stretched(given, tensorflows):
    (value,) = values_of(tf.summary.image("i", np.float32(given).reshape(1, 1, len(given), -1)))
    found = Image.open(io.BytesIO(value.image.encoded_image_string))
    assert np.asarray(found).tolist() == [tensorflows]


def test_tags_of_images_and_clips():
    batch = np.zeros((4, 2, 3, 4), np.uint8)
    tf.summary.image("new", batch, 2)
    tf.image_summary("old one", batch, max_images=1)
    tf.audio_summary("sound", [[0.0]], 8000)
    found = values_of(tf.summary.merge_all())
    assert [x.tag for x in found] == [
        "new/image/0",
        "new/image/1",
        "old one/image",
        "sound/audio/0",
    ]
    assert (found[0].image.height, found[0].image.width, found[0].image.colorspace) == (2, 3, 4)


def test_the_retired_audio_op_agrees_with_its_successor():
    old = tf.raw_ops.AudioSummary(tag="a", tensor=[[0.5, -1]], sample_rate=80.0)
    assert list(values_of(old)) == list(values_of(tf.summary.audio("a", [[0.5, -1]], 80)))


def test_a_traced_run_records_each_node_and_changes_no_result():
    x = tf.placeholder(tf.float32, [None, 10], name="x")
    total = tf.Variable(np.zeros(10, "f"), name="total")
    flat = tf.reshape(tf.matmul(x, tf.ones([10, 10]), name="product"), [-1], name="flat")
    fetches, feeds = [flat, tf.assign_add(total, x[0], name="update")], {x: np.ones((3, 10))}
    profile = tf.RunMetadata()
    with tf.Session() as session:
        session.run(total.initializer)
        session.run(fetches, feeds, tf.RunOptions(), profile)
        assert not profile.ByteSize()
        session.run(fetches, feeds, FULL_TRACE)
        for runs in (3, 4):
            found = session.run(fetches, feeds, FULL_TRACE, profile)
            assert [each.tolist() for each in found] == [[10] * 30, [runs] * 10]
    (device,) = profile.step_stats.dev_stats
    memory = {node.node_name: node.memory[0].total_bytes for node in device.node_stats}
    assert memory.items() >= {"product": 120, "flat": 0, "total": 40, "update": 0}.items()
    assert all(node.all_end_rel_micros > 0 for node in device.node_stats)
    cost = costs_by(lambda node: node.type, profile, x.graph)["MatMul"]
    assert (cost.nodes, cost.bytes) == (1, 120)


def test_a_node_in_a_loop_is_recorded_once():
    end = tf.while_loop(lambda i: i < 5, lambda i: tf.add(i, 1, name="next"), [0])
    profile = tf.RunMetadata()
    with tf.Session() as session:
        assert session.run(end, None, FULL_TRACE, profile) == 5
    names = [node.node_name for node in profile.step_stats.dev_stats[0].node_stats]
    assert names.count("while/next") == 1


def test_summary_iterator_raises_tensorflows_errors(tmp_path):
    path = tmp_path / "log"
    with pytest.raises(tf.errors.NotFoundError):
        list(tf.train.summary_iterator(path))
    path.write_bytes(frame_record(b"") + bytes(20))
    with pytest.raises(tf.errors.DataLossError, match="offset 16"):
        list(tf.train.summary_iterator(path))


def test_the_cache_keeps_one_writer_for_a_directory(tmp_path):
    tf.constant(1)
    writer = tf.summary.FileWriterCache.get(tmp_path)
    assert tf.summary.FileWriterCache.get(f"{tmp_path}/") is writer
    writer.add_scalar("a", 1, 1)
    tf.summary.FileWriterCache.clear()
    assert (len(logs.graphs(tmp_path)), logs.scalars(tmp_path)) == (1, [("a", 1, 1)])
