"""Small programs over contrib and Estimator. Each takes `tf` and returns what it computed.

`python -m tests.api.contrib.scenarios` records the results of TensorFlow 1.15, so this file keeps
to Python 3.7. A variable's value follows from its name, so equal results mean equal names.
"""

import glob
import gzip
import json
import os
import tempfile
import zlib
from functools import partial
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).resolve().with_name("recorded.json.gz")
SCENARIOS = {}


def scenario(*variants):
    """List a function once, or once with each variant as its second argument."""

    def add(function):
        for each in variants:
            SCENARIOS[f"{function.__name__}: {each}"] = partial(function, variant=each)
        if not variants:
            SCENARIOS[function.__name__] = function
        return function

    return add


def numbers(name, *shape):
    return np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape).astype("f")


def start(tf, session):
    session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
    for each in tf.trainable_variables():
        each.load(numbers(each.op.name, *each.shape.as_list()), session)


def run(tf, fetches, differentiated=None):
    """Return the variables' names and shapes, the fetches, and gradients of a tensor."""
    variables = sorted(tf.trainable_variables(), key=lambda each: each.name)
    if differentiated is not None:
        gradients = tf.gradients(tf.reduce_sum(tf.sin(differentiated)), variables)
        fetches = fetches, [tf.convert_to_tensor(each) for each in gradients if each is not None]
    with tf.Session() as session:
        start(tf, session)
        return [(each.op.name, each.shape.as_list()) for each in variables], session.run(fetches)


def given(tf, name, *shape):
    """Return numbers whose batch size is known only when they run."""
    return tf.placeholder_with_default(numbers(name, *shape), [None, *shape[1:]])


def value_of(expression, namespace, **names):
    return eval(
        expression, {**{name: getattr(namespace, name) for name in dir(namespace)}, **names}
    )


@scenario(
    "LuongAttention(3, *memory)",
    "LuongAttention(3, *memory, scale=True, probability_fn=hardmax)",
    "BahdanauAttention(5, *memory, normalize=True)",
    "[BahdanauAttention(2, *memory), LuongAttention(3, *memory), BahdanauAttention(2, *memory)]",
    "LuongMonotonicAttention(3, *memory, scale=True, mode='recursive')",
    "BahdanauMonotonicAttention(2, *memory)",
    "BahdanauMonotonicAttention(2, *memory, mode='hard')",
)
def attention(tf, variant):
    s2s = tf.contrib.seq2seq
    mechanism = value_of(variant, s2s, memory=(given(tf, "memory", 2, 4, 2), [4, 2]))
    sizes = [2, 3, 1] if isinstance(mechanism, list) else 2
    cell = s2s.AttentionWrapper(tf.nn.rnn_cell.GRUCell(3), mechanism, sizes, True)
    helper = s2s.TrainingHelper(given(tf, "inputs", 2, 4, 2), [2, 3])
    decoder = s2s.BasicDecoder(cell, helper, cell.zero_state(2, tf.float32), tf.layers.Dense(4))
    outputs, state, lengths = s2s.dynamic_decode(decoder, impute_finished=True)
    histories = [each.stack() for each in tf.nest.flatten(state.alignment_history)]
    fetches = outputs, state._replace(alignment_history=histories), lengths
    return run(tf, fetches, outputs.rnn_output)


