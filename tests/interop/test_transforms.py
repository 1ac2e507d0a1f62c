import pickle

import numpy as np

import dfgraph as tf
from dfgraph import transforms
from dfgraph.core import registry
from dfgraph.core.building import apply, apply_op
from dfgraph.formats.default_attrs import default_attributes
from tests.transforms import test_random_graphs as graphs

RUN_ALL = """
import pickle

failures = []
for label, data, fetches, feeds, expected in pickle.load(open("cases.pickle", "rb")):
    try:
        with tf.Graph().as_default(), tf.Session() as session:
            tf.import_graph_def(tf.GraphDef.FromString(data), name="")
            found = [session.run(fetches, each) for each in feeds]
        np.testing.assert_allclose(found, expected, 0, 1e-4)
    except Exception as error:
        failures.append(f"{label}: {' '.join(str(error).split())[:300]}")
assert not failures, "\\n".join(failures)
print("agreed")
"""

COMPARE_DEFAULTS = """
import pickle
from tensorflow.python.framework import op_def_registry

for op, name, data in pickle.load(open("defaults.pickle", "rb")):
    for attr in getattr(op_def_registry.get(op), "attr", ()):
        if attr.name == name and attr.default_value != tf.AttrValue.FromString(data):
            print(op, name)
"""


def assert_agreed(tensorflow, folder, cases):
    listed = [(label, graph_def.SerializeToString(), *rest) for label, graph_def, *rest in cases]
    (folder / "cases.pickle").write_bytes(pickle.dumps(listed))
    assert tensorflow(RUN_ALL).split() == ["agreed"]


def test_tensorflow_runs_transformed_random_graphs(tensorflow, tmp_path):
    cases = []
    for seed in range(8):
        expected, made = graphs.forms(seed)
        cases += [
            (f"{name} {seed}", graph_def, ["y:0", "z:0"], graphs.FEEDS, expected)
            for name, graph_def in made.items()
        ]
    assert_agreed(tensorflow, tmp_path, cases)


def test_tensorflow_runs_frozen_tables_again_and_again(tensorflow, tmp_path):
    cases = []
    for form in ("", "V2"):
        with tf.Graph().as_default(), tf.Session() as session:
            table = apply(f"HashTable{form}", key_dtype=tf.string, value_dtype=tf.int64)
            apply_op(f"InitializeTable{form}", table, ["a", "b"], np.int64([1, 2]))
            apply(f"LookupTableFind{form}", table, ["b", "c"], np.int64(-1), name="y")
            frozen = transforms.freeze_tables(transforms.prune(session.graph_def, ["y"]), session)
        cases.append((f"table{form}", frozen, "y:0", [{}, {}], [[2, -1]] * 2))
    assert_agreed(tensorflow, tmp_path, cases)


def test_the_defaults_that_are_stripped_are_tensorflows(tensorflow, tmp_path):
    defaults = [
        (op, name, default.SerializeToString())
        for op in registry.op_types()
        for name, default in default_attributes(op).items()
    ]
    (tmp_path / "defaults.pickle").write_bytes(pickle.dumps(defaults))
    assert tensorflow(COMPARE_DEFAULTS) == ""
