"""In the program's own modules, arrays do what they did in NumPy 1.18."""

import importlib
import re
import sys

import pytest

from dfgraph.scripts import answering_tensorflow, run_script
from dfgraph.scripts.bridges.idioms import compile_old

START = """'The docstring.'
from __future__ import division
import math, numpy as np
one, a = np.array([2.5]), np.zeros(2)
"""
CASES = [
    ("x = float(one), int(one[None]), math.floor(one), float(np.array([True]))", (2.5, 2, 2, 1.0)),
    ("x = int('11', 2), int(*['7']), float('1.5')", (3, 7, 1.5)),
    ("x = '%.2f %d %s %r' % (one, one, one, one)", "2.50 2 [2.5] array([2.5])"),
    ("x = '%g' % one, '%s' % a, '%(k)s' % {'k': 1}", ("2.5", "[0. 0.]", "1")),
    ("x = '%x' % np.array(255)", "ff"),
    ("a[0] = one; a[1] += one * 2; x = a.tolist()", [2.5, 5]),
    ("a[:] = one; a[0], y = one * 2, 0; x = a.tolist()", [5, 2.5]),
    ("a = np.zeros(2, int); a[0] = one; a[1:] = np.array([-1.5]); x = a.tolist()", [2, -1]),
    ("a = np.zeros(1, np.uint8); a[:] = np.array([257]); x = a.tolist()", [1]),
    ("a = np.empty(1, object); a[0] = one; d = {}; d[0] = one; x = a[0] is d[0] is one", True),
    ("x = np.array([97, 98], np.uint8).tostring(), np.arange(4).ptp(axis=0)", (b"ab", 3)),
    ("from xml.etree import ElementTree as E; x = E.tostring(E.Element('a'))", b"<a />"),
    ("class C:\n  def f(self): return float(one)\nx = C().f(), __doc__", (2.5, "The docstring.")),
]


@pytest.mark.parametrize(("source", "expected"), CASES)
def test_an_idiom(source, expected):
    exec(compile_old((START + source).encode(), "old.py"), names := {})
    assert names["x"] == expected


@pytest.mark.parametrize(
    "source",
    [
        "def int(v): return v.shape\nx = int(one)",
        "x = (lambda float: float(one))(np.shape)",
        "import numpy as math; x = math.floor(one)",
        "x = np.zeros(2, np.int8); x[:] = np.array([300])",
        "x = np.zeros(2, np.int8); x[...] = np.array([200], np.uint8)",
        "x = np.arange(4.0); x[1:3] *= 2; x[[0, 0]] += one; x[x > 3] -= one",
        "x = np.ma.array([1.0, 2.0]); x[:1] = np.ma.array([1], mask=[True])",
        "x = 'plain' % one, '%(f0)s' % np.zeros(1, 'f, i')",
        "def f(v: int('1')) -> float('2'): return int(v)\nx = f.__annotations__",
        pytest.param("x = " + " + ".join(["int('1')"] * 1500), id="a long sum"),
    ],
)
def test_what_runs_today_keeps_its_result(source):
    source = START.replace("division", "annotations") + source
    exec(source, plain := {})
    exec(compile_old(source.encode(), "old.py"), rewritten := {})
    assert repr(rewritten["x"]) == repr(plain["x"])


@pytest.mark.parametrize("source", ["a[5] = 1", "a[5] += 1", "return int(one)", "int(1 1)"])
def test_an_error_shows_only_the_script(tmp_path, capsys, source):
    (tmp_path / "main.py").write_text(START + source)
    assert run_script(tmp_path / "main.py") == 1
    files = re.findall(r'File "(.+)", line (\d+)', capsys.readouterr().err)
    assert files == [(str(tmp_path / "main.py"), "5")]


def test_a_script_has_the_module_of_builtins(tmp_path):
    (tmp_path / "main.py").write_text("raise SystemExit(__builtins__.len('abc'))")
    assert run_script(tmp_path / "main.py") == 3


@pytest.mark.parametrize("source", ["float(a)", "'%f' % a", "a[0] = a"])
def test_a_longer_array_is_no_number(source):
    with pytest.raises((TypeError, ValueError)):
        exec(compile_old((START + source).encode(), "old.py"), {})


def test_a_script_and_its_modules_are_bridged_and_leave_no_bytecode(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    (tmp_path / "halves.py").write_text("def half(x): return float(x) / 2")
    (tmp_path / "main.py").write_text(f"{START}import halves; print(int(one), halves.half(one))")
    assert run_script(tmp_path / "main.py") == 0
    assert capsys.readouterr().out == "2 1.25\n"
    assert sys.modules.pop("halves").half("3") == 1.5  # It outlives the run.
    assert not (tmp_path / "__pycache__").exists()


@pytest.mark.parametrize(
    ("folder", "comment"),
    [("site-packages", ""), ("own", "import numba"), ("own", "Lambda(f)"), ("own", "import dill")],
)
def test_other_bytecode_is_left_alone(tmp_path, monkeypatch, folder, comment):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "plain.py").write_text(f"def f(x): return float(x)  # {comment}")
    monkeypatch.syspath_prepend(tmp_path / folder)
    with answering_tensorflow():
        importlib.import_module("plain")
    assert sys.modules.pop("plain").f.__code__.co_names == ("float",)