@scenario(
    "GreedyEmbeddingHelper(table, [0, 1], 2)",
    "SampleEmbeddingHelper(table, [0, 1], 3, softmax_temperature=1e-6)",
    "ScheduledEmbeddingTrainingHelper(inputs, [4, 3], table, 0.0)",
    "ScheduledOutputTrainingHelper(inputs, [4, 3], 1.0)",
    "ScheduledOutputTrainingHelper(inputs, [4, 3], 1.0, False, 1, tf.sin, inputs[..., :2])",
    "InferenceHelper(tf.tanh, [4], tf.float32, inputs[:, 0], lambda x: x[:, 0] > 0)",
    "CustomHelper(lambda: (tf.constant([False] * 2), inputs[:, 0]), "
    "lambda time, outputs, state: tf.fill([2], time), "
    "lambda time, outputs, state, sample_ids: (sample_ids > [0, 1], outputs, state))",
)
def helpers(tf, variant):
    s2s, cell = tf.contrib.seq2seq, tf.nn.rnn_cell.LSTMCell(4)
    table, inputs = tf.get_variable("table", [4, 4]), tf.constant(numbers("inputs", 2, 4, 4))
    helper = value_of(variant, s2s, tf=tf, table=table, inputs=inputs)
    decoder = s2s.BasicDecoder(cell, helper, cell.zero_state(2, tf.float32))
    results = s2s.dynamic_decode(decoder, True, maximum_iterations=5)
    return run(tf, results, results[0].rnn_output)


@scenario((0.0, 0.0, 1), (0.7, 0.0, 2), (0.0, 0.0, 4), (1.0, 0.5, 3), (0.5, 0.3, 0))
def beam_search(tf, variant):
    s2s, (length_penalty, coverage_penalty, end) = tf.contrib.seq2seq, variant
    memory = given(tf, "memory", 2, 4, 3)
    batch = tf.shape(memory)[0]
    mechanism = s2s.LuongAttention(3, *s2s.tile_batch((memory, tf.constant([4, 3])), 3))
    cell = s2s.AttentionWrapper(tf.nn.rnn_cell.GRUCell(3), mechanism, 4, True)
    state = cell.zero_state(batch * 3, tf.float32).clone(cell_state=s2s.tile_batch(memory[:, 0], 3))
    inputs = tf.get_variable("table", [5, 2]), tf.fill([batch], 0), end, state
    layer = tf.layers.Dense(5, lambda x: 2 * x)
    decoder = s2s.BeamSearchDecoder(cell, *inputs, 3, layer, length_penalty, coverage_penalty)
    return run(tf, s2s.dynamic_decode(decoder, maximum_iterations=6))


@scenario(
    "embedding_attention_seq2seq(x, y, cell, 4, 5, 2, num_heads=2)",
    "embedding_attention_seq2seq(x, y, cell, 4, 5, 2, 1, None, True, None, None, True)",
    "embedding_attention_seq2seq(x, y, cell, 4, 5, 2, 1, projection, tf.constant(True))",
    "embedding_rnn_seq2seq(x, y, cell, 4, 5, 2, projection, True)",
    "embedding_rnn_seq2seq(x, y, cell, 4, 5, 2, None, tf.constant(False))",
    "tied_rnn_seq2seq([projection[0]] * 2, [projection[0]] * 2, cell)",
)
def legacy_seq2seq(tf, variant):
    x, y = tf.unstack([[0, 1], [2, 3], [3, 1]]), tf.unstack([[0, 0], [4, 1], [2, 2]])
    cell = tf.nn.rnn_cell.MultiRNNCell([tf.nn.rnn_cell.BasicLSTMCell(3)])
    names = {"projection": (tf.constant(numbers("w", 3, 5)), numbers("b", 5)), "cell": cell}
    outputs, state = value_of(variant, tf.contrib.legacy_seq2seq, tf=tf, x=x, y=y, **names)
    return run(tf, (outputs, state), outputs[-1])


@scenario([4, 2, 1, 0], [1, 1, 1, 0])
def crf(tf, variant):
    crf, steps, lengths = tf.contrib.crf, max(variant), tf.constant(variant)
    scores = tf.get_variable("scores", [4, steps, 3])
    tags = tf.constant(np.arange(4 * steps).reshape(4, steps) ** 2 % 7 % 3, tf.int32)
    likelihood, moves = crf.crf_log_likelihood(scores, tags, lengths)
    allowed = tf.one_hot(tags, 3, False, True)
    several = crf.crf_multitag_sequence_score(scores + 0, allowed, lengths, moves)[:3]
    best = crf.viterbi_decode(numbers("one", steps, 3), numbers("moves", 3, 3))
    fetches = likelihood, several, crf.crf_decode(scores, moves, lengths)
    return best, run(tf, fetches, likelihood if steps > 1 else None)


