"""Which device each node runs on, and what is copied between devices."""

import subprocess
import sys

import numpy as np
import pytest
from dfgraph.gpu import settings

import dfgraph as tf
from dfgraph.core.building import apply_op

X = np.arange(6, dtype=np.float32).reshape(2, 3)
SOFT = tf.ConfigProto(allow_soft_placement=True)


@pytest.fixture
def placement(capsys):
    """Run fetches; return their values and the logged device of each node."""

    def run(fetches, feeds=None, **config):
        session = tf.Session(config=tf.ConfigProto(log_device_placement=True, **config))
        values = session.run(fetches, feeds)
        lines = capsys.readouterr().out.splitlines()
        return values, {line.split(":")[0]: line.rpartition("device:")[2] for line in lines}

    return run


@pytest.fixture
def two_gpus(torch, monkeypatch):
    monkeypatch.setattr(settings, "emulated_gpus", 2)


def test_without_pytorch_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with tf.device("/gpu:0"):
        y = tf.exp([0.0], name="y")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r'(?s)pip install "\.\[gpu\]".*\'y\''):
        tf.Session().run(y)
    assert tf.Session(config=SOFT).run(y) == [1]
    assert [each.device_type for each in tf.Session().list_devices()] == ["CPU"]


def test_a_run_on_the_cpu_does_not_import_pytorch():
    program = (
        "import sys, dfgraph as tf; tf.gpu.settings.allow_tf32 = True\n"
        "with tf.device('/cpu:0'): tf.Session().run(tf.exp([1.0]))\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_devices_are_listed_as_the_config_allows(two_gpus):
    def names(**config):
        devices = tf.Session(config=tf.ConfigProto(**config)).list_devices()
        return [each.name.rpartition("device:")[2] for each in devices]

    assert names() == ["CPU:0", "GPU:0", "GPU:1"]
    assert names(device_count={"GPU": 1}) == ["CPU:0", "GPU:0"]
    assert names(device_count={"GPU": 0}) == ["CPU:0"]
    assert names(gpu_options={"visible_device_list": "1"}) == ["CPU:0", "GPU:0"]
    with pytest.raises(ValueError, match="visible_device_list"):
        names(gpu_options={"visible_device_list": "2"})


def test_a_missing_gpu_needs_soft_placement(two_gpus, placement):
    with tf.device("/gpu:2"):
        y = tf.exp(X, name="y")
    with pytest.raises(tf.errors.InvalidArgumentError, match="GPU:2 was asked for"):
        tf.Session().run(y)
    assert placement(y, allow_soft_placement=True)[1]["y"] == "GPU:0"
    assert placement(y, allow_soft_placement=True, device_count={"GPU": 0})[1]["y"] == "CPU:0"


def test_an_op_without_a_device_kernel_needs_soft_placement(gpu, placement):
    with tf.device("/gpu:0"):
        y = tf.negative(tf.matrix_inverse(tf.eye(2) * 2, name="inverse"), name="y")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)no GPU kernel.*'inverse'"):
        tf.Session().run(y)
    value, devices = placement(y, allow_soft_placement=True)
    np.testing.assert_allclose(value, -np.eye(2) / 2)
    assert (devices["inverse"], devices["y"]) == ("CPU:0", "GPU:0")


def test_the_log_says_where_nodes_really_run(gpu, placement):
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, [None, 3])
        y = tf.matmul(x, tf.constant(X.T, name="w"), name="y")
        size = tf.multiply(tf.shape(y)[0], 2, name="size")
        noise = tf.random_uniform([size], name="noise")
    follower = tf.add(tf.reshape(y, [size]), noise, name="follower")
    with tf.device("/cpu:0"):
        last = tf.exp(follower, name="last")
    _, devices = placement(last, {x: X})
    assert {devices[name] for name in ("w", "y", "follower")} == {"GPU:0"}
    assert {devices[name] for name in ("size", "noise/RandomUniform", "last")} == {"CPU:0"}


