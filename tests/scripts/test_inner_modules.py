"""The inner modules of TensorFlow that libraries import. Numbers are those of TensorFlow 1.15."""

import functools
import importlib
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.scripts import answering_tensorflow


@pytest.fixture
def inner():
    """A function that imports a module under `tensorflow.python`."""
    with answering_tensorflow():
        yield lambda name: importlib.import_module(f"tensorflow.python.{name}")


def run(fetches, feeds=None):
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return tf.nest.map_structure(lambda x: np.asarray(x).tolist(), session.run(fetches, feeds))


def test_a_wrapper_shows_the_arguments_of_its_target(inner):
    def scale(x, by=2):
        return x * by

    wrapped = inner("util.tf_decorator").make_decorator(scale, lambda *args: scale(*args) + 1)
    tf_inspect = inner("util.tf_inspect")
    assert (wrapped(3), wrapped.__name__) == (7, "scale")
    assert tf_inspect.getargspec(wrapped) == (["x", "by"], None, None, (2,))
    assert tf_inspect.isfunction(scale) and inner("util.tf_decorator").unwrap(wrapped)[1] is scale
    assert inner("util.function_utils").fn_args(functools.partial(scale, by=3)) == ("x",)
    assert inner("util.deprecation").deprecated("2018-01-01", "Do not.")(scale)(1) == 2


def test_a_docstring_decides_the_names_of_a_module(inner, monkeypatch):
    module = ModuleType("library", "@@listed\n@@absent")
    vars(module).update(listed=1, allowed=2, other=3)
    monkeypatch.setitem(sys.modules, "library", module)
    assert inner("util.all_util").make_all("library") == ["listed"]
    inner("util.all_util").remove_undocumented("library", ["allowed"])
    assert [name for name in vars(module) if name[0] != "_"] == ["listed", "allowed"]


def test_layer_utils(inner):
    utils = inner("layers.utils")
    flags = [True, 0, tf.constant(False), tf.placeholder(tf.bool), tf.Variable(True)]
    assert list(map(utils.constant_value, flags)) == [True, False, False, None, None]
    with pytest.raises(TypeError, match="must be a tensor"):
        utils.constant_value("yes")
    paddings = ["valid", "same", "full"]
    assert [utils.conv_output_length(10, 3, each, 2, 2) for each in paddings] == [3, 5, 7]
    assert [utils.deconv_output_length(4, 3, each, 2) for each in paddings] == [9, 8, 5]


def test_every_op_type_is_a_function_of_the_generated_modules(inner):
    x = tf.constant([[[[1.0], [3.0]]]])
    window = [1, 1, 2, 1]
    pooled = inner("ops.gen_nn_ops").max_pool(x, window, window, "VALID")
    routed = inner("ops.gen_nn_ops")._max_pool_grad(x, pooled, pooled, window, window, "VALID")
    v = tf.Variable(1.0)
    step = inner("training.training_ops").apply_gradient_descent(v, 0.5, 4.0, use_locking=True)
    assert run([routed, step]) == [[[[[0], [3]]]], -1]
    with pytest.raises(AttributeError, match="no attribute 'no_such_op'"):
        _ = inner("ops.gen_nn_ops").no_such_op


def test_the_kinds_of_variable(inner):
    kind = inner("ops.resource_variable_ops").ResourceVariable
    made, plain = kind([1.0, 2.0]), inner("ops.variable_scope").variable(1.0)
    assert made.is_resource and isinstance(made, kind) and not isinstance(plain, kind)
    update = inner("ops.resource_variable_ops").resource_scatter_add(made.handle, [1], [5.0])
    with tf.control_dependencies([update]):
        updated = made.read_value()
    assert run(updated) == [1, 7]


def test_a_defun_has_its_own_gradient(inner):
    Defun = inner("framework.function").Defun
    cube = Defun(tf.float32)(lambda x: x**3)
    by_op = Defun(python_grad_func=lambda op, g: g * op.outputs[0])(cube)
    by_function = Defun(grad_func=lambda x, g: g * -x)(cube)
    x = tf.constant(2.0)
    assert run([tf.gradients(f(x), x)[0] for f in (cube, by_op, by_function)]) == [12, 8, -2]
    assert run(Defun()(lambda x: (x + 1,))(x)) == 3


