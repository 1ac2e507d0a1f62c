"""The parts of `tf.keras` that dfgraph has. The numbers were recorded from TensorFlow 1.15."""

import numpy as np
import pytest

import dfgraph as tf


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("activations.relu(X, 0.1, 3.0, 0.75)", [-0.375, -0.025, 3.0, 1.0]),
        ("activations.elu(X, 0.5)", [-0.4751065, 0.5, 4.0, 1.0]),
        ("activations.get('hard_sigmoid')(X)", [0.0, 0.6, 1.0, 0.7]),
        ("activations.softmax(X)", [0.02931223, 0.9706877, 0.9525741, 0.04742587]),
        ("regularizers.l1_l2(0.5, 0.25)(X)", [10.8125]),
        ("regularizers.get('l2')(X)", [0.2625]),
        ("constraints.max_norm(2)(X)", [-1.2, 0.4999999, 1.6, 0.9999999]),
        ("constraints.get('unit_norm')(X)", [-0.6, 0.4472135, 0.8, 0.8944271]),
        (
            "constraints.MinMaxNorm(2.0, 3.0, 0.5, axis=1)(X)",
            [-2.979591, 0.4965985, 3.455214, 0.8638034],
        ),
        ("constraints.NonNeg()(X)", [-0.0, 0.5, 4.0, 1.0]),
        ("initializers.get({'class_name': 'Constant', 'config': {'value': 2}})([2])", [2.0, 2.0]),
        ("initializers.TruncatedNormal(seed=1)([2])", [-0.04056591, 0.07422994]),
        ("initializers.uniform(seed=1)([2])", [-0.02609626, 0.04203996]),
        ("initializers.get('identity')([1, 2])", [1.0, 0.0]),
    ],
)
def test_values(source, expected):
    result = eval(source, vars(tf.keras) | {"X": tf.constant([[-3, 0.5], [4, 1]])})
    np.testing.assert_allclose(tf.Session().run(result).ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (tf.keras.initializers, "he_normal"),
        (tf.keras.initializers, "glorot_uniform"),
        (tf.keras.initializers, "normal"),
        (tf.keras.regularizers, "l1_l2"),
        (tf.keras.constraints, "min_max_norm"),
        (tf.keras.activations, "selu"),
    ],
)
def test_a_description_makes_an_equal_object(module, name):
    description = module.serialize(module.get(name))
    assert module.serialize(module.deserialize(description)) == description
    with pytest.raises(ValueError, match="Unknown"):
        module.get("nothing")
