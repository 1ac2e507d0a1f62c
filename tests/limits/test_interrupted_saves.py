"""A real process that is killed, or can write no more, while it saves."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import dfgraph as tf

TRAINING = """
import os, sys
import dfgraph as tf
v = tf.Variable(tf.ones([100_000]), name="v")
step, saver, session = v.assign_add(tf.ones_like(v)), tf.train.Saver(max_to_keep=1), tf.Session()
session.run(v.initializer)
saver.save(session, "run/m")
session.run(step)
"""
# It stops before a given change to the folder, where the test can kill it.
STOPPING = """
changes = iter(range(int(sys.argv[1]), -1, -1))
def stop(event, arguments):
    if event in ("os.rename", "os.link", "os.remove") and not next(changes, 1):
        print("stopped", flush=True)
        sys.stdin.read()
sys.addaudithook(stop)
saver.save(session, "run/m")
"""
FILLING = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
try:
    saver.save(session, "run/m", int(sys.argv[1]) or None)
except tf.errors.OpError as error:
    print(error)
"""


def saved_value():
    with tf.load("run") as model:
        (value,) = np.unique(model.run("v")["v"])
    return value


def save_here(name):
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(tf.Variable(3.0).initializer)
        tf.train.Saver().save(session, f"run/{name}")


def stopped_at(changes, script=TRAINING + STOPPING):
    command = [sys.executable, "-c", script, str(changes)]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline().strip() == b"stopped"
    return process


# The new data is in place by the sixth change, and the new index by the eighth.
@pytest.mark.parametrize(
    ("changes", "value", "sharded"), [(2, 1, False), (6, 1, False), (8, 2, False), (6, 1, True)]
)
def test_a_killed_save_leaves_a_whole_checkpoint(changes, value, sharded):
    training = TRAINING.replace("max_to_keep=1", f"sharded={sharded}")
    with stopped_at(changes, training + STOPPING) as process:
        process.kill()
    assert saved_value() == value
    save_here("next")
    names = sorted(re.sub(r"\.data-00000-of-.*", ".data", each) for each in os.listdir("run"))
    endings = ".data", ".index", ".meta"
    assert names == ["checkpoint", *(name + ending for name in ("m", "next") for ending in endings)]
    assert tf.train.load_variable("run/m", "v")[0] == value


@pytest.mark.skipif(os.name == "nt", reason="Windows renames a file only after its claim ends")
def test_a_save_waits_for_a_live_one_and_leaves_its_files_alone():
    with stopped_at(2) as process, ThreadPoolExecutor(1) as pool:
        before = set(os.listdir("run"))
        waiting = pool.submit(save_here, "m")
        tf.train.write_graph(tf.GraphDef(), "run", "graph")  # This clears leftovers too.
        assert not wait([waiting], timeout=0.3).done
        assert set(os.listdir("run")) == before | {"graph"}
        process.stdin.close()
        assert process.wait() == 0
        waiting.result()
    assert tf.train.load_variable("run", "Variable") == 3


@pytest.mark.parametrize("step", [0, 2])
def test_a_save_that_runs_out_of_room_says_so_and_loses_nothing(step):
    pytest.importorskip("resource", reason="capping the size of files needs POSIX's `resource`")
    command = [sys.executable, "-c", TRAINING + FILLING, str(step)]
    assert "File too large" in subprocess.check_output(command, text=True)
    assert saved_value() == 1
    assert not [name for name in os.listdir("run") if name.endswith(".tmp") or "m-2" in name]
