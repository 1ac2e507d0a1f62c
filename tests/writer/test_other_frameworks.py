"""PyTorch's modules and trainers, and ONNX models. Each test skips without its package."""

import subprocess
import sys
import textwrap
from importlib.util import find_spec

import numpy as np
import pytest

from dfgraph_proto import Summary
from dfgraph_writer import SummaryWriter
from dfgraph_writer.points import read_points
from tests.writer import logs


def drawn(logdir):
    (graph,) = logs.graphs(logdir)
    return {node.name: node for node in graph.node}


def shape(node):
    return [dim.size for dim in node.attr["_output_shapes"].list.shape[0].dim]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def net(torch):
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.body = torch.nn.Sequential(torch.nn.Conv1d(1, 4, 3, 2), torch.nn.BatchNorm1d(4))
            self.head = torch.nn.Linear(2, 2)

        def forward(self, sound):
            left, right = self.body(sound).mean(2).chunk(2, 1)
            return {"both": torch.cat([self.head(left), self.head(right)]) + torch.rand(1)}

    return Net()


def test_a_module_is_drawn_with_its_modules_as_scopes(tmp_path, torch, net):
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(net, torch.ones(5, 1, 9), False, False)
    nodes = drawn(tmp_path)
    scope = "Net/Sequential[body]/Conv1d[0]"
    convolution = nodes[f"{scope}/convolution"]
    assert convolution.input == ["input/sound", f"{scope}/weight", f"{scope}/bias"]
    assert (shape(convolution), convolution.attr["stride"].s) == ([5, 4, 4], b"[2]")
    assert shape(nodes[f"{scope}/weight"]) == [4, 1, 3]
    uses = [nodes[name] for name in nodes["Net/cat"].input]
    assert [use.input[1] for use in uses] == ["Net/Linear[head]/weight"] * 2
    assert uses[0].input[0] != uses[1].input[0]
    assert nodes["output/output"].input == ["Net/add"]
    assert {edge.partition(":")[0] for node in nodes.values() for edge in node.input} <= set(nodes)


def test_tracing_leaves_training_as_it_was_even_if_it_fails(tmp_path, torch, net):
    net.head.eval()
    random_state = torch.get_rng_state()
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(model=net, input_to_model=[torch.ones(5, 1, 9)], use_strict_trace=False)
        with pytest.raises(RuntimeError, match="channels"):
            writer.add_graph(net, torch.ones(5, 2, 9))
        with pytest.raises(TypeError, match="needs an example"):
            writer.add_graph(net)
    assert (net.training, net.body[1].training, net.head.training) == (True, True, False)
    assert not net.body[1].running_mean.any()
    assert torch.equal(torch.get_rng_state(), random_state)


def test_an_onnx_model_is_drawn(tmp_path):
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    x, y = (make.make_tensor_value_info(name, 1, ["batch", None]) for name in ("x:0", "y"))
    nodes = [
        make.make_node("Gemm", ["x:0", "w", ""], ["h"], "/dense/Gemm", alpha=0.5),
        make.make_node("Split", ["h"], ["a", "b"], axis=1, num_outputs=2),
        make.make_node("Relu", ["b"], ["y"]),
    ]
    weights = onnx.numpy_helper.from_array(np.ones((3, 8), np.float32), "w")
    onnx.save(make.make_model(make.make_graph(nodes, "g", [x], [y], [weights])), tmp_path / "m")
    with SummaryWriter(tmp_path) as writer:
        writer.add_onnx_graph(tmp_path / "m")
    found = drawn(tmp_path)
    assert {name: node.input for name, node in found.items() if node.input} == {
        "dense/Gemm": ["input/x_0", "dense/w"],
        "Split": ["dense/Gemm"],
        "Relu": ["Split:1"],
        "output/y": ["Relu"],
    }
    assert (shape(found["dense/Gemm"]), found["dense/Gemm"].attr["alpha"].s) == ([-1, 8], b"0.5")


def test_the_file_writer_is_there_until_closed_and_on_demand(tmp_path):
    summary = Summary(value=[{"tag": "a", "simple_value": 2}])
    with SummaryWriter(tmp_path) as writer:
        writer.file_writer.add_summary(summary, 1)
    assert writer.file_writer is None
    writer._get_file_writer().add_summary(summary, 2)
    writer.file_writer.close()
    assert logs.scalars(tmp_path) == [("a", 1, 2), ("a", 2, 2)]


def run(folder, program):
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_install_reaches_earlier_and_later_imports(tmp_path, torch):
    program = """
        from torch.utils.tensorboard import SummaryWriter
        import dfgraph_writer
        dfgraph_writer.install()
        from torch.utils.tensorboard.writer import SummaryWriter as Later
        print(SummaryWriter is Later is dfgraph_writer.SummaryWriter)
    """
    assert run(tmp_path, program) == ["True"]


@pytest.mark.skipif(not find_spec("lightning"), reason="needs lightning")
def test_lightning_logs_through_dfgraph(tmp_path):
    program = """
        import dfgraph_writer; dfgraph_writer.install()
        import lightning, torch

        class Model(lightning.LightningModule):
            def __init__(self, rate):
                super().__init__()
                self.save_hyperparameters()
                self.line = torch.nn.Linear(1, 1)
                self.example_input_array = torch.ones(1, 1)

            def forward(self, x):
                return self.line(x)

            def training_step(self, x):
                self.log("first", x[0, 0])
                return self(x).sum()

            def configure_optimizers(self):
                return torch.optim.SGD(self.parameters(), self.hparams.rate)

        logger = lightning.pytorch.loggers.TensorBoardLogger("log", log_graph=True)
        trainer = lightning.Trainer(
            accelerator="cpu", max_epochs=1, logger=logger, log_every_n_steps=1
        )
        trainer.fit(Model(0.25), torch.utils.data.DataLoader(torch.arange(3.0)[:, None]))
        print(type(logger.experiment) is dfgraph_writer.SummaryWriter)
    """
    assert run(tmp_path, program)[-1] == "True"
    log = tmp_path / "log/lightning_logs/version_0"
    assert [(x.step, x.value) for x in read_points(log, "first")] == [(0, 0), (1, 1), (2, 2)]
    assert [x.value for x in read_points(log, "*start_info")] == [{"rate": 0.25}]
    assert "Model/Linear[line]/weight" in drawn(log)
