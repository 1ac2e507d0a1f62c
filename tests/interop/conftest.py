"""These tests hand our files to real TensorFlow, which `make interop` installs on its own."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PRELUDE = """
import numpy as np
import tensorflow.compat.v1 as tf
tf.disable_v2_behavior()
"""


@pytest.fixture
def tensorflow(tmp_path):
    """Run a script in `tmp_path` with TensorFlow as `tf`, and return what it prints."""
    python = os.environ.get("TENSORFLOW_PYTHON")
    if not python:
        pytest.skip("needs real TensorFlow: run `make interop`")
    settings = {"TF_ENABLE_ONEDNN_OPTS": "0", "TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONPATH": str(ROOT)}

    def run(script, prelude=PRELUDE):
        done = subprocess.run(
            [python, "-c", prelude + script],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
        return done.stdout

    return run
