"""A TensorFlow.js model with any part of its JSON changed is read, or refused in our own words."""

import base64
import copy
import json
from pathlib import Path
from random import Random

from dfgraph.core.callees import with_callees
from dfgraph.formats import read_model
from dfgraph.formats.signatures import default_signature
from tests.fuzz import tfjs
from tests.fuzz.mutations import mutate_bytes
from tests.fuzz.targets import Target, accepts, conditions

_ODD = [
    None,
    True,
    -1,
    0,
    3,
    1 << 70,
    1e300,
    "",
    "x:9",
    "^x",
    "\x1b[2J",
    "\ud800",
    "a" * 300,
    [],
    {},
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutated(document, random):
    document = json.loads(json.dumps(document))
    found = list(places(document))
    (holder, key), (donor, other) = random.choices(found, k=2)
    if random.random() < 0.2:
        del holder[key]
    else:
        holder[key] = copy.deepcopy(random.choice([random.choice(_ODD), donor[other]]))
    return json.dumps(document).encode()


def layers_model():
    recorded = Path(__file__).parents[1] / "converters/tfjs/layers.json"
    case = json.loads(recorded.read_text())["nested"]
    case["model"]["weightsManifest"][0]["paths"] = ["w.bin"]
    return case["model"], base64.b64decode(case["weights"])


def read(files, folder):
    for name, data in zip(["model.json", "w.bin"], files, strict=True):
        Path(folder, name).write_bytes(data)
    model = read_model(folder / "model.json")
    with_callees(model.graph.get_operations())
    default_signature(model).default_outputs()


def test_damage_is_read_or_refused(tmp_path, tries=500):
    random, outcomes = Random(0), set()
    seeds = [tfjs.dense(), tfjs.lookup(False), tfjs.lookup(True), layers_model()]
    with conditions():
        for document, data in random.choices(seeds, k=tries):
            text = mutated(document, random)
            text, data = (
                mutate_bytes(x, random) if random.random() < 0.1 else x for x in (text, data)
            )
            outcomes.add(accepts(Target(None, read), (text, data), tmp_path))
    assert outcomes == {True, False}