@scenario(
    "NASCell(3)",
    "NASCell(3, 2, True)",
    "UGRNNCell(3)",
    "SRUCell(3)",
    "IndRNNCell(3)",
    "GRUBlockCell(3)",
    "GRUBlockCellV2(3)",
    "CoupledInputForgetGateLSTMCell(3, True, None, 2, 0.1)",
    "HighwayWrapper(GRUCell(2))",
    "HighwayWrapper(GRUCell(2), False)",
    "AttentionCellWrapper(LSTMCell(3), 2)",
    "AttentionCellWrapper(GRUCell(3), 3, 2, 4, 5, False)",
    "Conv2DLSTMCell(input_shape=[3, 2, 2], output_channels=2, kernel_shape=[2, 2])",
    "tf.contrib.cudnn_rnn.CudnnCompatibleGRUCell(3)",
    "tf.contrib.cudnn_rnn.CudnnCompatibleLSTMCell(3)",
)
def cells(tf, variant):
    inputs = given(tf, "inputs", 2, 3, *[3, 2] * ("Conv" in variant), 2)
    cell = value_of(variant, tf.contrib.rnn, tf=tf)
    results = tf.nn.dynamic_rnn(cell, inputs, [3, 2], dtype=tf.float32)
    return run(tf, results, results[0])


@scenario(
    "LSTMBlockFusedCell(3, use_peephole=True)",
    "TimeReversedFusedRNN(LSTMBlockFusedCell(3))",
    "FusedRNNCellAdaptor(GRUCell(3))",
)
def fused_cells(tf, variant):
    inputs, lengths = tf.constant(numbers("inputs", 3, 2, 2)), tf.constant([3, 2])
    results = value_of(variant, tf.contrib.rnn)(inputs, dtype=tf.float32, sequence_length=lengths)
    return run(tf, results, results[0])


@scenario("CudnnLSTM(2, 3)", "CudnnGRU(2, 3, direction='bidirectional')", "CudnnRNNTanh(1, 3)")
def cudnn_checkpoint_keys(tf, variant):
    with tf.variable_scope("model"):
        layer = value_of(variant, tf.contrib.cudnn_rnn)
        layer(tf.zeros([4, 2, 5]))
    tf.train.Saver()
    keys = tf.get_default_graph().get_tensor_by_name("save/SaveV2/tensor_names:0")
    shapes = layer.canonical_weight_shapes, layer.canonical_bias_shapes, layer.state_shape(2)
    return sorted(tf.get_static_value(keys)), shapes


@scenario(
    "AdamWOptimizer(0.1, 0.2)",
    "MomentumWOptimizer(0.1, 0.2, 0.5)",
    "extend_with_decoupled_weight_decay(tf.train.AdagradOptimizer)(0.1, learning_rate=0.2)",
    "NadamOptimizer(0.1)",
    "AdaMaxOptimizer(0.1)",
    "LazyAdamOptimizer(0.1)",
    "LARSOptimizer(0.5, 0.5, 0.1, 0.2, skip_list=['table'])",
    "MovingAverageOptimizer(tf.train.GradientDescentOptimizer(0.1), 0.5)",
)
def optimizers(tf, variant):
    w, table = tf.Variable(numbers("w", 2), name="w"), tf.Variable(numbers("t", 4, 2), name="table")
    rows, optimizer = tf.placeholder(tf.int32, [None]), value_of(variant, tf.contrib.opt, tf=tf)
    looked_up = table if "LARS" in variant else tf.gather(table, rows)
    # TensorFlow's decay races with the forward pass, so no gradient depends on a variable.
    slopes = tf.to_float(tf.reduce_sum(rows)) - [1.0, 2.5]
    step = optimizer.minimize(tf.reduce_sum((looked_up + w) * slopes))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        for chosen in ([0, 1, 1], [2], [0, 2]):
            session.run(step, {rows: chosen})
        saver = getattr(optimizer, "swapping_saver", tf.train.Saver)()
        path = saver.save(session, "./model")
    return {name: tf.train.load_variable(path, name) for name, _ in tf.train.list_variables(path)}


