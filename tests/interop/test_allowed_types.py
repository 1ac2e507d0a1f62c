SCRIPT = """
from tensorflow.python.framework import op_def_registry
import dfgraph
from dfgraph.core import registry
from dfgraph.core.unrunnable_nodes import spec_of

dfgraph.Session  # Registers every op.
compared = 0
for op_type, cls in registry.op_types().items():
    declared, theirs = cls.signature.attributes, op_def_registry.get(op_type)
    others = [each for name, each in declared.items() if name != "T"]
    if theirs is None or "T" not in declared or any(x.default is registry.REQUIRED for x in others):
        continue
    for number in next(x for x in theirs.attr if x.name == "T").allowed_values.list.type:
        node = dfgraph.NodeDef(op=op_type, attr={"T": dfgraph.AttrValue(type=number)})
        spec_of(cls, node, 134)
        compared += 1
print(compared)
"""


def test_no_type_that_tensorflow_allows_stops_an_import(tensorflow):
    assert int(tensorflow(SCRIPT)) > 1000
