"""The likely outputs of graphs of many kinds. Each builder returns the tensors that it means."""

import pytest

import dfgraph as tf
from dfgraph.formats.endpoints import guess_outputs

cross_entropy = tf.losses.sparse_softmax_cross_entropy


def data(*shape, dtype=tf.float32):
    return tf.placeholder(dtype, [None, *shape])


def net(x, width=3, scope="net", training=False):
    with tf.variable_scope(scope, reuse=tf.AUTO_REUSE):
        x = tf.layers.dense(x, 8, tf.nn.relu, name="first")
        x = tf.layers.batch_normalization(x, training=training, name="norm")
        return tf.layers.dense(tf.layers.dropout(x, training=training), width, name="last")


def train(loss, scope=None):
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        tf.train.AdamOptimizer().minimize(loss, var_list=tf.trainable_variables(scope))


def classifier():
    labels = data(dtype=tf.int64)
    logits = net(data(4), training=tf.placeholder(tf.bool, ()))
    train(cross_entropy(labels, logits))
    tf.summary.scalar("accuracy", tf.metrics.accuracy(labels, tf.argmax(logits, 1))[1])
    return [logits]


def clipped_probabilities():
    scores = tf.nn.softmax(net(data(4)))
    train(-tf.reduce_sum(data(3) * tf.log(tf.clip_by_value(scores, 1e-7, 1))))
    return [scores]


def autoencoder():
    x = data(4)
    made = tf.sigmoid(net(net(x, 2, "encoder"), 4, "decoder"))
    train(tf.reduce_mean(tf.square(x - made)))
    return [made]


def denoiser():
    x = data(4)
    clean = x - net(x, 4)
    train(tf.nn.l2_loss(clean - data(4)))
    return [clean]


def residual_from_a_second_input():
    sharp = net(data(4), 4) + data(4)
    train(tf.losses.absolute_difference(data(4), sharp))
    return [sharp]


def q_learning():
    values = net(data(4))
    target = data() + 0.9 * tf.reduce_max(net(data(4), scope="target"), 1)
    taken = tf.reduce_sum(values * tf.one_hot(data(dtype=tf.int32), 3), 1)
    train(tf.losses.huber_loss(target, taken), "net")
    return [values]


def two_heads():
    trunk = net(data(4))
    kind, size = tf.layers.dense(trunk, 2), tf.layers.dense(trunk, 1)
    train(cross_entropy(data(dtype=tf.int32), kind) + tf.losses.mean_squared_error(data(1), size))
    return [kind, size]


def recurrent():
    steps, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(5), data(6, 4), dtype=tf.float32)
    logits = tf.layers.dense(steps[:, -1], 3)
    train(cross_entropy(data(dtype=tf.int32), logits))
    return [logits]


def queue():
    x, labels = tf.train.batch([tf.random_normal([4]), tf.constant(1)], 5)
    logits = net(x, training=True)
    train(cross_entropy(labels, logits))
    return [logits]


def queue_and_a_copy_for_inference():
    queue()
    return [tf.nn.softmax(net(data(4)))]


def loss_without_an_optimizer():
    made = net(data(4))
    tf.losses.mean_squared_error(data(3), made)
    return [made]


def summaries_only():
    hidden = net(data(4), training=tf.placeholder(tf.bool, ()))
    tf.summary.scalar("zeros", tf.nn.zero_fraction(hidden))
    scores = tf.nn.softmax(tf.layers.dense(hidden, 2))
    tf.summary.scalar("mean", tf.reduce_mean(scores))
    return [scores]


def spare_values_in_a_loop_and_a_branch():
    def double(x):
        tf.negative(x)
        return x * 2

    x = tf.map_fn(double, data(2))
    return [tf.cond(tf.placeholder(tf.bool, ()), lambda: double(x), lambda: x)]


def detector():
    boxes = net(data(4))
    with tf.name_scope("postprocess"):
        tf.exp(boxes)
    return [tf.identity(boxes * 2, name="boxes")]


def named_classes():
    logits, labels = net(data(4)), data(dtype=tf.int64)
    classes = tf.argmax(logits, 1, name="classes")
    train(cross_entropy(labels, logits))
    tf.reduce_mean(tf.to_float(tf.equal(classes, labels)))
    return [logits, classes]


def data_in_constants():
    made = net(tf.ones([5, 4]))
    train(tf.reduce_mean(tf.square(made - 1)))
    return [made]


def frozen_with_its_loss():
    logits = tf.matmul(data(4), tf.constant(0.5, shape=[4, 3]))
    cross_entropy(data(dtype=tf.int32), logits)
    return [logits]


def masked_sum():
    return [tf.reduce_sum(net(data(4)) * data(3))]


def running_total():
    return [tf.identity(tf.assign_add(tf.Variable(0.0), tf.reduce_sum(data())), name="y")]


def gan():
    made = tf.tanh(net(data(2), 4, "maker"))
    real, fake = net(data(4), 1, "judge"), net(made, 1, "judge")
    train(tf.reduce_mean(fake) - tf.reduce_mean(real), "judge")
    train(-tf.reduce_mean(fake), "maker")
    return [made, real, fake]


def towers():
    logits = [net(part) for part in tf.split(data(4), 2)]
    train(tf.add_n([cross_entropy(data(dtype=tf.int32), each) for each in logits]))
    return logits


@pytest.mark.parametrize(
    "build",
    [
        classifier,
        clipped_probabilities,
        autoencoder,
        denoiser,
        residual_from_a_second_input,
        q_learning,
        two_heads,
        recurrent,
        queue,
        queue_and_a_copy_for_inference,
        loss_without_an_optimizer,
        summaries_only,
        spare_values_in_a_loop_and_a_branch,
        detector,
        named_classes,
        data_in_constants,
        frozen_with_its_loss,
        masked_sum,
        running_total,
        gan,
        towers,
    ],
)
def test_likely_outputs(stored, build):
    meant = [each.name for each in build()]
    tf.train.Saver(allow_empty=True)
    guess = guess_outputs(stored().graph)
    assert [each.name for each in guess.outputs] == meant
    assert guess.is_clear == (build not in (gan, towers))
