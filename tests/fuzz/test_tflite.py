"""A TFLite file with some numbers changed in place, so that its offsets mostly still hold."""

from random import Random

from tests.fuzz.targets import TARGETS, accepts, conditions

_ODD = [0, 1, 2, 3, 9, 13, 127, 255, 1 << 16, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1, 0x7FC00000]


def mutated(seed, random):
    data = bytearray(seed)
    for _ in range(random.randint(1, 3)):
        size = random.choice([1, 4])
        at = random.randrange(8, len(data), size)
        data[at : at + size] = random.choice(_ODD).to_bytes(4, "little")[:size]
    return bytes(data)


def test_damage_is_read_or_refused(tmp_path, tries=400):
    target, random = TARGETS["tflite"], Random(0)
    with conditions():
        seeds = random.choices(target.seeds(tmp_path), k=tries)
        outcomes = {accepts(target, mutated(each, random), tmp_path) for each in seeds}
    assert outcomes == {True, False}
