"""Each transform fires where it should, and declines where it must."""

from collections import Counter

import numpy as np
import pytest
from google.protobuf import text_format

import dfgraph as tf
from dfgraph import transforms
from dfgraph.core.building import apply_op
from dfgraph.core.function_builder import trace
from dfgraph.transforms.editing import Editor
from dfgraph.transforms.folding import fold_constants_in
from dfgraph_proto.limits import LimitError


def current():
    return tf.get_default_graph().as_graph_def()


def ops(graph_def):
    return Counter(node.op for node in graph_def.node)


def run(graph_def, fetch="y:0", feeds=None, start=()):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.import_graph_def(graph_def, name="")
        session.run(start)
        return session.run(fetch, feeds)


def floats(*shape):
    return np.random.default_rng(sum(shape)).uniform(0.5, 1.5, shape).astype(np.float32)


@pytest.fixture
def x():
    return tf.placeholder(tf.float32, [None, 2], name="x")


def test_constants_and_static_sizes_fold_and_the_argument_stays(x):
    tf.multiply(x, tf.cast(tf.shape(x)[1] + tf.unstack([1, 2])[1], tf.float32), name="y")
    original = current()
    folded = transforms.fold_constants(original, ["y"])
    assert ops(folded) == {"Placeholder": 1, "Const": 1, "Mul": 1}
    assert run(folded, feeds={"x:0": [[1, 2]]}).tolist() == [[4, 8]]
    assert original == current()


def test_what_is_large_random_or_failing_does_not_fold():
    parts = tf.fill([100, 100], 1.0), tf.random_uniform([]), tf.gather([1.0], 5)
    tf.group(parts, name="y")
    assert {"Fill", "RandomUniform", "GatherV2"} <= {*ops(transforms.optimize(current(), ["y"]))}


def test_stale_recorded_shapes_do_not_fold():
    apply_op("Shape", -tf.placeholder(tf.float32, [1], name="x"), name="y")
    widened = tf.get_default_graph().as_graph_def(add_shapes=True)
    widened.node[0].attr["shape"].shape.dim[0].size = -1
    del widened.node[0].attr["_output_shapes"]
    assert run(transforms.optimize(widened, ["y"]), feeds={"x:0": [1, 2, 3]}) == [3]


def test_duplicates_merge_unless_they_are_random(x):
    noise = tf.random_normal([2]) - tf.random_normal([2])
    tf.add_n([tf.exp(x) * 2 + noise, tf.exp(x) * 2], name="y")
    merged = ops(transforms.merge_duplicates(current(), ["y"]))
    assert (merged["Exp"], merged["RandomStandardNormal"]) == (1, 2)


def test_an_update_still_comes_between_two_reads():
    v = tf.Variable(1, name="v")
    before = tf.identity(v.op.outputs[0]) + 0
    with tf.control_dependencies([before]):
        update = tf.assign_add(v, 10)
    with tf.control_dependencies([tf.identity(update)]):
        tf.stack([before, tf.identity(v.op.outputs[0]) + 0], name="y")
    optimized = transforms.optimize(current(), ["y", "v/Assign"])
    assert run(optimized, start="v/Assign").tolist() == [1, 11]


def test_binding_removes_the_dead_branch(x):
    training = tf.placeholder(tf.bool, name="training")
    dropped = []

    def train():
        dropped.append(tf.nn.dropout(x, 0.5))
        return dropped[0]

    tf.identity(tf.cond(training, train, lambda: -x), name="y")
    bound = transforms.bind(current(), {"training": False}, ["y", dropped[0].name])
    assert ops(transforms.optimize(bound, ["y"])) == {"Placeholder": 1, "Neg": 1, "Identity": 1}
    with pytest.raises(ValueError, match="never taken"):
        transforms.optimize(bound, [dropped[0].name])


@pytest.mark.parametrize("value", [[1.0, 2.0], "text"])
def test_a_bound_value_must_fit(x, value):
    with pytest.raises(ValueError, match="Cannot bind 'x:0'"):
        transforms.bind(current(), {"x": value}, ["x"])