def test_helpers_of_cells_and_devices(inner):
    ones = tf.ones_initializer()
    y = inner("ops.rnn").rnn_cell_impl._linear(
        [tf.ones([1, 2]), tf.ones([1, 1])], 2, True, ones, ones
    )
    assert [v.name for v in tf.global_variables()] == ["kernel:0", "bias:0"]
    assert run(inner("ops.nccl_ops").all_sum([y, 2 * y])) == [[[12, 12]]] * 2


def test_underscored_members_last_as_long_as_the_block():
    x, v = tf.placeholder(tf.float32, [None, 2]), tf.Variable(1.0)
    y, devices = tf.identity(x), []
    with answering_tensorflow():
        assert (y._op, y._shape_tuple(), y.shape._dims[1]) == (y.op, (None, 2), 2)
        y.op._update_input(0, tf.constant([[1.0, 2.0]]))
        y.op._add_control_input(tf.assign(v, 5.0).op)
        with tf.device("/gpu:1"):
            y.graph._apply_device_functions(SimpleNamespace(_set_device=devices.append))
    with tf.Session() as session:
        assert (session.run(y).tolist(), session.run(v)) == ([[1, 2]], 5)
    assert devices == [tf.DeviceSpec(device_type="GPU", device_index=1)]
    assert not hasattr(y, "_op")


@pytest.fixture
def saved(tmp_path):
    """The checkpoint of a graph whose `y` is 11 for [[3, 4]], beside `graph.pbtxt`."""
    x = tf.placeholder(tf.float32, [None, 2], name="x")
    weights = tf.Variable([[1.0], [2.0]], name="w")
    tf.matmul(tf.identity(x + 0, "hidden"), weights * tf.sqrt(1.0), name="y")
    with tf.Session() as session:
        session.run(weights.initializer)
        tf.train.write_graph(session.graph_def, str(tmp_path), "graph.pbtxt")
        return tf.train.Saver().save(session, str(tmp_path / "model"))


def y_of(graph_def, feed):
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        return run("y:0", {feed: [[3, 4]]})


@pytest.mark.parametrize("from_meta_graph", [False, True])
def test_freezing_and_transforming(inner, saved, tmp_path, from_meta_graph):
    graph, meta = ("", f"{saved}.meta") if from_meta_graph else (tmp_path / "graph.pbtxt", None)
    out = tmp_path / "frozen.pb"
    inner("tools.freeze_graph").freeze_graph(
        graph, "", from_meta_graph, saved, "y", "", "", out, True, "", input_meta_graph=meta
    )
    frozen = tf.GraphDef.FromString(out.read_bytes())
    assert y_of(frozen, "x:0") == [[11]]

    from tensorflow.tools.graph_transforms import TransformGraph

    steps = [
        'strip_unused_nodes(type=float, shape="1,2") add_default_attributes',
        "remove_nodes(op=Identity, op=CheckNumerics)",
        "fold_constants(ignore_errors=true) fold_batch_norms sort_by_execution_order",
    ]
    tools = inner("tools.optimize_for_inference_lib")
    transformed = TransformGraph(frozen, ["hidden"], ["y"], steps)
    for small in (tools.optimize_for_inference(frozen, ["hidden"], ["y"], 1), transformed):
        assert sorted(node.op for node in small.node) == ["Const", "MatMul", "Placeholder"]
        assert y_of(small, "hidden:0") == [[11]]
    assert [tf.TensorShape(n.attr["shape"].shape) for n in small.node if n.name == "hidden"] == [
        [1, 2]
    ]
    with pytest.raises(NotImplementedError, match="lacks quantize_nodes"):
        TransformGraph(frozen, ["x"], ["y"], ["quantize_nodes"])


def test_printing_and_evaluating_a_checkpoint(inner, saved, capsys):
    inner("tools.inspect_checkpoint").print_tensors_in_checkpoint_file(saved, "w", False)
    assert capsys.readouterr().out == "tensor_name:  w\n[[1.]\n [2.]]\n"
    evaluation = inner("training.evaluation")
    total = inner("ops.metrics_impl").metric_variable([], tf.float32)
    update = total.assign_add(tf.reduce_sum(tf.global_variables()[0]))
    hooks = [evaluation._StopAfterNEvalsHook(4)]
    assert evaluation._evaluate_once(saved, eval_ops=update, final_ops=total, hooks=hooks) == 12


