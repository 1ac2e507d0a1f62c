"""Layers models as TensorFlow.js saves them, against its own answers (see record.js)."""

import base64
import json
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf

RECORDED = json.loads(Path(__file__).with_name("layers.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_it_predicts_as_tensorflow_js(name, tmp_path):
    case = RECORDED[name]
    (tmp_path / "model.json").write_text(json.dumps(case["model"]))
    (tmp_path / "weights.bin").write_bytes(base64.b64decode(case["weights"]))
    (y,) = tf.load(tmp_path)(case["x"]).values()
    np.testing.assert_allclose(y, case["y"], rtol=1e-4, atol=1e-5)
