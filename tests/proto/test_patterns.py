"""File patterns. TensorFlow 1.15 gives these matches too, though in no order."""

import os
from pathlib import Path

import pytest

import dfgraph as tf

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("s[^0]", "./s* ./s- ./s1 ./s[ ./s]"),
        ("s[!0-9]", "./s* ./s- ./s[ ./s]"),
        ("s[]]", "./s]"),
        ("s[^]*[-]", "./s0 ./s1"),
        (r"s[0\-1]", "./s- ./s0 ./s1"),
        ("s[[:digit:]]", "./s0 ./s1"),
        ("s[1-0]", ""),
        (r"s\*", "./s*"),
        ("s[", "./s["),
        ("s\\", ""),
        ("s0", "./s0"),
        ("*/x", "./.hidden/x ./d/x"),
        ("d/**", "d/e d/x"),
        ("d/**/x", "d/e/x"),
        ("d/e/x", "d/e/x"),
        ("*a" * 30 + "b", ""),
        ("", ""),
    ],
)
def test_what_a_pattern_matches(tmp_path, monkeypatch, pattern, matches):
    monkeypatch.chdir(tmp_path)
    for path in map(
        Path, ["s0", "s1", "s-", "s*", "s[", "s]", ".hidden/x", "d/x", "d/e/x", "a" * 99]
    ):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert tf.gfile.Glob(pattern) == matches.split()
    assert tf.Session().run(tf.matching_files(pattern)).tolist() == matches.encode().split()
