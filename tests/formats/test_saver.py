import errno
import itertools
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.building import apply, apply_op
from dfgraph.ops.lookup.tables import MutableHashTable

pytestmark = pytest.mark.usefixtures("here")
V1 = tf.train.SaverDef.V1


def started():
    session = tf.Session()
    session.run(tf.global_variables_initializer())
    return session


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    ("options", "op_type"),
    [
        ({}, "SaveV2"),
        ({"restore_sequentially": True}, "RestoreV2"),
        ({"sharded": True}, "MergeV2Checkpoints"),
        ({"write_version": V1}, "SaveSlices"),
        ({"write_version": V1, "sharded": True}, "ShardedFilespec"),
    ],
)
def test_restores_what_it_saved(options, op_type, use_resource):
    with tf.device("/cpu:0"):
        w = tf.Variable([[1.0, 2.0]], name="w", use_resource=use_resource)
    word = tf.Variable("hello", name="word", use_resource=use_resource)
    saver = tf.train.Saver(**options)
    assert op_type in {each.type for each in w.graph.get_operations()}
    session = started()
    for _ in range(2):
        session.run(w.assign_add([[1, 1]]))
        path = saver.save(session, "run/m", global_step=7)
    assert path == tf.train.latest_checkpoint("run")
    assert not [name for name in os.listdir("run") if "temp" in name or "tmp" in name]
    with tf.Session() as session:
        saver.restore(session, path)
        assert session.run(w).tolist() == [[3, 4]]
        assert session.run(word) == b"hello"


def test_the_oldest_ops():
    session = tf.Session()
    name = apply("ShardedFilename", "old", 0, 1)
    session.run(apply_op("Save", name, ["v"], [tf.constant([1, 2, 3])]))
    whole = apply("Restore", "old-?????-of-00001", "v", dt=tf.int32)
    part = apply("RestoreSlice", name, "v", "3 1,2", dt=tf.int32)
    assert part.shape == [2]
    assert [each.tolist() for each in session.run([whole, part])] == [[1, 2, 3], [2, 3]]


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    ("name", "value", "error", "said"),
    [
        ("weight", [0.0, 0.0], tf.errors.NotFoundError, "Did you mean 'weights'"),
        ("weights", [0.0], tf.errors.InvalidArgumentError, "shape"),
        ("weights", [0, 0], tf.errors.InvalidArgumentError, "float32 in the checkpoint"),
    ],
)
def test_a_mismatch_is_explained(name, value, error, said, use_resource):
    tf.Variable([1.0, 2.0], name="weights")
    path = tf.train.Saver().save(started(), "m")
    saver = tf.train.Saver({name: tf.Variable(value, use_resource=use_resource)})
    with pytest.raises(error, match=said):
        saver.restore(tf.Session(), path)


def test_reshape_and_rename():
    tf.Variable([1, 2], name="row")
    path = tf.train.Saver().save(started(), Path("m"))
    column, session = tf.Variable([[0], [0]]), tf.Session()
    tf.train.Saver({"row": column}, reshape=True).restore(session, path)
    assert session.run(column).tolist() == [[1], [2]]


def test_bad_arguments():
    with pytest.raises(ValueError, match="No variables"):
        tf.train.Saver()
    assert tf.train.Saver(allow_empty=True).save(tf.Session(), "m", write_meta_graph=False) is None
    v = tf.Variable(1)
    with pytest.raises(TypeError, match="not a Variable"):
        tf.train.Saver([v + 1])
    with pytest.raises(ValueError, match="two names"):
        tf.train.Saver({"a": v, "b": v})
    with pytest.raises(ValueError, match="collides"):
        tf.train.Saver().save(started(), "checkpoint")
    with pytest.raises(ValueError, match="not a valid checkpoint"):
        tf.train.Saver().restore(tf.Session(), "absent")
    with pytest.raises(tf.errors.FailedPreconditionError):
        tf.train.Saver().save(tf.Session(), "m")
    assert os.listdir() == []


def test_damage_is_data_loss():
    tf.Variable([1.0, 2.0])
    saver = tf.train.Saver()
    path = saver.save(started(), "m")
    Path("m.data-00000-of-00001").write_bytes(bytes(8))
    with pytest.raises(tf.errors.DataLossError, match="checksum"):
        saver.restore(tf.Session(), path)


