"""ONNX Runtime within a session: what it gets, weights that change, and the process around it."""

import gc
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import dfgraph as tf
from dfgraph.backends.onnx import backend, engine, running
from dfgraph.exporting import export_graph
from dfgraph.inspection.plans import plan_of
from dfgraph.runtime.regions import numpy_alone
from tests.backends.onnx.forcing import force_regions
from tests.ops.harness import floats
from tests.runtime.rewriting import assert_agrees, config, fed, normalized, random_network

pytestmark = pytest.mark.filterwarnings("error:.*NumPy r(an|uns)")


@pytest.fixture(autouse=True)
def built(monkeypatch):
    """The models that the engine has built. Each counts its runs."""
    monkeypatch.delenv("DFGRAPH_FAST", raising=False)
    models, build = [], engine.steady_session

    def spy(*arguments, keeps_memory=True):
        if not keeps_memory:  # Training shares these among all its plans.
            return build(*arguments, keeps_memory)
        models.append(Mock(wraps=build(*arguments)))
        return models[-1]

    monkeypatch.setattr(engine, "steady_session", spy)
    return models


def network(x, weight=tf.constant):
    """Just heavy enough on images of 32x32."""
    y = tf.nn.conv2d(x, weight(floats(3, 3, 32, 64) / 16), 1, "SAME")
    y = tf.nn.max_pool(tf.nn.relu6(normalized(y)), 2, 2, "SAME")
    return tf.matmul(tf.reduce_mean(y, [1, 2]), weight(floats(64, 5)))


def on_numpy(session, fetches, feeds):
    with numpy_alone():
        return session.run(fetches, feeds)


def assert_right(session, y, feeds):
    np.testing.assert_allclose(session.run(y, feeds), on_numpy(session, y, feeds), 1e-4, 1e-4)


def test_a_heavy_network_is_one_region_and_a_light_one_is_none():
    (x, feeds), (small, few) = fed(1, 32, 32, 32), fed(1, 8, 8, 32)
    plan = str(plan_of(y := network(x), feeds))
    assert [line for line in plan.splitlines()[1:-1] if "Const" not in line] == [
        line for line in plan.splitlines() if "by onnxruntime" in line
    ]
    assert plan.count("by onnxruntime") == 1
    assert "onnxruntime" not in str(plan_of(network(small), few))
    assert_agrees([y], feeds)


def test_numpy_runs_alone_on_request_and_without_the_engine(monkeypatch):
    x, feeds = fed(1, 32, 32, 32)
    with monkeypatch.context() as patch:
        patch.setenv("DFGRAPH_FAST", "never")
        assert "onnxruntime" not in str(plan_of(network(x), feeds))
    monkeypatch.setattr(engine, "onnxruntime", Mock(side_effect=ImportError))
    monkeypatch.setattr(backend, "loads", backend.loads.__wrapped__)
    assert "onnxruntime" not in str(plan_of(network(x), feeds))


def test_numpy_takes_over_a_region_that_the_engine_refuses(monkeypatch):
    monkeypatch.setattr(engine, "steady_session", broken := Mock(side_effect=engine.failures()[0]))
    x, feeds = fed(1, 32, 32, 32)
    with tf.Session() as session:
        y = network(x)
        for _ in range(2):
            np.testing.assert_allclose(session.run(y, feeds), on_numpy(session, y, feeds), 1e-4)
    assert broken.call_count == 1


def test_sizes_change_without_a_rebuild_and_the_same_feeds_give_the_same_bits(built):
    x = tf.placeholder(tf.float32, [None, None, None, 32])
    y, images = network(x), [floats(1, 32, 32, 32), floats(3, 7, 20, 32), floats(2, 1, 1, 32)]
    with tf.Session() as session:
        first = [session.run(y, {x: each}) for each in images]
        for image, result in [*zip(images, first, strict=True)] * 3:
            np.testing.assert_array_equal(session.run(y, {x: image}), result)
            np.testing.assert_allclose(result, on_numpy(session, y, {x: image}), 1e-4, 1e-4)
    assert [each.run.call_count for each in built] == [12]


@pytest.mark.parametrize("odd", [np.nan, np.inf, -np.inf, 3e38])
def test_odd_values_pass_through_fused_layers_as_they_do_alone(odd):
    x, feeds = fed(2, 32, 32, 32)
    feeds[x][0, 3, 3, 3] = odd
    with tf.Session() as session:
        assert_right(session, network(x), feeds)


def test_a_nan_that_arises_within_a_region_is_treated_as_on_numpy():
    x, feeds = fed(2, 32, 32, 32)
    feeds[x] = abs(feeds[x])
    feeds[x][0, 2, 2, 0] = -1
    with tf.Session() as session:
        assert_right(session, network(tf.sqrt(x)), feeds)


