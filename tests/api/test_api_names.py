"""The names that tutorials use most, each called once. What they compute is tested elsewhere."""

import functools
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.api.unsupported import LEFT_OUT

V = np.array([0.5, 2.0, 3.0], np.float32)
M = np.array([[2.0, 1.0], [1.0, 3.0]], np.float32)
IMAGE = np.linspace(0, 1, 48, dtype=np.float32).reshape(4, 4, 3)
IMAGES = IMAGE[None]
FILTER = np.ones([2, 2, 3, 3], np.float32)
SEQUENCES = np.ones([2, 3, 4], np.float32)
BOXES = [[[0.0, 0.0, 1.0, 1.0]]]
WINDOW = [1, 2, 2, 1]


def find(name):
    return functools.reduce(getattr, name.split("."), tf)


def each(names, *args):
    return [pytest.param(name, args, id=name) for name in names.split()]


def evaluate(fetches):
    with tf.train.MonitoredSession() as session:
        return session.run(fetches)


# fmt: off
AGREEING_WITH_NUMPY = {
    "abs": np.abs, "argmax": np.argmax, "argmin": np.argmin, "constant": np.array,
    "convert_to_tensor": np.array, "cos": np.cos, "diag": np.diag, "exp": np.exp,
    "identity": np.array, "log": np.log, "neg": np.negative, "negative": np.negative,
    "nn.elu": np.array, "nn.relu": np.array, "nn.tanh": np.tanh, "ones_like": np.ones_like,
    "reduce_max": np.max, "reduce_mean": np.mean, "reduce_min": np.min, "reduce_prod": np.prod,
    "reduce_sum": np.sum, "round": np.round, "shape": np.shape, "sign": np.sign, "sin": np.sin,
    "size": np.size, "sqrt": np.sqrt, "square": np.square, "squeeze": np.squeeze,
    "stop_gradient": np.array, "tanh": np.tanh, "to_float": np.array, "transpose": np.transpose,
    "unstack": list, "zeros_like": np.zeros_like, "Variable": np.array,
    "add": np.add, "div": np.divide, "equal": np.equal, "floordiv": np.floor_divide,
    "greater": np.greater, "less": np.less, "less_equal": np.less_equal, "maximum": np.maximum,
    "minimum": np.minimum, "mod": np.mod, "mul": np.multiply, "multiply": np.multiply,
    "not_equal": np.not_equal, "pow": np.power, "sub": np.subtract, "subtract": np.subtract,
    "truediv": np.divide,
}
# fmt: on


