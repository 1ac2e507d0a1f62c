"""Every layer against the answers of each version of Keras that has it (see record.py)."""

import re

import pytest

import dfgraph as tf
from dfgraph.converters.keras import layers  # noqa: F401  It fills the table.
from dfgraph.converters.keras.calls import LAYERS
from tests.converters.keras.recordings import HERE, VERSIONS, recordings

TEXT = (HERE / "models.txt").read_text(encoding="utf-8")
CASES = [
    pytest.param(recording, id=f"{version}-{line[:60]}")
    for version in VERSIONS
    for line, recording in recordings(version).items()
]


@pytest.mark.parametrize("recording", CASES)
def test_it_predicts_as_keras(recording, tmp_path):
    for path in recording.written(tmp_path):
        recording.check(tf.load(path))


def test_every_line_is_answered():
    lines = {line for line in TEXT.splitlines() if line and not line.startswith("#")}
    assert lines == {line for version in VERSIONS for line in recordings(version)}


def test_every_layer_has_a_line():
    unnamed = {"Operation", "SlicingOpLambda", "StackedRNNCells", "TFOpLambda", "TensorFlowOpLayer"}
    named = set(re.findall(r"\w+", TEXT.replace("GroupQuery", "GroupedQuery")))
    named |= {"Masking"}  # As `m`.
    named |= {"DepthwiseConv3D", "LocallyConnected3D", "SeparableConv3D"}  # Keras has none.
    missing = {kind for kind in LAYERS if kind.removesuffix("Cell") not in named}
    assert missing == unnamed
