"""Record TFLite's answers: `python -m tests.converters.tflite.record`, with ai-edge-litert 2.4."""

import base64
import gzip
import json
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.converters.tflite.cases import CASES, DELEGATED
from tests.converters.tflite.cases.files import FILES
from tests.converters.tflite.writing import Writer
from tests.ops.harness import encode


def written(case):
    return {"file": base64.b64encode(Writer(case).data).decode()}


def answer(name, case):
    """Return the file, its inputs, and the outputs of two runs, or of one if they are the same."""
    writer = Writer(case)
    kernels = OpResolverType.BUILTIN if name in DELEGATED else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=writer.data, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    inputs = {x["index"]: writer.tensors[x["index"]].value for x in interpreter.get_input_details()}
    runs = []
    for _ in range(2):
        for index, value in inputs.items():
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        outputs = [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]
        runs.append([encode(np.asarray(each)) for each in outputs])
    for each in interpreter.get_tensor_details():  # Files state the shapes that kernels work out.
        if each["index"] < len(writer.tensors) and writer.tensors[each["index"]].maker:
            writer.tensors[each["index"]].shape = tuple(each["shape"].tolist())
    return {
        **written(case),
        "inputs": list(map(encode, inputs.values())),
        "runs": runs[:1] if runs[0] == runs[1] else runs,
    }


if __name__ == "__main__":
    answers = {name: answer(name, case) for name, case in CASES.items()}
    answers |= {name: written(case) for name, case in FILES.items()}
    data = gzip.compress(json.dumps(answers).encode(), mtime=0)
    Path(__file__).with_name("recorded.json.gz").write_bytes(data)
