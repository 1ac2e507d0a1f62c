"""Stock TensorBoard draws an imported graph, in a real browser."""

import dfgraph as tf
from dfgraph.inspection.drawing import arranged
from tests.board import browser, dashboard, tensorboard  # noqa: F401
from tests.layered import layered_model


def test_imported_graph_is_drawn_and_nested_scopes_expand(dashboard, tmp_path):  # noqa: F811
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    with tf.name_scope("model"):
        with tf.name_scope("hidden"):
            hidden = tf.tanh(tf.matmul(x, [[1.0, 2.0], [3.0, 4.0]], name="product"), name="squash")
        tf.add(hidden, x, name="residual")
    path = tf.train.write_graph(tf.get_default_graph(), tmp_path, "model.pbtxt")
    tf.train.SummaryWriter(tmp_path / "log", tf.load_graph(path)).close()

    page = dashboard(tmp_path / "log")
    page.wait_for("model")
    assert not page.is_drawn("model/hidden")

    page.expand("model")
    page.wait_for("model/residual")
    assert not page.is_drawn("model/hidden/product")

    page.expand("model/hidden")
    page.wait_for("model/hidden/product")
    page.wait_for("model/hidden/squash")


def test_a_flat_graph_with_awkward_names_is_drawn_once_arranged(dashboard, tmp_path):  # noqa: F811
    x = tf.placeholder(tf.float32, name="constructor")
    for name in ["toString", "__proto__", "valueOf/inner", "hasOwnProperty"]:
        x = x.graph.add_operation(name, tf.tanh(x).op.spec, [x]).outputs[0]
    with tf.name_scope("flat"):
        for _ in range(1000):
            x = tf.tanh(x)
    tf.train.SummaryWriter(tmp_path, arranged(x.graph).graph_def).close()

    page = dashboard(tmp_path)
    page.wait_for("constructor_")
    page.expand("flat")
    page.expand("flat/part_2")
    page.wait_for("flat/part_2/part_1")


def test_a_saved_model_opens_on_its_layers_with_shapes_on_edges(dashboard, tmp_path):  # noqa: F811
    tf.train.SummaryWriter(tmp_path, arranged(layered_model()).graph_def).close()

    page = dashboard(tmp_path)
    page.wait_for("dense")
    page.wait_for("squash")
    labels = page.page.locator("tf-graph-scene g.edge textPath").all_text_contents()
    assert sorted(labels) == [f"?\N{MULTIPLICATION SIGN}{width}" for width in (2, 3, 3)]
