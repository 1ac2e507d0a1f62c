"""Graphs that span tasks give what they give in one process. The tasks talk over loopback."""

import threading

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.building import apply, apply_op
from tests.cluster.helpers import (
    PATIENCE,
    free_addresses,
    in_background,
    needs_dask,
    open_session,
    wait_until,
)

pytestmark = needs_dask

PS, OTHER_PS, OTHER_WORKER = "/job:ps/task:0", "/job:ps/task:1", "/job:worker/task:1"
DATA = np.linspace(-1, 1, 24, dtype=np.float32).reshape(2, 4, 3)


@pytest.fixture(scope="module")
def servers():
    addresses = free_addresses(4)
    jobs = {"ps": addresses[:2], "worker": addresses[2:]}
    started = [tf.train.Server(jobs, job, task) for job in ("worker", "ps") for task in (0, 1)]
    yield started
    for server in started:
        server.stop()


@pytest.fixture
def target(servers):
    yield servers[0].target
    tf.Session.reset(servers[0].target)


@pytest.fixture
def calls(monkeypatch):
    """The method and arguments of each call from one task to another."""
    from dfgraph.cluster.channels import Channel

    made, start = [], Channel.start
    monkeypatch.setattr(Channel, "start", lambda *args: made.append(args[1:]) or start(*args))
    return made


def weights(*shape):
    return tf.Variable(tf.random_normal(shape, seed=len(tf.global_variables()) + 1))


def adam():
    loss = tf.reduce_mean(tf.square(tf.tanh(DATA[0] @ weights(3, 2)) @ weights(2, 1) - 1))
    return loss, tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_or_create_global_step())


def embeddings():
    loss = tf.reduce_sum(tf.nn.embedding_lookup([weights(3, 2), weights(3, 2)], [0, 5, 5, 2]) ** 2)
    return loss, tf.train.AdagradOptimizer(0.1).minimize(loss)


def recurrent():
    with tf.variable_scope("net", initializer=tf.random_normal_initializer(seed=1)):
        outputs, _ = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.GRUCell(2), tf.constant(DATA), dtype="float32"
        )
    loss = tf.reduce_sum(outputs**2)
    return loss, tf.train.GradientDescentOptimizer(0.1).minimize(loss)


def updates_in_branches():
    turn, even, odd = tf.Variable(0), tf.Variable(0.0), tf.Variable(0.0)
    is_even = tf.equal(tf.assign_add(turn, 1) % 2, 0)
    return tf.cond(is_even, lambda: tf.assign_add(even, 1) * 2, lambda: tf.assign_sub(odd, 3) * 2)


def two_sides_of_three():
    index = tf.assign_add(tf.Variable(0), 1) % 3
    sides = apply_op("_SwitchN", 1.0, index, num_outs=3, name="sides").outputs
    at_times, always = apply("Merge", sides[:2]), tf.to_float(index)
    with tf.device(OTHER_WORKER):
        at_times, always = at_times * 2, always * 3
    return apply("Merge", [at_times, sides[2]]), always


def gradient_through_a_branch():
    a, b = weights(2), weights(2)
    loss = tf.cond(a[0] > b[0], lambda: tf.reduce_sum(a * b), lambda: tf.reduce_sum(a - b) ** 2)
    return loss, tf.train.GradientDescentOptimizer(0.3).minimize(loss)


def updates_in_a_loop():
    total = tf.Variable(0)

    def body(index):
        with tf.control_dependencies([tf.assign_add(total, index)]):
            return index + 1

    with tf.control_dependencies([tf.while_loop(lambda index: index < 3, body, [0])]):
        return total.read_value()


def towers():
    w, parts = weights(3, 2), []
    for task in (0, 1):
        with tf.device(f"/job:worker/task:{task}"):
            parts.append(tf.reduce_sum(tf.scan(tf.add, DATA[task] @ w) ** 2))
    loss = tf.add_n(parts)
    return loss, tf.train.GradientDescentOptimizer(0.01).minimize(loss)


def dependent_initializers():
    first = weights(2)
    second = tf.Variable(first.initialized_value() * 2)
    return tf.assign_add(second, first), tf.report_uninitialized_variables()


