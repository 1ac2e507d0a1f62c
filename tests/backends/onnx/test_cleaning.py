"""Each rule of cleaning fires where it should and declines where it must, and values stay."""

import math
from collections import Counter

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.backends.onnx import engine, rows, versions  # noqa: F401
from dfgraph.backends.onnx.builder import OnnxBuilder
from dfgraph.backends.onnx.cleaning import clean
from dfgraph.backends.onnx.flow import translate_tensors
from dfgraph.backends.onnx.graph import OPSET
from dfgraph.backends.onnx.serializing import to_model
from dfgraph.core.building import apply_op

cells = tf.nn.rnn_cell


def weights(*shape):
    return np.random.default_rng([*shape, 0]).uniform(-0.5, 0.5, shape).astype(np.float32)


def ops_of(build, *values, known=slice(-1, None), opset=OPSET):
    """Count the ops of the cleaned model, whose inputs' sizes are partly `known`, and check it."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        inputs = []
        for index, value in enumerate(values):
            shape = [None] * value.ndim
            shape[known] = value.shape[known]
            inputs.append(tf.placeholder(value.dtype, shape, f"x{index}"))
        results = tf.nest.flatten(build(*inputs))
        names = [tf.identity(x, name=f"y{index}").op.name for index, x in enumerate(results)]
        session.run([x.assign(weights(*x.shape.as_list())) for x in tf.global_variables()])
        expected = session.run(results, dict(zip(inputs, values, strict=True)))
        kept = names + [each.op.name for each in inputs]
        frozen = tf.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), kept)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
    out, find = OnnxBuilder(is_frozen=True, opset=opset), graph.get_tensor_by_name
    given = {find(x.name): out.input(x.dtype, x.dims) for x in inputs}
    out.graph.outputs += translate_tensors(out, given, [find(f"{name}:0") for name in names])
    clean(out.graph, opset)
    versions.convert(out.graph, opset)
    feeds = {x.op.name: value for x, value in zip(inputs, values, strict=True)}
    model = to_model(out.graph, list(feeds), names, opset).SerializeToString()
    found = engine.session(model, intra_op_num_threads=1).run(None, feeds)
    for got, want in zip(found, expected, strict=True):
        np.testing.assert_allclose(got, want, 1e-5, 1e-5, strict=True)
    return Counter(node.type for node in out.graph.walk())


IMAGES, SEQUENCES = weights(2, 8, 6, 4), weights(3, 5, 4)
ALL_BUT_BATCH = slice(1, None)


def conv(x, depth=4, padding="SAME"):
    return tf.nn.conv2d(x, weights(3, 3, int(x.shape[-1]), depth), [1, 1, 1, 1], padding)


def batch_norm(x):
    scale, shift, mean, variance = weights(4, 4)
    return tf.nn.fused_batch_norm(x, scale, shift, mean, variance + 1, is_training=False)[0]


def excitation(x):
    scales = tf.sigmoid(tf.matmul(tf.reduce_mean(x, [1, 2]), weights(4, 4)))
    return x * tf.reshape(scales, [-1, 1, 1, 4])


BETWEEN_CONVOLUTIONS = {
    "arithmetic": lambda x: tf.nn.relu6(x) * weights(4) + weights(6, 1),
    "time": lambda x: tf.reshape(tf.reshape(x, [-1, tf.shape(x)[0], 8, 6, 4]), [-1, 8, 6, 4]),
    "shortcut": lambda x: x + conv(x),
    "concat": lambda x: tf.concat([x, conv(x, 3)], -1),
    "split": lambda x: tf.multiply(*tf.split(x, 2, 3)),
    "slices": lambda x: x[:, 1:, ::-2, :3],
    "gather": lambda x: tf.gather(x, [2, 0], axis=3),
    "pad": lambda x: tf.pad(x, [[0, 0], [1, 2], [0, 1], [1, 0]], "REFLECT"),
    "tile": lambda x: tf.tile(x, [1, 2, 1, 3]),
    "mean": lambda x: x - tf.reduce_mean(x, [1, 3], keepdims=True),
    "argmax": lambda x: x + tf.to_float(tf.argmax(x, 3))[..., None],
    "softmax": tf.nn.softmax,
    "excitation": excitation,
    "resize": lambda x: tf.image.resize_nearest_neighbor(x, tf.shape(x)[1:3] * 2),
    "reshape": lambda x: tf.reshape(x, [-1, 4, 12, 4]),
    "computed reshape": lambda x: tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1] * 2, -1, 4]),
    "squeeze": lambda x: tf.expand_dims(tf.tanh(tf.reduce_max(x, 1)), 2),
    "dilation": lambda x: tf.nn.atrous_conv2d(x, weights(3, 3, 4, 4), 2, "SAME"),
}


@pytest.mark.parametrize("opset", [13, OPSET])
@pytest.mark.parametrize("name", BETWEEN_CONVOLUTIONS)
def test_transposes_are_left_only_at_the_ends(name, opset):
    def network(x):
        return conv(BETWEEN_CONVOLUTIONS[name](conv(x)))

    assert ops_of(network, IMAGES, known=ALL_BUT_BATCH, opset=opset)["Transpose"] <= 2


def test_a_dense_layer_takes_channels_first():
    def network(x):
        return tf.matmul(tf.layers.flatten(conv(x)), weights(192, 3)) + weights(3)

    ops = ops_of(network, IMAGES, known=ALL_BUT_BATCH)
    assert ops == {"Transpose": 1, "Conv": 1, "Reshape": 1, "Gemm": 1}


def test_padding_and_batch_norms_fold():
    def network(x):
        x = batch_norm(conv(tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]]), 4, "VALID") + weights(4))
        x = tf.nn.conv2d_transpose(x, weights(3, 3, 4, 4), [2, 9, 5, 4], [1, 1, 1, 1])
        return (batch_norm(x) - weights(4)) / 3

    ops = ops_of(network, IMAGES, known=slice(None))
    assert ops == {"Transpose": 2, "Conv": 1, "ConvTranspose": 1}


def test_what_is_shared_or_not_by_channel_does_not_fold():
    def network(x):
        shared, filled = conv(x), tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], constant_values=2)
        return shared * weights(4) + shared, conv(filled, 4, "VALID") * weights(6, 1)

    ops = ops_of(network, IMAGES)
    assert (ops["Conv"], ops["Mul"], ops["Pad"]) == (2, 2, 1)


def dilated(x, padding):
    """As TensorFlow writes it, with paddings that depend on the sizes."""
    rank = x.shape.ndims - 2
    base = [[2 * (padding == "SAME")] * 2] * rank
    pads, crops = tf.required_space_to_batch_paddings(tf.shape(x)[1:-1], [2] * rank, base)
    blocks = tf.space_to_batch_nd(x, [2] * rank, pads)
    if rank == 2:
        return tf.batch_to_space_nd(conv(blocks, 4, "VALID"), [2, 2], crops)
    return tf.batch_to_space_nd(tf.nn.conv1d(blocks, weights(3, 4, 4), 1, "VALID"), [2], crops)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("values", [weights(2, 7, 6, 4), SEQUENCES])
def test_a_dilated_convolution_is_one_node(values, padding):
    ops = ops_of(lambda x: dilated(x, padding), values)
    assert ops.keys() - {"Squeeze", "Unsqueeze"} == {"Transpose", "Conv"}


def gelu(x, cube=0.044715):
    return x * (0.5 * (1 + tf.tanh(math.sqrt(2 / math.pi) * (x + cube * x**3))))


def layer_norm(x, axis=-1):
    mean, variance = tf.nn.moments(x, [axis], keep_dims=True)
    return tf.nn.batch_normalization(x, mean, variance, weights(4), weights(4) + 1, 1e-3)


def layer_norm_in_steps(x):
    gaps = x - tf.reduce_mean(x, -1, True)
    return gaps / tf.sqrt(tf.reduce_mean(tf.square(gaps), -1, True) + 1e-5) * weights(4) + 2


def layer_norm_as_batch_norm(x):
    shape = tf.shape(x)
    count = shape[0] * shape[1]
    ones, zeros = tf.fill([count], 1.0), tf.fill([count], 0.0)
    y = tf.nn.fused_batch_norm(tf.reshape(x, [1, count, 4, 1]), ones, zeros, data_format="NCHW")[0]
    return tf.reshape(y, shape) * weights(4) + weights(4)


def layer_norm_by_squares(x):
    gaps = x - tf.reduce_mean(x, -1, True)
    variance = tf.reduce_mean(gaps * gaps, -1, True) - tf.square(tf.reduce_mean(gaps, -1, True))
    return gaps * (tf.rsqrt(tf.maximum(variance, 0) + 1e-3) * weights(4))


FORMULAS = [
    ("HardSigmoid", lambda x: tf.nn.relu6(x + 3) / 6),
    ("Clip", lambda x: tf.maximum(tf.minimum(x, 0.2), 0.1)),
    ("MatMul", lambda x: tf.tensordot(x, weights(4, 3), 1)),
    ("LayerNormalization", layer_norm_by_squares),
    ("Gelu", gelu),
    ("Gelu", lambda x: 0.5 * x * (1 + tf.erf(x / math.sqrt(2)))),
    ("Gelu", lambda x: 0.5 * x * tf.erfc(-x * math.sqrt(0.5))),
    ("LayerNormalization", layer_norm),
    ("LayerNormalization", layer_norm_in_steps),
    ("LayerNormalization", layer_norm_as_batch_norm),
    ("PRelu", lambda x: tf.nn.relu(x) - weights(4) * tf.nn.relu(-x)),
    ("PRelu", lambda x: tf.nn.relu(x) + weights(4) * (x - abs(x)) * 0.5),
    ("PRelu", lambda x: tf.where(x > 0, x, weights(4) * x)),
    ("LeakyRelu", lambda x: tf.maximum(0.1 * x, x)),
    ("Tanh", lambda x: tf.nn.dropout(tf.tanh(x), tf.identity(1.0))),
]


@pytest.mark.parametrize(("op_type", "formula"), FORMULAS)
def test_a_formula_becomes_one_op(op_type, formula):
    assert ops_of(formula, SEQUENCES) == {op_type: 1}


@pytest.mark.parametrize(
    ("op_type", "formula", "opset"),
    [
        ("Gelu", lambda x: gelu(x, 0.045), OPSET),
        ("Gelu", gelu, 19),
        ("LayerNormalization", lambda x: layer_norm(x, 1), OPSET),
        ("LayerNormalization", layer_norm, 16),
        ("PRelu", lambda x: tf.nn.relu(x) + x, OPSET),
        ("PRelu", lambda x: tf.where(x > 1, x, weights(4) * x), OPSET),
        ("LeakyRelu", lambda x: tf.maximum(2 * x, x), OPSET),
    ],
)
def test_other_formulas_and_older_opsets_stay_as_they_are(op_type, formula, opset):
    assert op_type not in ops_of(formula, SEQUENCES, opset=opset)


CELLS = [
    ({"LSTM": 1}, lambda: cells.BasicLSTMCell(3)),
    ({"LSTM": 1}, lambda: cells.LSTMCell(3, activation=tf.nn.relu)),
    ({"GRU": 1}, lambda: cells.GRUCell(3)),
    ({"RNN": 1}, lambda: cells.BasicRNNCell(3)),
    ({"LSTM": 1, "GRU": 1}, lambda: cells.MultiRNNCell([cells.LSTMCell(3), cells.GRUCell(2)])),
    ({"Loop": 1}, lambda: cells.LSTMCell(3, use_peepholes=True)),
    ({"Loop": 1}, lambda: cells.LSTMCell(3, cell_clip=0.1, num_proj=2)),
    ({"Loop": 1}, lambda: cells.GRUCell(3, activation=tf.sin)),
]


def layers_in(ops):
    return {
        name: ops[name] for name in ("LSTM", "GRU", "RNN", "Loop", "SequenceInsert") if ops[name]
    }


@pytest.mark.parametrize("has_lengths", [False, True])
@pytest.mark.parametrize(("layers", "make_cell"), CELLS)
def test_cells_become_recurrent_layers(layers, make_cell, has_lengths):
    def network(x, lengths):
        cell = make_cell()
        start = tf.nest.map_structure(lambda size: x[:, 0, :size], cell.state_size)
        return tf.nn.dynamic_rnn(cell, x, lengths if has_lengths else None, start)

    ops = ops_of(network, SEQUENCES, np.int32([4, 0, 2]), known=slice(2, None))
    assert layers_in(ops) == layers


@pytest.mark.parametrize("stride", [1, -1])
def test_unrolled_cells_become_recurrent_layers(stride):
    def network(x):
        cell = cells.MultiRNNCell([cells.LSTMCell(3), cells.GRUCell(2)])
        return tf.nn.static_rnn(cell, tf.unstack(x, axis=1)[::stride], dtype=x.dtype)

    ops = ops_of(network, SEQUENCES, known=ALL_BUT_BATCH)
    assert (layers_in(ops), ops["Sigmoid"]) == ({"LSTM": 1, "GRU": 1}, 0)


SPLITS = {
    "rows": lambda x: tf.split(tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, 4]), 5),
    "columns": lambda x: tf.split(tf.reshape(x, [-1, 20]), 5, 1),
    "squeezed": lambda x: [tf.squeeze(each, [1]) for each in tf.split(x, 5, 1)],
    "indexed": lambda x: [x[:, step, :] for step in range(5)],
}


@pytest.mark.parametrize("is_tuple", [True, False])
@pytest.mark.parametrize("split", SPLITS)
def test_unrolled_cells_take_steps_that_are_split_in_any_way(split, is_tuple):
    def network(x):
        cell = cells.BasicLSTMCell(3, state_is_tuple=is_tuple)
        return tf.nn.static_rnn(cell, SPLITS[split](x), dtype=x.dtype)

    ops = ops_of(network, SEQUENCES, known=ALL_BUT_BATCH)
    assert layers_in(ops) == {"LSTM": 1}
    assert ops["Sigmoid"] == 0


def test_steps_with_weights_of_their_own_stay_apart():
    def network(x):
        h = tf.zeros([tf.shape(x)[0], 2])
        for index, row in enumerate(tf.unstack(x, axis=1)):
            both = tf.concat([row, h], 1)
            z, r = tf.split(tf.sigmoid(tf.matmul(both, weights(6, 4) * (index + 1))), 2, 1)
            h = z * h + (1 - z) * tf.tanh(tf.matmul(tf.concat([row, r * h], 1), weights(6, 2)))
        return h

    assert layers_in(ops_of(network, SEQUENCES, known=ALL_BUT_BATCH)) == {}


def test_a_reversed_layer_runs_backwards():
    def network(x):
        return tf.nn.bidirectional_dynamic_rnn(cells.GRUCell(3), cells.GRUCell(3), x, dtype=x.dtype)

    assert ops_of(network, SEQUENCES).keys() == {"Transpose", "GRU", "Squeeze"}


def test_a_gru_of_keras_with_its_inputs_projected_before_the_loop():
    def step(h, projected):
        (xz, xr, xh), inner = tf.split(projected, 3, 1), tf.matmul(h, weights(2, 6)) + weights(6)
        z = tf.clip_by_value(0.2 * (xz + inner[:, :2]) + 0.5, 0, 1)
        r = tf.nn.relu6(xr + inner[:, 2:-2] + 3) / 6
        return z * h + (1 - z) * tf.tanh(xh + r * inner[:, 4:])

    def network(x):
        flat, shape = tf.matmul(tf.reshape(x, [-1, 4]), weights(4, 6) * 20), tf.shape(x)
        return tf.scan(step, tf.reshape(flat, [shape[0], shape[1], 6]), tf.zeros([shape[1], 2]))[-1]

    assert ops_of(network, SEQUENCES) == {"GRU": 1, "Squeeze": 1}


@pytest.mark.parametrize("gives_zeros", [False, True])
@pytest.mark.parametrize(("layers", "make_cell"), CELLS[:6])
def test_masked_cells_become_recurrent_layers(layers, make_cell, gives_zeros):
    def network(x, mask):
        cell, nest = make_cell(), tf.nest
        start = nest.map_structure(lambda size: x[0, :, :size], cell.state_size)
        blank = tf.zeros([tf.shape(x)[1], cell.output_size])

        def step(carried, inputs):
            def masked(new, old):
                return tf.where_v2(tf.tile(inputs[1][:, None], [1, int(new.shape[1])]), new, old)

            output, state = cell(inputs[0], carried[1])
            output = masked(output, blank if gives_zeros else carried[0])
            return output, nest.map_structure(masked, state, carried[1])

        return tf.scan(step, (x, mask), (x[0, :, -cell.output_size :], start))[0]

    mask = np.array([[1, 0, 0, 1, 0], [1, 1, 0, 0, 0], [0, 1, 0, 1, 1]], bool)
    assert layers_in(ops_of(network, SEQUENCES, mask, known=slice(2, None))) == layers


def test_a_sequence_that_goes_round_the_loop_is_read_from_outside():
    def network(x):
        def body(time, h, steps):
            row = tf.gather(steps, time)
            return time + 1, tf.tanh(row @ weights(4, 4) + h @ -weights(4, 4)), steps

        return tf.while_loop(lambda time, *_: time < 3, body, [0, x[0], x])[1:]

    assert layers_in(ops_of(network, SEQUENCES, known=slice(None))) == {"RNN": 1}


def test_block_cells_become_recurrent_layers():
    def gru(h, row):
        parameters = weights(8, 8), weights(8, 4), weights(8), weights(4)
        return apply_op("GRUBlockCell", row, h, *parameters).outputs[3]

    def network(x):
        parameters = weights(8, 16), *weights(3, 4), weights(16)
        lstm = apply_op("BlockLSTM", np.int64(3), x, x[0], x[1], *parameters, cell_clip=-1.0)
        return tf.scan(gru, lstm.outputs[6], x[2])

    assert layers_in(ops_of(network, SEQUENCES, known=slice(None))) == {"LSTM": 1, "GRU": 1}


def test_transposes_leave_both_branches():
    def network(x, is_training):
        y = conv(x)
        return conv(tf.cond(is_training[0], lambda: y - tf.reduce_mean(y, [0, 1, 2]), lambda: y))

    for is_training in (False, True):
        assert ops_of(network, IMAGES, np.array([is_training]))["Transpose"] == 2


def test_hard_swish():
    ops = ops_of(lambda x: x * tf.nn.relu6(x + 3) * (1 / 6), SEQUENCES * 10)
    assert ops == {"HardSigmoid": 1, "Mul": 1}


def test_shapes_are_read_without_casts():
    ops = ops_of(lambda x: tf.reshape(x, [tf.shape(x)[0], tf.shape(x)[1], 2, 2]), SEQUENCES)
    assert ops == {"Reshape": 1}


def test_a_value_may_change_its_shape_in_a_loop():
    def network(x):
        def body(i, y):
            return i + 1, tf.concat([y, tf.ones_like(y)], 1)

        shapes = [tf.TensorShape([]), tf.TensorShape(None)]
        return tf.while_loop(lambda i, _: i < 3, body, [0, x], shapes)[1]

    assert ops_of(network, SEQUENCES, known=slice(None))["Loop"] == 1