def test_a_layer_norm_far_from_zero_does_not_cancel(built):
    x, feeds = fed(2, 128, 256)
    feeds[x] += 1000
    y = x + tf.matmul(x, floats(256, 256) / 1e5)
    mean, variance = tf.nn.moments(y, [2], keep_dims=True)
    y = tf.nn.batch_normalization(y, mean, variance, floats(256), floats(256, seed=1), 1e-6)
    with tf.Session() as session:
        np.testing.assert_allclose(session.run(y, feeds), on_numpy(session, y, feeds), atol=5e-3)
    assert built


def test_empty_batches_and_images_and_a_wrong_depth():
    x = tf.placeholder(tf.float32, [None] * 4)
    y = network(x)
    with tf.Session() as session:
        assert session.run(y, {x: floats(0, 4, 4, 32)}).shape == (0, 5)
        assert np.isnan(session.run(y, {x: floats(1, 0, 4, 32)})).all()
        with pytest.raises(tf.errors.InvalidArgumentError, match="in node 'Conv2D'"):
            session.run(y, {x: floats(1, 4, 4, 5)})


@pytest.mark.parametrize("use_resource", [False, True])
def test_an_update_is_seen_at_once_and_training_builds_nothing(built, use_resource):
    x, feeds = fed(1, 32, 32, 32)
    y = network(x, lambda value: tf.Variable(value, use_resource=use_resource))
    train = tf.train.GradientDescentOptimizer(1e-4).minimize(tf.nn.l2_loss(y))
    assert "Region" not in str(plan_of(train, feeds))
    with tf.Session() as session:
        session.run(initialize := tf.global_variables_initializer())
        seen = [session.run(y, feeds)]
        for _ in range(4):
            session.run(train, feeds)
            assert_right(session, y, feeds)
            seen.append(session.run(y, feeds))
        assert len({each.tobytes() for each in seen}) == 5
        tf.global_variables()[1].load(np.zeros((64, 5)), session)
        assert not session.run(y, feeds).any()
        session.run(initialize)
        np.testing.assert_array_equal(session.run(y, feeds), seen[0])
    assert [each.run.call_count for each in built] == [2]


def test_a_fed_variable_is_no_weight():
    x, feeds = fed(1, 32, 32, 32)
    y, matrix = network(x, tf.Variable), floats(64, 5)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for _ in range(2):
            assert_right(session, y, feeds | {tf.global_variables()[1]: matrix})
            matrix *= 2


def test_results_are_the_callers_own():
    x, feeds = fed(1, 32, 32, 32)
    y = network(x)
    fetches = [y, y * 1, y + 0, x * 1 + 0, tf.zeros_like(y) + 1]
    with tf.Session() as session:
        first, kept = session.run(fetches, feeds), on_numpy(session, fetches, feeds)
        for result, want in zip(first, kept, strict=True):
            np.testing.assert_allclose(result, want, 1e-4, 1e-4)
            result.fill(99)
        for result, want in zip(session.run(fetches, feeds), kept, strict=True):
            np.testing.assert_allclose(result, want, 1e-4, 1e-4)


def test_many_plans_do_not_each_copy_the_weights(built):
    x, feeds = fed(1, 32, 32, 32)
    y = network(x)
    with tf.Session() as session:
        for step in range(running._MOST_COPIES + 3):
            assert_right(session, y + step, feeds)
    assert len(built) == running._MOST_COPIES


def test_the_models_of_closed_sessions_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(running, "_BYTES_PER_COLLECTION", 0)
    x, feeds = fed(1, 32, 32, 32)
    y = network(x)
    gc.disable()
    try:
        for _ in range(4):
            with tf.Session() as session:
                session.run(y, feeds)
        assert sum(y.op in each._sources for each in running._in_use) == 1
    finally:
        gc.enable()


def test_an_export_is_compared_with_numpy_and_not_with_the_engine_itself(built, tmp_path):
    x, _ = fed(1, 32, 32, 32)
    tf.save_graph(network(x).graph, tmp_path / "model.pb")
    export_graph(tmp_path / "model.pb", tmp_path / "model.onnx")
    assert not built


def test_a_result_beyond_the_limit_is_refused():
    x, feeds = fed(1, 4, 4, 8)
    y = tf.nn.conv2d(x, floats(3, 3, 8, 32), 1, [[0, 0], [2**20, 0], [2**20, 0], [0, 0]])
    with pytest.raises(tf.errors.OpError, match="tensor_bytes"):
        tf.Session().run(y, feeds)


def recurrent(x):
    return tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(128), x, dtype=tf.float32)[0]


def test_the_cell_of_a_recurrent_layer_is_a_region(built):
    x, feeds = fed(3, 7, 64, static=[None, None, 64])
    y = recurrent(x)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        assert_right(session, y, feeds)
    assert [each.run.call_count for each in built] == [7]