def strings_and_tables():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["ab"], [7]), -1)
    with tf.device(OTHER_WORKER):
        text = tf.string_join([tf.Variable("a"), "b"])
    return text, table.lookup(text)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    "build",
    [
        *(adam, embeddings, recurrent, updates_in_branches, gradient_through_a_branch),
        *(updates_in_a_loop, towers, dependent_initializers, strings_and_tables),
        two_sides_of_three,
    ],
)
def test_a_cluster_agrees_with_one_process(target, build, use_resource):
    tf.get_variable_scope().set_use_resource(use_resource)
    with tf.device(tf.train.replica_device_setter(2)):
        fetches = build()
    results = []
    for session in (open_session(target), open_session("", allow_soft_placement=True)):
        with session:
            session.run([tf.global_variables_initializer(), tf.tables_initializer()])
            results.append([session.run(fetches) for _ in range(3)])
            results[-1].append(session.run(tf.global_variables()))
    np.testing.assert_equal(*results)


def test_a_step_is_two_calls_and_its_data_stays_on_the_master(target, calls):
    with tf.device(tf.train.replica_device_setter(1)):
        loss = tf.reduce_sum(tf.tanh(DATA[0] @ weights(3, 2)) @ weights(2, 1))
        step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss, tf.train.create_global_step())
    with open_session(target) as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        calls.clear()
        session.run(step)
    (_, _, for_reads), (_, _, for_updates) = calls
    assert for_reads == []
    assert [each.shape for each in for_updates if np.ndim(each)] == [(3, 2), (2, 1)]


@pytest.fixture
def moved(monkeypatch):
    """How many numbers each call from one task to another sends, and each reply."""
    from dfgraph.cluster.channels import RemotePlan

    sizes, start = [], RemotePlan.start

    def counted(values):
        sizes.append(sum(map(np.size, values)))
        return values

    def start_and_count(plan, *inputs):
        wait = start(plan, *counted(inputs))
        return lambda: counted(wait())

    monkeypatch.setattr(RemotePlan, "start", start_and_count)
    return sizes


def sparse_ids(ids):
    return tf.SparseTensor([[0, 0], [0, 1], [1, 0]], ids, [2, 2])


LOOKUPS = {
    "embedding_lookup": tf.nn.embedding_lookup,
    "gather": tf.gather,
    "parts": lambda table, ids: tf.nn.embedding_lookup([table, weights(500, 4)], ids, "div"),
    "sparse": lambda table, ids: tf.nn.embedding_lookup_sparse(table, sparse_ids(ids), None),
    "twice": lambda table, ids: tf.gather(table, tf.argmax(tf.gather(table, ids), 1)),
}


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(
    ("lookup", "optimizer"),
    [(each, "GradientDescent") for each in LOOKUPS]
    + [("embedding_lookup", each) for each in ("Adagrad", "Adam", "RMSProp", "Ftrl")],
)
def test_only_the_rows_of_an_embedding_travel(target, moved, lookup, optimizer, use_resource):
    tf.get_variable_scope().set_use_resource(use_resource)
    with tf.device(tf.train.replica_device_setter(2)):
        table, ids = weights(500, 4), tf.placeholder(tf.int32, [3])
        loss = tf.reduce_sum(LOOKUPS[lookup](table, ids * 2) ** 2)
        step = getattr(tf.train, f"{optimizer}Optimizer")(0.1).minimize(loss)
    results = []
    for session in (open_session(target), open_session("", allow_soft_placement=True)):
        with session:
            session.run(tf.global_variables_initializer())
            moved.clear()
            results.append([session.run([loss, step], {ids: [1, 7, 1]}) for _ in range(2)])
            assert not session.sess_str or 0 < max(moved) < 100
    np.testing.assert_equal(*results)


def test_a_lookup_keeps_the_value_that_was_read_before_an_update(target):
    with tf.device(PS):
        table = tf.Variable([1, 2], use_resource=True)
    before = table.value()
    with tf.control_dependencies([before]):
        update = table.assign([3, 4])
    with tf.control_dependencies([update]):
        row = tf.gather(before, 1)
    with open_session(target) as session:
        session.run(table.initializer)
        assert session.run(row) == 2


def test_tasks_work_at_the_same_time(target):
    """Each task waits for the other, so neither could finish first."""
    meeting, arrivals = threading.Barrier(2, timeout=PATIENCE), []
    for task in (0, 1):
        with tf.device(f"/job:worker/task:{task}"):
            arrivals.append(tf.py_func(lambda: np.int64(meeting.wait()), [], tf.int64))
    with open_session(target) as session:
        assert sorted(session.run(arrivals)) == [0, 1]


