"""Closing the older stacks and arrays, which TensorFlow no longer runs."""

import pytest

import dfgraph as tf


@pytest.mark.parametrize(
    ("make", "close", "attrs"),
    [
        ("Stack", "StackClose", {"elem_type": tf.int32}),
        ("TensorArray", "TensorArrayClose", {"size": 1, "dtype": tf.int32}),
        ("TensorArrayV2", "TensorArrayCloseV2", {"size": 1, "dtype": tf.int32}),
    ],
)
def test_what_was_read_before_closing_is_kept(make, close, attrs):
    raw = tf.raw_ops
    handle = getattr(raw, make)(**attrs)
    if make == "Stack":
        with tf.control_dependencies([raw.StackPush(handle=handle, elem=7)]):
            value = raw.StackPop(handle=handle, elem_type=tf.int32)
    else:
        flow = raw.TensorArrayWriteV2(handle=handle, index=0, value=7, flow_in=0.0)
        value = raw.TensorArrayReadV2(handle=handle, index=0, flow_in=flow, dtype=tf.int32)
    with tf.control_dependencies([value]):
        closed = getattr(raw, close)(handle=handle)
    assert tf.Session().run([value, closed]) == [7, None]
