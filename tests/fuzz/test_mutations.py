"""Damaged input gives a result or one of our own errors. `run.py` searches for longer."""

from itertools import islice
from random import Random

import numpy as np
import pytest

import dfgraph as tf
from dfgraph_proto import TensorProto
from dfgraph_proto.checkpoints import Saved, write_bundle
from dfgraph_proto.tensors import encode_shape
from tests.fuzz.mutations import mutate_bytes, mutate_message
from tests.fuzz.targets import TARGETS, accepts, conditions

_TRIES = 600
_MOST_SEEDS = 150


def tensor(dtype, shape, **values):
    return TensorProto(dtype=dtype, tensor_shape=encode_shape(shape), **values).SerializeToString()


def mutated(target, seed, random):
    if target.message is None:
        return mutate_bytes(seed, random)
    mutate_message(message := target.message.FromString(seed), random)
    return message.SerializeToString()


@pytest.mark.parametrize("name", TARGETS)
def test_damage_is_read_or_refused(name, tmp_path):
    target, random = TARGETS[name], Random(name)
    with conditions():
        seeds = list(islice(target.seeds(tmp_path), _MOST_SEEDS))
        inputs = [mutated(target, random.choice(seeds), random) for _ in range(_TRIES)]
        outcomes = {accepts(target, data, tmp_path) for data in inputs}
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("tensors", tensor("DT_COMPLEX64", [1], scomplex_val=[1])),
        ("tensors", tensor("DT_FLOAT", [0, 1 << 62])),
        ("tensors", tensor("DT_FLOAT", [1] * 65)),
        ("files", b'node { name: "\x1b[2J" ?'.rjust(5000)),
        ("files", b'node { attr { key: "T" value { type: 99999999999 } } }'),
        ("files", b'{"node": [{"attr": {"T": {"type": 1e999}}}]}'),
        ("files", b'{"node": ' + b"1" * 5000 + b"}"),
        ("feeds", b"[" * 5000),
        ("feeds", b"1" * 5000),
        ("feeds", b"\x93NUMPY\x01\x00\x04\x00{'(\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_library_would_trip_over_is_refused(name, data, tmp_path):
    assert not accepts(TARGETS[name], data, tmp_path)


def test_a_saved_type_that_has_no_name_is_listed_by_number(tmp_path):
    write_bundle(str(tmp_path / "m"), [Saved("v", 99, np.ones(2))])
    assert tf.train.load_checkpoint(tmp_path / "m").debug_string() == b"v (99) [2]\n"


@pytest.mark.parametrize(
    "build",
    [
        lambda x, vector, pairs: tf.transpose(x, vector),
        lambda x, vector, pairs: tf.raw_ops.Pad(input=x, paddings=pairs),
        lambda x, vector, pairs: tf.edit_distance(*[tf.SparseTensor(x, x, vector)] * 2),
    ],
)
def test_a_size_that_stands_for_a_rank_is_bounded(build):
    inputs = [tf.placeholder(tf.int64, shape) for shape in (None, [1 << 40], [1 << 40, 2])]
    with pytest.raises(ValueError, match="at most 254 dimensions"):
        build(*inputs)
