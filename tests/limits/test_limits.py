"""Past each limit comes a refusal that names it, in a process with little memory and time."""

import dataclasses
import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph_proto import NameAttrList, checkpoints, records
from dfgraph_proto.checkpoints.table import Table, write_table
from dfgraph_proto.tensors import encode_shape, encode_varint

resource = pytest.importorskip("resource", reason="capping a process needs POSIX's `resource`")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
import dfgraph as tf
try:
    exec(sys.argv[1])
except (ValueError, tf.errors.OpError) as error:
    print(error)
"""
FLOAT = {"type": "DT_FLOAT"}
X = {"name": "x", "op": "Placeholder", "attr": {"dtype": FLOAT}}


def capped(code):
    """Run `code`, and return what it prints or the refusal that ends it."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves memory.
    command = [sys.executable, "-c", CAPPED, code]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def node_def(node):
    attrs = {key: tf.AttrValue(**value) for key, value in node.get("attr", {}).items()}
    return tf.NodeDef(**node | {"attr": attrs})


def write(*nodes, functions=()):
    graph_def = tf.GraphDef(node=map(node_def, nodes), library={"function": functions})
    Path("m").write_bytes(graph_def.SerializeToString())


def function(name, nodes, **signature):
    ends = {"input_arg": [{"name": "x", **FLOAT}], "output_arg": [{"name": "y", **FLOAT}]}
    signature |= {"name": name, **ends}
    returned = {"y": f"{nodes[-1]['name']}:y:0"}
    return {"signature": signature, "node_def": list(map(node_def, nodes)), "ret": returned}


def call(op, name="y", x="x", **attrs):
    return {"name": name, "op": op, "input": [x], "attr": attrs}


def constant(name, shape, dtype="DT_FLOAT", **values):
    value = {"tensor": {"dtype": dtype, "tensor_shape": encode_shape(shape), **values}}
    return {"name": name, "op": "Const", "attr": {"dtype": {"type": dtype}, "value": value}}


def large_file():
    with open("m", "wb") as file:
        file.truncate(3 << 30)
    return "file_bytes", "tf.load('m')"


def gzip_bomb():
    Path("m").write_bytes(gzip.compress(bytes(1 << 24)) * 256)
    return "file_bytes", "tf.limits.file_bytes = 1 << 26; tf.load('m')"


def gzip_of(start, repeated, times):
    Path("m").write_bytes(gzip.compress(start) + gzip.compress(repeated) * times)


def gzip_bomb_within_the_size_of_a_file():
    gzip_of(b"node {", b" " * (1 << 24), 100)
    return "expanded_bytes", "tf.load('m')"


def gzip_bomb_in_a_constant():
    gzip_of(b"\n\xff\xff\xff\xff\x07\n\x01c\x12\x05Const", bytes(1 << 24), 100)
    return "expanded_bytes", "tf.load('m')"


def compressed_line():
    gzip_of(b"short\n", b"x" * (1 << 24), 100)
    lines = "tf.data.TextLineDataset('m', 'GZIP').skip(1).make_one_shot_iterator()"
    return "expanded_bytes", f"tf.Session().run({lines}.get_next())"


def compressed_record():
    claim_record(3 << 29)
    gzip_of(Path("m").read_bytes(), bytes(1 << 24), 100)
    return "expanded_bytes", "list(tf.io.tf_record_iterator('m', 'GZIP'))"


def many_text_nodes():
    gzip_of(b"", b'node { name: "{" op: "NoOp" }\n' * 100_000, 60)
    return "graph_nodes", "tf.load('m')"


def many_json_nodes():
    Path("m").write_bytes(b'{"node": [' + b'{"op":"a"},' * 6_000_000 + b"{}]}")
    return "graph_nodes", "tf.load('m')"


def many_binary_nodes():
    Path("m").write_bytes(b"\n\x06\n\x01a\x12\x01b" * 20_000_000)
    return "graph_nodes", "tf.load('m')"


def endless_file():
    os.symlink("/dev/zero", "m")
    return "file_bytes", "tf.limits.file_bytes = 1 << 26; tf.load('m')"


def large_constant():
    write(constant("y", [1 << 20, 1 << 20], float_val=[1]))
    return "tensor_bytes", "tf.load('m').run('y')"


def large_variable():
    part = checkpoints.Slice.parse(f"{1 << 40} 0,1")
    checkpoints.write_bundle("m", [checkpoints.Saved("v", 1, np.ones(1, "f4"), part)])
    return "tensor_bytes", "tf.train.load_variable('m', 'v')"


def large_block(claimed=3 << 30):
    with open("m.index", "wb") as file:
        write_table(file, {b"": bytes(8)})
    data = bytearray(Path("m.index").read_bytes())
    size = Table.open("m.index").blocks[0][1][1]
    block = encode_varint(claimed).ljust(size, b"\0") + b"\x01"  # Snappy starts with its length.
    data[: size + 5] = block + records.masked_crc32c(block).to_bytes(4, "little")
    Path("m.index").write_bytes(data)
    return "file_bytes", "tf.train.list_variables('m')"