def normalized(x, **options):
    vectors = [floats(x.shape[-1].value) + each for each in range(4)]
    return tf.nn.fused_batch_norm(x, *vectors, **{"is_training": False} | options)[0]


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: normalized(tf.nn.conv2d(x, floats(2, 2, 3, 4), [1] * 4, "SAME") + floats(4)),
        lambda x: normalized(tf.nn.depthwise_conv2d(x, floats(2, 2, 3, 2), [1] * 4, "SAME")),
        lambda x: tf.nn.batch_normalization(
            tf.nn.conv2d(x, floats(1, 1, 3, 4), [1] * 4, "VALID"), *[floats(4)] * 4, 1e-3
        ),
        lambda x: (
            tf.nn.conv2d(x, floats(1, 1, 3, 3), [1] * 4, "VALID", data_format="NCHW")
            / floats(3, 1, 1)
        ),
    ],
)
def test_batch_norms_fold_into_weights(layer):
    tf.nn.relu(layer(tf.placeholder(tf.float32, [1, 3, 3, 3], name="x")), name="y")
    optimized, feeds = transforms.optimize(current(), ["y"]), {"x:0": floats(1, 3, 3, 3)}
    assert (len(optimized.node), ops(optimized)["BiasAdd"]) == (6, 1)
    np.testing.assert_allclose(run(optimized, feeds=feeds), run(current(), feeds=feeds), 1e-5)


@pytest.mark.parametrize(("is_training", "keep"), [(True, ["y"]), (False, ["y", "conv"])])
def test_batch_norms_stay_in_training_and_after_a_result_in_use(is_training, keep):
    image = tf.placeholder(tf.float32, [1, 3, 3, 3])
    product = tf.nn.conv2d(image, floats(2, 2, 3, 4), [1] * 4, "SAME", name="conv")
    tf.identity(normalized(product, is_training=is_training), name="y")
    assert "BiasAdd" not in ops(transforms.optimize(current(), keep))


@pytest.mark.parametrize(
    ("size", "weights", "scale", "expected"),
    [
        (1e-30, [1e20, 1e20], 1e20, 2e10),
        (1e30, [1e-25, 1e-25], 1e-25, 2e-20),
        (2.0**40, [2.0**40, -(2.0**40)], 2.0**60, 0),
    ],
)
def test_scales_stay_out_of_weights_where_they_would_leave_the_range(
    x, size, weights, scale, expected
):
    tf.multiply(tf.matmul(x, np.float32(weights)[:, None]), scale, name="y")
    optimized = transforms.optimize(current(), ["y"])
    assert "Mul" in ops(optimized)
    np.testing.assert_allclose(run(optimized, feeds={"x:0": [[size, size]]}), [[expected]], 1e-6)


def test_a_queue_becomes_placeholders_that_keep_its_names():
    a, b, _ = tf.FIFOQueue(1, [tf.int32] * 3, [[], [2], []]).dequeue(name="next")
    tf.add(a, b, name="y")
    assert transforms.pipeline_ends(current(), [], ["y"]) == ["next:0", "next:1"]
    cut = transforms.cut(current(), ["next:0", "next:1"], ["y"])
    assert ops(cut) == {"Placeholder": 2, "IdentityN": 1, "Add": 1}
    assert run(cut, feeds={"next:0": 1, "next:1": [1, 2]}).tolist() == [2, 3]


def test_other_outputs_of_a_cut_node_go_on():
    tf.subtract(*tf.unstack([10, 20], name="parts"), name="y")
    cut = transforms.cut(current(), ["parts:1"], ["y"])
    assert run(cut, feeds={"parts:1": 3}) == 7


def test_a_lone_name_needs_no_list(x):
    tf.negative(tf.abs(x, name="size"), name="scores")
    original = current()
    for transform in (transforms.optimize, transforms.resolve, transforms.fold_constants):
        assert transform(original, "scores") == transform(original, ["scores"])
    assert ops(transforms.cut(original, "size", "scores")) == {"Placeholder": 1, "Neg": 1}


def test_no_cut_within_a_loop():
    tf.while_loop(lambda i: i < 3, lambda i: tf.add(i, 1, name="step"), [0])
    with pytest.raises(ValueError, match="inside a loop"):
        transforms.cut(current(), ["while/step"], ["while/Exit"])


def test_ref_ops_left_by_freezing_are_repaired():
    v = tf.Variable(5.0, name="v")
    flag = tf.placeholder(tf.bool, name="flag")
    tf.identity(tf.cond(flag, lambda: tf.assign_sub(v, 1.0), lambda: tf.assign(v, 9.0)), name="y")
    broken = current()
    (variable,) = [node for node in broken.node if node.name == "v"]
    variable.CopyFrom(tf.constant(5.0).op.node_def)
    variable.name = "v"
    with pytest.warns(UserWarning, match="store nothing"):
        repaired = transforms.repair_ref_ops(broken, ["y"])
    assert not [op for op in ops(repaired) if op.startswith(("Ref", "Assign"))]
    assert [run(repaired, feeds={"flag:0": each}) for each in (True, False)] == [4, 9]


