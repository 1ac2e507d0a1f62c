"""The files and answers that `record.py` stored."""

import base64
import gzip
import json
from pathlib import Path

import numpy as np

RECORDED = json.loads(gzip.decompress(Path(__file__).with_name("recorded.json.gz").read_bytes()))


def file_of(name):
    return base64.b64decode(RECORDED[name]["file"])


def inputs_of(name):
    def decode(dtype, shape, values):
        if dtype == "complex64":
            return np.float32(values).view(dtype).reshape(shape)
        values = [each.encode() for each in values] if dtype == "object" else values
        return np.array(values, dtype).reshape(shape)

    return [decode(**each) for each in RECORDED[name]["inputs"]]
