"""contrib and Estimator, against what TensorFlow 1.15 computed."""

import gzip
import json

import pytest

import dfgraph as tf
from tests.api.contrib import scenarios

RECORDED = json.loads(gzip.decompress(scenarios.RECORDING.read_bytes()))


def by_path(value):
    return dict(tf.nest.flatten_with_joined_string_paths(value))


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_computes_what_tensorflow_does(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = {
        path: pytest.approx(x, rel=1e-4, abs=1e-5) if isinstance(x, float) else x
        for path, x in by_path(RECORDED[name]).items()
    }
    assert by_path(scenarios.result(tf, name)) == expected
