"""What needs no Dask: cluster descriptions, device rules and accumulators."""

import subprocess
import sys

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.ops.queues.accumulators import ConditionalAccumulator, SparseConditionalAccumulator

JOBS = {"ps": ["a:1", "b:1"], "worker": {2: "c:1"}}


def test_a_cluster_spec_keeps_dense_and_sparse_jobs():
    cluster = tf.train.ClusterSpec(JOBS)
    assert cluster.jobs == ["ps", "worker"]
    assert cluster.as_dict() == JOBS
    assert cluster.job_tasks("worker") == [None, None, "c:1"]
    assert (cluster.num_tasks("worker"), cluster.task_address("ps", 1)) == (1, "b:1")
    assert cluster == tf.train.ClusterSpec(cluster.as_cluster_def())
    with pytest.raises(ValueError, match="No task with index 0"):
        cluster.task_address("worker", 0)
    with pytest.raises(TypeError, match="list or dict of strings"):
        tf.train.ClusterSpec({"ps": "a:1"})


def test_a_server_must_know_which_task_it_is():
    with pytest.raises(ValueError, match="job_name"):
        tf.train.Server(JOBS, start=False)
    with pytest.raises(ValueError, match="task_index"):
        tf.train.Server(JOBS, "ps", start=False)
    with pytest.raises(ValueError, match="No such job"):
        tf.train.Server(JOBS, "chief", 0, start=False)


def test_variables_are_dealt_out_and_their_updates_follow():
    with tf.device(tf.train.replica_device_setter(cluster=JOBS)):
        variables = [tf.Variable(1.0) for _ in range(3)]
        with tf.device("/cpu:0"):
            loss = tf.add_n(variables)
        optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
        optimizer.minimize(loss)
    devices = ["/job:ps/task:0", "/job:ps/task:1", "/job:ps/task:0"]
    assert [each.device for each in variables] == devices
    assert [optimizer.get_slot(each, "momentum").device for each in variables] == devices
    assert loss.device == "/job:worker/device:CPU:0"
    assert tf.train.replica_device_setter(cluster={"worker": ["a:1"]}) is None


def test_a_strategy_chooses_the_parameter_server():
    with tf.device(tf.train.replica_device_setter(9, ps_strategy=lambda op: len(op.name))):
        assert tf.Variable(1.0, name="four").device == "/job:ps/task:4"


def test_an_accumulator_averages_and_drops_stale_gradients():
    accumulator = ConditionalAccumulator(tf.float32, [2])
    with tf.Session() as session:
        session.run(accumulator.set_global_step(5))
        for gradient, step in (([1, 2], 5), ([90, 90], 4), ([3, 6], 6)):
            session.run(accumulator.apply_grad(gradient, step))
        assert session.run(accumulator.num_accumulated()) == 2
        assert session.run(accumulator.take_grad(1)).tolist() == [2, 4]
        session.run(accumulator.apply_grad([1, 1], 5))
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(accumulator.take_grad(1), options=tf.RunOptions(timeout_in_ms=1))
        assert {each.type for each in session.graph.get_operations()} >= {
            *("AccumulatorApplyGradient", "AccumulatorTakeGradient"),
            *("AccumulatorNumAccumulated", "AccumulatorSetGlobalStep"),
        }
        given = tf.placeholder(tf.float32)
        with pytest.raises(tf.errors.InvalidArgumentError, match="expected a gradient of shape"):
            session.run(accumulator.apply_grad(given, 9), {given: [1]})


@pytest.mark.parametrize(("reduction", "shared_row"), [("MEAN", 3), ("SUM", 6)])
def test_a_sparse_accumulator_reduces_row_by_row(reduction, shared_row):
    accumulator = SparseConditionalAccumulator(tf.float32, [4, 1], reduction_type=reduction)
    with tf.Session() as session:
        session.run(accumulator.apply_grad([0, 2], [[1], [2]]))
        session.run(accumulator.apply_grad([2], [[4]], [4, 1]))
        indices, values, shape = session.run(accumulator.take_grad(2))
    used = {each.type for each in session.graph.get_operations()}
    assert used >= {"SparseAccumulatorApplyGradient", "SparseAccumulatorTakeGradient"}
    assert (indices.tolist(), shape.tolist()) == ([0, 2], [4, 1])
    np.testing.assert_array_equal(values, [[1], [shared_row]])


def test_dask_loads_only_on_use_and_its_absence_is_explained():
    program = """
import sys
import dfgraph as tf
tf.train.ClusterSpec({}), tf.Session(), tf.Model
assert "distributed" not in sys.modules
sys.modules["distributed"] = None
for use in (tf.train.Server.create_local_server, lambda: tf.Session("tcp://127.0.0.1:0")):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert said.stdout.count('pip install ".[cluster]"') == 2, said.stderr