def test_an_inlined_call_keeps_its_effects():
    v = tf.Variable(1, name="v", use_resource=True)

    def bump():
        apply_op("AssignAddVariableOp", v.handle, 2)
        return tf.constant(0)

    function, captured, _ = trace(bump, [], "bump")
    call = apply_op("StatefulPartitionedCall", captured, f=function, Tout=[tf.int32])
    with tf.control_dependencies([call]):
        tf.identity(v.read_value(), name="y")
    inlined = transforms.optimize(current(), ["y", "v/Assign"])
    assert not inlined.library.function
    assert run(inlined, start="v/Assign") == 3


def test_tables_fill_themselves():
    pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([1, 2]))
    words = tf.placeholder(tf.string, name="x")
    tf.identity(tf.lookup.StaticHashTable(pairs, -1).lookup(words), name="y")
    with tf.Session() as session:
        frozen = transforms.freeze_tables(transforms.prune(current(), ["y"]), session)
        assert transforms.freeze_tables(frozen, session) == frozen
    assert run(frozen, feeds={"x:0": ["b", "c"]}).tolist() == [2, -1]


def test_a_graph_too_large_names_its_largest_constants():
    tf.constant(floats(100), name="small")
    with pytest.raises(LimitError, match=r"constants are 'big' \(3,000,000,000 bytes\), 'small'"):
        transforms.check_size(current(), {"big": 3 * 10**9})


def test_deep_graphs_need_no_recursion(x):
    for _ in range(600):
        x = tf.identity(-x)
    tf.identity(x, name="y")
    assert ops(transforms.optimize(current(), ["y"]))["Identity"] == 1


@pytest.mark.parametrize("in_function", [False, True])
def test_a_node_that_only_tensorflow_runs_is_kept(in_function):
    z = tf.placeholder(tf.float32, [2], name="z")
    if in_function:
        traced = trace(lambda v: apply_op("ClipByValue", v, v, v).outputs, [(z.dtype, (2,))], "f")
        apply_op("PartitionedCall", [z], f=traced.function, Tout=[tf.float32], name="y")
    else:
        apply_op("ClipByValue", tf.identity(z), z, z, name="y")
    as_complex = text_format.Parse(
        str(current()).replace("DT_FLOAT", "DT_COMPLEX64"), tf.GraphDef()
    )
    optimized = transforms.optimize(transforms.freeze(as_complex, {}), ["y"])
    assert ops(optimized)["ClipByValue"] == 1
    with pytest.raises(tf.errors.UnimplementedError, match="ClipByValue"):
        run(optimized, feeds={"z:0": [1j, 2]})


def test_a_pass_says_whether_it_changed_anything(x):
    tf.multiply(x, tf.constant(1.0) + 2, name="y")
    graph = Editor(current(), ["y"])
    assert [graph.apply(fold_constants_in) for _ in range(2)] == [True, False]


def test_a_predicate_that_another_branch_decides_is_resolved(x):
    inner = tf.cond(tf.constant(True), lambda: tf.constant(2) < 1, lambda: x[0, 0] > 0)
    tf.identity(tf.cond(inner, lambda: tf.exp(x), lambda: -x), name="y")
    assert ops(transforms.resolve(current(), ["y"])).keys() == {"Placeholder", "Neg", "Identity"}


def test_an_output_that_differs_by_chance_is_skipped_and_another_is_refused():
    def session(addend):
        with tf.Graph().as_default():
            tf.random_uniform([4], seed=addend, name="noise")
            tf.add(tf.constant([4.0, np.nan]), addend, name="y")
            return tf.Session()

    skipped = transforms.compare_outputs(session(1), session(2), [], ["noise:0"], {}).skipped
    assert "random op" in skipped["noise:0"]
    with pytest.raises(ValueError, match=r"by 0\.2 of its largest value"):
        transforms.compare_outputs(session(1), session(2), [], ["y:0"], {})


def test_reads_before_and_after_an_update_are_not_merged():
    v = tf.Variable(1.0)
    tf.subtract(tf.negative(v.op.outputs[0]), tf.negative(v.op.outputs[0]), name="y")
    assert ops(transforms.merge_duplicates(current(), ["y"]))["Neg"] == 2


def test_a_product_that_a_node_waits_for_is_not_folded_away(x):
    product = tf.matmul(x, floats(2, 2))
    tf.multiply(product, [2.0, 3.0], name="y")
    with tf.control_dependencies([product]):
        tf.negative(x, name="z")
    folded = transforms.fold_batch_norms(current(), ["y", "z"])
    assert ops(folded)["Mul"] == 1
    assert run(folded, "z:0", {"x:0": [[1, 2]]}).tolist() == [[-1, -2]]
