"""Small functions of the API, against what TensorFlow 1.15 answered."""

import pytest

import dfgraph as tf
from dfgraph.runtime.session import default_config
from tests.api.answers import harness

RECORDED = harness.recorded()


@pytest.mark.parametrize("program", RECORDED)
def test_answers_as_tensorflow_does(program, tmp_path, monkeypatch, request):
    request.addfinalizer(default_config.Clear)
    monkeypatch.chdir(tmp_path)
    assert harness.answer(tf, program) == RECORDED[program]
