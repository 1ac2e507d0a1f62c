"""Models that are only written, for the tests of what a reader does with a whole file."""

import numpy as np
from flatbuffers.flexbuffers import Dumps

from dfgraph_proto import NodeDef
from tests.converters.tflite.cases.flow import X, assign, once, read
from tests.converters.tflite.writing import Subgraph, fed, made, op, options, sparse


def flex(op_type, *inputs, out=None, **attrs):
    """The options hold the node as text, so its bytes must be ASCII here."""
    node = NodeDef(op=op_type, attr=attrs).SerializeToString().decode()
    return op(f"Flex{op_type}", *inputs, out=out, how=Dumps([op_type, node]))


def signatures():
    start = once(assign(np.ones(100_000, "float32")))
    x = fed(1.0)
    scaled = op("MUL", read(), x, how=options("Mul"))
    return {
        "peek": Subgraph([op("SUM", read(), [0], how=options("Reducer"))], first=[start]),
        "scale": Subgraph([x], first=[start, assign(scaled)]),
    }


P = fed([True])
HUGE = sparse(np.eye(4, dtype="float32"), 1)
HUGE.fields["shape"] = 1 << 20, 1 << 20
FILES = {
    "signatures": signatures(),
    "Flex": flex("Erf", X, out=made(shape=(3,)), T={"type": "DT_FLOAT"}),
    "Flex that writes": Subgraph(
        [op("NEG", X)], first=[flex("WriteFile", b"made", b"text", out=[])]
    ),
    "unknown": [op("NEG", X), op("EXP", op("Mystery", X, out=made(shape=(3,)), how=b""))],
    "custom named as an op": op("Neg", X, out=made(shape=(3,)), how=b""),
    "recursion": op("IF", P, P, how=options("If")),
    "huge and sparse": op("DENSIFY", HUGE),
}
