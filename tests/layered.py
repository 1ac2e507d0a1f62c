"""Small graphs in the form that TensorFlow 2 gives its functions."""

import dfgraph as tf
from dfgraph_proto import NodeDef

FLOAT = {"type": tf.float32.as_datatype_enum}
FLOATS = {"list": {"type": [tf.float32.as_datatype_enum]}}


def node(name, op, *inputs, **attrs):
    attrs = {key: tf.AttrValue(**value) for key, value in (attrs or {"T": FLOAT}).items()}
    return NodeDef(name=name, op=op, input=inputs, attr=attrs)


def shape(*sizes):
    return {"shape": {"dim": [{"size": size} for size in sizes]}}


def placeholder(name):
    return node(name, "Placeholder", dtype=FLOAT, shape=shape(-1, 2))


def argument_types(count):
    return [tf.float32.as_datatype_enum, tf.resource.as_datatype_enum][:count]


def call(name, function, *inputs):
    types = {"list": {"type": argument_types(len(inputs))}}
    callee = {"func": {"name": function}}
    return node(name, "StatefulPartitionedCall", *inputs, Tin=types, Tout=FLOATS, f=callee)


def define(graph_def, name, nodes, result, arguments="a"):
    """Add a function of a tensor, and with two `arguments` also of a variable."""
    types = argument_types(len(arguments))
    inputs = [{"name": each, "type": kind} for each, kind in zip(arguments, types, strict=True)]
    signature = {"name": name, "input_arg": inputs, "output_arg": [{"name": "out", **FLOAT}]}
    graph_def.library.function.add(signature=signature, node_def=nodes, ret={"out": result})


def layered_model():
    """Return a SavedModel's graph, in which the layers `dense` and `squash` lie two calls down."""
    variable = node("dense/kernel", "VarHandleOp", dtype=FLOAT, shape=shape(2, 3))
    saver = node("saver_filename", "Placeholder", dtype={"type": tf.string.as_datatype_enum})
    entry = call("StatefulPartitionedCall", "wrapper", "serving_default_x", "dense/kernel")
    graph_def = tf.GraphDef(node=[variable, saver, placeholder("serving_default_x"), entry])
    product = "net/dense/MatMul:product:0"
    layers = [
        node("net/dense/ReadVariableOp", "ReadVariableOp", "w", dtype=FLOAT),
        node("net/dense/MatMul", "MatMul", "a", "net/dense/ReadVariableOp:value:0"),
        node("net/squash/Tanh", "Tanh", product),
        node("net/squash/Mul", "Mul", product, "net/squash/Tanh:y:0"),
        NodeDef(name="NoOp", op="NoOp", input=["^net/dense/ReadVariableOp"]),
        node("Identity", "Identity", "net/squash/Mul:z:0", "^NoOp"),
    ]
    define(graph_def, "layers", layers, "Identity:output:0", "aw")
    inner = call("StatefulPartitionedCall", "layers", "a", "w")
    define(graph_def, "wrapper", [inner], "StatefulPartitionedCall:output:0", "aw")
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph
