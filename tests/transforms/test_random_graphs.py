"""Each transform keeps the results of random graphs."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph import transforms
from tests.transforms import random_graphs

KEEP = ["y", "z", "x", "q"]
X = np.linspace(-1, 1, 8, dtype=np.float32).reshape(random_graphs.SHAPE)
FEEDS = [{"x:0": x, "q:0": q} for x in (X, -X) for q in (False, True)]
TRANSFORMS = [
    transforms.drop_identities,
    transforms.fold_batch_norms,
    transforms.fold_constants,
    transforms.inline_functions,
    transforms.merge_duplicates,
    transforms.optimize,
    transforms.remove_dead_branches,
    transforms.repair_ref_ops,
]


def session_of(graph_def):
    """Return a session that runs the graph as it is, with no rewrites of its own."""
    config = tf.ConfigProto()
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return tf.Session(graph=graph, config=config)


def results(session, fixed=()):
    return [session.run(["y:0", "z:0"], each | dict(fixed)) for each in FEEDS]


def forms(seed):
    """Return a random graph's results, and by name what each transform makes of it."""
    graph, p = random_graphs.build(seed), bool(seed % 2)
    original = session_of(graph.as_graph_def())
    original.run("init")
    bound = transforms.bind(graph.as_graph_def(), {"p": p}, KEEP)
    frozen = transforms.freeze_variables(bound, original)
    made = {each.__name__: each(frozen, KEEP) for each in TRANSFORMS}
    made["frozen last"] = transforms.freeze_variables(transforms.optimize(bound, KEEP), original)
    made["stripped"] = transforms.strip_default_attributes(transforms.strip_devices(frozen))
    return results(original, {"p:0": p}), made


@pytest.mark.parametrize("seed", range(16))
def test_results_stay(seed):
    expected, made = forms(seed)
    for name, graph_def in made.items():
        np.testing.assert_allclose(results(session_of(graph_def)), expected, 0, 2e-5, err_msg=name)


@pytest.mark.parametrize("seed", range(8))
def test_a_cut_graph_goes_on_from_the_value_at_the_cut(seed):
    graph = random_graphs.build(seed)
    original = session_of(graph.as_graph_def())
    original.run("init")
    middle = graph.get_operation_by_name("y").inputs[0].name
    cut = transforms.cut(graph.as_graph_def(), [middle], [*KEEP, "p"])
    optimized = transforms.optimize(
        transforms.freeze_variables(cut, original), [*KEEP, "p", middle]
    )
    feeds = {"x:0": X, "p:0": True, "q:0": False, middle: X / 3}
    found = session_of(optimized).run(["y:0", "z:0"], feeds)
    np.testing.assert_allclose(found, original.run(["y:0", "z:0"], feeds), 0, 2e-5)