@scenario()
def scipy_optimizer(tf):
    x, y = tf.Variable(np.array([3.0, 4.0])), tf.Variable(np.float64(1))
    target, seen = tf.placeholder(tf.float64), []
    loss = tf.reduce_sum(tf.square(x - target)) + tf.square(y + 2)
    new = partial(tf.contrib.opt.ScipyOptimizerInterface, loss, tol=1e-12)
    bounded = new(var_to_bounds={x: ([1.5, -9], np.inf)})
    constrained = new([x], [x[0] - 2 * x[1]], [x[1] - 1], method="SLSQP")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        bounded.minimize(session, {target: 1}, [loss], loss_callback=seen.append)
        first = session.run([x, y])
        constrained.minimize(session, {target: 0})
        return seen[0], first, session.run([x, y])


@scenario()
def metrics(tf):
    m, scores = tf.contrib.metrics, tf.constant(np.abs(numbers("scores", 6)))
    truth, weights = tf.constant([True, False, True, True, False, False]), [1.0, 2, 0, 1, 3, 1]
    values, updates = m.aggregate_metrics(
        m.streaming_precision(scores > 0.3, truth, weights),
        m.streaming_auc(scores, truth, curve="PR"),
        m.streaming_mean_relative_error(scores, scores * 2, scores + 1),
        m.streaming_recall_at_k(numbers("logits", 3, 4), [0, 1, 2], 2),
        m.streaming_covariance(scores, tf.sin(scores), tf.constant(weights)),
        m.streaming_pearson_correlation(scores, tf.square(scores)),
        m.streaming_concat(tf.reshape(scores, [2, 3]), 1, 5),
        m.count(scores, weights),
        m.f1_score(truth, scores),
    )
    with tf.Session() as session:
        start(tf, session)
        session.run(updates), session.run(updates)
        return session.run([values, m.accuracy(scores > 0.3, truth, weights)])


@scenario()
def images(tf):
    image, x = tf.contrib.image, tf.constant(numbers("images", 2, 3, 4, 1))
    both = image.angles_to_projective_transforms(0.3, 3.0, 4.0), [1.0, 0, 1, 0, 2, 0, 0, 0.1]
    composed = image.compose_transforms(both[0], tf.constant([both[1]]))
    turned, moved = image.rotate(x, [0.4, 2.0], "BILINEAR"), image.translate(x[0, ..., 0], [1, -1])
    return run(tf, [turned, moved, composed, image.transform(x[0], composed, "BILINEAR", [2, 2])])


@scenario(
    "group_norm(x, 2)",
    "group_norm(x, 2, 1, (2, 3), False)",
    "[maxout(x, 2), maxout(x, 2, 1), unit_norm(x, 2)]",
    "dense_to_sparse(tf.constant([[1, 0], [2, 3]]), 2)",
    "[summarize_tensor(x).name, summarize_activation(tf.nn.relu(x)).name]",
)
def layers(tf, variant):
    x = tf.placeholder_with_default(numbers("x", 2, 4, 1, 6), [None, 4, 1, 6], "x")
    outputs = value_of(variant, tf.contrib.layers, tf=tf, x=x)
    return outputs if "summarize" in variant else run(tf, outputs)


@scenario()
def assignments(tf):
    framework = tf.contrib.framework
    a, b = tf.get_variable("net/a", [2]), tf.get_variable("net/b", [2])
    update, feeds = framework.assign_from_values({"net/a": np.array([1, 2])})
    with tf.Session() as session:
        start(tf, session)
        path = tf.train.Saver().save(session, "./model")
        session.run(update, feeds)
        session.run(*framework.assign_from_checkpoint(path, {"net/a": b}))
        return session.run([a, b, framework.filter_variables([a, b], ["net"], ["a"])])


