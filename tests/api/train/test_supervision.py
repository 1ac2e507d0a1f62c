import numpy as np
import pytest

import dfgraph as tf


def build():
    """Return the global step, and an op that counts it."""
    tf.reset_default_graph()
    step = tf.train.get_or_create_global_step()
    tf.summary.scalar("one", 1)
    return step, tf.assign_add(step, 1)


def train(count, **options):
    with tf.train.MonitoredTrainingSession(**options) as session:
        return [session.run(count) for _ in iter(session.should_stop, True)]


def steps_of(folder, tag):
    events = [e for path in folder.glob("events*") for e in tf.train.summary_iterator(path)]
    return sorted(e.step for e in events for value in e.summary.value if value.tag == tag)


def test_training_saves_logs_and_resumes(tmp_path):
    options = {"checkpoint_dir": tmp_path, "save_checkpoint_steps": 2, "save_summaries_steps": 3}
    assert train(build()[1], hooks=[tf.train.StopAtStepHook(last_step=5)], **options)[-1] == 5
    assert train(build()[1], hooks=[tf.train.StopAtStepHook(num_steps=2)], **options) == [6, 7]
    saved = sorted(path.stem for path in tmp_path.glob("*.index"))
    assert saved == [f"model.ckpt-{step}" for step in (0, 2, 4, 5, 7)]
    assert steps_of(tmp_path, "one") == [1, 4, 6]
    assert (tmp_path / "graph.pbtxt").exists()
    assert not tf.get_default_graph().finalized


def test_hooks_feed_fetch_log_and_stop(caplog):
    step, count = build()
    x, values = tf.placeholder(tf.float32, name="x"), iter([1, 2, 3, np.nan])
    final = tf.train.FinalOpsHook(step)
    hooks = [
        tf.train.FeedFnHook(lambda: {x: next(values)}),
        tf.train.LoggingTensorHook({"x": "x"}, every_n_iter=2),
        tf.train.NanTensorHook(x, fail_on_nan_loss=False),
        tf.train.GlobalStepWaiterHook(0),
        final,
    ]
    with caplog.at_level("INFO", "tensorflow"):
        train(count, hooks=hooks)
    assert caplog.messages[:2] == ["x = 1.0", "x = 3.0"]
    assert final.final_ops_values == 4
    with pytest.raises(tf.train.NanLossDuringTrainingError):
        train(count, hooks=[tf.train.NanTensorHook(tf.constant(np.nan))])


def test_the_end_of_the_input_ends_the_block():
    item = tf.train.range_input_producer(3, num_epochs=1, shuffle=False).dequeue()
    seen = []
    with tf.train.SingularMonitoredSession() as session:
        while True:
            seen.append(session.run(item))
    assert seen == [0, 1, 2]
    with pytest.raises(RuntimeError, match="should_stop"):
        session.run(item)


def test_the_error_of_an_input_thread_is_raised():
    item = tf.train.batch([tf.string_to_number("x")], 1)
    with pytest.raises(tf.errors.InvalidArgumentError), tf.train.MonitoredSession() as session:
        session.run(item)


def test_a_lost_session_is_replaced():
    class Losing(tf.train.SessionRunHook):
        sessions = 0

        def after_create_session(self, session, coord):
            self.sessions += 1

        def before_run(self, run_context):
            if self.sessions == 1:
                raise tf.errors.AbortedError(None, None, "lost")

    _, count = build()
    with tf.train.MonitoredSession(hooks=[hook := Losing()]) as session:
        assert session.run_step_fn(lambda context: context.run_with_hooks(count)) == 1
    assert hook.sessions == 2


def test_a_worker_initializes_nothing():
    build()
    with pytest.raises(tf.errors.DeadlineExceededError, match="not initialized: global_step"):
        tf.train.MonitoredTrainingSession(is_chief=False, max_wait_secs=0.01)


def test_a_scaffold_must_initialize_everything():
    step, count = build()
    scaffold = tf.train.Scaffold(init_fn=lambda _, session: step.load(9, session))
    assert train(count, scaffold=scaffold, hooks=[tf.train.StopAtStepHook(1)]) == [10]
    with pytest.raises(RuntimeError, match="not initialized: global_step"):
        train(count, scaffold=tf.train.Scaffold(init_op=tf.no_op()))


def test_a_supervisor_resumes_and_passes_errors_on(tmp_path):
    for expected in (1, 2):
        step, count = build()
        supervisor = tf.train.Supervisor(logdir=tmp_path, save_model_secs=0, save_summaries_secs=0)
        with supervisor.managed_session() as session:
            assert session.run(count) == expected
            supervisor.saver.save(session, supervisor.save_path, step)
            supervisor.summary_computed(session, session.run(supervisor.summary_op))
    assert steps_of(tmp_path, "one") == [1, 2]
    with pytest.raises(KeyError), supervisor.managed_session():
        raise KeyError


class Coordinators(tf.train.SessionRunHook):
    """Keeps the coordinator of each session, and loses the first `losses` as they are made."""

    def __init__(self, losses=0):
        self.seen, self.losses = [], losses

    def after_create_session(self, session, coord):
        self.seen.append(coord)
        if len(self.seen) <= self.losses:
            raise tf.errors.UnavailableError(None, None, "gone")


def test_a_loss_that_a_thread_or_a_starting_hook_reports_is_recovered_from():
    count, hook = build()[1], Coordinators(losses=1)
    empty = tf.data.Dataset.range(0).make_one_shot_iterator().get_next()
    with tf.train.MonitoredSession(hooks=[hook]) as session:
        assert session.run(count) == 1
        hook.seen[-1].request_stop(tf.errors.AbortedError(None, None, "restarted"))
        assert not session.should_stop()
        assert (session.run(count), len(hook.seen)) == (1, 3)
        hook.seen[-1].request_stop(tf.errors.AbortedError(None, None, "restarted"))
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(empty)
    assert len(hook.seen) == 4
    assert all(coord.joined for coord in hook.seen)


def test_any_other_error_of_a_thread_stops_the_loop_and_is_raised():
    session = tf.train.MonitoredSession(hooks=[hook := Coordinators()])
    hook.seen[-1].request_stop(KeyError("reader"))
    assert session.should_stop()
    with pytest.raises(KeyError):
        session.close()
    with pytest.raises(KeyError), tf.train.SingularMonitoredSession([hook]) as singular:
        hook.seen[-1].request_stop(KeyError("reader"))
        pytest.fail(f"should_stop gave {singular.should_stop()}")