def test_variable_creators_nest():
    def suffixing(suffix):
        return lambda create, name, **rest: create(name=name + suffix, **rest)

    with tf.variable_creator_scope(suffixing("_a")), tf.variable_creator_scope(suffixing("_b")):
        made = [tf.Variable(1.0, name="v"), tf.get_variable("w", [])]
    assert [each.op.name for each in made] == ["v_b_a", "w_b_a"]


def test_a_library_may_edit_the_list_that_unstack_returns():
    parts = tf.unstack(tf.constant([1, 2]))
    parts[-1] = 3
    assert run(tf.reshape(tf.ones([3]), tf.stack(parts))) == [[1, 1, 1]]


def test_nests_down_to_a_depth():
    nest, tree = tf.contrib.framework.nest, {"b": [1, 2], "a": ([3], 4)}
    assert nest.flatten_up_to({"a": (0, 0), "b": 0}, tree) == [[3], 4, [1, 2]]
    assert nest.map_structure_up_to({"a": 0, "b": 0}, len, tree) == {"a": 2, "b": 2}
    assert nest.flatten_with_joined_string_paths(tree)[:2] == [("a/0/0", 3), ("a/1", 4)]
    assert nest.flatten_dict_items({(1, 2): ("x", "y")}) == {1: "x", 2: "y"}
    with pytest.raises(ValueError, match="not nested alike"):
        nest.assert_shallow_structure([0, 0], [1, 2, 3])


def test_arg_scope_is_a_module_and_a_function():
    with answering_tensorflow():
        from tensorflow.contrib.framework.python.ops import arg_scope
        from tensorflow.contrib.framework.python.ops.arg_scope import add_arg_scope

    given = add_arg_scope(lambda **options: options)
    with arg_scope([given], a=1), arg_scope.arg_scope([given], b=2):
        assert given() == {"a": 1, "b": 2}


def test_a_scope_gets_variables_of_its_own():
    with answering_tensorflow():
        from tensorflow.python.ops import variable_scope

        with tf.variable_scope("a", initializer=tf.ones_initializer()) as scope:
            store = variable_scope._get_default_variable_store()
        made = scope.get_variable(store, "w", [2])
        assert scope.get_variable(store, "w", reuse=True) is made is store._vars["a/w"]


def test_the_shape_helpers_of_a_copied_rnn(inner):
    concat = inner("ops.rnn_cell_impl")._concat
    size = tf.placeholder(tf.int32, [])
    joined = [concat(size, 3), concat(2, tf.TensorShape([3, 4])), concat(tf.TensorShape([]), 3)]
    assert run(joined, {size: 5}) == [[5, 3], [2, 3, 4], [3]]
    assert concat(tf.constant(2), [None, 3], static=True) == [2, None, 3]
    assert concat(size, 3, static=True) is None
    assert inner("ops.rnn")._maybe_tensor_shape_from_tensor(tf.constant([2, 3])) == [2, 3]


def test_a_streaming_confusion_matrix(inner):
    streaming = inner("ops.metrics_impl")._streaming_confusion_matrix
    total, update = streaming([0, 1, 1], [0, 0, 1], 2, [1, 2, 3])
    assert run([update]) == [[[1, 0], [2, 3]]] and run(total) == [[0, 0], [0, 0]]


def test_a_class_that_wraps_a_tensor_is_fetched_fed_and_an_index(inner):
    class Sample:
        dtype, shape, tensor = tf.int32, (), tf.constant(1)

    register = inner("client.session").register_session_run_conversion_functions
    register(Sample, lambda x: ([x.tensor], lambda values: values[0]))
    tf.register_tensor_conversion_function(Sample, lambda x, **_: x.tensor)
    sample = Sample()
    assert run([sample, tf.constant([5, 6, 7])[sample]], {sample: 2}) == [2, 7]
    register(Sample, lambda x: ([x.tensor], tuple))
    with pytest.raises(NotImplementedError, match="tensors in a Sample"):
        run(sample)


