"""Loops: those that TensorFlow 0.x wrote, which today's cannot build, and endless ones."""

import pytest

import dfgraph as tf
from dfgraph.ops.kit import apply_op


def test_a_loop_carries_a_variable_by_reference():
    raw, v = tf.raw_ops, tf.Variable(0)
    entered = raw.RefEnter(data=v.op.outputs[0], frame_name="loop")
    limit, one = (raw.Enter(data=n, frame_name="loop", is_constant=True) for n in (5, 1))
    merged, _ = raw.RefMerge(inputs=[entered, entered])
    done, again = raw.RefSwitch(data=merged, pred=raw.LoopCond(input=merged < limit))
    merged.op.rewire([entered, raw.RefNextIteration(data=tf.assign_add(again, one))])
    with tf.Session() as session:
        session.run(v.initializer)
        assert session.run(raw.RefExit(data=done)) == 5
        assert session.run(v) == 5


def test_an_old_stack_gives_back_what_was_pushed_until_closed():
    raw = tf.raw_ops
    x, stack = raw.PlaceholderV2(dtype=tf.int32, shape=[]), raw.Stack(elem_type=tf.int32)
    with tf.control_dependencies([raw.StackPush(handle=stack, elem=x)]):
        top = raw.StackPop(handle=stack, elem_type=tf.int32)
        closed = raw.StackClose(handle=stack)
    with tf.control_dependencies([closed]):
        late = raw.StackPop(handle=stack, elem_type=tf.int32)
    with tf.Session() as session:
        assert session.run(top, {x: 7}) == 7
        with pytest.raises(tf.errors.InvalidArgumentError, match="empty"):
            session.run(late, {x: 7})


def test_a_frozen_case_takes_one_branch_and_by_default_the_last():
    index = tf.placeholder(tf.int32, [])
    ways = apply_op("_SwitchN", 10, index, num_outs=3, name="case").outputs
    y, _ = tf.raw_ops.Merge(inputs=[way + number for number, way in enumerate(ways)])
    with tf.Session() as session:
        assert [session.run(y, {index: n}) for n in (0, 1, 2, 7, -1)] == [10, 11, 12, 12, 12]


def test_a_timeout_ends_an_endless_loop():
    endless = tf.while_loop(lambda x: x < 1.0, lambda x: x * 0.5, [0.5])
    with pytest.raises(tf.errors.DeadlineExceededError):
        tf.Session().run(endless, options=tf.RunOptions(timeout_in_ms=20))


def test_a_loop_that_ends_without_reaching_its_exit_gives_a_dead_value():
    raw, goes_on = tf.raw_ops, tf.placeholder(tf.bool, [])
    entered = raw.Enter(data=0, frame_name="loop")
    flag, one = (raw.Enter(data=x, frame_name="loop", is_constant=True) for x in (goes_on, 1))
    merged, _ = raw.Merge(inputs=[entered, entered])
    done, again = raw.Switch(data=merged, pred=raw.LoopCond(input=merged < one))
    merged.op.rewire([entered, raw.NextIteration(data=raw.Switch(data=again + one, pred=flag)[1])])
    result, session = raw.Exit(data=done), tf.Session()
    assert session.run(result, {goes_on: True}) == 1
    assert session.run(raw.Merge(inputs=[result, 9])[0], {goes_on: False}) == 9
    with pytest.raises(tf.errors.InvalidArgumentError, match="has no value"):
        session.run(result, {goes_on: False})
    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot be fed"):
        session.run(result, {goes_on: True, one: 2})