def test_old_checkpoints_go_but_for_one_every_few_hours(monkeypatch):
    tf.Variable(1)
    monkeypatch.setattr(time, "time", lambda: 0)
    saver = tf.train.Saver(max_to_keep=2, keep_checkpoint_every_n_hours=2.5, pad_step_number=True)
    session = started()
    for hour in range(1, 8):
        monkeypatch.setattr(time, "time", lambda hour=hour: hour * 3600)
        saver.save(session, "m", np.int64(hour))
    assert {name[:10] for name in os.listdir()} == {"checkpoint", *(f"m-{n:08}" for n in (3, 6, 7))}
    listed = tf.train.get_checkpoint_state("").all_model_checkpoint_paths
    assert listed == saver.last_checkpoints == ["m-00000006", "m-00000007"]
    later = tf.train.Saver(max_to_keep=1, keep_checkpoint_every_n_hours=1e9)
    later.recover_last_checkpoints([*listed, "gone"])
    later.save(session, "m", 8)
    assert not any(map(tf.train.checkpoint_exists, listed))


def test_two_spellings_of_a_path_are_one_checkpoint():
    tf.Variable(1)
    saver, session = tf.train.Saver(max_to_keep=1), started()
    saver.save(session, "m")
    assert tf.train.checkpoint_exists(saver.save(session, "./m"))


@pytest.mark.parametrize("relative", [False, True])
def test_a_folder_can_be_moved(here, relative):
    tf.Variable([5], name="v")
    tf.train.Saver(save_relative_paths=relative).save(started(), here / "old/m")
    assert (str(here) in Path("old/checkpoint").read_text()) != relative
    shutil.move("old", "new")
    assert tf.train.latest_checkpoint("new") == os.path.join("new", "m")
    assert tf.train.list_variables("new") == [("v", [1])]
    assert tf.train.load_variable("new", "v:0").tolist() == [5]


def test_the_list_of_checkpoints():
    assert tf.train.get_checkpoint_state(".") is None
    os.mkdir("run")
    tf.train.update_checkpoint_state("run", "run/b", ["run/a"])
    assert 'model_checkpoint_path: "b"' in Path("run/checkpoint").read_text()
    assert tf.train.latest_checkpoint("run") is None
    Path("run/checkpoint").write_text("nonsense")
    with pytest.warns(UserWarning, match="no list of checkpoints"):
        assert tf.train.get_checkpoint_state("run") is None


@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("step", [None, 2])
def test_a_save_cut_short_anywhere_leaves_a_whole_checkpoint(monkeypatch, sharded, step):
    """A kill leaves the folder as it is between two changes, so each such state is checked."""
    variables = [tf.Variable(1, name=name) for name in "ab"]
    saver, session = tf.train.Saver(max_to_keep=1, sharded=sharded), started()
    saver.save(session, "m")
    session.run([each.assign(2) for each in variables])
    states = []

    def watched(change):
        def look_first(*args, **kwargs):
            states.append([tf.train.load_variable(".", name) for name in "ab"])
            return change(*args, **kwargs)

        return look_first

    for name in ("replace", "remove", "unlink", "link"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    saver.save(session, "m", step)
    assert [state for state, _ in itertools.groupby(states)] == [[1, 1], [2, 2]]
    assert len(os.listdir()) == 4


def test_a_full_disk_without_hard_links_loses_nothing(monkeypatch):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    v = tf.Variable(1, name="v")
    saver, session = tf.train.Saver(), started()
    saver.save(session, "m")
    session.run(v.assign(2))
    monkeypatch.setattr(os, "link", full)
    with monkeypatch.context() as disk:
        disk.setattr("dfgraph_proto.checkpoints.bundle.encode_shape", full)
        with pytest.raises(tf.errors.ResourceExhaustedError):
            saver.save(session, "m")
    assert tf.train.load_variable(".", "v") == 1
    saver.save(session, "m")
    assert tf.train.load_variable(".", "v") == 2
    assert len(os.listdir()) == 4


def test_init_from_checkpoint():
    tf.Variable([1.0], name="old/w")
    tf.Variable(2, name="count")
    tf.train.Saver().save(started(), "m")
    with tf.Graph().as_default():
        w, n = tf.Variable([0.0], name="new/w"), tf.Variable(0, use_resource=True)
        with pytest.raises(ValueError, match="doesn't match"):
            tf.train.init_from_checkpoint(".", {"count": w})
        tf.train.init_from_checkpoint(".", {"old/": "new/", "count": n})
        assert started().run([w[0], n]) == [1, 2]


def test_a_mutable_table_is_saved():
    table = MutableHashTable(tf.string, tf.int64, -1)
    saver, session = tf.train.Saver(), tf.Session()
    session.run(table.insert(["a"], [7]))
    saver.save(session, "m")
    saver.restore(session := tf.Session(), "m")
    assert session.run(table.lookup(tf.constant(["a", "b"]))).tolist() == [7, -1]