def claim_record(size):
    length = size.to_bytes(8, "little")
    Path("m").write_bytes(length + records.masked_crc32c(length).to_bytes(4, "little"))
    return "print(list(tf.train.summary_iterator('m')))"


def long_record():
    return "record_bytes", claim_record(1 << 40)


def many_nodes():
    write(X)
    with open("m", "ab") as file:
        file.write(b"\n\0" * 10_000)
    return "graph_nodes", "tf.limits.graph_nodes = 10_000; tf.load('m')"


def many_outputs():
    write(X, *(call("Unpack", f"y{i}", T=FLOAT, num={"i": 10**6}) for i in range(1000)))
    return "graph_nodes", "tf.load('m')"


def deep_text():
    Path("m").write_text("node { " + "attr { value { func { " * 10_000)
    return "text_nesting", "tf.load('m')"


def deep_json():
    Path("m").write_text('{"node": ' + "[" * 100_000)
    return "text_nesting", "tf.load('m')"


def deep_loops():
    frames = [{"T": FLOAT, "frame_name": {"s": b"f%d" % i}} for i in range(1000)]
    steps = [("Enter", attrs) for attrs in frames] + [("Exit", {"T": FLOAT})] * len(frames)
    nodes = [call(op, f"n{i + 1}", f"n{i}", **attrs) for i, (op, attrs) in enumerate(steps)]
    write(X | {"name": "n0"}, *nodes)
    return "loop_nesting", "tf.load('m')(1)"


def deep_calls():
    write(X, call("f0"), functions=[function(f"f{i}", [call(f"f{i + 1}")]) for i in range(5000)])
    return "function_nesting", "tf.load('m')(1)"


def doubling_attributes():
    twice = {"func": NameAttrList(attr={name: tf.AttrValue(placeholder="a") for name in "bc"})}
    declared = [{"name": "a", "type": "func"}]
    levels = [function(f"f{i}", [call(f"f{i + 1}", a=twice)], attr=declared) for i in range(40)]
    levels.append(function("f40", [call("Sin", T=FLOAT)]))
    write(X, call("f0", a={"s": bytes(100)}), functions=levels)
    return "function_attribute_bytes", "tf.load('m')(1)"


@pytest.mark.parametrize(
    "make",
    [
        *(large_file, gzip_bomb, endless_file, large_constant, large_variable, large_block),
        *(long_record, many_nodes, many_outputs, deep_text, deep_json, deep_loops, deep_calls),
        *(doubling_attributes, gzip_bomb_within_the_size_of_a_file, compressed_line),
        *(compressed_record, many_text_nodes, many_json_nodes, many_binary_nodes),
        gzip_bomb_in_a_constant,
    ],
)
def test_past_a_limit(make):
    limit, code = make()
    assert f"exceeds the limit dfgraph.limits.{limit} = " in capped(code)


def test_a_length_within_the_limit_is_not_believed_either():
    assert capped(claim_record(tf.limits.record_bytes)) == "[]\n"


def test_nor_is_the_length_of_a_block():
    _, code = large_block(claimed=tf.limits.file_bytes)
    assert "claims to hold 2,147,483,647" in capped(code)


def test_nor_is_the_header_of_an_array():
    write(X)
    with open("x.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (1 << 30,)}
        np.lib.format.write_array_header_1_0(file, header)
    code = "from dfgraph.inference import read_feeds; read_feeds(tf.load('m'), [('x', '@x.npy')])"
    said = capped(code)
    assert said.startswith("Cannot read an array from x.npy")


def test_importing_fills_in_no_large_constant():
    axes = constant("axes", [1 << 30], "DT_INT32", int_val=[0])
    write(X, axes, {"name": "y", "op": "Sum", "input": ["x", "axes"], "attr": {"T": FLOAT}})
    assert capped("print(len(tf.load_graph('m').get_operations()))") == "3\n"


def test_calls_that_multiply_are_not_all_followed():
    def level(i):
        wider = [call("Pack", f"p{n}", T=FLOAT, N={"i": n}) | {"input": ["x"] * n} for n in (1, 2)]
        calls = [call(f"f{i + 1}", f"y{n}", f"p{n}:output:0") for n in (1, 2)]
        return function(f"f{i}", wider + calls)

    scalar = X | {"attr": {"dtype": FLOAT, "shape": {"shape": encode_shape([1])}}}
    write(scalar, call("f0"), functions=list(map(level, range(40))))
    assert capped("print(len(tf.load_graph('m').get_operations()))") == "2\n"


def test_ranks_that_double_are_refused():
    attrs = {name: {"type": "DT_INT32"} for name in ("Tparams", "Tindices")}
    nodes = [call("Gather", f"n{i + 1}", **attrs) | {"input": [f"n{i}"] * 2} for i in range(60)]
    write(constant("n0", [1, 1], "DT_INT32"), *nodes)
    assert "impossible shape of rank 257" in capped("tf.load('m')")


def test_the_docs_give_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
    rows = re.findall(r"\| `(\w+)` \| ([\d,]+)", page)
    listed = {name: int(value.replace(",", "")) for name, value in rows}
    assert listed == dataclasses.asdict(tf.limits)
