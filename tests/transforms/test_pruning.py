"""`prune`."""

import pytest

import dfgraph as tf
from dfgraph.transforms import prune


def graph_of(**inputs):
    nodes = [{"name": name, "op": "Any", "input": edges} for name, edges in inputs.items()]
    return tf.GraphDef(node=nodes, versions={"producer": 27})


def names(graph_def):
    return [node.name for node in graph_def.node]


def test_follows_data_control_and_colocation_and_keeps_the_rest_of_the_message():
    graph_def = graph_of(y=["a:1", "^b"], a=[], b=[], leader=[], unused=["y"])
    graph_def.node[1].attr["_class"].list.s.append(b"loc:@leader")
    graph_def.library.function.add().signature.name = "helper"
    pruned = prune(graph_def, ["y:0"])
    assert names(pruned) == ["y", "a", "b", "leader"]
    assert (pruned.versions, pruned.library) == (graph_def.versions, graph_def.library)
    assert len(graph_def.node) == 5


def test_loops_and_long_chains():
    assert names(prune(graph_of(a=["b"], b=["a"], c=[]), ["a"])) == ["a", "b"]
    chain = graph_of(n0=[], **{f"n{index + 1}": [f"n{index}"] for index in range(5000)})
    assert len(prune(chain, ["n4999"]).node) == 5000


def test_wrong_name_gets_near_matches():
    with pytest.raises(ValueError, match="Did you mean 'logits'"):
        prune(graph_of(logits=[]), ["logit"])