def test_variables_outlive_sessions_until_reset(target, servers):
    with tf.device(PS):
        count = tf.Variable(1)
    with open_session(target) as session:
        session.run(count.initializer)
    with open_session(servers[1].target) as session:
        assert session.run(count.assign_add(1)) == 2
        tf.Session.reset(target, ["another"])
        with pytest.raises(tf.errors.AbortedError):
            session.run(count)
    assert open_session(target).run(count) == 2
    tf.Session.reset(target)
    with pytest.raises(tf.errors.FailedPreconditionError):
        open_session(target).run(count)


def test_a_checkpoint_spans_parameter_servers(target, tmp_path):
    with tf.device(tf.train.replica_device_setter(2)):
        variables, saver = [weights(2), weights(3)], tf.train.Saver()
    with open_session(target) as session:
        session.run(tf.global_variables_initializer())
        expected, path = session.run(variables), saver.save(session, str(tmp_path / "model"))
    tf.Session.reset(target)
    with open_session(target) as session:
        saver.restore(session, path)
        np.testing.assert_equal(session.run(variables), expected)


def test_a_shared_queue_blocks_and_times_out(target, servers):
    with tf.device(OTHER_PS):
        queue = tf.FIFOQueue(1, tf.int32, shared_name="work")
    take, put = queue.dequeue(), queue.enqueue(5)
    with open_session(target) as consumer, open_session(servers[1].target) as producer:
        taken = in_background(consumer.run, take)
        producer.run(put)
        assert taken.result(PATIENCE) == 5
        with pytest.raises(tf.errors.DeadlineExceededError):
            consumer.run(take, options=tf.RunOptions(timeout_in_ms=200))


def test_closing_a_session_frees_what_it_kept_in_other_tasks(target, servers):
    from dfgraph.cluster.servers import local_workers

    sessions = local_workers[servers[2].target.replace("grpc", "tls")]._remote
    with tf.device(PS):
        count = tf.Variable(0)
    increment = count.assign_add(1)
    older = set(sessions)
    with open_session(target) as session:
        session.run(count.initializer)
        (name,) = set(sessions) - older
        assert [session.run(increment) for _ in range(10)][-1] == 10
        assert len(sessions[name]._kept) <= 4
    wait_until(lambda: name not in sessions)


def test_an_error_names_the_node_and_its_line(target):
    x = tf.placeholder(tf.float32)
    with tf.device(OTHER_WORKER):
        reshaped = tf.reshape(x, [3], name="three")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"made at .*tf\.reshape") as caught:
        open_session(target).run(reshaped, {x: [1, 2]})
    assert caught.value.op is reshaped.op


@pytest.mark.parametrize("device", ["/job:ps/task:2", "/job:chief", "/job:ps/gpu:0"])
def test_a_missing_device_needs_soft_placement(target, device):
    with tf.device(device):
        two = tf.add(1, 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Cannot assign a device"):
        open_session(target).run(two)
    assert open_session(target, allow_soft_placement=True).run(two) == 2


def test_devices_are_listed_and_logged(target, capsys):
    with tf.device(OTHER_PS):
        two = tf.add(1, 1, name="two")
    with open_session(target, log_device_placement=True) as session:
        session.run(two)
        assert len(session.list_devices()) == 4
    assert "/job:ps/replica:0/task:1/device:CPU:0" in capsys.readouterr().out.partition("two: ")[2]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_synchronous_replicas_apply_the_average(target, servers, is_sparse):
    """Gradients of 1 and of 3 make steps of 2."""

    def worker(task):
        here = f"/job:worker/task:{task}"
        with tf.Graph().as_default(), tf.device(tf.train.replica_device_setter(2, "/job:ps", here)):
            w, step = tf.Variable([0.0]), tf.train.get_or_create_global_step()
            loss = (tf.gather(w, [0]) if is_sparse else w) * (1 + 2 * task)
            optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1), 2)
            train = optimizer.minimize(loss, step)
            hook = optimizer.make_session_run_hook(task == 0, num_tokens=0)
            if task == 0:
                creator = tf.train.ChiefSessionCreator(master=servers[task].target)
            else:
                creator = tf.train.WorkerSessionCreator(master=servers[task].target)
            return tf.train.MonitoredSession(creator, [hook]), train, (w, step)

    (chief, chief_train, state), (other, other_train, _) = worker(0), worker(1)
    with chief, other:
        for _ in range(3):
            steps = [in_background(chief.run, chief_train), in_background(other.run, other_train)]
            for each in steps:
                each.result(PATIENCE)
        assert chief.run(state) == ([-6], 3)
