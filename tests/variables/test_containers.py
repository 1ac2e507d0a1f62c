import dfgraph as tf


def test_a_container_reaches_the_state_that_is_built_in_it():
    with tf.container("outer") as name:
        first = tf.Variable(1)
        queue = tf.FIFOQueue(1, tf.int32)
        with tf.container(""):
            plain = tf.Variable(2)
        second = tf.Variable(3, use_resource=True)
    made = [first.op, queue.queue_ref.op, plain.op, second.op, tf.Variable(4).op]
    assert name == "outer"
    assert [op.get_attr("container") for op in made] == [b"outer", b"outer", b"", b"outer", b""]
    with tf.train.MonitoredSession() as session:
        assert session.run([first, plain, second]) == [1, 2, 3]
