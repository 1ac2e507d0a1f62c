"""The files that earlier releases wrote open whole. If one does not, mend the reader."""

import io

import numpy as np
import pytest
from PIL import Image

import dfgraph as tf
from dfgraph_writer import summary_iterator
from tests.compatibility.write_files import FILES, PICTURE, WEIGHTS, build_partitioned

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # What a reader skips, it warns of.

TEXT = "café".encode()


@pytest.fixture(params=sorted(FILES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def check_answers(session):
    y, text = session.run(["y:0", "text:0"], {"x:0": [[1, 1], [2, 0]]})
    assert (y.tolist(), text) == ([[1.5, 7.5], [2.5, 12.5]], TEXT)


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt", "graph.json"])
def test_a_graph(release, name):
    graph = tf.load_graph(release / name)
    assert graph.as_graph_def() == tf.GraphDef.FromString((release / "graph.pb").read_bytes())
    check_answers(tf.Session(graph=graph))


def test_a_checkpoint_and_its_meta_graph(release):
    prefix = tf.train.latest_checkpoint(release / "checkpoint")
    assert prefix.endswith("model-7")
    assert tf.train.list_variables(prefix) == [("bias", []), ("label", []), ("weights", [2, 2])]
    np.testing.assert_array_equal(tf.train.load_variable(prefix, "weights"), WEIGHTS)
    with tf.Session() as session:
        tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        check_answers(session)
    kinds = {each.op.name: each.is_resource for each in tf.trainable_variables()}
    assert kinds == {"weights": False, "label": False, "bias": True}


def moments_of(session):
    parts = [each for each in tf.global_variables() if each.op.name.endswith("/Momentum")]
    return np.concatenate(session.run(parts))


@pytest.mark.parametrize("how", ["saver", "one by one", "by name", "meta graph", "initializer"])
def test_the_slots_of_a_partitioned_variable(release, how):
    prefix = release / "partitioned" / "model"
    if how == "meta graph":
        saver = tf.train.import_meta_graph(f"{prefix}.meta")
    else:
        build_partitioned()
        named = {each.op.name: each for each in tf.global_variables()[2:]}
        saver = tf.train.Saver(
            named if how == "by name" else None, restore_sequentially="one" in how
        )
    with tf.Session() as session:
        if how == "initializer":
            tf.train.init_from_checkpoint(prefix, {"/": "/"})
            session.run(tf.global_variables_initializer())
        else:
            saver.restore(session, prefix)
        np.testing.assert_array_equal(moments_of(session), WEIGHTS)


def test_a_saved_model(release):
    with tf.Session() as session:
        stored = tf.saved_model.loader.load(session, ["serve"], release / "saved_model")
        check_answers(session)
    signature = stored.signature_def["serving_default"]
    assert (set(signature.inputs), set(signature.outputs)) == ({"x"}, {"y", "text"})
    assert len(tf.global_variables()) == 3


def test_an_event_log(release):
    version, graph, *events = summary_iterator(release / "log" / "events.out.tfevents.0")
    assert version.file_version == "brain.Event:2"
    stored = tf.GraphDef.FromString(graph.graph_def)
    assert [node.name for node in stored.node] == [
        node.name for node in tf.load_graph_def(release / "graph.pb").node
    ]
    assert [event.step for event in events] == [0, 1, 2, 2, 2, 2]
    *losses, histogram, picture, note = [event.summary.value[0] for event in events]
    assert [each.simple_value for each in losses] == [1, 0.5, 0.25]
    assert (histogram.histo.num, histogram.histo.sum) == (4, 4)
    decoded = Image.open(io.BytesIO(picture.image.encoded_image_string))
    np.testing.assert_array_equal(decoded, PICTURE)
    assert note.tensor.string_val == [TEXT]
