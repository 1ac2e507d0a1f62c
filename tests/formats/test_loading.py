"""Files are recognised by content, and those that hold no graph are named for what they are."""

import gzip

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats import Encoding, read_model
from dfgraph_proto import MetaGraphDef
from dfgraph_proto.limits import LimitError, limits


@pytest.fixture
def graph_def():
    tf.identity(tf.placeholder(tf.float32, [2], name="x") * 2, name="out/y")
    return tf.get_default_graph().as_graph_def()


@pytest.fixture
def read(tmp_path):
    def read_bytes(data):
        (tmp_path / "model.bin").write_bytes(data)
        return read_model(tmp_path / "model.bin")

    return read_bytes


@pytest.mark.parametrize("encoding", Encoding)
@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_form_is_recognised_by_content(read, graph_def, encoding, zipped, wrapped):
    message = MetaGraphDef(graph_def=graph_def, meta_info_def={"tags": ["serve"]})
    data = encoding.encode(message if wrapped else graph_def)
    model = read(gzip.compress(data) if zipped else data)
    assert model.graph_def == graph_def
    assert model.form == f"{'gzipped ' * zipped}{encoding.value} {'Meta' * wrapped}GraphDef"


def test_first_graph_of_a_saved_model_file(read, graph_def):
    # An attribute's string is framed as a SavedModel's list of meta graphs is.
    meta_graph = MetaGraphDef(graph_def=graph_def).SerializeToString()
    framed = tf.AttrValue(s=meta_graph).SerializeToString()
    assert read(b"\x08\x01" + framed).graph_def == graph_def


@pytest.mark.parametrize("encoding", [Encoding.TEXT, Encoding.JSON])
@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_text_as_editors_save_it(read, graph_def, encoding, codec):
    text = "\n" + encoding.encode(graph_def).decode()
    assert read(text.replace("\n", "\r\n").encode(codec)).graph_def == graph_def


def test_loaded_graph_has_the_stored_names_and_is_a_new_graph(graph_def, tmp_path):
    with tf.name_scope("outer"):
        graph = tf.load_graph(tf.train.write_graph(graph_def, tmp_path, "graph.pbtxt"))
    assert tf.get_default_graph().as_graph_def() == graph_def
    assert tf.Session(graph=graph).run("out/y:0", {"x:0": [1, 2]}).tolist() == [2, 4]


@pytest.mark.parametrize(
    ("data", "verdict"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf \r\n", "is empty"),
        (b"versions { producer: 5 }", "no nodes"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html><html></html>", "web page"),
        ("<html>".encode("utf-16"), "web page"),
        (b"\x1c\0\0\0TFL3\x14\0", "truncated or damaged"),
        (b"\x08\x08\x12\x02pt\x3a\x02\x0a\x00", "ONNX"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        (b"PK\x03\x04\0", "zip archive"),
        (gzip.compress(bytes(257) + b"ustar", mtime=0), "tar archive"),
        (b'{"format": "graph-model", "modelTopology": {}}', "TensorFlow.js"),
        (b'{"layers": []}', "no GraphDef"),
        (b'{"node": [{"name": 5}]}', "not a valid JSON GraphDef"),
        (b"item {\n id: 1\n}\n", 'line 1.*no field named "item"'),
        ("# caf\xe9\nnode {}".encode("latin-1"), "not valid UTF-8 at byte 5"),
        (b"\x1f\x8b\x07" + bytes(20), "damaged gzip"),
        (b"\x07\x01\x02\xff", "not a GraphDef"),
    ],
)
def test_other_files_are_named(read, data, verdict):
    with pytest.raises(ValueError, match=rf"model\.bin .*{verdict}"):
        read(data)


@pytest.mark.parametrize("encoding", Encoding)
@pytest.mark.parametrize("zipped", [False, True])
def test_truncated_file(read, graph_def, encoding, zipped):
    data = encoding.encode(graph_def)
    data = gzip.compress(data) if zipped else data
    for end in (len(data) // 3, len(data) // 2, len(data) - 2):
        with pytest.raises(ValueError, match="truncated"):
            read(data[:end])


def test_decompressed_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(limits, "file_bytes", 1000)
    with pytest.raises(LimitError, match="decompressed, is too large"):
        read(gzip.compress(bytes(5000)))


def test_invalid_graph_names_its_file(graph_def, tmp_path):
    del graph_def.node[0]
    with pytest.raises(ValueError, match=r"bad\.pbtxt is not a valid graph.*'x'"):
        tf.load_graph(tf.train.write_graph(graph_def, tmp_path, "bad.pbtxt"))


def test_log_directory_with_one_graph_or_several(graph_def, tmp_path):
    tf.train.SummaryWriter(tmp_path / "eval").close()
    with pytest.raises(ValueError, match="or logged graph"):
        tf.load_graph(tmp_path)
    tf.train.SummaryWriter(tmp_path / "train", tf.get_default_graph()).close()
    assert list(tf.load_graph(tmp_path).operations) == [node.name for node in graph_def.node]
    tf.train.SummaryWriter(tmp_path / "test", tf.get_default_graph()).close()
    with pytest.raises(ValueError, match=r"2 graphs\. Choose one with --tags: 'test', 'train'"):
        tf.load_graph(tmp_path)


def test_a_url_is_read_and_is_named_in_errors(graph_def):
    folder = "memory://test_loading"
    tf.train.write_graph(graph_def, folder, "graph.pbtxt")
    assert tf.load(f"{folder}/graph.pbtxt")([1, 2])["out/y"].tolist() == [2, 4]
    with tf.gfile.GFile(f"{folder}/page.pb", "w") as file:
        file.write("<html>")
    with pytest.raises(ValueError, match=rf"^{folder}/page\.pb is a web page"):
        read_model(f"{folder}/page.pb")
    with pytest.raises(FileNotFoundError, match=rf"{folder}/absent\.pb"):
        read_model(f"{folder}/absent.pb")


def test_drawing_of_another_framework_has_the_ends_that_it_marks(read):
    nodes = [
        {"name": "x", "op": "IO Node"},
        {
            "name": "stray",
            "op": "prim::Constant",
            "attr": {"Tout": tf.AttrValue(list={"type": [1]})},
        },
        {"name": "relu", "op": "aten::relu", "input": ["x"]},
        {"name": "out", "op": "IO Node", "input": ["relu"]},
    ]
    ends = tf.inspection.default_signature(read(tf.GraphDef(node=nodes).SerializeToString()))
    assert (list(ends.inputs), list(ends.outputs)) == (["x"], ["relu"])


def test_constant_left_out_of_a_log_is_never_taken_for_zeros(tmp_path):
    tf.identity(tf.constant(np.random.default_rng(0).random((500, 500)), name="big"), name="y")
    tf.train.SummaryWriter(tmp_path, tf.get_default_graph()).close()
    graph = tf.load_graph(tmp_path)
    assert graph.get_tensor_by_name("big:0").shape.as_list() == [500, 500]
    with pytest.raises(tf.errors.InvalidArgumentError, match="'big'"):
        tf.Session(graph=graph).run("y:0")
