"""Variables that calls update, which freezing turns into inputs and outputs."""

import json

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.building import apply, apply_op
from dfgraph.core.function_builder import trace

XS = [1.0, 2.0, -1.0, 3.0]


def counter(x, v):
    return tf.assign_add(v, [1.0, 1.0]) + 0 * x


def recurrence(x, v):
    """Its result is also its next state."""
    result = tf.identity(v * 0.5 + x, name="inner")
    with tf.control_dependencies([v.assign(result)]):
        return tf.identity(result)


def bare_update(x, v):
    return tf.assign_add(v, [x, x])


def twice(x, v):
    with tf.control_dependencies([v.assign_add([x, x])]):
        second = v.assign(v.read_value() * 2)
    return second + 0


def scatter(x, v):
    return tf.scatter_add(v, [1], [x]) + 0


def reset(x, v):
    return tf.cond(x < 0, lambda: v.assign([0.0, 0.0]) + 0, lambda: v.assign_add([x, x]) + 0)


def function(body, *inputs):
    return trace(body, [(each.dtype, each.dims) for each in inputs], "f").function


def read(handle):
    return apply("ReadVariableOp", handle, dtype=tf.float32)


def adding(x, handle):
    with tf.control_dependencies([apply_op("AssignAddVariableOp", handle, [x, x])]):
        return tf.identity(x)


def adding_if_positive(x, handle):
    then, other = function(adding, x, handle), function(lambda x, _: -x, x, handle)
    attrs = {"then_branch": then, "else_branch": other, "Tout": [tf.float32]}
    return apply_op("If", x > 0, [x, handle], **attrs).outputs[0]


def branch(x, v):
    with tf.control_dependencies([adding_if_positive(x, v.handle)]):
        return read(v.handle)


def branch_in_loop(x, v):
    start = [tf.constant(0), x, v.handle]
    body = function(lambda i, x, handle: [i + 1, adding_if_positive(x, handle), handle], *start)
    loop = apply_op("While", start, cond=function(lambda i, *_: i < 2, *start), body=body)
    return read(loop.outputs[2])


def in_loop(x, v):
    def body(i, _):
        return i + 1, v.assign_add([x, x]) + 0

    return tf.while_loop(lambda i, _: i < 1, body, [0, tf.zeros(2)])[1]


EITHER_KIND = {
    counter: [2, 3, 4, 5],
    recurrence: [1.5, 2.75, 0.375, 3.1875],
    bare_update: [2, 4, 3, 6],
    twice: [4, 12, 22, 50],
    scatter: [2, 4, 3, 6],
    reset: [2, 4, 0, 3],
}
CASES = [(build, kind, seen) for build, seen in EITHER_KIND.items() for kind in (False, True)]
CASES += [(branch, True, [2, 4, 4, 7]), (branch_in_loop, True, [3, 7, 8, 14])]
LOOPING = in_loop, False, [2, 4, 3, 6]


def save(build, use_resource):
    x = tf.placeholder(tf.float32, (), name="x")
    y = build(x, tf.Variable([0.0, 1.0], name="v", use_resource=use_resource))
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        tf.saved_model.simple_save(session, "source", {"x": x}, {"y": y})


def sequence(path, states):
    seen, state = [], {}
    with tf.load(path) as model:
        for x in XS:
            results = model({"x": x, **state})
            state = {given: results[following] for given, following in states.items()}
            seen.append(results["y"][1])
    return seen


@pytest.mark.parametrize("command", ["export --freeze", "optimize"])
@pytest.mark.parametrize(("build", "use_resource", "expected"), CASES)
def test_state_passes_from_call_to_call(dfg, command, build, use_resource, expected):
    save(build, use_resource)
    report = json.loads(dfg(f"{command} source -o frozen.pb --json").stdout)
    assert report["states"] == {"v/state": "v/next_state"}
    assert not report["comparison"]["skipped"]
    assert sequence("frozen.pb", report["states"]) == expected


@pytest.mark.parametrize(("build", "use_resource", "expected"), [*CASES, LOOPING])
def test_a_saved_model_keeps_its_own_state(dfg, build, use_resource, expected):
    save(build, use_resource)
    dfg("export source -o served/saved_model.pb")
    assert sequence("served", {}) == expected
    assert "VariableV2" not in {node.op for node in tf.load_graph_def("served").node}


def test_a_variable_that_only_a_ref_op_can_update_stays_a_ref(dfg):
    count = tf.Variable(0)
    save(lambda x, v: tf.cast(tf.stack([count.count_up_to(9)] * 2), tf.float32), False)
    dfg("export source -o served/saved_model.pb")
    assert sequence("served", {}) == [0, 1, 2, 3]


def test_a_frozen_saved_model_has_its_state_in_its_signature(dfg):
    save(recurrence, True)
    assert "v/state  <-  v/next_state" in dfg("export source -o out/saved_model.pb --freeze").stdout
    assert sequence("out", {"v/state": "v/next_state"}) == EITHER_KIND[recurrence]


def test_an_update_that_callers_run_apart_is_named_among_the_outputs(dfg):
    v = tf.Variable([0.0, 1.0], name="v")
    y = tf.add(v, tf.placeholder(tf.float32, (), name="x"), name="y")
    tf.group(v.assign(y), name="update")
    with tf.Session() as session:
        session.run(v.initializer)
        tf.train.Saver().save(session, "run/model")
    dfg("export run --freeze --outputs y,update -o frozen.pb")
    assert sequence("frozen.pb", {"v/state": "v/next_state"}) == [2, 4, 3, 6]


def test_a_variable_that_is_overwritten_before_it_is_read_is_no_state(dfg):
    save(lambda x, v: v.assign([x, x]) * 2, False)
    assert json.loads(dfg("export source --freeze -o frozen.pb --json").stdout)["states"] == {}
    np.testing.assert_array_equal(sequence("frozen.pb", {}), np.multiply(XS, 2))


def test_an_update_in_a_version_1_loop_is_refused(dfg):
    save(in_loop, False)
    assert "export a SavedModel" in dfg("export source --freeze -o frozen.pb", 1).stderr
