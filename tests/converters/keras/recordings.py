"""The files that each version of Keras saved for the lines of models.txt, and its answers."""

import json
import tarfile
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

HERE = Path(__file__).parent
VERSIONS = sorted(each.name.removesuffix(".tar.xz") for each in HERE.glob("recorded/*.tar.xz"))


class Recording(NamedTuple):
    files: dict
    inputs: list
    calls: list

    def written(self, folder):
        """Write its files, and return those that stand for the model."""
        for name, data in self.files.items():
            (folder / name).write_bytes(data)
        return [folder / name for name in self.files if name != "apart.weights.h5"]

    def check(self, model):
        for wanted in self.calls:
            outputs = model(dict(zip(model.inputs, self.inputs, strict=True)))
            for (name, got), want in zip(outputs.items(), wanted, strict=True):
                if want.dtype.kind == "f":
                    floor = 1e-5 * max(np.abs(want).max(), 1)
                    np.testing.assert_allclose(got, want, 1e-5, floor, err_msg=name)
                else:
                    np.testing.assert_array_equal(got, want, name)
                assert (got.dtype, got.shape) == (want.dtype, want.shape), (name, got.dtype)


def _array(dtype, values):
    return np.char.encode(values).astype(object) if dtype == "object" else np.array(values, dtype)


@cache
def recordings(version):
    folders, found = defaultdict(dict), {}
    with tarfile.open(HERE / "recorded" / f"{version}.tar.xz") as archive:
        for entry in archive:
            folder, name = entry.name.split("/")
            folders[folder][name] = archive.extractfile(entry).read()
    for files in folders.values():
        answer = json.loads(files.pop("answer.json"))
        inputs, *calls = (
            [_array(*x) for x in each] for each in [answer["inputs"], *answer["calls"]]
        )
        found[answer["line"]] = Recording(files, inputs, calls)
    return found


def recorded(version, words):
    """Return the first recording that has some words in its line."""
    (name,) = (each for each in VERSIONS if each.startswith(version))
    return next(each for line, each in recordings(name).items() if words in line)
