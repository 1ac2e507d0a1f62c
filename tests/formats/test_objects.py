"""Models that TensorFlow 2 wrote. record_objects.py shows what each holds."""

import shutil
from pathlib import Path

import pytest

import dfgraph as tf
from dfgraph.exporting import export_graph
from dfgraph.formats.loading import read_model, read_model_or_values
from dfgraph.formats.weights import weights
from dfgraph.inspection.details import detail
from dfgraph.inspection.differences import diff_models
from dfgraph.inspection.profiling import Profiler
from dfgraph_proto import SavedModel

X = [[1, 2], [-3, 1]]
Y = [[27.5], [0.5]]
LAYERS = ["net/hidden/kernel", "net/out/bias", "net/out/kernel"]
KERAS = ["keras_saved", "keras_exported"]


@pytest.fixture(autouse=True)
def models(here):
    shutil.unpack_archive(Path(__file__).with_name("recorded") / "objects.zip", here)


def only(results):
    (value,) = results.values()
    return value.tolist()


def edit(folder, change):
    path = Path(folder, "saved_model.pb")
    saved = SavedModel.FromString(path.read_bytes())
    change(saved.meta_graphs[0])
    path.write_bytes(saved.SerializeToString())


@pytest.mark.parametrize("path", KERAS)
def test_a_keras_3_model_runs_and_freezes(path):
    assert only(tf.load(path)(X)) == Y
    assert detail(read_model(path)).runnable
    export_graph(path, "frozen.pb", freeze=True)
    assert only(tf.load("frozen.pb")(X)) == Y


@pytest.mark.parametrize("path", [*KERAS, "bare/before"])
def test_weights_are_named_by_layer_and_listed_once(path):
    stored = read_model_or_values(path)
    assert list(weights(stored)) == [each.name for each in detail(stored).variables] == LAYERS
    assert weights(stored)["net/out/bias"].read().tolist() == [0.5]
    assert detail(stored).parameters == 7


def test_a_variable_with_no_name_goes_by_its_attribute():
    names = [each.name for each in detail(read_model("nested")).variables]
    assert names == ["part/b", "part/w", "save_counter"]
    assert only(tf.load("nested").run(["part/b"])) == [3]


@pytest.mark.parametrize("path", [*KERAS, "bare/before"])
def test_a_checkpoint_is_compared_by_layer(path):
    (found,) = diff_models(read_model_or_values(path), read_model_or_values("bare/after"))
    assert (found.kind, found.name, found.change) == ("variable", "net/out/bias", "changed")


def test_an_object_checkpoint_restores_a_graph_by_name():
    tf.identity(tf.Variable([0.0], name="net/out/bias"), name="y")
    tf.save_graph(tf.get_default_graph(), "graph.pb")
    assert only(tf.load("graph.pb", weights="bare/after").run(["y"])) == [1.5]


def test_the_default_function_is_the_call_that_is_not_for_training():
    model = tf.load("functions")
    assert only(model(X)) == [[93], [13]]
    assert only(model.signatures["__call__.1"](x=X)) == [[90], [10]]


@pytest.mark.parametrize(("path", "prefix"), [("functions", ""), ("nested", "part.")])
def test_functions_share_the_variables_tables_and_assets(path, prefix):
    functions = {key.removeprefix(prefix): x for key, x in tf.load(path).signatures.items()}
    found = functions["look"](words=["b", "z"])
    assert {key: x.tolist() for key, x in found.items()} == {"line": [1, -1], "count": [-1, 9]}
    assert functions["text"]() == {"output_0": b"a\nb\n"}
    functions["set"](b=[4])
    assert only(functions["__call__"](X)) == [[94], [14]]


def test_a_declared_signature_stays_the_default():
    model = tf.load("mixed")
    assert list(model.signatures) == ["look", "ragged", "set", "text"]
    assert model.signature.name == "ragged"
    assert list(tf.load("keras_saved").signatures) == ["serving_default"]


def test_a_damaged_object_graph_spares_the_signatures():
    edit("mixed", lambda meta: meta.object_graph_def.nodes[0].children.add(node_id=999))
    with pytest.warns(UserWarning, match="saved functions cannot be read"):
        assert list(tf.load("mixed").signatures) == ["ragged"]


def test_a_ragged_output_is_exported_in_parts():
    export_graph("mixed", "frozen.pb", freeze=True)
    parts = [each.tolist() for each in tf.load("frozen.pb")(["a b", "c"]).values()]
    assert parts == [[b"a", b"b", b"c"], [0, 2, 3]]


def test_a_table_within_a_nested_function_freezes():
    export_graph("inner_table", "frozen.pb", freeze=True)
    assert only(tf.load("frozen.pb")(["b", "q"])) == [2, 0]


def relu_of(model):
    plain, model.session = model.session, Profiler(model.session)
    model(X)
    (name,) = (each for each in model.session.profile().nodes if each.endswith("Relu"))
    model.session = plain
    return name


@pytest.mark.parametrize("path", KERAS)
def test_a_profiled_name_is_fetched_and_fed(path):
    model = tf.load(path)
    name, (key,) = relu_of(model), model.inputs
    assert only(model.run([name], {key: X})) == [[7, 10], [0, 0]]
    assert only(model.run(feeds={name: [[1, 1]]})) == [[3.5]]
    assert only(model(X)) == Y
    with pytest.raises(ValueError, match=f"Did you mean '{name}"):
        model.run([name + "u"])


def test_a_model_is_cut_within_a_function():
    name = relu_of(tf.load("keras_saved"))
    export_graph("keras_saved", "cut.pb", [name], freeze=True)
    assert only(tf.load("cut.pb")(X)) == [[7, 10], [0, 0]]


def test_an_opened_function_keeps_its_effects():
    model = tf.load("functions", "set")
    model.run(["set/StatefulPartitionedCall/b"], {"b": [8]})
    model(b=[5])
    assert only(model.signatures["__call__"](X)) == [[95], [15]]


def test_an_unknown_op_in_the_savers_function_spares_the_variables():
    def add_unknown(meta):
        for function in meta.graph_def.library.function:
            if "restore" in function.signature.name:
                function.node_def.add(name="odd", op="RestoreCustomTable")
                function.control_ret["odd"] = "odd"

    edit("keras_saved", add_unknown)
    with pytest.warns(UserWarning, match="RestoreCustomTable"):
        assert only(tf.load("keras_saved")(X)) == Y
    edit("functions", add_unknown)
    with pytest.raises(ValueError, match="needs a saver that dfgraph cannot run"):
        tf.load("functions")
