"""A real process that is killed, or can write no more, while it saves."""

import os
import subprocess
import sys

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
    if event in ("os.rename", "os.link", "os.remove") and not next(changes):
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


# The new data is in place by the sixth change, and the new index by the eighth.
@pytest.mark.parametrize(("changes", "value"), [(2, 1), (6, 1), (8, 2)])
def test_a_killed_save_leaves_a_whole_checkpoint(changes, value):
    command = [sys.executable, "-c", TRAINING + STOPPING, str(changes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        said = process.stdout.readline()
        process.kill()
    assert said.strip() == b"stopped"
    assert saved_value() == value


@pytest.mark.parametrize("step", [0, 2])
def test_a_save_that_runs_out_of_room_says_so_and_loses_nothing(step):
    pytest.importorskip("resource", reason="capping the size of files needs POSIX's `resource`")
    command = [sys.executable, "-c", TRAINING + FILLING, str(step)]
    assert "File too large" in subprocess.check_output(command, text=True)
    assert saved_value() == 1
    assert not [name for name in os.listdir("run") if name.endswith(".tmp") or "m-2" in name]
