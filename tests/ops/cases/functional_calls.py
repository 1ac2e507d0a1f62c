import numpy as np
from google.protobuf import text_format

from tests.ops.harness import Steps, case, floats, ints, strings

LIBRARY = """
function {
  signature { name: "Twice"
    input_arg { name: "x" type: DT_INT32 } output_arg { name: "y" type: DT_INT32 } }
  node_def { name: "sum" op: "Add" input: ["x", "x"] attr { key: "T" value { type: DT_INT32 } } }
  ret { key: "y" value: "sum:z:0" }
}
function {
  signature { name: "Same"
    input_arg { name: "x" type: DT_INT32 } output_arg { name: "y" type: DT_INT32 } }
  ret { key: "y" value: "x" }
}
function {
  signature { name: "Small"
    input_arg { name: "x" type: DT_INT32 } output_arg { name: "y" type: DT_BOOL } }
  node_def { name: "limit" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
    attr { key: "value" value { tensor { dtype: DT_INT32 int_val: 100 } } } }
  node_def { name: "less" op: "Less" input: ["x", "limit:output:0"]
    attr { key: "T" value { type: DT_INT32 } } }
  ret { key: "y" value: "less:z:0" }
}
function {
  signature { name: "Bump" is_stateful: true control_output: "add"
    input_arg { name: "v" type: DT_RESOURCE } input_arg { name: "x" type: DT_INT32 }
    output_arg { name: "y" type: DT_INT32 } }
  node_def { name: "add" op: "AssignAddVariableOp" input: ["v", "x"]
    attr { key: "dtype" value { type: DT_INT32 } } }
  ret { key: "y" value: "x" } control_ret { key: "add" value: "add" }
}
function {
  signature { name: "Draw" is_stateful: true
    input_arg { name: "x" type: DT_INT32 } output_arg { name: "y" type: DT_FLOAT } }
  node_def { name: "draw" op: "RandomUniform" input: "x" attr { key: "seed" value { i: 5 } }
    attr { key: "T" value { type: DT_INT32 } } attr { key: "dtype" value { type: DT_FLOAT } } }
  ret { key: "y" value: "draw:output:0" }
}
"""


def node(tf, op_type, inputs, library=LIBRARY, **attrs):
    """Import one node, whose attributes are given as text, and return its outputs."""
    fields = " ".join(f'attr {{ key: "{key}" value {{ {text} }} }}' for key, text in attrs.items())
    graph_def = text_format.Parse(f"library {{ {library} }}", tf.GraphDef())
    graph_def.versions.producer = 134
    call = text_format.Parse(f'name: "call" op: "{op_type}" {fields}', graph_def.node.add())
    for index, tensor in enumerate(inputs):
        call.input.append(f"input{index}")
        holder = graph_def.node.add(name=f"input{index}", op="Placeholder")
        holder.attr["dtype"].type = tensor.dtype.as_datatype_enum
    input_map = dict(zip(call.input, inputs, strict=True))
    return tf.import_graph_def(graph_def, input_map, ["call"])[0].outputs


def func(name):
    return f'func {{ name: "{name}" }}'


INT = "list { type: DT_INT32 }"
TYPES = {"Tin": INT, "Tout": INT}


def call(op_type):
    return lambda tf, x: node(tf, op_type, [x], f=func("Twice"), **TYPES)


def branch(op_type):
    def build(tf, cond, x):
        choices = {"then_branch": func("Twice"), "else_branch": func("Same")}
        kind = f"type: {cond.dtype.as_datatype_enum}"
        chosen = node(tf, op_type, [cond, x], Tcond=kind, **choices, **TYPES)
        return chosen, tf.raw_ops.ToBool(input=cond)

    return build


def among(op_type):
    branches = f"list {{ {func('Same')} {func('Twice')} }}"
    return lambda tf, index, x: node(tf, op_type, [index, x], branches=branches, **TYPES)


def loop(op_type):
    functions = {"cond": func("Small"), "body": func("Twice")}
    return lambda tf, x: node(tf, op_type, [x], T=INT, **functions)


def effects(tf, x):
    v = tf.Variable(1, use_resource=True)
    types = TYPES | {"Tin": "list { type: [DT_RESOURCE, DT_INT32] }"}
    bump = node(tf, "StatefulPartitionedCall", [v.handle, x], f=func("Bump"), **types)
    return Steps([v.initializer, bump, bump, v.read_value()])


def streams(tf, shape):
    attrs = {"f": func("Draw"), "Tin": INT, "Tout": "list { type: DT_FLOAT }"}
    return Steps([[node(tf, "StatefulPartitionedCall", [shape], **attrs) for _ in range(2)]] * 2)


CONDITIONS = [True, False, np.int32(0), floats(), strings("")[0:1].reshape(()), ints(0), [False]]
CASES = [
    case("by_name", lambda tf, x: node(tf, "Twice", [x]), ints(2)),
    *(case(kind, call(kind), ints(2)) for kind in ("PartitionedCall", "StatefulPartitionedCall")),
    case("stateless_if", branch("StatelessIf"), True, ints(2)),
    *(
        case(f"if_{index}", branch("If"), cond, ints(2), grad=False)
        for index, cond in enumerate(CONDITIONS)
    ),
    *(case(f"case_{index}", among("Case"), np.int32(index), ints(2)) for index in (-1, 0, 1, 2)),
    case("stateless_case", among("StatelessCase"), np.int32(0), ints(2)),
    case("while", loop("While"), np.int32(3)),
    case("no_turn", loop("StatelessWhile"), np.int32(300)),
    case("effects", effects, np.int32(4)),
    case("streams", streams, np.int32([3])),
    case(
        "fake",
        lambda tf: tf.raw_ops.Size(input=tf.raw_ops.FakeParam(dtype=tf.float32, shape=[2, 3])),
    ),
]