@pytest.mark.parametrize("name", AGREEING_WITH_NUMPY)
def test_a_function_of_vectors(name):
    reference = AGREEING_WITH_NUMPY[name]
    args = [V, V[::-1]][: getattr(reference, "nin", 1)]
    np.testing.assert_allclose(evaluate(find(name)(*args)), reference(*args), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        *each("sigmoid nn.sigmoid nn.softmax nn.softplus nn.l2_normalize nn.top_k unique", V),
        *each("cholesky matrix_determinant matrix_inverse layers.batch_normalization", M),
        *each("layers.dropout contrib.layers.flatten contrib.slim.flatten", IMAGES),
        *each("zeros ones random_normal random_uniform truncated_normal", [2]),
        *each("add_n pack stack", [V, V]),
        *each("cross squared_difference metrics.accuracy losses.mean_squared_error", V, V),
        *each("matmul batch_matmul losses.softmax_cross_entropy", M, M),
        *each("gather nn.embedding_lookup nn.moments", M, [1]),
        *each("layers.dense contrib.layers.fully_connected contrib.slim.fully_connected", M, 2),
        *each("multinomial split expand_dims nn.dropout", M, 1),
        *each("one_hot sequence_mask fill", [1, 2], 3),
        *each("reshape tile", V, [3]),
        *each("cast", V, tf.int32),
        *each("clip_by_value", V, 1, 2),
        *each("clip_by_global_norm", [V], 1.0),
        *each("concat", [V, V], 0),
        *each("linspace range", 0.0, 4.0, 2),
        *each("logical_and", True, False),
        *each("reduce_all where", [True, False]),
        *each("placeholder_with_default", V, [None]),
        *each("slice", V, [1], [1]),
        *each("unsorted_segment_sum", V, [0, 1, 0], 2),
        *each("decode_raw", "ab", tf.uint8),
        *each("decode_csv", "1,2", [[0], [0]]),
        *each("string_to_number", "1.5"),
        *each("map_fn", tf.square, V),
        *each("while_loop", lambda i: i < 3, lambda i: i + 1, [0]),
        *each("get_variable", "v", [2]),
        *each("train.exponential_decay", 0.1, 5, 10, 0.5),
        *each("nn.bias_add", M, M[0]),
        *each("nn.lrn", IMAGES),
        *each("nn.conv2d", IMAGES, FILTER, WINDOW, "SAME"),
        *each("nn.conv2d_transpose", IMAGES, FILTER, [1, 8, 8, 3], WINDOW),
        *each("nn.max_pool nn.avg_pool", IMAGES, WINDOW, WINDOW, "SAME"),
        *each("nn.batch_norm_with_global_normalization", IMAGES, V, V, V, V, 1e-3, True),
        *each("nn.nce_loss nn.sampled_softmax_loss", M, M[0], np.array([[0], [1]]), M, 1, 2),
        *each("layers.conv2d layers.conv2d_transpose layers.max_pooling2d", IMAGES, 2, 2),
        *each("contrib.layers.convolution2d contrib.slim.conv2d", IMAGES, 2, 2),
        *each("contrib.slim.max_pool2d", IMAGES, 2),
        *each("contrib.seq2seq.sequence_loss", M[None], [[0, 1]], [[1.0, 1.0]]),
        *each("contrib.legacy_seq2seq.sequence_loss_by_example", [M], [[0, 1]], [M[0]]),
        *each("image.random_flip_left_right image.rgb_to_grayscale image.transpose_image", IMAGE),
        *each("image.adjust_brightness image.adjust_contrast image.adjust_hue", IMAGE, 0.5),
        *each("image.adjust_saturation image.central_crop", IMAGE, 0.5),
        *each("image.random_brightness image.random_hue", IMAGE, 0.2),
        *each("image.random_contrast image.random_saturation", IMAGE, 0.5, 1.5),
        *each("image.resize_images image.resize_bilinear", IMAGES, [2, 2]),
        *each("image.resize_image_with_crop_or_pad", IMAGE, 2, 6),
        *each("image.convert_image_dtype", IMAGE, tf.uint8),
        *each("image.draw_bounding_boxes", IMAGES, BOXES),
        *each("image.sample_distorted_bounding_box", [4, 4, 3], BOXES),
    ],
)
def test_a_function_gives_numbers_of_the_shape_it_promises(name, args):
    tensors = tf.nest.flatten(find(name)(*args))
    for tensor, value in zip(tensors, evaluate(tensors), strict=True):
        assert tensor.shape.is_compatible_with(np.shape(value))
        assert np.size(value) and np.isfinite(value).all()


@pytest.mark.parametrize("name", ["bool", "float32", "float64", "int32", "int64", "uint8"])
def test_a_dtype(name):
    assert evaluate(tf.zeros([1], find(name))).dtype == name


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("sigmoid_cross_entropy_with_logits", [[1.0, 0.0]]),
        ("softmax_cross_entropy_with_logits", [[1.0, 0.0]]),
        ("softmax_cross_entropy_with_logits_v2", [[1.0, 0.0]]),
        ("sparse_softmax_cross_entropy_with_logits", [0]),
    ],
)
def test_a_cross_entropy(name, labels):
    loss = find(f"nn.{name}")(labels=labels, logits=[[0.0, 0.0]])
    np.testing.assert_allclose(evaluate(loss), np.log(2), rtol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "constant_initializer",
        "ones_initializer",
        "zeros_initializer",
        "random_normal_initializer",
        "random_uniform_initializer",
        "truncated_normal_initializer",
        "contrib.layers.xavier_initializer",
    ],
)
def test_an_initializer(name):
    assert evaluate(tf.get_variable("v", [2, 3], initializer=find(name)())).shape == (2, 3)