@scenario()
def buckets(tf):
    n = tf.data.Dataset.range(1, 8).make_one_shot_iterator().get_next()
    options = {"dynamic_pad": True, "allow_smaller_final_batch": True, "keep_input": n > 1}
    bucketed = tf.contrib.training.bucket_by_sequence_length
    batch, found = bucketed(tf.to_int32(n), [tf.range(n)], 2, [3, 6], **options), []
    with tf.train.MonitoredSession() as session:
        while True:
            found.append(plain(session.run(batch)))
    return sorted(found)


@scenario(0, 1)
def vocabulary(tf, variant):
    documents = ["a cat's HTMLParser sat, a-b", "CamelCase a sat cat's", "é sat sat z z"]
    processor = tf.contrib.learn.preprocessing.VocabularyProcessor(5, variant)
    rows = list(processor.fit_transform(documents))
    processor.save("words")
    restored = type(processor).restore("words")
    new = list(restored.transform(["sat on a z"]))
    return rows, new, list(restored.reverse(rows)), restored.vocabulary_._mapping


@scenario()
def slim_evaluation(tf):
    slim, w = tf.contrib.slim, tf.Variable([1.0, 2.0], name="w")
    tf.train.create_global_step()
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Saver().save(session, "./model")
    value, update = slim.metrics.streaming_concat(w)
    tf.summary.scalar("sum", tf.reduce_sum(value))
    once = slim.evaluation.evaluate_once("", path, "log", 2, eval_op=update, final_op=value)
    return once, logged(tf, "log"), slim.model_analyzer.analyze_vars(tf.global_variables())


def logged(tf, folder):
    paths = sorted(glob.glob(f"{folder}/events*"))
    events = (event for path in paths for event in tf.train.summary_iterator(path))
    found = [(x.tag, event.step, x.simple_value) for event in events for x in event.summary.value]
    return sorted(each for each in found if each[0] in ("loss", "error", "sum"))


def regression(tf, spec=None):
    """Return a `model_fn`, and an `input_fn` with two and a half batches."""

    def model_fn(features, labels, mode, params):
        start = tf.constant_initializer(0.5)
        y = tf.layers.dense(features["x"], 1, kernel_initializer=start)[:, 0]
        if mode == tf.estimator.ModeKeys.PREDICT:
            return tf.estimator.EstimatorSpec(mode, {"y": y, "twice": 2 * y})
        loss = tf.losses.mean_squared_error(labels, y)
        optimizer = tf.train.MomentumOptimizer(params["rate"], 0.5)
        step = optimizer.minimize(loss, tf.train.get_global_step())
        if spec:
            metrics = lambda *both: {"error": tf.metrics.mean_absolute_error(*both)}  # noqa: E731
            return spec(mode, loss=loss, train_op=step, eval_metrics=(metrics, [labels, y]))
        error = tf.metrics.mean_absolute_error(labels, y)
        return tf.estimator.EstimatorSpec(mode, {"y": y}, loss, step, {"error": error})

    def input_fn(params):
        rows = tf.data.Dataset.from_tensor_slices(({"x": numbers("x", 10, 2)}, numbers("y", 10)))
        return rows.batch(params.get("batch_size", 4))

    return model_fn, input_fn


def receiver(tf):
    x = tf.placeholder(tf.float32, [None, 2], "x")
    return tf.estimator.export.ServingInputReceiver({"x": x}, {"x": x})


def state_of(estimator):
    return {name: estimator.get_variable_value(name) for name in estimator.get_variable_names()}


@scenario()
def estimator(tf):
    model_fn, input_fn = regression(tf)
    config = tf.estimator.RunConfig("model", save_summary_steps=1, keep_checkpoint_max=2)
    model = tf.estimator.Estimator(model_fn, config=config, params={"rate": 0.1})
    untrained = model.evaluate(input_fn, name="before")
    model.train(input_fn).train(input_fn, steps=2).train(input_fn, max_steps=6)
    model.train(input_fn, max_steps=6)
    folder = model.export_saved_model("export", partial(receiver, tf))
    served = tf.contrib.predictor.from_saved_model(folder)
    live = tf.contrib.predictor.from_estimator(model, partial(receiver, tf))
    wider = tf.estimator.add_metrics(model, lambda labels: {"mean": tf.metrics.mean(labels)})
    forwarding = tf.contrib.estimator.forward_features(model, "x")
    return [
        *(untrained, state_of(model), model.evaluate(input_fn), model.evaluate(input_fn, 1)),
        list(model.predict(input_fn, ["y"])),
        list(model.predict(input_fn, yield_single_examples=False)),
        [each({"x": [[1, 2]]}) for each in (served, live)],
        sorted(glob.glob("model/*.index")),
        *(logged(tf, "model"), logged(tf, "model/eval")),
        *(wider.evaluate(input_fn), next(forwarding.predict(input_fn))),
    ]


