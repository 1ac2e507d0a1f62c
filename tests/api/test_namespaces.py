"""One list of namespaces serves imports, `dir`, `import *`, `dfg exec` and type checkers."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import dfgraph as tf
from dfgraph.api.namespaces import MODULES
from dfgraph.scripts import answering_tensorflow


def in_new_process(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_every_module_of_the_api_is_listed():
    inner = {"importing", "namespaces", "rnn", "toplevel", "unsupported"}
    found = {each.name for each in pkgutil.iter_modules(tf.api.__path__)}
    assert found - set(MODULES) == inner


@pytest.mark.parametrize(
    "path",
    [
        *MODULES,
        "compat.v1",
        "compat.v1.nn",
        "contrib.framework.nest",
        "contrib.slim",
        "examples.tutorials.mnist.input_data",
        "io.gfile",
        "nn.rnn_cell",
        "nn.seq2seq",
        "train.optimizers",
    ],
)
def test_an_import_gives_the_same_module_as_an_attribute(path):
    module = importlib.import_module(f"dfgraph.{path}")
    assert module is pkgutil.resolve_name(f"dfgraph:{path}")
    assert module is sys.modules[module.__spec__.name]


def test_a_namespace_that_does_not_exist_cannot_be_imported():
    for path in ("dfgraph.nnn", "dfgraph.nn.relu", "dfgraph.io.missing"):
        with pytest.raises(ModuleNotFoundError):
            importlib.import_module(path)


def test_namespaces_are_listed_before_they_are_loaded():
    listed = in_new_process(
        "import sys, dfgraph; print(*dir(dfgraph), 'dfgraph.api.train' in sys.modules)"
    )
    assert {*MODULES, "Session", "False"} <= set(listed)
    assert not {"Any", "api", "core", "ops"} & set(listed)
    assert {"dynamic_rnn", "relu"} <= set(in_new_process("import dfgraph; print(*dir(dfgraph.nn))"))


@pytest.mark.parametrize("package", ["dfgraph", "tensorflow", "tensorflow.compat.v1"])
def test_a_star_import_brings_the_namespaces_and_hides_no_name_with_a_tool(package):
    names = {}
    with answering_tensorflow():
        exec(f"from {package} import *", names)
    assert names["train"].Saver is tf.train.Saver
    assert "transforms" not in names


def test_advice_is_given_through_compat_v1():
    with answering_tensorflow():
        import tensorflow.compat.v1 as v1

        for module in (v1, v1.compat.v1, tf.compat.v1):
            with pytest.raises(AttributeError, match=r"leaves out tf\.ragged"):
                _ = module.ragged


def test_a_type_checker_knows_the_namespaces_and_flags_a_misspelling(tmp_path):
    program = "import dfgraph as tf\n" + "\n".join(
        f"tf.{name}"
        for name in (
            *("nn.relu", "nn.dynamic_rnn", "train.Saver", "contrib.slim.conv2d", "compat.v1.add"),
            *("nn.rleu", "trian", "train.Savr"),
        )
    )
    (tmp_path / "program.py").write_text(program)
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", tmp_path / "program.py"]
    root = Path(tf.__file__).parents[1]
    said = subprocess.run(command, capture_output=True, text=True, cwd=root).stdout
    flagged = [line.split(":")[1] for line in said.splitlines() if ": error:" in line]
    assert flagged == ["7", "8", "9"], said