@pytest.mark.parametrize("name", ["GradientDescent", "Adam", "Adagrad", "Momentum", "RMSProp"])
def test_an_optimizer(name):
    x = tf.Variable(1.0)
    step = find(f"train.{name}Optimizer")(*[0.1] * (2 if name == "Momentum" else 1)).minimize(x * x)
    with tf.Session(config=tf.ConfigProto()) as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        assert session.run(x) < 1


@pytest.mark.parametrize("space", ["nn.rnn_cell", "contrib.rnn"])
@pytest.mark.parametrize("name", ["BasicRNNCell", "BasicLSTMCell", "GRUCell", "LSTMCell"])
def test_a_cell(space, name):
    cells = find(space)
    cell = cells.MultiRNNCell([cells.DropoutWrapper(getattr(cells, name)(5), 0.5)])
    outputs, _ = tf.nn.dynamic_rnn(cell, SEQUENCES, dtype=tf.float32)
    assert evaluate(outputs).shape == (2, 3, 5)


def test_the_other_ways_to_run_cells():
    a, b = tf.nn.rnn_cell.GRUCell(2), tf.nn.rnn_cell.GRUCell(2)
    steps = tf.unstack(SEQUENCES, axis=1)
    outputs = [
        tf.contrib.rnn.static_rnn(a, steps, dtype=tf.float32)[0],
        tf.contrib.rnn.static_bidirectional_rnn(a, b, steps, dtype=tf.float32)[0],
        tf.nn.bidirectional_dynamic_rnn(a, b, SEQUENCES, dtype=tf.float32)[0],
        tf.contrib.legacy_seq2seq.rnn_decoder(steps, a.zero_state(2, tf.float32), a)[0],
    ]
    assert list(map(np.shape, evaluate(outputs))) == [(3, 2, 2), (3, 2, 4), (2, 2, 3, 2), (3, 2, 2)]


def test_buckets():
    seq2seq = tf.nn.seq2seq
    steps, labels, weights = [tf.constant(M)] * 2, [[0, 1]] * 2, [M[0]] * 2
    outputs, losses = seq2seq.model_with_buckets(
        *(steps, steps, labels, weights, [(1, 1), (2, 2)]),
        lambda x, y: seq2seq.basic_rnn_seq2seq(x, y, tf.nn.rnn_cell.GRUCell(2)),
    )
    assert list(map(len, outputs)) == [1, 2]
    assert len(tf.trainable_variables()) == 8
    assert min(evaluate(losses)) > 0


def test_graphs_scopes_and_collections():
    with tf.Graph().as_default(), tf.name_scope("a"), tf.device("/cpu:0"):
        tf.set_random_seed(1)
        with tf.control_dependencies([tf.group(tf.no_op())]):
            tf.add_to_collection("mine", tf.placeholder(tf.string, tf.TensorShape([]), "x"))
        assert [x.name for x in tf.get_collection("mine")] == ["a/x:0"]
        stored = tf.get_default_graph().as_graph_def().SerializeToString()
    tf.reset_default_graph()
    (x,) = tf.import_graph_def(tf.GraphDef.FromString(stored), return_elements=["a/x:0"])
    session, metadata = tf.InteractiveSession(), tf.RunMetadata()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    words = session.run(tf.string_split([x]), {x: "a b"}, options, metadata)
    session.close()
    assert list(map(tf.compat.as_str, words.values)) == ["a", "b"]
    assert metadata.step_stats.dev_stats
    assert re.fullmatch(r"\d+\.\d+\.\d+", tf.__version__)


