"""TensorFlow and dfgraph share a process, and so protobuf's pool of messages and Abseil's flags."""

import pytest

SCRIPT = """
import {first}
import {second}
import dfgraph as df
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()

def build(api):
    x = api.placeholder(api.float32, [2], "x")
    w = api.Variable([1.0, 2.0], name="w")
    api.summary.scalar("total", api.reduce_sum(x * w, name="y"))

for maker, reader in [(df, tf), (tf, df)]:
    with maker.Graph().as_default(), maker.Session() as session:
        build(maker)
        session.run(maker.global_variables_initializer())
        prefix = maker.train.Saver().save(session, "./" + maker.__name__)
    with reader.Graph().as_default(), reader.Session() as session:
        reader.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        y, summary = session.run(["y:0", reader.summary.merge_all()], {{"x:0": [3, 4]}})
    print(y, maker.Summary.FromString(summary).value[0].simple_value)

df.flags.DEFINE_integer("ours", 1, "")
tf.flags.DEFINE_integer("theirs", 2, "")
print(df.flags.FLAGS.ours, tf.flags.FLAGS.theirs)
with df.scripts.answering_tensorflow():
    import tensorflow
    print(tensorflow.Session is df.Session)
import tensorflow
print(tensorflow.compat.v1.Session is tf.Session)
"""


@pytest.mark.parametrize(
    ("first", "second"), [("tensorflow", "dfgraph"), ("dfgraph", "tensorflow")]
)
def test_either_may_be_imported_first(tensorflow, first, second):
    printed = tensorflow(SCRIPT.format(first=first, second=second), prelude="")
    assert printed.splitlines() == ["11.0 11.0", "11.0 11.0", "1 2", "True", "True"]
