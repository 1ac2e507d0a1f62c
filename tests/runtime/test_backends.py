"""Back ends share a run with each other and with NumPy, and NumPy takes over where they fail."""

import re
import subprocess
import sys

import pytest
from dfgraph.gpu import settings

import dfgraph as tf
from dfgraph.inspection.plans import plan_of
from dfgraph.runtime.ir import prune
from tests.ops.harness import floats
from tests.runtime.checking import check
from tests.runtime.rewriting import assert_agrees, config, fed, run
from tests.runtime.toy_backends import Arithmetic, Failing, Refusing, Trigonometry, install


def claims(plan):
    """Return the op type and back end of each node that a printed plan computes."""
    nodes = re.findall(r"= (\w+)\(.*# [^,\n]+(?:, by (\w+))?", str(plan))
    return [f"{kind} {backend}".strip() for kind, backend in nodes if kind != "Const"]


def test_two_back_ends_and_numpys_passes_share_a_run(monkeypatch):
    install(monkeypatch, Arithmetic, Trigonometry)
    x, feeds = fed(3, 100)
    layer = tf.nn.relu(tf.matmul(x * x + x, floats(100, 100)))
    y = tf.sin(tf.tanh(-layer))
    expected = ["Region arithmetic", "Fused", "Region arithmetic", "Region trigonometry"]
    assert claims(plan_of(y, feeds)) == expected
    assert_agrees([y], feeds)


def test_pytorch_onnx_runtime_and_numpy_share_a_run(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(settings, "emulated_gpus", 1)
    monkeypatch.delenv("DFGRAPH_FAST", raising=False)
    install(monkeypatch, Trigonometry)
    x, feeds = fed(600, 300)
    with tf.device("/gpu:0"):
        y = tf.tanh(x)
    with tf.device("/cpu:0"):
        y = tf.nn.softplus(tf.nn.elu(tf.sin(tf.nn.softmax(y @ floats(300, 300)))))
    on_gpu = ["Copy torch", "Tanh torch", "Copy torch"]
    assert claims(plan_of(y, feeds)) == [
        *on_gpu,
        "Region onnxruntime",
        "Region trigonometry",
        "Fused",
    ]
    assert_agrees([y], feeds)


def test_a_region_has_many_outputs_and_may_have_none(monkeypatch):
    install(monkeypatch, Arithmetic)
    x, feeds = fed(3)
    square = x * x
    fetches = [square, square + x, tf.cos(-square)]
    assert claims(plan_of(fetches, feeds)) == ["Region arithmetic", "Cos"]
    assert_agrees(fetches, feeds)
    assert run(square.op, feeds) is None


def test_a_refused_region_runs_on_its_ops_own_kernels_or_the_next_back_end(monkeypatch):
    install(monkeypatch, Refusing, Trigonometry)
    x, feeds = fed(3)
    y = -(x * x)
    assert claims(plan_of(y, feeds)) == ["Mul", "Region trigonometry"]
    assert_agrees([y], feeds)


def test_a_kernel_that_fails_on_good_inputs_warns_and_numpy_gives_the_result(monkeypatch):
    install(monkeypatch, Failing)
    x, feeds = fed(3)
    with pytest.warns(UserWarning, match="arithmetic failed.*ZeroDivisionError"):
        assert_agrees([x * x, -(x * x)], feeds)


@pytest.mark.parametrize("toy", [Arithmetic, Refusing, Failing])
def test_an_error_names_the_one_node_at_fault(monkeypatch, toy):
    install(monkeypatch, toy)
    (x, feeds), (other, more) = fed(3), fed(2, static=[None])
    y = -tf.multiply(-x, other, name="culprit")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"'culprit'.*\[3\], \[2\]") as caught:
        run(y, feeds | more)
    assert caught.value.op.name == "culprit"
    assert caught.value.message.count("in node") == 1


def test_without_rewrites_no_region_is_made(monkeypatch):
    install(monkeypatch, Arithmetic)
    x, feeds = fed(3)
    assert claims(plan_of(-x, feeds, config=config(1, rewrites=False))) == ["Neg"]


def test_back_ends_load_with_the_first_plan_and_their_engines_do_not():
    program = (
        "import sys, dfgraph as tf; session = tf.Session()\n"
        "assert 'dfgraph.backends' not in sys.modules\n"
        "session.run(tf.ones([2, 2]) @ tf.random_normal([2, 2]))\n"
        "assert 'dfgraph.backends' in sys.modules\n"
        "assert not {'torch', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_plan_prints_its_nodes_and_its_source():
    x = tf.placeholder(tf.float32, [None], name="x")
    y = tf.multiply(x, tf.add(1.0, 2.0, name="three"), name="y")
    with tf.control_dependencies([y]):
        done = tf.no_op(name="done")
    plan = plan_of({"y": "y:0", "done": done}, [x])
    assert str(plan).splitlines() == [
        "feed %0: float32[?]",
        "%1: float32[] = Const()  # three",
        "%2: float32[?] = Mul(%0, %1)  # y",
        "NoOp(^y)  # done",
        "fetch %2, ^done",
    ]
    assert plan.source.splitlines()[:2] == ["def run(v1):", " v2 = k0(v1,k1,)  # Mul 'y'"]


def test_the_check_notices_a_broken_plan_graph():
    x = tf.placeholder(tf.float32, [])
    ir = prune([x], [tf.sin(-x)], [])
    ir.nodes.reverse()
    with pytest.raises(AssertionError, match="before what it waits for"):
        check(ir, "reverse")
    ir.nodes.pop()
    with pytest.raises(AssertionError, match="lost an input"):
        check(ir, "pop")
