"""Files, checkpoints and models in a remote store."""

import os
import subprocess
import sys

import fsspec
import numpy as np
import pytest
from click.testing import CliRunner

import dfgraph as tf
from dfgraph_cli.main import main
from dfgraph_proto.copies import local_copy

gfile = tf.gfile


@pytest.fixture
def session():
    with tf.Session() as session:
        session.run(tf.Variable(2.0, name="v").initializer)
        yield session


def write(path, text, mode="w"):
    with gfile.GFile(path, mode) as file:
        file.write(text)
        return file.size()


def test_gfile(store, tmp_path):
    gfile.MakeDirs(f"{store}/empty")
    assert gfile.IsDirectory(f"{store}/empty")
    assert gfile.ListDirectory(f"{store}/empty") == []
    write(f"{store}/a/b[1].txt", "één\n")
    assert write(f"{store}/a/b[1].txt", "two\n", "a") == 10
    gfile.Copy(f"{store}/a/b[1].txt", f"{store}/a/deep/c.txt")
    gfile.Rename(f"{store}/a", f"{store}/z")
    assert gfile.Glob(f"{store}/*/*.txt") == [f"{store}/z/b[1].txt"]
    assert list(gfile.Walk(f"{store}/z")) == [
        (f"{store}/z", ["deep"], ["b[1].txt"]),
        (f"{store}/z/deep", [], ["c.txt"]),
    ]
    assert gfile.GFile(f"{store}/z/deep/c.txt").readlines() == ["één\n", "two\n"]
    gfile.Rename(f"{store}/z/deep/c.txt", tmp_path / "c")
    assert gfile.Stat(f"{store}/z/b[1].txt").length == (tmp_path / "c").stat().st_size == 10
    with pytest.raises(tf.errors.AlreadyExistsError):
        gfile.Copy(tmp_path / "c", f"{store}/z/b[1].txt")
    gfile.DeleteRecursively(f"{store}/z")
    assert gfile.ListDirectory(store) == ["empty"]
    for use in (gfile.Remove, gfile.Stat, gfile.ListDirectory, lambda x: gfile.GFile(x).read()):
        with pytest.raises(tf.errors.NotFoundError, match=f"{store}/z"):
            use(f"{store}/z")


@pytest.mark.parametrize("settings", [{}, {"sharded": True}, {"write_version": 1}], ids=str)
def test_checkpoints(store, session, settings):
    saver, (v,) = tf.train.Saver(max_to_keep=2, **settings), tf.global_variables()
    for value, step in enumerate([1, 2, 3, 3]):
        v.load(value, session)
        saver.save(session, f"{store}/run/m", step)
    parts = [""] if "write_version" in settings else [".data-00000-of-00001", ".index"]
    kept = [f"m-{step}{part}" for step in (2, 3) for part in [*parts, ".meta"]]
    assert gfile.ListDirectory(f"{store}/run") == ["checkpoint", *kept]
    assert tf.train.latest_checkpoint(f"{store}/run") == f"{store}/run/m-3"
    assert tf.train.load_variable(f"{store}/run", "v") == 3
    saver.restore(session, f"{store}/run/m-2")
    assert session.run(v) == 1
    for name, value in [("", 3), ("/checkpoint", 3), ("/m-2", 1), ("/m-2.meta", 1)]:
        assert tf.load(f"{store}/run{name}").run("v") == {"v": value}
    with tf.Graph().as_default(), tf.Session() as other:
        tf.train.import_meta_graph(f"{store}/run/m-3.meta").restore(other, f"{store}/run/m-3")
        assert other.run("v:0") == 3


def test_only_the_current_checkpoint_is_downloaded(store, session):
    saver = tf.train.Saver()
    for step in (1, 10):
        saver.save(session, f"{store}/run/m", step)
    assert {x.split(".")[0] for x in os.listdir(local_copy(f"{store}/run"))} == {
        "checkpoint",
        "m-10",
    }


def test_monitored_training_resumes(store):
    for expected in (1, 2):
        with tf.Graph().as_default():
            step = tf.assign_add(tf.train.get_or_create_global_step(), 1)
            tf.summary.scalar("cost", 1.0)
            with tf.train.MonitoredTrainingSession(checkpoint_dir=f"{store}/run") as session:
                assert session.run(step) == expected
    tf.summary.FileWriterCache.clear()
    files = gfile.Glob(f"{store}/run/*tfevents*")
    events = [event for file in files for event in tf.train.summary_iterator(file)]
    assert "cost" in [value.tag for event in events for value in event.summary.value]


