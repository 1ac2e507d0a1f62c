"""Counting a text graph's nodes by its brackets, wherever the chunks are cut."""

import pytest

import dfgraph as tf
from dfgraph.formats.measuring import Brackets
from dfgraph_proto.limits import LimitError

NODE = r"""node { name: "a\"{\\" op: '{"\'' attr < key: "#" > }  # it's {{ \
"""
TEXTS = {
    "graph": NODE * 9,
    "list": "node: [" + ",".join(['{ name: "" }'] * 9) + "]",
    "two graphs": ("meta_graphs { graph_def {" + NODE * 9 + "} }") * 2,
    "json": '{"node": [' + ",".join(['{"name": "\\"{", "attr": {}}'] * 9) + "]}",
}


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
@pytest.mark.parametrize("form", TEXTS)
def test_nodes_are_counted_across_chunks(monkeypatch, form, size):
    brackets, text = Brackets(), TEXTS[form].encode()
    for start in range(0, len(text), size):
        brackets.add(text[start : start + size])
    monkeypatch.setattr(tf.limits, "graph_nodes", 5)
    with pytest.raises(LimitError, match="large: 6 exceeds"):  # Three may be other fields.
        brackets.check_nodes()
