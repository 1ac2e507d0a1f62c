"""These ops do not draw TensorFlow's values, so the cases compare the moments of many draws."""

import numpy as np

from tests.ops.harness import case

DRAWS = [40_000]
PARAMETERS = np.float32([0.5, 3, 20])


def moments(draw):
    def build(tf, parameters):
        values = tf.cast(draw(tf, parameters), tf.float32)
        return [tf.reduce_mean(values, 0), tf.math.reduce_std(values, 0), tf.shape(values)]

    return build


DISTRIBUTIONS = {
    "gamma": lambda tf, alpha: tf.random_gamma(DRAWS, alpha, [[1.0], [4.0]], seed=1),
    "poisson": lambda tf, rate: tf.random_poisson(rate, DRAWS, tf.int32, seed=1),
}

CASES = [
    case(
        "truncated_between",
        lambda tf: tf.floor(
            tf.raw_ops.ParameterizedTruncatedNormal(
                shape=[2, 9], means=[0.0, 1], stdevs=2.0, minvals=[0.1, -7.9], maxvals=[0.9, -7.1]
            )
        ),
    ),
    *(
        case(name, moments(draw), PARAMETERS, tolerance=0.02, grad=False)
        for name, draw in DISTRIBUTIONS.items()
    ),
    case("gamma_no_draws", lambda tf, alpha: tf.random_gamma([0], alpha), PARAMETERS),
]

TESTED_IN = {"RandomPoisson": "ops/test_legacy_math.py"}
