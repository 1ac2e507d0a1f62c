"""A Keras model with any part changed is read, or refused in our own words."""

import io
import json
import zipfile
from random import Random

import h5py

from dfgraph.formats import read_model
from tests.converters.keras.recordings import VERSIONS, recordings
from tests.fuzz.mutations import mutate_bytes
from tests.fuzz.targets import Target, accepts, conditions
from tests.fuzz.test_tfjs import mutated


def read(data, folder):
    (folder / "model").write_bytes(data)
    read_model(folder / "model").graph.get_operations()


def with_other_config(name, data, random):
    if name.endswith(".h5"):
        with h5py.File(buffer := io.BytesIO(data), "r+") as file:
            file.attrs["model_config"] = mutated(json.loads(file.attrs["model_config"]), random)
        return buffer.getvalue()
    with (
        zipfile.ZipFile(io.BytesIO(data)) as old,
        zipfile.ZipFile(buffer := io.BytesIO(), "w") as new,
    ):
        for each in old.namelist():
            member = old.read(each)
            new.writestr(each, mutated(json.loads(member), random) if "config" in each else member)
    return buffer.getvalue()


def damaged(random):
    recording = random.choice([*recordings(random.choice(VERSIONS)).values()])
    name = random.choice([each for each in recording.files if each.startswith("model")])
    if random.random() < 0.2:
        return mutate_bytes(recording.files[name], random)
    return with_other_config(name, recording.files[name], random)


def test_damage_is_read_or_refused(tmp_path):
    random = Random(0)
    with conditions():
        outcomes = {accepts(Target(None, read), damaged(random), tmp_path) for _ in range(200)}
    assert outcomes == {True, False}
