import subprocess
import sys
from pathlib import Path

import pytest

import dfgraph_proto

PROTO = Path(__file__).parents[2] / "proto"


def generated_under(root):
    files = (root / "dfgraph_proto" / "generated").glob("*_pb2.py*")
    return {path.name: path.read_text() for path in files}


def test_the_generated_code_is_current(tmp_path):
    pytest.importorskip("grpc_tools", reason="protoc comes with grpcio-tools, of the dev extra")
    subprocess.run([sys.executable, PROTO / "generate.py", tmp_path], check=True)
    assert generated_under(tmp_path) == generated_under(PROTO), "run `make protos`"


def test_every_exported_name_exists():
    assert all(getattr(dfgraph_proto, name) for name in dfgraph_proto.__all__)
    assert not hasattr(dfgraph_proto, "Missing")


def test_our_messages_can_share_a_process_with_tensorflows():
    assert dfgraph_proto.Example.DESCRIPTOR.full_name == "dfgraph.Example"


def test_importing_dfgraph_loads_no_generated_code():
    code = "import sys, dfgraph; sys.exit('dfgraph_proto.generated' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