@scenario()
def train_and_evaluate(tf):
    e, model_fn, serve = tf.estimator, regression(tf)[0], partial(receiver, tf)
    arrays = {"x": numbers("x", 10, 2)}, numbers("y", 10)
    config = e.RunConfig(save_checkpoints_steps=2)
    model = e.Estimator(model_fn, "model", config, {"rate": 0.1})
    exporters = [e.LatestExporter("last", serve, exports_to_keep=1), e.FinalExporter("end", serve)]
    results, exports = e.train_and_evaluate(
        model,
        e.TrainSpec(e.inputs.numpy_input_fn(*arrays, 4, None, False), 5),
        e.EvalSpec(
            e.inputs.numpy_input_fn(*arrays, 4, 2, False), None, None, None, exporters, 0, 0
        ),
    )
    kept = sorted(glob.glob("model/export/*/*")) == sorted(map(os.fsdecode, exports))
    return results, kept, logged(tf, "model/eval")


@scenario()
def tpu_estimator(tf):
    tpu = tf.contrib.tpu
    model_fn, input_fn = regression(tf, tpu.TPUEstimatorSpec)
    config = tpu.RunConfig(model_dir="model", tpu_config=tpu.TPUConfig(num_shards=8))
    model = tpu.TPUEstimator(model_fn, None, config, {"rate": 0.1}, False, 3, 5, 2)
    model.train(input_fn, max_steps=3)
    return model.evaluate(input_fn), list(model.predict(input_fn, yield_single_examples=False))


@scenario()
def warm_start(tf):
    Path("old").write_text("a\nb\nc\n"), Path("new").write_text("c\nd\na\n")
    with tf.Graph().as_default(), tf.Session() as session:
        for name in ("words", "kept", "was", "fresh"):
            tf.get_variable(name, [3, 2])
        start(tf, session)
        path = tf.train.Saver().save(session, "./model")
    zeros, halves = tf.zeros_initializer(), tf.fixed_size_partitioner(2)
    tf.get_variable("words", [4, 2], initializer=zeros, partitioner=halves)
    for name in ("kept", "is", "fresh"):
        tf.get_variable(name, [3, 2], initializer=zeros)
    info = tf.train.VocabInfo("new", 3, 1, "old", backup_initializer=tf.ones_initializer())
    tf.train.warm_start(path, "words|kept|is", {"words": info}, {"is": "was"})
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return session.run({each.op.name: each for each in tf.global_variables()})


def plain(value):
    """Return a value as JSON has it."""
    if isinstance(value, (np.ndarray, np.generic)):
        return plain(value.tolist())
    if isinstance(value, dict):
        return [[key, plain(value[key])] for key in sorted(value)]
    if isinstance(value, (list, tuple)):
        return list(map(plain, value))
    return value.decode() if isinstance(value, bytes) else value


def result(tf, name):
    tf.summary.FileWriterCache.clear()
    with tf.Graph().as_default():
        return plain(SCENARIOS[name](tf))


def main():
    import tensorflow as tf

    tf.logging.set_verbosity(tf.logging.ERROR)
    results = {}
    for name in SCENARIOS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            results[name] = result(tf, name)
            os.chdir(RECORDING.parent)
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.6g}"))
    with gzip.GzipFile(RECORDING, "wb", mtime=0) as file:
        file.write(json.dumps(rounded).encode())


if __name__ == "__main__":
    main()
