"""Compile proto/schemas into dfgraph_proto.generated, or into the folder given as an argument.

It needs grpcio-tools, whose release is pinned so that everyone generates the same text.
"""

import re
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from grpc_tools import protoc
from tensorboard.compat.proto import config_pb2, meta_graph_pb2

HERE = Path(__file__).resolve().parent
PACKAGE = "dfgraph_proto/generated"
# protoc makes its code refuse any protobuf older than itself, and no protoc that is old enough has
# wheels for Python 3.14. Our schemas need nothing new, as `make floors` shows, so the check goes.
VERSION_CHECK = re.compile(
    r"from google.protobuf import runtime_version .*\n|_runtime_version\.Validate[^)]*\)\n"
)


def describe(file: FileDescriptor, described: dict[str, bytes]) -> dict[str, bytes]:
    """Add a compiled file and all it imports to `described`: TensorBoard ships no sources."""
    for dependency in file.dependencies:
        describe(dependency, described)
    described[file.name] = file.serialized_pb
    return described


def generate(root: Path) -> int:
    """Write the code and stubs under `root`, and return protoc's exit status."""
    imports = FileDescriptorSet()
    described = describe(config_pb2.DESCRIPTOR, describe(meta_graph_pb2.DESCRIPTOR, {}))
    for serialized in described.values():
        imports.file.add().ParseFromString(serialized)
    with tempfile.TemporaryDirectory() as scratch:
        imports_path = Path(scratch, "imports.pb")
        imports_path.write_bytes(imports.SerializeToString())
        status: int = protoc.main(
            [
                "protoc",
                f"--proto_path={PACKAGE}={HERE / 'schemas'}",
                f"--descriptor_set_in={imports_path}",
                f"--python_out={root}",
                f"--pyi_out={root}",
                *(f"{PACKAGE}/{path.name}" for path in sorted(HERE.glob("schemas/*.proto"))),
            ]
        )
    for path in (root / PACKAGE).glob("*_pb2.py"):
        path.write_text(VERSION_CHECK.sub("", path.read_text()))
    return status


if __name__ == "__main__":
    sys.exit(generate(Path(sys.argv[1]) if sys.argv[1:] else HERE))
