"""PyTorch's settings are the user's: they neither change a run nor are changed by one."""

import numpy as np
import pytest
from dfgraph.gpu import settings

import dfgraph as tf
from tests.ops.harness import floats

X, W = floats(2, 8, 8, 64), floats(1, 1, 64, 64, seed=1)


def state(torch):
    backends = torch.backends
    options = (
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
    )
    return (
        [option.fp32_precision for option in options],
        torch.get_num_threads(),
        torch.is_grad_enabled(),
        torch.get_rng_state().tolist(),
    )


def assert_products_are_right():
    with tf.device("/gpu:0"):
        x = tf.placeholder(tf.float32, X.shape)
        rows = tf.reshape(x, [-1, 64])
        fetches = [
            tf.nn.conv2d(x, W, 1, "SAME"),
            rows @ W[0, 0],
            rows @ W[0, 0] + np.zeros(64, "f"),
        ]
    for found in tf.Session().run(fetches, {x: X}):
        assert found.dtype == np.float32
        np.testing.assert_allclose(found.reshape(X.shape), X @ W[0, 0], atol=1e-4)


@pytest.mark.parametrize("precision", ["highest", "high", "medium"])
def test_a_run_neither_follows_nor_changes_the_matmul_precision(torch, gpu, precision):
    torch.set_float32_matmul_precision(precision)
    try:
        before = state(torch)
        assert_products_are_right()
        assert (torch.get_float32_matmul_precision(), state(torch)) == (precision, before)
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("device_type", ["cpu", "cuda"])
@pytest.mark.parametrize("kind", ["matmul", "conv"])
@pytest.mark.parametrize("allowed", [True, False])
def test_tf32_is_used_only_if_allowed(torch, monkeypatch, device_type, kind, allowed):
    from dfgraph.backends.torch import devices, precision

    assert not settings.allow_tf32
    monkeypatch.setattr(settings, "allow_tf32", allowed)
    before, option = state(torch), precision._OPTIONS[kind][device_type]
    device = devices.Device(0, torch.device(device_type))
    assert precision.precise(kind, device, lambda: option.fp32_precision == "tf32")() is allowed
    with pytest.raises(ZeroDivisionError):
        precision.precise(kind, device, lambda: 1 / 0)()
    assert state(torch) == before


def test_a_run_ignores_autocast_and_the_default_type(torch, gpu):
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cuda" if torch.cuda.is_available() else "cpu"):
            assert_products_are_right()
    finally:
        torch.set_default_dtype(torch.float32)