def test_a_module_s_dict_has_all_its_names(inner):
    cells = importlib.import_module("tensorflow.contrib.rnn").__dict__
    assert cells["GRUCell"] is tf.nn.rnn_cell.GRUCell


def test_the_lists_of_a_layer_s_weights(inner):
    (layer := tf.layers.BatchNormalization())(tf.ones([1, 2]))
    assert layer._trainable_weights == [layer.gamma, layer.beta]
    assert layer._non_trainable_weights == [layer.moving_mean, layer.moving_variance]


def test_the_step_of_a_model_s_folder(inner, tmp_path):
    load = inner("estimator.estimator")._load_global_step_from_checkpoint_dir
    assert load(str(tmp_path)) == 0
    with tf.Session() as session:
        session.run(tf.train.create_global_step().assign(7))
        tf.train.Saver().save(session, str(tmp_path / "model"))
    assert load(str(tmp_path)) == 7


def test_importing_all_cells_leaves_a_program_s_own_runner(inner):
    names = {"dynamic_rnn": "its own"}
    exec("from tensorflow.python.ops.rnn_cell import *", names)
    assert names["dynamic_rnn"] == "its own" and names["GRUCell"] is tf.nn.rnn_cell.GRUCell


def test_what_libraries_ask_about_ops_and_types(inner):
    ops, product = inner("framework.ops"), tf.matmul(tf.ones([2, 3]), tf.ones([3, 4])).op
    assert ops.get_stats_for_node_def(product.graph, product.node_def, "flops").value == 48
    assert inner("framework.op_def_registry").get_registered_ops()["MatMul"] == product.op_def
    kind = type("Replicated", (), {})
    assert not ops.is_dense_tensor_like(kind())
    ops.register_dense_tensor_like_type(kind)
    assert ops.is_dense_tensor_like(kind())


def test_the_decorators_of_tests_leave_them_in_graph_mode(inner):
    test_util = inner("framework.test_util")
    assert test_util.run_in_graph_and_eager_modes(run) is run
    assert test_util.run_in_graph_and_eager_modes(use_gpu=False)(run) is run
    assert test_util.run_v1_only("a reason")(run) is run


def test_updates_of_rows_and_the_second_version_of_branches(inner):
    ops, x = inner("ops.inplace_ops"), tf.constant([[1, 2], [3, 4]])
    changed = ops.alias_inplace_update(x, 1, [0, 9]), ops.inplace_add(x, [0], [[5, 5]])
    assert run(changed) == ([[1, 2], [0, 9]], [[6, 7], [3, 4]])
    assert run(ops.inplace_sub(x, None, x)) == [[0, 0], [0, 0]]
    assert run(inner("ops.cond_v2").cond_v2(x[0, 0] > 1, lambda: x[0], lambda: x[1])) == [3, 4]


def test_a_class_can_borrow_the_operators_of_tensors(inner):
    def borrowed(name):
        return lambda self, *args: getattr(tf.Tensor, name)(tf.constant(3), *args)

    three = type("Three", (), {name: borrowed(name) for name in tf.Tensor.OVERLOADABLE_OPERATORS})()
    assert run([5 - three, -three, three > 2]) == [2, -3, True]


def test_an_override_can_call_the_gradient_that_it_replaces(inner):
    registered = inner("framework.ops")._gradient_registry._registry
    assert "DoubledRelu" not in registered
    own = inner("ops.nn_grad")._ReluGrad
    tf.RegisterGradient("DoubledRelu")(lambda op, grad: 2 * own(op, grad))
    assert "DoubledRelu" in registered and not hasattr(inner("ops.nn_grad"), "_NothingGrad")
    x = tf.constant([-1.0, 3.0])
    with tf.get_default_graph().gradient_override_map({"Relu": "DoubledRelu"}):
        assert run(tf.gradients(tf.nn.relu(x), x)) == [[0, 2]]
    of_data, of_axis = inner("ops.math_grad")._MeanGrad(tf.reduce_mean(x).op, tf.constant(1.0))
    assert (run(of_data), of_axis) == ([0.5, 0.5], None)
