"""Checkpoints that are saved while others save or read them."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import dfgraph as tf
from dfgraph_proto.checkpoints import bundle

posix = pytest.mark.skipif(os.name == "nt", reason="Windows replaces no open file")
SAVERS = [{}, {"sharded": True}, {"write_version": 1}]


@pytest.fixture
def session(tmp_path, monkeypatch):
    """It has two variables, which the operation `step` counts up together."""
    monkeypatch.chdir(tmp_path)
    counts = [tf.Variable(tf.zeros([1000]), name=name) for name in "ab"]
    tf.group([each.assign_add(tf.ones([1000])) for each in counts], name="step")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        yield session


def counts_in(reader):
    return [reader.get_tensor(name)[0] for name in "ab"]


@posix
@pytest.mark.parametrize("settings", SAVERS)
def test_threads_save_and_read_one_prefix(session, settings):
    saver = tf.train.Saver(**settings)
    saver.save(session, "run/m")
    names = sorted(os.listdir("run"))

    def work(_):
        session.run("step")
        saver.save(session, "run/m", write_meta_graph=False)
        return min(min(counts_in(tf.train.load_checkpoint("run"))) for _ in range(5))

    with ThreadPoolExecutor(4) as pool:
        assert min(pool.map(work, range(40))) > 0
    assert sorted(os.listdir("run")) == names


def test_threads_that_save_steps_keep_the_list_true(session):
    saver = tf.train.Saver(max_to_keep=2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda step: saver.save(session, "run/m", step), range(20)))
    listed = tf.train.get_checkpoint_state("run").all_model_checkpoint_paths
    assert len(listed) == 2
    assert sorted(f"{each}.index" for each in listed) == tf.gfile.Glob("run/*.index")


@posix
@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("settings", SAVERS)
def test_a_reader_outlives_its_checkpoint(session, settings, step):
    saver = tf.train.Saver(max_to_keep=1, **settings)
    reader = tf.train.NewCheckpointReader(saver.save(session, "run/m", 1))
    session.run("step")
    saver.save(session, "run/m", step)
    assert counts_in(reader) == [0, 0]
    assert counts_in(tf.train.load_checkpoint("run")) == [1, 1]


@posix
def test_a_restore_of_several_ops_mixes_no_two_saves(session, monkeypatch):
    saver, read = tf.train.Saver(restore_sequentially=True), tf.train.NewCheckpointReader.read
    saver.save(session, "run/m")
    session.run("step")
    saver.save(session, "run/later")

    def overtaken(*arguments):
        monkeypatch.setattr(tf.train.NewCheckpointReader, "read", read)
        bundle.merge_bundles(["run/later"], "run/m")
        return read(*arguments)

    monkeypatch.setattr(tf.train.NewCheckpointReader, "read", overtaken)
    saver.restore(session, "run/m")
    assert [each[0] for each in session.run(["a:0", "b:0"])] == [1, 1]


@posix
def test_a_shard_that_goes_as_it_is_opened_leads_to_the_newer_save(session, monkeypatch):
    tf.train.Saver().save(session, "run/m")
    session.run("step")
    parts = [tf.train.Saver([x]).save(session, f"run/{x.op.name}") for x in tf.global_variables()]
    open_file = os.open

    def overtaken(path, *arguments):
        if ".data-" in str(path):
            monkeypatch.setattr(os, "open", open_file)
            bundle.merge_bundles(parts, "run/m")
        return open_file(path, *arguments)

    monkeypatch.setattr(os, "open", overtaken)
    assert counts_in(tf.train.load_checkpoint("run/m")) == [1, 1]


def test_a_signal_handler_that_saves_waits_for_the_save(session, monkeypatch):
    saver, write_index = tf.train.Saver(), bundle._Index.write

    def interrupted(*arguments):
        monkeypatch.setattr(bundle._Index, "write", write_index)
        signal.raise_signal(signal.SIGTERM)
        write_index(*arguments)

    def handler(*_):
        session.run("step")
        saver.save(session, "run/m")

    monkeypatch.setattr(bundle._Index, "write", interrupted)
    before = signal.signal(signal.SIGTERM, handler)
    try:
        saver.save(session, "run/m")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert counts_in(tf.train.load_checkpoint("run")) == [1, 1]


@pytest.mark.parametrize("ending", [".index", ".meta", ".data-00000-of-00001"])
def test_a_file_of_a_checkpoint_stands_for_its_prefix(session, ending):
    saver = tf.train.Saver()
    path = saver.save(session, "run/m") + ending
    session.run("step")
    saver.restore(session, path)
    assert session.run("a:0")[0] == 0
    assert counts_in(tf.train.load_checkpoint(path)) == [0, 0]
