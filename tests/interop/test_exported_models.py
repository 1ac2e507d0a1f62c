"""TensorFlow loads the SavedModels that `dfg export` writes."""

import shutil

import numpy as np

import dfgraph as tf
from dfgraph.exporting import export_graph

LOAD = """
import tensorflow as tf

def check(call):
    for calls in (1, 2):
        found = call({"word": ["dog", "owl"], "x": [[3.0, 4.0]]})
        assert (found["id"].tolist(), found["y"].tolist()) == ([1, -1], [[11.5]]), found
        assert found["calls"] == calls, found

for folder in ("from_checkpoint", "from_saved_model"):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = tf.compat.v1.saved_model.loader.load(session, ["serve"], folder)
        signature = loaded.signature_def["serving_default"]
        fetches = {key: each.name for key, each in signature.outputs.items()}
        check(lambda x: session.run(fetches, {signature.inputs[k].name: x[k] for k in x}))
    model = tf.saved_model.load(folder)
    serve = model.signatures["serving_default"]
    check(lambda x: {k: y.numpy() for k, y in serve(**{k: tf.constant(x[k]) for k in x}).items()})
    print(sorted(each.name for each in model.variables))
"""

STREAM = """
import tensorflow as tf

class Stream(tf.Module):
    def __init__(self):
        self.memory, self.decay = tf.Variable([0.0, 1.0], name="memory"), tf.Variable(0.5)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def __call__(self, xs):
        for x in xs:
            if x < 0:
                self.memory.assign([0.0, 0.0])
            else:
                self.memory.assign(self.memory * self.decay + x)
        return {"y": self.memory * 2}

stream = Stream()
tf.saved_model.save(stream, "stream", stream.__call__)
"""

RUN_FROZEN = """
import tensorflow as tf

serve = tf.saved_model.load("frozen").signatures["serving_default"]
original, state = tf.saved_model.load("stream"), tf.constant([0.0, 1.0])
for xs in map(tf.constant, ([1.0, 2.0], [3.0], [1.0, -1.0, 5.0])):
    found = serve(**{"xs": xs, "memory/state": state})
    state = found["memory/next_state"]
    assert found["y"].numpy().tolist() == original(xs)["y"].numpy().tolist()
print(state.numpy().tolist())
"""


def test_tensorflow_loads_variables_assets_and_tables(tensorflow, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    (source / "words.txt").write_text("cat\ndog\n")
    words = tf.lookup.TextFileInitializer(str(source / "words.txt"), tf.string, -2, tf.int64, -1)
    word = tf.placeholder(tf.string, [None], name="word")
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    kernel = tf.Variable(np.float32([[1], [2]]), name="kernel")
    outputs = {
        "id": tf.identity(tf.lookup.StaticHashTable(words, -1).lookup(word), name="id"),
        "y": tf.add(x @ kernel, tf.Variable(0.5, name="bias", use_resource=True), name="y"),
        "calls": tf.assign_add(tf.Variable(0, name="count"), 1, name="calls"),
    }
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(source / "checkpoint/model"))
        inputs, start = {"word": word, "x": x}, tf.tables_initializer()
        tf.saved_model.simple_save(session, source / "saved_model", inputs, outputs, start)
    for form in ("checkpoint", "saved_model"):
        target = tmp_path / f"from_{form}/saved_model.pb"
        export_graph(source / form, target, list(outputs), allow_files=True)
    shutil.rmtree(source)
    assert (tmp_path / "from_saved_model/assets/words.txt").exists()
    assert tensorflow(LOAD, "").splitlines() == ["['bias:0', 'count:0', 'kernel:0']"] * 2


def test_state_within_a_loop_and_a_branch_is_frozen(tensorflow, tmp_path):
    (tmp_path / "streaming.py").write_text(STREAM)  # AutoGraph reads the source from a file.
    tensorflow("import streaming", "")
    exported = export_graph(tmp_path / "stream", tmp_path / "frozen/saved_model.pb", freeze=True)
    assert exported.states == {"memory/state": "memory/next_state"}
    assert tensorflow(RUN_FROZEN, "").strip() == "[5.0, 5.0]"
