"""Machines that save to one folder. A process with a temporary folder of its own plays each."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import psutil
import pytest

import dfgraph as tf
from dfgraph_proto import leases, turns

SAVING = """
import os, sys
import numpy as np
from dfgraph_proto import locks, turns, types
from dfgraph_proto.checkpoints import Saved, open_checkpoint, write_bundle
folder, value = sys.argv[1], int(sys.argv[2])
turns.is_shared, locks._lock = (lambda folder: True), (lambda descriptor, wait: True)
for _ in range(3):
    with turns.taking_turns("save", f"{folder}/m"):
        os.mkdir("../busy")
        write_bundle(f"{folder}/m", [Saved("v", types.DT_INT64, np.full(9, value), None)])
        os.rmdir("../busy")
"""
HOLDING = """
import sys
from dfgraph_proto import leases, turns
turns.is_shared, leases._RENEWAL_SECONDS = (lambda folder: True), 0.02
with turns.taking_turns("save", f"{sys.argv[1]}/theirs"):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=["drive", "s3"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "s3":
        return f"{request.getfixturevalue('s3')}/run"
    monkeypatch.setattr(turns, "is_shared", lambda folder: True)
    (tmp_path / "run").mkdir()
    return str(tmp_path / "run")


def machine(home, *arguments):
    home.mkdir()
    command, pipe = [sys.executable, "-c", *arguments], subprocess.PIPE
    settings = os.environ | {"TMPDIR": str(home)}
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=home, env=settings)


def take_a_turn(folder):
    tidied = []
    with turns.taking_turns("save", f"{folder}/ours", tidied.append):
        pass
    return set(map(os.path.basename, tidied))


def test_overlapping_saves_leave_one_whole_checkpoint(folder, tmp_path):
    savers = [machine(tmp_path / value, SAVING, folder, value) for value in "123"]
    for each in savers:
        each.communicate()
    assert [each.returncode for each in savers] == [0, 0, 0]
    assert set(tf.train.load_variable(f"{folder}/m", "v")) in ({1}, {2}, {3})
    assert len(tf.gfile.ListDirectory(folder)) == 2


def test_a_live_machine_is_waited_for_and_a_dead_one_is_not(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "_EXPIRY_SECONDS", 1.5)
    with ThreadPoolExecutor(1) as pool, machine(tmp_path / "other", HOLDING, folder) as other:
        other.stdout.readline()
        waiting = pool.submit(take_a_turn, folder)
        assert not wait([waiting], timeout=2).done
        other.kill()
        assert waiting.result() == {"theirs", "ours"}
    assert tf.gfile.Glob(f"{folder}/.*") == []


def test_a_process_that_died_on_this_machine_is_not_waited_for(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "time", SimpleNamespace(monotonic=None, sleep=None))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "here"))
    with machine(tmp_path / "here", HOLDING, folder) as other:
        other.stdout.readline()
        other.kill()
    assert take_a_turn(folder) == {"theirs", "ours"}


def test_a_machine_that_lost_its_turn_says_so(folder):
    with pytest.raises(OSError, match="took over"), turns.taking_turns("save", f"{folder}/m"):
        (lease,) = tf.gfile.Glob(f"{folder}/.*.lease")
        tf.gfile.Remove(lease)


@pytest.mark.skipif(sys.platform == "win32", reason="its network drives have locks")
def test_only_a_disk_of_a_known_kind_is_local(monkeypatch):
    kinds = {"/": "ext4", "/data": "nfs4", "/data/cache": "tmpfs", "/mnt/b": "fuse.gcsfuse"}
    mounts = [SimpleNamespace(mountpoint=path, fstype=kind) for path, kind in kinds.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    folders = "/database", "/data", "/data/run", "/data/cache/run", "/mnt/b/run"
    assert list(map(turns.is_shared.__wrapped__, folders)) == [False, True, True, False, True]
