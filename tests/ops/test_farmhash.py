import hashlib

import numpy as np
import pytest

from dfgraph.ops.strings.farmhash import fingerprints

# TensorFlow 1.15's fingerprints of noise(length), on both sides of each change of method.
RECORDED = {
    0: 0x9AE16A3B2F90404F,
    1: 0xA3B260215EC8F116,
    2: 0x4C7ABA90F992A51A,
    3: 0x7C46CCABFE7B6AAF,
    4: 0xB76D6CA6556B6F3E,
    7: 0xE30B921B79F1316A,
    8: 0x9C25D40B8E7F00F1,
    16: 0x73F16254F93D62F6,
    17: 0xDD69EFBA97D14CC5,
    32: 0x5700E8DB10EB6BCF,
    33: 0x5F1AB1A680B91E07,
    64: 0xCC3166DA860AB20E,
    65: 0x73479ACA94ED652E,
    128: 0xA7A59CC21B2D1013,
    129: 0xB3DC1D7661A9454A,
    1000: 0x7BE7E39F0BD1A77E,
}


def noise(length, seed=0):
    return hashlib.shake_128(b"%d" % seed).digest(length)


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("length", RECORDED)
def test_fingerprints_are_tensorflows(length, copies):
    texts = np.array([noise(length)] * copies, object)
    assert fingerprints(texts).tolist() == [RECORDED[length]] * copies


@pytest.mark.filterwarnings("error")
def test_a_string_hashes_alike_alone_and_among_others():
    lengths = np.random.default_rng(0).integers(140, size=3000).tolist()
    texts = np.array([noise(length, seed) for seed, length in enumerate(lengths)], object)
    alone = [fingerprints(np.array(text, object)).item() for text in texts]
    together = fingerprints(texts.reshape(30, 100).T)
    assert together.dtype == np.uint64
    assert together.T.ravel().tolist() == alone


def test_no_strings_have_no_fingerprints():
    assert fingerprints(np.empty((0, 3), object)).shape == (0, 3)
