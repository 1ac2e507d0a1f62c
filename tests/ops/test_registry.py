"""The op registry against the definitions of TensorFlow's op types."""

import pytest

import dfgraph as tf
from dfgraph import transforms
from dfgraph.core import registry
from dfgraph.core.attributes import REQUIRED, Literal
from dfgraph.formats.default_attrs import default_attributes
from dfgraph_proto import AttrValue
from tests.ops import op_defs

OLD, NEW = op_defs.recorded(1), op_defs.recorded(2)
KINDS = {"i": "int", "f": "float", "b": "bool", "s": "string"}
DIFFERENT = {
    "BatchMatrixBandPart": "takes the `Tindex` of MatrixBandPart; TensorFlow no longer runs it",
    "_FusedConv2D": "has its older form, without the `TArgs` and `host_args` of 8-bit GPU kernels",
}


def argument_facts(arg):
    types = arg.dtype.as_datatype_enum if arg.dtype else arg.type_attr + "..." * arg.is_type_list
    return [arg.name, types, arg.count_attr, arg.is_ref]


def kind_of(attribute):
    kind = KINDS.get(attribute.kind.field, attribute.kind.field)
    return f"list({kind})" if attribute.is_list else kind


def stored_defaults(op_type):
    attributes = (NEW.get(op_type) or OLD[op_type])["attributes"]
    return {
        name: AttrValue.FromString(bytes.fromhex(default))
        for name, (_, default) in attributes.items()
        if default
    }


def test_arguments_and_attributes_are_tensorflows():
    different = set()
    for op_type, cls in registry.op_types().items():
        signature, theirs = cls.signature, NEW.get(op_type) or OLD[op_type]
        kinds = {name: kind for name, (kind, _) in theirs["attributes"].items()}
        if theirs | {"attributes": kinds} != {
            "inputs": [argument_facts(arg) for arg in signature.inputs],
            "outputs": [argument_facts(arg) for arg in signature.outputs],
            "attributes": {name: kind_of(each) for name, each in signature.attributes.items()},
        }:
            different.add(op_type)
    assert different == DIFFERENT.keys()


def test_defaults_are_tensorflows():
    for op_type in registry.op_types().keys() - {"BatchMatrixBandPart"}:
        theirs = stored_defaults(op_type)
        for name in [name for name, default in theirs.items() if default.HasField("tensor")]:
            ours = registry.lookup(op_type).signature.attributes[name].default
            assert ours.array.tolist() == Literal.from_proto(theirs.pop(name).tensor).array.tolist()
        assert default_attributes(op_type) == theirs, op_type


def test_what_tensorflow_1_lacks_is_written_only_when_set():
    always_written = [
        (op_type, name)
        for op_type, cls in registry.op_types().items()
        for name, attribute in cls.signature.attributes.items()
        if op_type in OLD and not op_type.startswith("_") and name not in OLD[op_type]["attributes"]
        if not attribute.is_addition or attribute.default is REQUIRED
    ]
    assert always_written == []


@pytest.mark.parametrize("op_type", ["MatMul", "BatchMatMulV2", "MapDataset", "VarHandleOp"])
def test_stripping_leaves_what_tensorflow_1_reads(op_type):
    graph_def = tf.GraphDef(node=[tf.NodeDef(name="n", op=op_type, attr=stored_defaults(op_type))])
    assert set(graph_def.node[0].attr) - set(OLD[op_type]["attributes"])
    assert not transforms.strip_default_attributes(graph_def).node[0].attr


def test_a_hint_is_kept_when_set_and_changes_no_result():
    with tf.Graph().as_default(), tf.Session() as session:
        plain, hinted = (tf.raw_ops.MatMul(a=[[2.0]], b=[[3.0]], grad_a=on) for on in (False, True))
        assert "grad_a" not in plain.op.node_def.attr
        assert hinted.op.get_attr("grad_a") is True
        assert session.run(hinted).tolist() == [[6.0]]
