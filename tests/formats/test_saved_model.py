import os
import shutil
from pathlib import Path

import pytest

import dfgraph as tf
from dfgraph.core.building import apply_op
from dfgraph_proto import SavedModel

pytestmark = pytest.mark.usefixtures("here")
saved_model = tf.saved_model


def export(as_text=False, main_op=None):
    """Write `out`, where y = 3x, whose init op puts the path of an asset in a variable."""
    Path("words.txt").write_text("hello")
    with tf.Graph().as_default(), tf.Session() as session:
        x, w = tf.placeholder(tf.float32, [None], name="x"), tf.Variable(3.0)
        path, text = tf.constant("words.txt"), tf.Variable("", collections=[])
        signatures = {
            "serving_default": saved_model.predict_signature_def({"in": x}, {"out": x * w}),
            "text": saved_model.build_signature_def(
                {}, {"text": saved_model.build_tensor_info(text)}
            ),
        }
        main_op = main_op() if main_op else text.assign(path).op
        session.run(w.initializer)
        builder = saved_model.builder.SavedModelBuilder("out")
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, [path], main_op=main_op
        )
        builder.add_meta_graph(["train", "gpu"])
        builder.save(as_text)
    os.remove("words.txt")


def text_of(path):
    return Path(os.fsdecode(path)).read_text()


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("scope", [None, "m"])
def test_the_loader_restores_and_runs_the_init_op(as_text, scope):
    export(as_text)
    session = tf.Session()
    signatures = saved_model.loader.load(
        session, ["serve"], "out", import_scope=scope
    ).signature_def

    def tensor(info):
        return saved_model.get_tensor_from_tensor_info(info, import_scope=scope)

    main = signatures["serving_default"]
    assert saved_model.is_valid_signature(main)
    assert session.run(tensor(main.outputs["out"]), {tensor(main.inputs["in"]): [2]}) == [6]
    assert text_of(session.run(tensor(signatures["text"].outputs["text"]))) == "hello"


@pytest.mark.parametrize("path", ["out", "out/saved_model.pb", "out/variables/variables.index"])
def test_one_call_loads_it(path):
    export()
    with tf.load(path) as model:
        assert (list(model.inputs), list(model.outputs)) == (["in"], ["out"])
        assert model([1])["out"] == model({"in": [1]})["out"] == model(x=[1])["out"] == [3]
        assert text_of(model.signatures["text"]()["text"]) == "hello"
        with pytest.raises(ValueError, match=r"takes \['in'\]"):
            model(wrong=[1])


def test_the_latest_version_is_served():
    export()
    shutil.copytree("out", "versions/10")
    os.mkdir("versions/9")
    assert b"10" in tf.load("versions", signature="text")()["text"]


def test_tags_and_signatures_are_offered():
    export()
    assert tf.load("out", tags="gpu,train").signatures == {}
    with pytest.raises(RuntimeError, match="'serve' or 'train,gpu'"):
        tf.load("out", tags=["eval"])
    with pytest.raises(ValueError, match="'serving_default' or 'text'"):
        tf.load("out", signature="other")
    with pytest.raises(OSError, match="does not exist"):
        saved_model.loader.load(tf.Session(), ["serve"], ".")
    with pytest.raises(AssertionError, match="isn't empty"):
        saved_model.Builder("out")


def test_missing_variables_are_named():
    export()
    shutil.rmtree("out/variables")
    with pytest.raises(tf.errors.NotFoundError, match=r"variables\.index"):
        tf.load("out")


@pytest.mark.parametrize("name", ["../../secret", "/secret", "..\\secret"])
def test_assets_stay_inside_the_folder(name):
    export()
    model = SavedModel.FromString(Path("out/saved_model.pb").read_bytes())
    model.meta_graphs[0].asset_file_def.add(filename=name, tensor_info={"name": "Const:0"})
    Path("out/saved_model.pb").write_bytes(model.SerializeToString())
    with pytest.raises(ValueError, match="outside the model's folder"):
        tf.load("out")


def test_loading_writes_no_file():
    export(main_op=lambda: tf.group(apply_op("SaveV2", "left", ["a"], [""], [1])))
    for load in (tf.load, lambda path: saved_model.loader.load(tf.Session(), ["serve"], path)):
        with pytest.raises(tf.errors.PermissionDeniedError):
            load("out")
    assert os.listdir() == ["out"]
    tf.load("out", allow_files=True)
    assert tf.train.checkpoint_exists("left")


def test_simple_save_with_a_sparse_input():
    x = tf.SparseTensor(*map(tf.placeholder, [tf.int64, tf.float32, tf.int64]))
    saved_model.simple_save(tf.Session(), "out", {"x": x}, {"sum": tf.reduce_sum(x.values)})
    assert tf.load("out")(x=tf.SparseTensorValue([[0], [2]], [1, 2], [3])) == {"sum": 3}


def test_an_anonymous_table_keeps_what_the_init_op_put_in_it():
    table = apply_op("AnonymousHashTable", key_dtype=tf.int64, value_dtype=tf.int64).outputs[0]
    keys, values, missing = (tf.constant(each, tf.int64) for each in ([1], [7], -1))
    fill = apply_op("LookupTableImportV2", table, keys, values)
    x = tf.placeholder(tf.int64, [None])
    y = apply_op("LookupTableFindV2", table, x, missing).outputs[0]
    with tf.Session() as session:
        saved_model.simple_save(session, "out", {"x": x}, {"y": y}, fill)
    with tf.load("out") as model:
        assert model([1, 2])["y"].tolist() == [7, -1]