def test_variables():
    with tf.variable_scope("s", reuse=tf.AUTO_REUSE):
        v = tf.get_variable("v", initializer=2.0, regularizer=tf.contrib.layers.l2_regularizer(1.0))
        assert tf.get_variable_scope().name == "s"
    tf.train.ExponentialMovingAverage(0.5).apply([v])
    assert tf.moving_average_variables() == tf.trainable_variables() == tf.global_variables()[:1]
    assert tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES) == [v]
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS) == []
    with tf.Session() as session:
        session.run([tf.initialize_all_variables(), tf.local_variables_initializer()])
        session.run(tf.assign(v, 3.0))
        assert session.run(tf.gradients(tf.losses.get_total_loss(), v)) == [3]


def test_control_flow():
    yes, one, two = tf.constant(True), lambda: tf.constant(1), lambda: tf.constant(2)
    stored = tf.TensorArray(tf.int32, 1).write(0, 3).read(0)
    assert evaluate([tf.cond(yes, one, two), tf.case([(~yes, one)], two), stored]) == [1, 2, 3]


def test_edit_distance():
    assert evaluate(tf.edit_distance(tf.string_split(["a b"]), tf.string_split(["a c"]))) == [0.5]


def test_summaries(tmp_path):
    tf.summary.scalar("a", 1)
    tf.scalar_summary("b", 1.0)
    tf.summary.histogram("c", V)
    tf.summary.image("d", IMAGES)
    summaries = evaluate([tf.summary.merge_all(), tf.merge_all_summaries()])
    projector = tf.contrib.tensorboard.plugins.projector
    for kind, summary in zip(
        [tf.summary.FileWriter, tf.train.SummaryWriter], summaries, strict=True
    ):
        with kind(tmp_path) as writer:
            writer.add_summary(summary)
            projector.visualize_embeddings(
                writer, projector.ProjectorConfig(embeddings=[{"tensor_name": "e"}])
            )
    events = [e for path in tmp_path.glob("events*") for e in tf.train.summary_iterator(path)]
    assert sum(len(event.summary.value) for event in events) == 8
    assert 'tensor_name: "e"' in (tmp_path / "projector_config.pbtxt").read_text()


def test_training_and_checkpoints(tmp_path):
    slim = tf.contrib.slim
    with slim.arg_scope([slim.fully_connected], activation_fn=None):
        loss = tf.reduce_sum(slim.fully_connected(M, 1))
    step = tf.contrib.framework.get_or_create_global_step()
    train = tf.contrib.layers.optimize_loss(loss, tf.train.get_global_step(), 0.1, "SGD")
    hooks = [tf.train.StopAtStepHook(2)]
    with tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, hooks=hooks) as session:
        while not session.should_stop():
            session.run(train)
    prefix = tf.train.get_checkpoint_state(tmp_path).model_checkpoint_path
    assert tf.train.checkpoint_exists(prefix)
    restore = slim.assign_from_checkpoint_fn(prefix, [*slim.get_model_variables(), step])
    with tf.train.Supervisor(saver=tf.train.Saver(), init_fn=restore).managed_session() as session:
        assert session.run(step) == 2
    with tf.Session(graph=tf.Graph()) as session:
        tf.train.import_meta_graph(f"{prefix}.meta").restore(session, prefix)
        assert session.run("global_step:0") == 2


@pytest.fixture
def records(tmp_path):
    feature = {
        "n": tf.train.Feature(int64_list=tf.train.Int64List(value=[7])),
        "s": tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"s"])),
    }
    example = tf.train.Example(features=tf.train.Features(feature=feature))
    with tf.python_io.TFRecordWriter(str(tmp_path / "records")) as writer:
        writer.write(example.SerializeToString())
    return str(tmp_path / "records")


@pytest.fixture
def lines(tmp_path):
    tf.gfile.MakeDirs(tmp_path / "in")
    with tf.gfile.GFile(path := str(tmp_path / "in" / "lines"), "w") as file:
        file.write("a\nb")
    assert tf.gfile.Exists(path) and tf.gfile.FastGFile(path).read() == "a\nb"
    return path


