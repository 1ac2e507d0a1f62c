"""`dfg run --each` and `Model.map`, on the processes that they start themselves."""

import os
from pathlib import Path

import numpy as np

import dfgraph as tf
from tests.cluster.helpers import needs_dask


@needs_dask
def test_a_rerun_does_only_what_is_missing(dfg, model):
    np.save("a.npy", [[1, 2]])
    np.save("b.npy", [1, 2, 3])
    Path("out").mkdir()
    Path("c.npy").touch()
    Path("out/c.npz").touch()
    result = dfg("run model.pb --each x=*.npy -o out", code=None)
    assert result.exit_code == 1
    assert "b.npy: Cannot feed value of shape (3,)" in result.stderr
    assert sorted(os.listdir("out")) == ["a.npz", "c.npz"]
    with np.load("out/a.npz") as saved:
        assert saved["y"].tolist() == [[3, 5]]
    Path("b.npy").unlink()
    assert "Saved 0 results; 2 were there." in dfg("run model.pb --each x=*.npy -o out").stderr


def test_mistakes_are_found_before_any_worker_starts(dfg, model):
    np.save("a.npy", [[1, 2]])
    assert "needs -o" in dfg("run model.pb --each x=*.npy", code=2).stderr
    assert "needs --each" in dfg("run model.pb --cluster 127.0.0.1:0", code=2).stderr
    assert "cpu:3" in dfg("run model.pb --each x=*.npy -o out --device cpu:3", code=1).stderr
    assert "'z'" in dfg("run model.pb --each z=*.npy -o out", code=1).stderr


@needs_dask
def test_a_model_maps_over_inputs(model):
    np.testing.assert_equal(tf.load("model.pb").map([[[1, 2]]]), [{"y": [[3, 5]]}])
