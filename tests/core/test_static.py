import dfgraph as tf


def test_a_static_value_follows_set_shape():
    x = tf.placeholder(tf.float32, [None, 4])
    doubled = 2 * tf.shape(x)
    assert tf.get_static_value(doubled) is None
    x.set_shape([5, 4])
    assert tf.get_static_value(doubled).tolist() == [10, 8]


def test_a_search_that_went_too_deep_spoils_no_later_one():
    chain = [tf.constant(0)]
    for _ in range(60):
        chain.append(chain[-1] + 1)
    tf.get_static_value(chain[-1])
    assert tf.get_static_value(chain[25]) == 25