def test_readers(records, lines):
    def read(reader, pattern):
        return reader.read(tf.train.string_input_producer(tf.train.match_filenames_once(pattern)))[
            1
        ]

    features = {"n": tf.FixedLenFeature([], tf.int64)}
    n = tf.parse_single_example(read(tf.TFRecordReader(), records), features)["n"]
    texts = read(tf.TextLineReader(), lines), read(tf.WholeFileReader(), lines), tf.read_file(lines)
    batches = tf.train.batch([n], 2), tf.train.shuffle_batch([n], 2, 8, 2)
    texts, batches = evaluate([texts, batches])
    assert texts == (b"a", b"a\nb", b"a\nb")
    assert np.array_equal(batches, [[7, 7], [7, 7]])


def test_queues():
    queue = tf.FIFOQueue(2, tf.int32)
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(5)]))
    coordinator = tf.train.Coordinator()
    with tf.Session() as session:
        threads = tf.train.start_queue_runners(session, coordinator)
        assert session.run(queue.dequeue()) == 5
        coordinator.request_stop()
        coordinator.join(threads)


def test_datasets(records, lines):
    data = tf.data.Dataset.zip(
        (
            tf.data.Dataset.from_tensor_slices([1, 2]),
            tf.data.Dataset.from_generator(lambda: [3], tf.int32),
            tf.data.TextLineDataset(lines),
            tf.data.TFRecordDataset(records),
        )
    )
    iterator = tf.data.Iterator.from_structure(data.output_types)
    with tf.Session() as session:
        session.run(iterator.make_initializer(data))
        assert session.run(iterator.get_next())[:3] == (1, 3, b"a")
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(iterator.get_next())


def test_image_files():
    pixels = np.zeros([4, 4, 3], np.uint8)
    jpeg = tf.image.decode_jpeg(tf.image.encode_jpeg(pixels))
    png = tf.image.decode_png(tf.image.encode_png(pixels))
    assert np.array_equal(evaluate([jpeg, png]), [pixels, pixels])


@pytest.mark.parametrize("space", ["flags", "app.flags"])
def test_flags_and_the_entry_point(space, request):
    flags = find(space)
    defaults = {"string": "", "integer": 0, "float": 0.0, "boolean": False}
    for name, default in defaults.items():
        getattr(flags, f"DEFINE_{name}")(name, default, "Help.")
        request.addfinalizer(functools.partial(delattr, flags.FLAGS, name))
    argv = ["script", "--string=a", "--integer=1", "--float=0.5", "--boolean"]
    with pytest.raises(SystemExit) as stop:
        tf.app.run(lambda _: [getattr(flags.FLAGS, name) for name in defaults], argv)
    assert stop.value.code == ["a", 1, 0.5, True]


def test_logging(caplog):
    level = tf.logging.get_verbosity()
    tf.logging.set_verbosity(tf.logging.INFO)
    tf.logging.info("step %d", 1)
    tf.logging.set_verbosity(level)
    assert caplog.messages == ["step 1"]


def test_unit_tests():
    class Case(tf.test.TestCase):
        def test_sum(self):
            with self.test_session():
                self.assertAllEqual(tf.add(1, 2).eval(), 3)

    result = tf.test.main(["script"], module=SimpleNamespace(Case=Case), exit=False).result
    assert result.testsRun == 1 and result.wasSuccessful()


@pytest.mark.parametrize("name", LEFT_OUT)
def test_a_left_out_name_says_so_and_is_documented(name):
    with pytest.raises(AttributeError, match=re.escape(f"leaves out {name}. {LEFT_OUT[name]}")):
        find(name.removeprefix("tf."))
    page = (Path(__file__).parents[2] / "docs" / "compatibility.md").read_text()
    assert f"`{name}`" in page or f"`{name.rpartition('.')[2]}`" in page
