"""From a graph that a reader builds to a `StoredModel`, whose weights stay beside the graph."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import dfgraph as tf
from dfgraph.core import registry
from dfgraph.core.dims import Dims
from dfgraph.core.dtypes import DType
from dfgraph.core.graph import Graph
from dfgraph.core.tensor import Tensor
from dfgraph.formats import StoredModel
from dfgraph.formats.collections import export_collections
from dfgraph.formats.signatures import KEY_ORDER
from dfgraph.formats.tensor_infos import build_tensor_info
from dfgraph.variables.variable import Variable
from dfgraph_proto import MetaGraphDef
from dfgraph_proto.limits import LimitError
from dfgraph_proto.tensors import Array


@contextmanager
def building() -> Iterator[ModelBuilder]:
    """Yield a builder whose graph is the default one. Errors within go on from the file's name."""
    builder = ModelBuilder()
    try:
        with builder.graph.as_default():
            yield builder
    except LimitError:
        raise
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot be made into a graph: {error}") from None


class ModelBuilder:
    """A graph that is being built, and the values of its variables."""

    def __init__(self) -> None:
        self.graph = Graph()
        self._values: dict[str, Array] = {}

    def variable(self, name: str, value: Array, trainable: bool = True) -> Variable:
        """Add a variable to the current name scope. Loading the model gives it `value`."""
        dtype = tf.as_dtype(value.dtype)
        variable = Variable(
            lambda: tf.placeholder(dtype, value.shape, name="stored_value"),
            trainable,
            name=name,
            use_resource=False,
        )
        self._values[variable.op.name] = _immutable(value, dtype)
        return variable

    def unknown(
        self, kind: str, inputs: Sequence[Tensor], outputs: Sequence[tuple[DType, Dims]], name: str
    ) -> list[Tensor]:
        """Add a node for a layer or an op that cannot be converted, and return its outputs.

        The model still loads and draws. A run that needs the node fails, and names `kind`.
        """
        if registry.find(kind):  # A file's own word must never pick an op that runs.
            kind = f"Unknown{kind}"
        spec = registry.UnknownOp(kind, len(inputs), [dtype for dtype, _ in outputs])
        tensors = list(map(tf.convert_to_tensor, inputs))
        node = self.graph.add_operation(self.graph.claim_name(name), spec, tensors)
        for tensor, (_, shape) in zip(node.outputs, outputs, strict=True):
            tensor.set_shape(shape)
        return list(node.outputs)

    def finish(
        self,
        files: Sequence[Path],
        form: str,
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Tensor],
    ) -> StoredModel:
        """Return the model, with one signature. `files` are all those read, the main one first."""
        return self.finish_all(files, form, {"serving_default": (inputs, outputs)})

    def finish_all(
        self,
        files: Sequence[Path],
        form: str,
        signatures: Mapping[str, tuple[Mapping[str, Tensor], Mapping[str, Tensor]]],
    ) -> StoredModel:
        """Return the model, with each signature's inputs and outputs in the order given."""
        graph_def = self.graph.as_graph_def(add_shapes=True)
        for node, operation in zip(graph_def.node, self.graph.get_operations(), strict=True):
            if isinstance(operation.spec, registry.UnknownOp):
                types = [each.dtype.as_datatype_enum for each in operation.outputs]
                node.attr["Tout"].list.type.extend(types)
        keys = (
            tf.GraphKeys.GLOBAL_VARIABLES,
            tf.GraphKeys.TRAINABLE_VARIABLES,
            tf.GraphKeys.TABLE_INITIALIZERS,
        )
        meta_graph = MetaGraphDef(
            collection_def=export_collections(self.graph, keys, None, lambda name: True)
        )
        for name, ends in signatures.items():
            signature = meta_graph.signature_def[name]
            signature.method_name = "tensorflow/serving/predict"
            for role, tensors in zip(("inputs", "outputs"), ends, strict=True):
                order = meta_graph.collection_def[KEY_ORDER.format(name=name, role=role)]
                order.bytes_list.value.extend(key.encode() for key in tensors)
                for key, tensor in tensors.items():
                    getattr(signature, role)[key].CopyFrom(build_tensor_info(tensor))
        return StoredModel(files[0], form, graph_def, meta_graph, None, files, False, self._values)


def _immutable(value: Array, dtype: DType) -> Array:
    """Return an array over `bytes`, which a session shares until it updates the variable."""
    if value.dtype.hasobject:
        return value
    return np.ndarray(value.shape, dtype.numpy, np.asarray(value, dtype.numpy).tobytes())
