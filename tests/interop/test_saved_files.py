import json

import numpy as np

import dfgraph as tf

USE_OURS = """
import json

seen = {}
for name in ("v2", "sharded", "v1"):
    with tf.Graph().as_default(), tf.Session() as session:
        saver = tf.train.import_meta_graph(name + "/m.meta")
        saver.restore(session, tf.train.latest_checkpoint(name))
        session.run(tf.get_collection("train_op"))
        seen[name] = session.run(tf.trainable_variables()[0]).tolist()
        assert session.run("words:0").tolist() == [b"a", b"long" * 100]
with tf.Graph().as_default(), tf.Session() as session:
    meta_graph = tf.saved_model.loader.load(session, ["serve"], "export")
    signature = meta_graph.signature_def["serving_default"]
    feeds = {signature.inputs["x"].name: [1, 1]}
    seen["y"] = session.run(signature.outputs["y"].name, feeds).tolist()
    seen["asset"] = open(session.run("text:0")).read()
seen["tf2"] = sorted(tf.saved_model.load_v2("export").signatures)
print(json.dumps(seen))
"""

WRITE_THEIRS = """
with tf.Graph().as_default(), tf.Session() as session:
    parts = tf.fixed_size_partitioner(3)
    start = tf.random_normal_initializer()
    table = tf.get_variable("table", [20000, 2], initializer=start, partitioner=parts)
    y = tf.identity(tf.convert_to_tensor(table), name="y")
    session.run(tf.global_variables_initializer())
    np.save("y.npy", session.run(y))
    tf.train.Saver(sharded=True).save(session, "theirs/m")
"""

READ_BACK = """
np.testing.assert_array_equal(tf.train.load_variable("ours", "table"), np.load("y.npy"))
"""


def test_tensorflow_resumes_adam_and_serves_our_model(tensorflow, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "asset.txt").write_text("hello")
    x, w = tf.placeholder(tf.float32, [2]), tf.Variable([1.0, -2.0])
    tf.Variable([b"a", b"long" * 100], trainable=False, name="words")
    train = tf.train.AdamOptimizer(0.1).minimize(tf.reduce_sum(w**4))
    path, text = (
        tf.constant("asset.txt"),
        tf.Variable("", collections=[], trainable=False, name="text"),
    )
    tf.add_to_collection(tf.GraphKeys.ASSET_FILEPATHS, path)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(3):
            session.run(train)
        for name, options in {
            "v2": {},
            "sharded": {"sharded": True},
            "v1": {"write_version": 1},
        }.items():
            tf.train.Saver(**options).save(session, f"{name}/m")
        read = text.assign(path).op
        tf.saved_model.simple_save(session, "export", {"x": x}, {"y": x * w}, read)
        before = session.run(w)
        session.run(train)
        after = session.run(w)
    (tmp_path / "asset.txt").unlink()
    seen = json.loads(tensorflow(USE_OURS).splitlines()[-1])
    for name in ("v2", "sharded", "v1"):
        np.testing.assert_allclose(seen[name], after, rtol=1e-6)
    assert (seen["y"], seen["asset"], seen["tf2"]) == (
        before.tolist(),
        "hello",
        ["serving_default"],
    )


def test_a_partitioned_variable_goes_both_ways(tensorflow, tmp_path):
    (tmp_path / "theirs").mkdir()
    tensorflow(WRITE_THEIRS)
    with tf.Session() as session:
        tf.train.import_meta_graph(tmp_path / "theirs/m.meta").restore(
            session, tmp_path / "theirs/m"
        )
        np.testing.assert_array_equal(session.run("y:0"), np.load(tmp_path / "y.npy"))
        tf.train.Saver().save(session, tmp_path / "ours/m")
    tensorflow(READ_BACK)
