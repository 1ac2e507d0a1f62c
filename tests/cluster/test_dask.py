"""Sessions and batch jobs on a Dask cluster that dfgraph did not start."""

import os
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats import read_model, save_graph
from dfgraph.inference import batch, each
from dfgraph.inference.model import Recipe
from tests.cluster.helpers import PATIENCE, in_background, needs_dask, open_session, wait_until

pytestmark = needs_dask


@pytest.fixture(scope="module")
def running():
    import dask.config
    from distributed import Client, LocalCluster

    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(running):
    wait_until(lambda: len(running.nthreads()) == 2)  # One that a test has killed comes back.
    return running


@pytest.fixture
def recipe(tmp_path):
    """For a model in which y = 2 * x + 1."""
    with tf.Graph().as_default() as graph:
        tf.add(tf.placeholder(tf.float32, [2], name="x") * 2, 1, name="y")
    save_graph(graph, tmp_path / "model.pb")
    return Recipe.of(read_model(tmp_path / "model.pb"), None, False).pinned()


def kill(client, worker):
    import psutil

    psutil.Process(client.run(os.getpid, workers=[worker])[worker]).kill()
    wait_until(lambda: worker not in client.nthreads())


def test_the_graph_travels_once_and_grows(client, monkeypatch):
    from dfgraph.cluster.mirror import Mirror

    sent, growth = [], Mirror.growth
    monkeypatch.setattr(Mirror, "growth", lambda self: sent.append(growth(self)) or sent[-1])
    w, x = tf.Variable(2.0), tf.placeholder(tf.float32)
    with open_session(client.scheduler.address) as session:
        session.run(w.initializer)
        _, power = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * w), [0, x])
        assert session.run({"power": power}, {x: 1}) == {"power": 8}
        assert session.run(tf.gradients(power, w), {x: 1}) == [12]
        options, profile = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), tf.RunMetadata()
        assert session.run(tf.add(w, x, name="sum"), {x: 1}, options, profile) == 3
        assert "sum" in [node.node_name for node in profile.step_stats.dev_stats[0].node_stats]
        with pytest.raises(tf.errors.InvalidArgumentError, match="must feed") as caught:
            session.run(power)
        assert caught.value.op is x.op
    parts = [tf.GraphDef.FromString(each.graph_def) for each in sent if each]
    assert [node.name for part in parts for node in part.node] == list(w.graph.operations)
    assert open_session(client.scheduler.address).run(w) == 2


def test_losing_the_worker_with_the_variables_raises(client):
    count = tf.Variable(0, name="count")
    with open_session(client.scheduler.address) as session:
        session.run(count.initializer)
        holding = client.run(lambda dask_worker: "dfgraph" in dask_worker.extensions)
        kill(client, max(holding, key=holding.get))
        for _ in range(2):
            with pytest.raises(tf.errors.UnavailableError):
                session.run(count)


def test_a_bad_input_is_reported_after_the_rest_have_run(client, recipe):
    with pytest.raises(batch.BatchError, match=r"1 of 3 .* Input 1: Cannot feed") as caught:
        batch.map_model(recipe, [[0, 1], [0, 1, 2], {"x": [2, 3]}], client)
    expected = [{"y": [1, 3]}, None, {"y": [5, 7]}]
    np.testing.assert_equal(caught.value.results, expected)


@pytest.fixture
def counter(tmp_path):
    """A model that adds each input to a variable, which is stored as 10."""
    total = tf.Variable(10.0, name="total")
    tf.identity(total.assign_add(tf.placeholder(tf.float32, [], name="x")), name="y")
    with tf.Session() as session:
        session.run(total.initializer)
        ends = [{name: session.graph.get_tensor_by_name(f"{name}:0")} for name in "xy"]
        tf.saved_model.simple_save(session, tmp_path / "counter", *ends)
    return tf.load(tmp_path / "counter")


def test_each_input_starts_from_the_stored_state(client, counter):
    assert [each["y"] for each in counter.map(range(8), client)] == list(range(10, 18))


def test_a_model_whose_variables_have_changed_is_refused(client, counter):
    counter(1)
    with pytest.raises(ValueError, match="'total' has changed"):
        counter.map([1], client)


def test_a_worker_loads_the_model_once(client, recipe):
    def loads():
        from dfgraph.inference import model

        return model._load.cache_info().misses

    before = client.run(loads)
    results = batch.map_model(recipe, ([i, i] for i in range(20)), client.scheduler.address)
    assert [each["y"][0] for each in results] == list(range(1, 40, 2))
    assert max(count - before[worker] for worker, count in client.run(loads).items()) == 1


def test_a_worker_killed_midway_costs_a_job_nothing(client, recipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in range(40):
        np.save(f"{number}.npy", [number, 0])
    Path("bad.npy").write_text("no array")
    saved, save = [], each.save_results

    def save_and_kill(results, path, comment):
        save(results, path, comment)
        saved.append(path)
        if len(saved) == 10:  # The worker has results that are not yet collected, or work to do.
            kill(client, min(client.nthreads()))

    monkeypatch.setattr(each, "save_results", save_and_kill)
    items = each.list_items([("x", "*.npy")], Path("out"))
    job = in_background(list, each.Job.of(recipe, ["x"]).run(items, client))
    assert [item.source for item, _ in job.result(PATIENCE)] == [Path("bad.npy")]
    assert len(os.listdir("out")) == 40
    for number in range(40):
        with np.load(f"out/{number}.npz") as stored:
            assert stored["y"].tolist() == [2 * number + 1, 1]
