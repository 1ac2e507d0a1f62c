import numpy as np
import pytest
from scipy import special, stats

import dfgraph as tf

D = tf.distributions
LOGITS = np.array([[0.1, 1, -2], [3, 0, 0.5]])


def check(tensor, expected, feeds=None):
    value = tf.Session().run(tensor, feeds)
    assert tensor.shape.is_compatible_with(value.shape)
    np.testing.assert_allclose(value, np.asarray(expected, value.dtype), rtol=1e-5, strict=True)


@pytest.mark.parametrize(
    ("make", "reference", "x"),
    [
        (lambda: D.Normal([0.0, 1.0], 2.0), stats.norm([0, 1], 2), [[0.3], [2.0]]),
        (lambda: D.Uniform([0.0, 1.0], 3.0), stats.uniform([0, 1], [3, 2]), [[0.5], [2.0]]),
        (lambda: D.Bernoulli(LOGITS), stats.bernoulli(special.expit(LOGITS)), [1, 0, 1]),
        (lambda: D.Bernoulli(probs=[0.0, 0.3, 1.0]), stats.bernoulli([0, 0.3, 1]), [[0], [1]]),
    ],
)
def test_a_distribution_agrees_with_scipy(make, reference, x):
    made, density = make(), getattr(reference, "pdf", None) or reference.pmf
    check(made.prob(x), density(x))
    check(tf.exp(made.log_prob(x)), density(x))
    check(made.entropy(), reference.entropy())
    check(made.mean(), reference.mean())
    check(made.variance(), reference.var())
    check(made.stddev(), reference.std())
    if hasattr(reference, "pdf"):
        check(made.cdf(x), reference.cdf(x))
    draws = made.sample([100, 100], seed=1)
    assert draws.shape == (100, 100, *reference.mean().shape) and draws.dtype is made.dtype
    np.testing.assert_allclose(tf.Session().run(draws).mean((0, 1)), reference.mean(), atol=0.06)


def test_a_policy_over_a_batch_of_unknown_size():
    logits = tf.placeholder(tf.float64, [None, 3])
    policy, feeds, probs = D.Categorical(logits), {logits: LOGITS}, special.softmax(LOGITS, -1)
    check(policy.prob([2, 0]), probs[[0, 1], [2, 0]], feeds)
    check(policy.log_prob(1), np.log(probs[:, 1]), feeds)
    check(policy.cdf(2), probs[:, :2].sum(1), feeds)
    check(policy.entropy(), stats.entropy(probs, axis=1), feeds)
    check(policy.mode(), [1, 0], feeds)
    check(tf.gradients(policy.log_prob([2, 0]), logits)[0], np.eye(3)[[2, 0]] - probs, feeds)
    assert policy.sample().shape.as_list() == [None]
    draws = tf.Session().run(policy.sample(10_000, seed=1), feeds)
    np.testing.assert_allclose(np.eye(3)[draws].mean(0), probs, atol=0.02)


def test_divergences():
    p, q = [0.0, 0.25, 0.75], [0.2, 0.3, 0.5]
    a, b = D.Categorical(probs=p), tf.contrib.distributions.Categorical(probs=q)
    check(D.kl_divergence(a, b), stats.entropy(p, q))
    check(a.cross_entropy(b), -np.dot(p, np.log(q)))
    coins = D.Bernoulli(probs=0.25).kl_divergence(D.Bernoulli(probs=0.5))
    check(coins, stats.entropy([1, 3], [1, 1]))
    check(D.Normal(1.0, 2.0).kl_divergence(D.Normal(0.0, 1.0)), 2 - np.log(2))
    check(D.Uniform().kl_divergence(D.Uniform(0.0, [2.0, 0.5])), [np.log(2), np.inf])
    with pytest.raises(NotImplementedError, match=r"KL\(Normal \|\| Uniform\)"):
        D.kl_divergence(D.Normal(0.0, 1.0), D.Uniform())


def test_gradients_flow_through_draws_to_variables():
    loc, scale = tf.Variable(1.0), tf.Variable(2.0)
    draw = D.Normal(loc, scale).sample()
    gradients = tf.gradients(draw, [loc, scale])
    with tf.train.MonitoredSession() as session:
        value, slopes = session.run([draw, gradients])
    np.testing.assert_allclose(slopes, [1, (value - 1) / 2], atol=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: D.Normal(0.0, -x, validate_args=True).sample(),
        lambda x: D.Uniform(x, 1.0, validate_args=True).sample(),
        lambda x: D.Bernoulli(probs=x, validate_args=True).sample(),
        lambda x: D.Bernoulli(0.0, validate_args=True).prob(x),
        lambda x: D.Categorical(probs=[x / 3, x / 3, x / 3], validate_args=True).sample(),
        lambda x: D.Categorical([0.0, 0.0], validate_args=True).prob(x),
        lambda x: D.kl_divergence(D.Normal(0.0, 0 * x), D.Normal(0.0, 0.0), allow_nan_stats=False),
    ],
)
def test_bad_arguments_fail_the_run_when_asked_to(build):
    x = tf.placeholder(tf.float32, [])
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.Session().run(build(x), {x: 1.5})


def test_either_logits_or_probs():
    with pytest.raises(ValueError, match="but not both"):
        D.Categorical([0.0], [1.0])
