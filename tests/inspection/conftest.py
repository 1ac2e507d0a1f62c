import pytest
from google.protobuf import text_format

import dfgraph as tf
from dfgraph.formats import read_model, save_graph
from dfgraph_proto import GraphDef

CALLS = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: -1 } dim { size: 2 } } } } }
node { name: "first" op: "layer" input: "x" }
node { name: "y" op: "PartitionedCall" input: "first"
       attr { key: "Tin" value { list { type: DT_FLOAT } } }
       attr { key: "Tout" value { list { type: DT_FLOAT } } }
       attr { key: "f" value { func { name: "layer" } } } }
library { function {
  signature { name: "layer" input_arg { name: "a" type: DT_FLOAT }
              output_arg { name: "b" type: DT_FLOAT } }
  node_def { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
             attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 0.5
                    tensor_shape { dim { size: 2 } dim { size: 2 } } } } } }
  node_def { name: "dense/product" op: "MatMul" input: "a" input: "w:output:0"
             attr { key: "T" value { type: DT_FLOAT } } }
  node_def { name: "log" op: "Log" input: "dense/product:product:0"
             attr { key: "T" value { type: DT_FLOAT } } }
  ret { key: "b" value: "log:y:0" }
} }
"""


@pytest.fixture
def calls():
    """A GraphDef in which y = layer(layer(x)), where layer(a) = log(a @ w) and w is all 0.5."""
    return text_format.Parse(CALLS, GraphDef())


@pytest.fixture
def stored(tmp_path):
    """A function that saves a graph, by default the default one, and reads it as a model."""

    def store(graph=None):
        save_graph(graph or tf.get_default_graph(), tmp_path / "model.pb")
        return read_model(tmp_path / "model.pb")

    return store