def test_graphs_and_saved_models(store, session):
    write(f"{store}/words.txt", "one")
    asset = tf.constant(f"{store}/words.txt")
    tf.add_to_collection(tf.GraphKeys.ASSET_FILEPATHS, asset)
    x = tf.placeholder(tf.float32, name="x")
    tf.saved_model.simple_save(session, f"{store}/m", {"x": x}, {"y": x * tf.global_variables()[0]})
    assert gfile.ListDirectory(f"{store}/m/assets") == ["words.txt"]
    assert tf.saved_model.contains_saved_model(f"{store}/m")
    assert tf.load(f"{store}/m").run(feeds={"x": 3}) == {"y": 6}
    with tf.Graph().as_default(), tf.Session() as other:
        tf.saved_model.load(other, ["serve"], f"{store}/m")
        assert other.run("v:0") == 2
    tf.save_graph(session.graph, f"{store}/g.pbtxt.gz")
    assert tf.load_graph(f"{store}/g.pbtxt.gz").as_graph_def() == session.graph.as_graph_def()


def test_records_and_file_ops(store, session):
    with tf.io.TFRecordWriter(f"{store}/r", "GZIP") as writer:
        writer.write(f"{store}/said")
    session.run(tf.write_file(f"{store}/said", "hello"))
    dataset = tf.data.TFRecordDataset(tf.matching_files(f"{store}/r*"), "GZIP").map(tf.read_file)
    iterator = dataset.make_initializable_iterator()
    session.run(iterator.initializer)
    assert session.run(iterator.get_next()) == b"hello"


def test_the_processes_of_one_machine_take_turns_in_a_store(tmp_path):
    code = """import os, sys, time
from dfgraph_proto.turns import taking_turns
for _ in range(100):
    with taking_turns("save", "memory://bucket/model", print):
        os.mkdir(sys.argv[1]); time.sleep(0.005); os.rmdir(sys.argv[1])"""
    command = [sys.executable, "-c", code, tmp_path / "busy"]
    savers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait() for each in savers] == [0, 0]


def test_flush_reaches_the_store(store):
    with gfile.GFile(f"{store}/a", "w") as text, tf.io.TFRecordWriter(f"{store}/b") as records:
        for each in (text, records):
            each.write("one")
            each.flush()
        assert gfile.GFile(f"{store}/a").read() == "one"
        assert list(tf.io.tf_record_iterator(f"{store}/b")) == [b"one"]


def test_files_that_are_never_closed_are_uploaded(s3):
    code = f"""import dfgraph as tf
a = tf.gfile.GFile("{s3}/a", "w"); a.write("one")
b = tf.io.TFRecordWriter("{s3}/b", "GZIP"); b.write("two")"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert gfile.GFile(f"{s3}/a").read() == "one"
    assert list(tf.io.tf_record_iterator(f"{s3}/b", "GZIP")) == [b"two"]


def test_a_store_that_is_down_is_not_taken_for_an_empty_one(metered, session):
    saver = tf.train.Saver(max_to_keep=1)
    saved = saver.save(session, f"{metered.url}/m", 1)
    metered.outage = lambda: 1 / 0
    uses = tf.train.latest_checkpoint, gfile.Exists, lambda x: saver.save(session, f"{x}/m", 2)
    for use in uses:
        with pytest.raises(tf.errors.OpError, match=metered.url):
            use(metered.url)
    metered.outage = None
    assert tf.train.latest_checkpoint(metered.url) == saved


def test_a_missing_driver_is_named(monkeypatch):
    def missing(scheme):
        raise ImportError

    monkeypatch.setattr(fsspec, "get_filesystem_class", missing)
    with pytest.raises(tf.errors.UnimplementedError, match="pip install gcsfs"):
        gfile.Exists("gs://bucket/a")


@pytest.mark.parametrize(
    "url", ["simplecache::memory://b/a", "zip://a::memory://b/a", "filecache://a", "reference://a"]
)
def test_wrapping_protocols_are_refused(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tf.errors.UnimplementedError, match="not supported"):
        gfile.MakeDirs(url)
    assert os.listdir() == []


def test_commands(store, session):
    tf.constant(3, name="a")
    tf.train.Saver().save(session, f"{store}/run/m")
    with tf.summary.FileWriter(f"{store}/logs") as writer:
        writer.add_scalar("cost", 0.5, 1)
    for line in [
        "info @/run",
        "export @/run/m.meta -o @/g.pbtxt",
        "diff @/g.pbtxt @/g.pbtxt",
        "optimize @/run --outputs a -o @/frozen.pb",
        "run @/frozen.pb --fetch a -o @/out/a.npy",
        "events merge @/logs -o @/merged",
        "events export @/merged -o @/cost.csv",
    ]:
        done = CliRunner().invoke(main, line.replace("@", store).split())
        assert done.exit_code == 0, (line, done.output)
    assert np.load(gfile.GFile(f"{store}/out/a.npy", "rb")) == 3
    assert "0.5" in gfile.GFile(f"{store}/cost.csv").read()
