"""`dfg run --each` and `Model.map`, on the processes that they start themselves."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from tests.cluster.helpers import PATIENCE, needs_dask, wait_until


@needs_dask
def test_a_rerun_does_only_what_is_missing(dfg, model):
    np.save("a.npy", [[1, 2]])
    np.save("b.npy", [1, 2, 3])
    result = dfg("run model.pb --each x=*.npy -o out", code=None)
    assert result.exit_code == 1
    assert "b.npy: Cannot feed value of shape (3,)" in result.stderr
    assert sorted(os.listdir("out")) == ["a.npz"]
    with np.load("out/a.npz") as saved:
        assert saved["y"].tolist() == [[3, 5]]
    Path("b.npy").unlink()
    assert "Saved 0 results, and kept 1" in dfg("run model.pb --each x=*.npy -o out").stderr


def test_mistakes_are_found_before_any_worker_starts(dfg, model):
    np.save("a.npy", [[1, 2]])
    assert "needs -o" in dfg("run model.pb --each x=*.npy", code=2).stderr
    assert "needs --each" in dfg("run model.pb --cluster 127.0.0.1:0", code=2).stderr
    assert "cpu:3" in dfg("run model.pb --each x=*.npy -o out --device cpu:3", code=1).stderr
    assert "'z'" in dfg("run model.pb --each z=*.npy -o out", code=1).stderr


@needs_dask
def test_a_model_maps_over_inputs(model):
    np.testing.assert_equal(tf.load("model.pb").map([[[1, 2]]]), [{"y": [[3, 5]]}])


def test_map_refuses_a_model_whose_file_was_replaced(model, echo):
    loaded = tf.load("model.pb")
    echo(tf.float32)
    os.replace("echo.pb", "model.pb")
    with pytest.raises(ValueError, match="has changed since it was loaded"):
        loaded.map([[[1, 2]]])


@needs_dask
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGHUP")
def test_a_job_that_is_told_to_end_leaves_only_whole_results(model, tmp_path):
    import psutil

    for number in range(1000):
        np.save(f"{number}.npy", [[number, 0]])
    with subprocess.Popen(
        [sys.executable, "-m", "dfgraph_cli", "run", "model.pb", "--each=x=*.npy", "-o", "out"],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as job:
        wait_until(lambda: job.poll() is not None or list(tmp_path.glob("out/*.npz")))
        children = psutil.Process(job.pid).children()
        job.send_signal(signal.SIGHUP)
        assert job.wait(PATIENCE) == 1
    wait_until(lambda: not any(x.is_running() and x.status() != "zombie" for x in children))
    assert not list(tmp_path.glob("dfgraph-*"))
    assert {path.suffix for path in Path("out").iterdir()} == {".npz"}