def test_the_constants_of_a_loop_do_not_part_its_body():
    (x, feeds), weights = fed(64, 256), tf.constant(floats(256, 256))
    y = tf.while_loop(lambda _: True, lambda y: tf.tanh(y @ weights * 0.5), [x])
    assert "Tanh(" not in str(plan_of(y, feeds))


def endless():
    x, feeds = fed(64, 256)
    weights = tf.constant(floats(256, 256))
    return tf.while_loop(lambda _: True, lambda y: tf.tanh(y @ weights), [x]), feeds


def test_a_timeout_ends_a_loop_of_regions(built):
    with tf.Session() as session, pytest.raises(tf.errors.DeadlineExceededError):
        session.run(*endless(), tf.RunOptions(timeout_in_ms=50))
    assert built[0].run.called


def test_ctrl_c_during_a_region_reaches_the_caller_and_the_session_goes_on(built):
    x, feeds = fed(1, 32, 32, 32)
    y = network(x)
    with tf.Session() as session:
        first = session.run(y, feeds)
        built[0].run.side_effect = lambda *_: signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            session.run(y, feeds)
        built[0].run.side_effect = None
        np.testing.assert_array_equal(session.run(y, feeds), first)


def test_threads_share_one_model(built):
    x, _ = fed(1, 32, 32, 32)
    y, start = network(x), threading.Barrier(4)

    def run(seed):
        start.wait(60)
        return session.run(y, {x: floats(1, 32, 32, 32, seed=seed)})

    with tf.Session(config=config(2)) as session, ThreadPoolExecutor(4) as pool:
        session.run(y, {x: floats(1, 32, 32, 32)})
        for seed, result in enumerate(pool.map(run, range(12))):
            alone = session.run(y, {x: floats(1, 32, 32, 32, seed=seed)})
            np.testing.assert_array_equal(result, alone)
    assert len(built) == 1


def test_threads_are_as_configured_and_rest_between_runs(built):
    x, feeds = fed(1, 32, 32, 32)
    tf.Session(config=config(3)).run(network(x), feeds)
    options = built[0].get_session_options()
    assert options.intra_op_num_threads == 3
    assert options.get_session_config_entry("session.force_spinning_stop") == "1"


PROGRAM = """
import os, sys, numpy as np, dfgraph as tf
x = tf.placeholder(tf.float32, [1024, 256])
feeds = {x: np.ones([1024, 256], "f")}
light, heavy = x @ tf.ones([256, 4]), tf.tanh(x @ tf.fill([256, 256], 0.001))
"""


def printed(program):
    command = [sys.executable, "-W", "ignore", "-c", PROGRAM + program]
    return subprocess.check_output(command, text=True, timeout=120).split()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="It needs Linux.")
def test_only_a_heavy_plan_imports_the_engine_which_obeys_the_affinity():
    assert printed("""
session = tf.Session()
session.run(light, feeds)
print("onnxruntime" in sys.modules)
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from dfgraph.backends.onnx import engine
build = engine.steady_session
engine.steady_session = lambda *arguments: print(arguments[-1]) or build(*arguments)
session.run(heavy, feeds)
print("onnxruntime" in sys.modules, "onnx" in sys.modules)
""") == ["False", "1", "True", "False"]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's measure of memory.")
def test_a_region_takes_a_bounded_multiple_of_its_weights():
    """With Python and the graph, 3.5 copies would bring ResNet-50 to five times its file."""
    (copies,) = printed("""
def kilobytes(name):
    return int(open("/proc/self/status").read().split(name)[1].split()[0])

session, y = tf.Session(), tf.reshape(x[:32], [1, 4, 4, 512])
session.run(heavy, feeds)
for _ in range(8):
    y = tf.tanh(tf.nn.conv2d(y, np.full([3, 3, 512, 512], 0.01, "f"), 1, "SAME") * 2)
before = kilobytes("VmRSS:")
session.run(y, feeds)
print((kilobytes("VmHWM:") - before) / (8 * 9 * 1024))
""")
    assert 1 < float(copies) < 3.5


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It needs fork.")
def test_forked_children_give_the_same_bits_and_can_exit():
    assert printed("""
session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=3))
first = session.run(heavy, feeds)
for runs in (0, 2):
    if not os.fork():
        is_same = all((session.run(heavy, feeds) == first).all() for _ in range(runs))
        session.close()
        sys.exit(not is_same)
    print(os.wait()[1], flush=True)
print((session.run(heavy, feeds) == first).all())
""") == ["0", "0", "True"]


@settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.data())
def test_random_networks_agree_with_regions_forced_on(monkeypatch, data):
    force_regions(monkeypatch.setattr)
    with tf.Graph().as_default():
        layers, feeds = random_network(data.draw)
        assert_agrees(layers[-data.draw(st.integers(1, 2)) :], feeds)
