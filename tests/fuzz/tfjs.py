"""Small TensorFlow.js graph models, as the converter writes them."""

import base64

import numpy as np

FLOAT = {"T": {"type": "DT_FLOAT"}}


def node(name, op, *inputs, **attrs):
    return {"name": name, "op": op, "input": list(inputs), "attr": attrs}


def placeholder(name, dtype="DT_FLOAT"):
    return node(name, "Placeholder", dtype={"type": dtype})


def constant(name, shape, dtype="DT_FLOAT"):
    tensor = {"dtype": dtype, "tensorShape": {"dim": [{"size": str(size)} for size in shape]}}
    return node(name, "Const", dtype={"type": dtype}, value={"tensor": tensor})


def text(value):
    return base64.b64encode(value.encode()).decode()


def fused(name, op, stages, *inputs, **attrs):
    return node(name, op, *inputs, fused_ops={"list": {"s": list(map(text, stages))}}, **attrs)


def model(nodes, weights, functions=(), **fields):
    """Return a model.json and its one shard. A weight is an array, or an entry and its bytes."""
    entries, data = [], b""
    for name, weight in weights.items():
        if isinstance(weight, np.ndarray):
            weight = {"shape": weight.shape, "dtype": weight.dtype.name}, weight.tobytes()
        entries.append({"name": name, **weight[0]})
        data += weight[1]
    topology = {"node": nodes, "library": {"function": list(functions)}, "versions": {}}
    manifest = [{"paths": ["w.bin"], "weights": entries}]
    return {
        "format": "graph-model",
        **fields,
        "modelTopology": topology,
        "weightsManifest": manifest,
    }, data


def strings(*texts):
    data = b"".join(len(each).to_bytes(4, "little") + each for each in texts)
    return {"shape": [len(texts)], "dtype": "string"}, data


def dense():
    """y = prelu(x @ [[1, -1], [2, -2]] + [1, 1], 0.5), in a function."""
    function = {
        "signature": {
            "name": "f",
            "inputArg": [{"name": "a", "type": "DT_FLOAT"}],
            "outputArg": [{"name": "b", "type": "DT_FLOAT"}],
        },
        "nodeDef": [
            *(
                constant(f"f/{name}", shape)
                for name, shape in [("w", [2, 2]), ("b", [2]), ("s", [])]
            ),
            fused(
                "y",
                "_FusedMatMul",
                ["BiasAdd", "Prelu"],
                "a",
                "f/w:output:0",
                "f/b:output:0",
                "s:output:0",
            ),
        ],
        "ret": {"b": "y:product:0"},
    }
    quantized = {"dtype": "uint8", "min": -2, "scale": 0.5}
    weights = {
        "f/w": (
            {"shape": [2, 2], "dtype": "float32", "quantization": quantized},
            bytes([6, 2, 8, 0]),
        ),
        "f/b": np.ones(2, np.float32),
        "f/s": np.array(0.5, np.float32),
    }
    types = {"list": {"type": ["DT_FLOAT"]}}
    call = node("call", "PartitionedCall", "x", f={"func": {"name": "f"}}, Tin=types, Tout=types)
    signature = {"inputs": {"x:0": {"name": "x:0"}}, "outputs": {"y": {"name": "call"}}}
    return model([placeholder("x"), call], weights, [function], signature=signature)


def lookup(by_resource_id):
    """y is 1 for "a", 2 for "b" and otherwise 0. Converters have linked tables in two ways."""
    string, number = {"type": "DT_STRING"}, {"type": "DT_INT64"}
    table = node("table", "HashTableV2", key_dtype=string, value_dtype=number)
    initializer = [
        table,
        constant("keys", [2], "DT_STRING"),
        constant("values", [2], "DT_INT64"),
        node("load", "LookupTableImportV2", "table", "keys", "values", Tin=string, Tout=number),
    ]
    nodes = [
        placeholder("x", "DT_STRING"),
        placeholder("table", "DT_RESOURCE") if by_resource_id else table,
        constant("default", [], "DT_INT64"),
        node("y", "LookupTableFindV2", "table", "x", "default", Tin=string, Tout=number),
    ]
    weights = {
        "keys": strings(b"a", b"b"),
        "values": np.int32([1, 2]),
        "default": np.array(0, "i4"),
    }
    fields = {"modelInitializer": {"node": initializer}}
    if by_resource_id:
        handle = {"name": "table:0", "resourceId": 7}
        inputs = {"x": {"name": "x:0"}, "table": handle}
        fields["signature"] = {"inputs": inputs, "outputs": {"y": {"name": "y:0"}}}
        fields["initializerSignature"] = {"outputs": {"table:0": handle}}
    return model(nodes, weights, **fields)
