import pytest

import dfgraph as tf
from dfgraph_proto import WhileContextDef

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("scope", ["", "copy/"])
def test_collections_come_back(as_text, scope):
    w = tf.Variable(2.0, name="w")
    tf.Variable(0, trainable=False, name="step", use_resource=True)
    for key, value in {"out": w * 3, "text": "a", "int": 1, "float": 0.5}.items():
        tf.add_to_collection(key, value)
    saver = tf.train.Saver()
    tf.add_to_collection(tf.GraphKeys.SAVERS, saver)
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        saver.save(session, "m", write_meta_graph=False)
    saver.export_meta_graph("graph", as_text=as_text)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph("graph", import_scope=scope[:-1]).restore(session, "m")
        assert [each.op.name for each in tf.global_variables()] == [f"{scope}w", f"{scope}step"]
        assert tf.trainable_variables()[0] is tf.global_variables()[0]
        assert session.run(tf.get_collection("out")) == [6]
        assert [tf.get_collection(key) for key in ("text", "int", "float")] == [[b"a"], [1], [0.5]]
        tf.get_collection(tf.GraphKeys.SAVERS)[0].restore(session, "m")


def test_a_collection_that_cannot_be_stored_is_named():
    tf.add_to_collection("odd", object())
    with pytest.warns(UserWarning, match="'odd' is not exported"):
        assert "odd" not in tf.train.export_meta_graph().collection_def


def test_loop_contexts_are_passed_on():
    tf.constant(1, name="pivot")
    meta_graph = tf.train.export_meta_graph()
    context = WhileContextDef(
        pivot_name="pivot:0", values_def={"values": ["a:0"], "external_values": {"a:0": "b:0"}}
    )
    meta_graph.collection_def["while_context"].bytes_list.value.append(context.SerializeToString())
    with tf.Graph().as_default():
        assert tf.train.import_meta_graph(meta_graph, import_scope="s") is None
        assert tf.get_collection("while_context")[0].values_def.external_values["s/a:0"] == "s/b:0"
        assert tf.train.export_meta_graph(export_scope="s") == meta_graph


def test_a_partitioned_variable_is_saved_as_one():
    whole = tf.get_variable("v", initializer=[1, 2, 3], partitioner=tf.fixed_size_partitioner(2))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver([whole]).save(session, "m")
    assert tf.train.load_variable("m", "v").tolist() == [1, 2, 3]
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph("m.meta")
        tf.train.Saver().restore(session, "m")
        assert session.run(tf.global_variables()[1]).tolist() == [3]


def test_a_scope_is_exported_with_unbound_inputs():
    x = tf.placeholder(tf.float32, name="x")
    with tf.name_scope("layer"):
        tf.multiply(x, 2, name="y")
    meta_graph = tf.train.export_meta_graph(export_scope="layer")
    with tf.Graph().as_default(), tf.Session() as session:
        with pytest.raises(ValueError, match="unbound"):
            tf.train.import_meta_graph(meta_graph)
        tf.train.import_meta_graph(meta_graph, input_map={"$unbound_inputs_x": tf.constant(4.0)})
        assert session.run("y:0") == 8


def test_devices_other_savers_and_defaults_can_be_left_out():
    with tf.device("/gpu:3"):
        v = tf.Variable([[1.0]])
        tf.matmul(v, v, name="y")
    tf.train.Saver(name="other")
    meta_graph = tf.train.Saver().export_meta_graph(
        clear_devices=True, clear_extraneous_savers=True, strip_default_attrs=True
    )
    nodes = {node.name: node for node in meta_graph.graph_def.node}
    assert not any(node.device or name.startswith("other") for name, node in nodes.items())
    assert "transpose_a" not in nodes["y"].attr


def test_a_graph_def_is_no_meta_graph():
    tf.save_graph(tf.constant(1).graph, "g.pb")
    with pytest.raises(ValueError, match="not a MetaGraphDef"):
        tf.train.import_meta_graph("g.pb")


def test_stripping_keeps_the_attributes_that_tensorflow_requires():
    tf.data.Dataset.range(3).make_initializable_iterator()
    tf.matmul([[1.0]], [[1.0]])
    nodes = tf.train.export_meta_graph(strip_default_attrs=True).graph_def.node
    attrs = {node.op: set(node.attr) for node in nodes}
    assert {"container", "shared_name"} <= attrs["IteratorV2"]
    assert attrs["MatMul"] == {"T", "_output_shapes"}


def test_imports_under_open_name_scopes_stay_apart_in_one_checkpoint(tmp_path):
    with tf.Graph().as_default():
        tf.get_variable("table", [4], partitioner=tf.fixed_size_partitioner(2))
        meta_graph = tf.train.Saver().export_meta_graph()
    with tf.name_scope("outer"):
        savers = [tf.train.import_meta_graph(meta_graph, import_scope=x) for x in (None, "a", "a")]
    scopes = ["outer", "outer/a", "outer/a_1"]
    assert [x.saver_def.restore_op_name for x in savers] == [
        f"{x}/save/restore_all" for x in scopes
    ]
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        prefix = tf.train.Saver().save(session, tmp_path / "all")
    assert dict(tf.train.list_variables(prefix)) == {f"{x}/table": [4] for x in scopes}
    exported = tf.global_variables()[2].to_proto("outer/a")
    assert exported.save_slice_info_def.full_name == "table"
