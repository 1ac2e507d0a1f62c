"""Drawings of other frameworks' models read as the data flows, and load as graphs."""

import pytest

import dfgraph as tf
from dfgraph_writer import SummaryWriter


def sources(logdir):
    operations = tf.load_graph(logdir).get_operations()
    return {each.name: [x.op.name for x in each.inputs] for each in operations}


def test_a_residual_block_has_one_edge_in_and_no_loop(tmp_path):
    torch = pytest.importorskip("torch")

    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.act = torch.nn.ReLU()

        def forward(self, x):
            return self.act(self.act(x) + x)

    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(Block(), torch.ones(3))
    assert sources(tmp_path) == {
        "input/x": [],
        "Block/input": ["input/x"],
        "Block/ReLU[act]/relu": ["Block/input"],
        "Block/add": ["Block/ReLU[act]/relu", "Block/input"],
        "Block/ReLU[act]_1/relu": ["Block/add"],
        "output/output": ["Block/ReLU[act]_1/relu"],
    }


def test_onnx_nodes_take_the_scopes_that_pytorch_noted(tmp_path):
    make = pytest.importorskip("onnx").helper
    nodes = []
    for number, module in enumerate(["body.act", "body.squash", "body.act"]):
        nodes.append(make.make_node("Relu", [str(number)], [str(number + 1)], f"node_r{number}"))
        scopes = str(["", "body", module, "relu"])
        nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    x, y = (make.make_tensor_value_info(name, 1, [2]) for name in "03")
    with SummaryWriter(tmp_path) as writer:
        writer.add_onnx_graph(make.make_model(make.make_graph(nodes, "g", [x], [y])))
    assert list(sources(tmp_path))[1:-1] == ["body/act/r0", "body/squash/r1", "body/act_1/r2"]