def test_towers_on_two_gpus_share_a_variable_on_the_host(two_gpus, placement):
    with tf.device("/cpu:0"):
        w = tf.Variable(X)
    towers = []
    for index in range(2):
        with tf.device(f"/gpu:{index}"):
            towers.append(tf.multiply(w.initialized_value(), index + 1.0, name=f"tower{index}"))
    value, devices = placement(tf.add_n(towers, name="sum"))
    np.testing.assert_array_equal(value, 3 * X)
    assert [devices[name] for name in ("tower0", "tower1", "sum")] == ["GPU:0", "GPU:1", "GPU:0"]


def test_plans_share_the_device_copy_of_a_constant(traffic):
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, [1, 2])
        y = tf.matmul(x, X)
    session = tf.Session()
    for fetch in (y, y, -y):
        session.run(fetch, {x: [[1, 2]]})
    assert traffic == [("up", (2, 3))] + [("up", (1, 2)), ("down", (1, 3))] * 3


def test_a_loop_copies_nothing_between_iterations(traffic):
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, [3])
        _, y = tf.while_loop(lambda i, _: i < 5, lambda i, y: (i + 1, y + x), [0, x])
    np.testing.assert_array_equal(tf.Session().run(y, {x: X[0]}), 6 * X[0])
    assert traffic == [("up", (3,)), ("down", (3,))]


@pytest.mark.parametrize("count", [1, 3])
def test_a_frozen_case_takes_one_branch_on_the_device(gpu, placement, count):
    x, index = tf.placeholder(tf.float32, X.shape), tf.placeholder(tf.int32, [])
    with tf.device("/gpu:0"):
        ways = apply_op("_SwitchN", -x, index, num_outs=count, name="case").outputs
        y, _ = tf.raw_ops.Merge(inputs=[way + number for number, way in enumerate(ways)])
    for number in range(count):
        value, devices = placement(y, {x: X, index: number})
        np.testing.assert_array_equal(value, number - X)
        assert devices["case"] == "GPU:0"


def test_feeds_and_results_share_no_memory_with_the_device(gpu):
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, [2, 3])
        v = tf.Variable(x)
    session, fed = tf.Session(), X.copy()
    session.run(v.initializer, {x: fed})
    fed[:] = session.run(v)[:] = -1
    np.testing.assert_array_equal(session.run(v), X)


@pytest.mark.parametrize("use_resource", [False, True])
def test_host_ops_read_and_change_a_variable_on_the_device(traffic, tmp_path, use_resource):
    with tf.device("/gpu:0"):
        v = tf.Variable(X, use_resource=use_resource)
    double, saver = tf.assign_add(v, v), tf.train.Saver()
    session = tf.Session(config=SOFT)
    with pytest.raises(tf.errors.FailedPreconditionError):
        session.run(v)
    session.run(v.initializer)
    traffic.clear()
    session.run(double.op)
    assert traffic == []
    path = saver.save(session, str(tmp_path / "model"))
    session.run(tf.scatter_nd_update(v, [[0, 0]], [7.0]))
    assert session.run(double)[0].tolist() == [14, 4, 8]
    saver.restore(session, path)
    np.testing.assert_array_equal(session.run(double), 4 * X)


@pytest.mark.parametrize(("holder", "reader"), [("/gpu:0", "/cpu:0"), ("/cpu:0", "/gpu:0")])
def test_a_reader_on_another_device_sees_the_update_that_it_waits_for(gpu, holder, reader):
    with tf.device(holder):
        v = tf.Variable([1.0])
    with tf.device(reader):
        before = v * 1.0
        with tf.control_dependencies([tf.assign(v, [2.0])]):
            after = v * 1.0
    session = tf.Session()
    session.run(v.initializer)
    assert session.run([before, after]) == [[1], [2]]


def test_errors_on_the_device_name_the_node(gpu):
    with tf.device("/gpu:0"):
        x, rows = tf.placeholder(tf.float32), tf.placeholder(tf.int32)
        product, taken = tf.matmul(x, x, name="product"), tf.gather(x, rows, name="taken")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'product'.*\[2,3\], \[2,3\]"):
        tf.Session().run(product, {x: X})
    with pytest.raises(tf.errors.InvalidArgumentError, match="'taken'"):
        tf.Session().run(taken, {x: X, rows: [2]})
