import pickle

import dfgraph as tf
from tests.ops import harness

RUN_ALL = """
import pickle
from tests.ops import harness

failures = []
for label, data, feeds, runs, answer, tolerance in pickle.load(open("cases.pickle", "rb")):
    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(tf.GraphDef.FromString(data), name="")
        harness.assert_matches(harness.run(tf, graph, feeds, runs), answer, tolerance)
    except Exception as error:
        failures.append(f"{label}: {' '.join(str(error).split())[:300]}")
assert not failures, "\\n".join(failures)
"""


def test_tensorflow_runs_the_graph_of_every_op_case(tensorflow, tmp_path):
    exported = []
    for family in harness.families():
        for case in harness.cases_of(family):
            if not case.raises:
                graph, feeds, runs = harness.build(tf, case)
                if any("PyFunc" in op.type for op in graph.get_operations()):
                    continue  # Its function is in this process.
                data = graph.as_graph_def().SerializeToString()
                answer = harness.recorded(family)[case.name]
                exported.append(
                    (f"{family}/{case.name}", data, feeds, runs, answer, case.tolerance)
                )
    (tmp_path / "cases.pickle").write_bytes(pickle.dumps(exported))
    assert tensorflow(RUN_ALL + "print('agreed')").split() == ["agreed"]
