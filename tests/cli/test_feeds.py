"""A fed value reaches the model as it was typed, or is refused."""

import json
import os
import shlex
from pathlib import Path

import numpy as np
import pytest


def fed(dfg, text):
    return json.loads(dfg(f"run echo.pb --json --feed {shlex.quote(f'x={text}')}").stdout)["y"]


@pytest.mark.parametrize("text", ["todo", "[1]", "1e999", "s3://bucket/key", "~", "9" * 5000])
def test_text_for_a_string_is_text(dfg, echo, text):
    echo("string")
    Path("todo").write_text("buy milk")
    assert fed(dfg, text) == text


def test_an_at_sign_names_a_file_unless_it_is_quoted(dfg, echo):
    echo("string")
    Path("todo").write_text("buy milk")
    assert fed(dfg, "@todo") == fed(dfg, f"@{Path('todo').absolute().as_uri()}") == "buy milk"
    assert fed(dfg, '"@todo"') == "@todo"


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs names for pipes")
def test_a_pipe_is_fed_whole(dfg, echo):
    echo("string")
    reading, writing = os.pipe()
    os.write(writing, b"from the first byte")
    os.close(writing)
    assert fed(dfg, f"@/dev/fd/{reading}") == "from the first byte"
    os.close(reading)


@pytest.mark.parametrize(
    ("dtype", "value"), [("int64", [2**53 + 1, 1.0]), ("uint64", [2**64 - 1, 1]), ("int8", [])]
)
def test_integers_are_exact(dfg, echo, dtype, value):
    echo(dtype)
    assert fed(dfg, value) == value


@pytest.mark.parametrize(
    ("dtype", "text", "cause"),
    [
        ("float32", "[1,1e39]", "cannot hold 1e+39"),
        ("float16", "70000", "cannot hold 70000"),
        ("bfloat16", "@huge.npy", "cannot hold 1e+300"),
        ("float64", "1e999", "too large a number"),
        ("int32", "[NaN]", "cannot hold nan"),
        ("int32", "[2147483648]", "cannot hold 2147483648"),
        ("int64", "9223372036854775808", "cannot hold 9223372036854775808"),
        ("uint8", "[-1.0]", "cannot hold -1"),
        ("bool", "[0,2]", "cannot hold 2"),
        ("string", "@huge.npy", "Cannot feed"),
    ],
)
def test_a_number_that_would_change_is_refused(dfg, echo, dtype, text, cause):
    echo(dtype)
    np.save("huge.npy", [1e300])
    assert cause in dfg(f"run echo.pb --feed x={text}", 1).stderr
