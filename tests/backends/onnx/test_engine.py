"""How ONNX Runtime and ONNX's messages are loaded."""

import os
import subprocess
import sys

WATCHED_IMPORT = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))

sys.addaudithook(watch)
from dfgraph.backends.onnx import engine, serializing, translating

print("onnxruntime" in sys.modules)
engine.onnxruntime()
model = serializing.messages().ModelProto()
print("onnx" in sys.modules)
import onnx
print(isinstance(model, onnx.ModelProto))
"""


def test_telemetry_is_off_before_the_import_and_nothing_loads_early():
    env = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    printed = subprocess.check_output([sys.executable, "-c", WATCHED_IMPORT], env=env, text=True)
    assert printed.split() == ["False", "1", "False", "True"]
