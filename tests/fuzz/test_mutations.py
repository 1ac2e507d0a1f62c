"""Damaged input gives a result or one of our own errors. `run.py` searches for longer."""

from itertools import islice
from random import Random

import pytest

from tests.fuzz.mutations import mutate_bytes, mutate_message
from tests.fuzz.targets import TARGETS, accepts, conditions

_TRIES = 600
_MOST_SEEDS = 150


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
