import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import dfgraph
from dfgraph.scripts import answering_tensorflow
from dfgraph.scripts.internals import INTERNALS
from dfgraph_cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A function that runs some source under `dfg exec`."""
    monkeypatch.chdir(tmp_path)

    def invoke(source, *args):
        Path("script.py").write_text(textwrap.dedent(source))
        return CliRunner().invoke(main, ["exec", "script.py", *args], catch_exceptions=False)

    return invoke


def test_a_script_gets_dfgraph_its_arguments_and_its_neighbours(run):
    Path("neighbour_of_script.py").write_text("import tensorflow.compat.v1 as tf")
    source = """
        import sys, numpy, tensorflow as tf
        from neighbour_of_script import tf as v1
        v1.disable_v2_behavior()
        print(tf.__version__, v1.__version__, tf.compat.v1.VERSION, __name__, sys.argv)
        print(tf.Session().run(v1.add(1, numpy.int(2))), tf.executing_eagerly())
    """
    before = sys.modules.get("tensorflow")
    result = run(source, "--help", "--debug", "-x")
    assert result.stdout.splitlines() == [
        "1.15.5 1.15.5 1.15.5 __main__ ['script.py', '--help', '--debug', '-x']",
        "3 False",
    ]
    assert result.exit_code == 0
    assert sys.modules.get("tensorflow") is before and "int" not in vars(np)


@pytest.mark.parametrize(
    ("source", "code", "said"),
    [
        ("raise SystemExit(7)", 7, ""),
        ("raise SystemExit('no data')", 1, "no data"),
        ("raise KeyboardInterrupt", 130, "KeyboardInterrupt"),
        ("x = (", 1, "SyntaxError"),
        ("print 'hello'", 1, "script.py is written in Python 2 (line 1). Convert it with"),
        ("try: pass\nexcept OSError, e: pass", 1, "Python 2 (line 2)"),
        ("xrange(3)", 1, "That name is Python 2's"),
        (
            "from tensorflow.contrib import eager; eager.defun",
            1,
            "leaves out tf.contrib.eager. Build a graph",
        ),
        ("import tensorflow.keras.layers", 1, "leaves out tf.keras.layers. Install keras==2.2.4"),
        ("from tensorflow.python.keras import backend", 1, "leaves out tf.keras.backend"),
        ("from tensorflow.python import debug; debug.x", 1, "leaves out tensorflow.python.debug.x"),
        ("import tensorflow as tf; tf.estimator.DNNClassifier", 1, "as a model_fn"),
        ("from tensorflow.contrib import learn; learn.io", 1, "leaves out tf.contrib.learn"),
        ("import tensorflow.nothing", 1, "nothing that stands in for tensorflow.nothing"),
    ],
)
def test_how_a_script_ends(run, source, code, said):
    result = run(source)
    assert result.exit_code == code
    assert said in result.stderr


def test_a_traceback_starts_in_the_script(run):
    lines = run("def f():\n    1 / 0\nf()").stderr.splitlines()
    assert lines[1] == '  File "script.py", line 3, in <module>'
    assert lines[-1] == "ZeroDivisionError: division by zero"


def test_a_module_runs_as_with_python_m(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old_package").mkdir()
    Path("old_package/model.py").write_text("import tensorflow as tf")
    Path("old_package/train.py").write_text(
        "import sys; from .model import tf; print(__name__, tf.VERSION, sys.argv[1:])"
    )
    result = CliRunner().invoke(main, ["exec", "-m", "old_package.train", "-m", "3"])
    assert result.stdout == "__main__ 1.15.5 ['-m', '3']\n"


def test_a_spawned_process_gets_dfgraph_too(run):
    source = """
        import multiprocessing, pickle, numpy as np, tensorflow as tf
        def work(module): return module.__version__, np.int(2.5)
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(pool.apply_async(work, [tf]).get(60))
    """
    assert run(source).stdout == "('1.15.5', 2)\n"


def test_a_missing_script_is_one_line():
    result = CliRunner().invoke(main, ["exec", "absent.py"])
    assert (result.exit_code, result.stderr) == (
        1,
        "Error: There is no script absent.py. Check the path.\n",
    )


@pytest.fixture
def flag_script(request):
    request.addfinalizer(lambda: delattr(dfgraph.flags.FLAGS, "steps"))
    dfgraph.flags.FLAGS.unparse_flags()
    return """
        import tensorflow as tf
        tf.app.flags.DEFINE_integer(flag_name="steps", default_value=1, docstring="How many.")
        def main(argv): print(argv, tf.flags.FLAGS.steps)
    """


@pytest.mark.parametrize(
    ("call", "args", "code", "said"),
    [
        ("tf.app.run()", ["--steps", "4", "--other"], 0, "['script.py', '--other'] 4"),
        ("main(0)", ["--steps=5", "--other"], 0, "0 5"),
        ("tf.app.run()", ["--help"], 0, "--steps: How many."),
        ("tf.app.run()", ["--steps=x"], 1, "Bad flags: flag --steps=x"),
    ],
)
def test_flags(run, flag_script, call, args, code, said):
    result = run(textwrap.dedent(flag_script) + call, *args)
    assert result.exit_code == code
    assert said in result.output


def test_the_ways_in_which_programs_import():
    with answering_tensorflow():
        import tensorflow.contrib.slim as slim
        from tensorflow.contrib import rnn
        from tensorflow.contrib.learn.python.learn.datasets.mnist import read_data_sets
        from tensorflow.contrib.tensorboard.plugins import projector
        from tensorflow.core.framework.graph_pb2 import GraphDef
        from tensorflow.examples.tutorials.mnist import input_data
        from tensorflow.python.framework import graph_util, ops, tensor_shape, tensor_util
        from tensorflow.python.layers import utils
        from tensorflow.python.platform import gfile

        assert slim.conv2d is dfgraph.contrib.layers.conv2d
        assert rnn.GRUCell is dfgraph.nn.rnn_cell.GRUCell
        assert read_data_sets is input_data.read_data_sets
        assert projector.ProjectorConfig().embeddings == []
        assert GraphDef is dfgraph.GraphDef
        assert graph_util.extract_sub_graph is dfgraph.graph_util.extract_sub_graph
        assert gfile.FastGFile is dfgraph.gfile.GFile
        assert tensor_shape.scalar() == ops.convert_to_tensor(1).shape
        assert tensor_util.constant_value(ops.convert_to_tensor(2)) == 2
        assert utils.smart_cond(False, None, lambda: 3) == 3


def test_every_inner_module_has_names():
    with answering_tensorflow():
        for name, sources in INTERNALS.items():
            names = dir(__import__(name, fromlist=["__name__"]))
            assert not sources or any(each[0] != "_" for each in names), name


def test_a_scripts_warning_has_its_file_and_line(tmp_path):
    (script := tmp_path / "warner.py").write_text("import warnings\nwarnings.warn('old')")
    command = [sys.executable, "-c", "from dfgraph_cli.main import main; main()", "exec", script]
    assert b"warner.py:2: UserWarning: old" in subprocess.run(command, capture_output=True).stderr
