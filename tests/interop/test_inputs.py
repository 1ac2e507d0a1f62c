"""Pipelines that read files, built on one side and run on the other."""

import pytest

import dfgraph as tf

BUILD = """
options = tf.io.TFRecordOptions("GZIP")
with tf.io.TFRecordWriter("data.gz", options) as writer:
    for n in range(5):
        feature = {"n": tf.train.Feature(int64_list=tf.train.Int64List(value=[n] * n))}
        writer.write(tf.train.Example(features={"feature": feature}).SerializeToString())

def parse(record):
    features = {"n": tf.FixedLenSequenceFeature([], tf.int64, True)}
    return tf.parse_single_example(record, features)["n"]

dataset = tf.data.TFRecordDataset(tf.data.Dataset.list_files("*.gz"), "GZIP").map(parse, 2)
dataset = dataset.shuffle(5, seed=1).padded_batch(5, [None]).prefetch(1)
tf.identity(tf.data.make_one_shot_iterator(dataset).get_next(), "from_dataset")
key, record = tf.TFRecordReader(options=options).read(tf.train.string_input_producer(["data.gz"]))
keys, rows = tf.train.batch([key, parse(record)], 4, dynamic_pad=True)
tf.identity(keys, "keys"), tf.identity(rows, "rows")
tf.train.export_meta_graph("pipeline.meta")
"""
RUN = """
with tf.Graph().as_default(), tf.Session() as session:
    tf.train.import_meta_graph("pipeline.meta")
    coord = tf.train.Coordinator()
    tf.train.start_queue_runners(session, coord)
    print([each.tolist() for each in session.run(["from_dataset:0", "keys:0", "rows:0"])])
    coord.request_stop()
    coord.join()
"""


@pytest.mark.parametrize("built_here", [True, False])
def test_both_run_a_pipeline_alike(tensorflow, tmp_path, monkeypatch, capsys, built_here):
    monkeypatch.chdir(tmp_path)
    if built_here:
        exec(BUILD, {"tf": tf})
    theirs = tensorflow(RUN if built_here else BUILD + RUN)
    exec(RUN, {"tf": tf})
    assert capsys.readouterr().out == theirs
