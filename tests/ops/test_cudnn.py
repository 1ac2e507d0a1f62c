"""cuDNN's recurrent layers. TensorFlow runs them only on a GPU; PyTorch has the same on the CPU."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats.saveables import SaveSpec
from tests.ops.harness import floats

SIZES = {"num_layers": 2, "num_units": 4, "input_size": 3}
KINDS = {
    "lstm": ("LSTM", {}),
    "gru": ("GRU", {}),
    "rnn_tanh": ("RNN", {"nonlinearity": "tanh"}),
    "rnn_relu": ("RNN", {"nonlinearity": "relu"}),
}


@pytest.mark.filterwarnings("ignore:LSTM with projections")
@pytest.mark.parametrize("direction", ["unidirectional", "bidirectional"])
@pytest.mark.parametrize(("mode", "projected"), [*((mode, 0) for mode in KINDS), ("lstm", 2)])
def test_agrees_with_pytorch(mode, projected, direction):
    torch = pytest.importorskip("torch")
    kind, options = KINDS[mode]
    options = options | ({"proj_size": projected} if projected else {})
    layer = getattr(torch.nn, kind)(3, 4, 2, bidirectional=direction[0] == "b", **options)
    parts = {"weight": [], "bias": []}
    for name, value in layer.named_parameters():
        count = 1 if "_hr_" in name else len(value) // 4
        parts[name.partition("_")[0]] += np.split(value.detach().numpy(), count)
    cells = 2 + 2 * layer.bidirectional
    x, h, c = floats(5, 3, 3), floats(cells, 3, projected or 4), floats(cells, 3, 4, seed=1)
    lengths = [2, 5, 1]
    packed = torch.nn.utils.rnn.pack_padded_sequence(torch.tensor(x), lengths, enforce_sorted=False)
    with torch.no_grad():
        y, last = layer(
            packed, (torch.tensor(h), torch.tensor(c)) if kind == "LSTM" else torch.tensor(h)
        )
    expected = [torch.nn.utils.rnn.pad_packed_sequence(y)[0], *(last if kind == "LSTM" else [last])]

    attrs = {"rnn_mode": mode, "direction": direction, "num_proj": projected}
    params = tf.raw_ops.CudnnRNNCanonicalToParamsV2(
        weights=parts["weight"], biases=parts["bias"], **SIZES, **attrs
    )
    outputs = tf.raw_ops.CudnnRNNV3(
        input=x, input_h=h, input_c=c, params=params, sequence_lengths=lengths, **attrs
    )
    for found, wanted in zip(tf.Session().run(list(outputs)), expected, strict=False):
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_the_vector_has_all_matrices_and_then_all_biases():
    size = tf.raw_ops.CudnnRNNParamsSize(T=tf.float32, S=tf.int32, rnn_mode="rnn_tanh", **SIZES)
    given = {"params": np.arange(76.0), "rnn_mode": "rnn_tanh", **SIZES}
    first = tf.raw_ops.CudnnRNNParamsToCanonical(num_params=4, **given)
    second = tf.raw_ops.CudnnRNNParamsToCanonicalV2(
        num_params_weights=4, num_params_biases=4, **given
    )
    size, *both = tf.Session().run([size, first, second])
    assert size.tolist() == [76]
    for weights, biases in both:
        assert [each.shape for each in weights] == [(4, 3), (4, 4), (4, 4), (4, 4)]
        assert [each.flat[0] for each in (*weights, *biases)] == [0, 12, 28, 44, 60, 64, 68, 72]


def sums(op_type="CudnnRNN", x=((1.0,), (2.0,), (3.0,)), layers=1, **attrs):
    """A layer of one unit, whose output is the sum of its inputs so far."""
    inputs = {"input": np.array(x)[..., None], "input_c": np.float64(0)}
    return getattr(tf.raw_ops, op_type)(
        input_h=np.zeros((layers, 1, 1)),
        params=np.repeat([1.0, 0.0], 2 * layers),
        rnn_mode="rnn_relu",
        **inputs | attrs,
    )[0]


def test_every_version_and_order_of_axes():
    by_batch = sums("CudnnRNNV3", [[1.0, 2, 3]], time_major=False, sequence_lengths=[2])
    found = tf.Session().run([sums(), sums("CudnnRNNV2"), by_batch])
    assert [x[..., 0].tolist() for x in found] == [[[1], [3], [6]], [[1], [3], [6]], [[1, 3, 0]]]


def test_dropout_is_between_layers_and_only_in_training():
    resting, training = (
        sums(layers=2, dropout=0.5, is_training=on, seed=1) for on in (False, True)
    )
    with tf.Session() as session:
        assert session.run(resting).ravel().tolist() == [1, 4, 10]
        assert {session.run(training)[0].item() for _ in range(20)} == {0, 2}


@pytest.mark.parametrize(
    ("attrs", "error", "message"),
    [
        ({"input_mode": "skip_input"}, tf.errors.UnimplementedError, "skip_input"),
        ({"input": np.ones((3, 1, 2))}, tf.errors.InvalidArgumentError, "expected 5 parameters"),
    ],
)
def test_what_does_not_fit_is_refused(attrs, error, message):
    with pytest.raises(error, match=message):
        tf.Session().run(sums(**attrs))


def test_a_checkpoint_may_hold_only_the_canonical_weights(tmp_path):
    parts = [tf.Variable([x], name=f"canonical{at}") for at, x in enumerate([2.0, 1.0, 0.0, 0.5])]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        prefix = tf.train.Saver(parts).save(session, tmp_path / "model", write_meta_graph=False)

    class Canonical:
        """Restores as the saveable of `tf.contrib.cudnn_rnn` does."""

        name = "opaque_saveable"
        specs = tuple(SaveSpec(tf.zeros([1]), "", each.op.name) for each in parts)

        def restore(self, tensors, shapes):
            joined = tf.raw_ops.CudnnRNNCanonicalToParams(
                weights=tensors[:2],
                biases=tensors[2:],
                rnn_mode="rnn_relu",
                **dict.fromkeys(SIZES, 1),
            )
            return tf.assign(opaque, joined).op

    opaque = tf.Variable(tf.zeros([4]), name="opaque")
    with tf.Session() as session:
        tf.train.Saver([opaque, Canonical()]).restore(session, prefix)
        assert session.run(opaque).tolist() == [2, 1, 0, 0.5]
