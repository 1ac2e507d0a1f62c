"""Op cases: small graphs whose answers are recorded from TensorFlow by `make record`.

A module in cases/ lists `CASES`. Each builder takes the module under test and one placeholder per
input array, so the same lines build the graph in dfgraph and in TensorFlow. Needs only NumPy.
"""

import gzip
import importlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


@dataclass
class Case:
    name: str
    build: Callable
    inputs: tuple
    tolerance: float
    grad: bool
    raises: str | None


class Steps(list):
    """What a builder returns to have several fetches run one after another in one session."""


def case(name, build, *inputs, tolerance=1e-5, grad=True, raises=None):
    """Describe one case. `raises` names the error that building or running must give.

    `grad=False` is for a case whose float outputs are not smooth functions of its float inputs.
    """
    return Case(name, build, tuple(map(np.asarray, inputs)), tolerance, grad, raises)


def _generator(*key):
    return np.random.RandomState(zlib.crc32(repr(key).encode()))


def floats(*shape, low=-2.0, high=2.0, dtype=np.float32, seed=0):
    """Return repeatable uniform values. Give `seed` to get another array of the same shape."""
    return np.asarray(_generator(shape, seed).uniform(low, high, shape), dtype)


def ints(*shape, low=-9, high=10, dtype=np.int32, seed=0):
    return np.asarray(_generator(shape, seed).randint(low, high, shape), dtype)


def complexes(*shape, dtype=np.complex64, seed=0):
    return np.asarray(floats(*shape, seed=seed) + 1j * floats(*shape, seed=~seed), dtype)


def strings(*items):
    return np.array([item.encode() if isinstance(item, str) else item for item in items], object)


def families():
    return sorted(path.stem for path in (HERE / "cases").glob("*.py"))


def cases_of(family):
    cases = importlib.import_module(f"tests.ops.cases.{family}").CASES
    assert len({each.name for each in cases}) == len(cases), f"{family} repeats a case name"
    return cases


def flatten(structure):
    if isinstance(structure, dict):
        structure = [structure[key] for key in sorted(structure)]
    if isinstance(structure, list | tuple):
        return [leaf for item in structure for leaf in flatten(item)]
    if hasattr(structure, "dense_shape"):
        return flatten([structure.indices, structure.values, structure.dense_shape])
    return [] if structure is None else [structure]


def build(tf, case, shapes=lambda shape: shape):
    """Return a new graph of the case, its feeds by name, and the names to fetch in each run."""
    with tf.Graph().as_default() as graph:
        holders = [
            tf.placeholder(tf.string if x.dtype == object else x.dtype, shapes(x.shape))
            for x in case.inputs
        ]
        built = case.build(tf, *holders)
    runs = [flatten(step) for step in (built if isinstance(built, Steps) else [built])]
    feeds = {holder.name: x for holder, x in zip(holders, case.inputs, strict=True)}
    return graph, feeds, [[fetch.name for fetch in run] for run in runs]


def run(tf, graph, feeds, runs, config=None):
    """Return every fetched value of every run, as arrays."""
    with tf.Session(graph=graph, config=config) as session:
        values = flatten([session.run(fetches, feeds) for fetches in runs])
    return [np.array(value, object if isinstance(value, bytes) else None) for value in values]


def encode(array):
    """Return an array as JSON data: its type, shape and flat values."""
    if array.dtype.names:  # TensorFlow's quantized types are records of one field.
        array = array[array.dtype.names[0]]
    flat = array.ravel()
    if array.dtype == object:
        values = [item.decode("latin-1") for item in flat]
    elif array.dtype.kind in "biu":
        values = flat.tolist()
    else:
        parts = np.stack([flat.real, flat.imag], -1).ravel() if array.dtype.kind == "c" else flat
        values = [float(str(part)) for part in parts]
    return {"dtype": array.dtype.name, "shape": list(array.shape), "values": values}


def assert_matches(arrays, recorded, tolerance):
    assert len(arrays) == len(recorded)
    for got, want in zip(map(encode, arrays), recorded, strict=True):
        assert (got["dtype"], got["shape"]) == (want["dtype"], want["shape"])
        if "float" in want["dtype"] or "complex" in want["dtype"]:
            np.testing.assert_allclose(got["values"], want["values"], tolerance, tolerance)
        else:
            assert got["values"] == want["values"]


def recording_path(family):
    return HERE / "recorded" / f"{family}.json.gz"


@cache
def recorded(family):
    """Return TensorFlow's answer to each case: a list of encoded arrays, or an error's name."""
    return json.loads(gzip.decompress(recording_path(family).read_bytes()))
