"""Writes small TFLite files with LiteRT's schema classes, which puts our layouts to the test."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_TYPE_NAMES = {"object": "STRING"}


@dataclass(eq=False)
class Tensor:
    """`role` is fed, stored, state or made. `fields` override those of the file's tensor."""

    role: str
    dtype: str
    shape: tuple = ()
    value: np.ndarray | None = None
    scale: object = None
    zero: int = 0
    axis: int = 0
    fields: dict = field(default_factory=dict)
    maker: "Operator | None" = None


@dataclass(eq=False)
class Operator:
    kind: str
    inputs: list
    outputs: list
    options: object
    intermediates: list


@dataclass(eq=False)
class Subgraph:
    """`first` are operators with no outputs. `inputs` default to the fed tensors."""

    outputs: list
    inputs: list | None = None
    first: list = field(default_factory=list)


def _holding(role, value, scale=None, zero=0, axis=0, **fields):
    if not isinstance(value, np.ndarray | np.generic):
        value = np.array(value)
        value = value.astype({"i": "int32", "f": "float32", "S": "O", "b": "?"}[value.dtype.kind])
    return Tensor(role, value.dtype.name, value.shape, np.asarray(value), scale, zero, axis, fields)


def fed(value, *quantization, **fields):
    return _holding("fed", value, *quantization, **fields)


def stored(value, *quantization, **fields):
    return _holding("stored", value, *quantization, **fields)


def state(shape, dtype="float32", scale=None, zero=0):
    return Tensor("state", dtype, shape, None, scale, zero)


def made(dtype="float32", scale=None, zero=0, shape=()):
    return Tensor("made", dtype, shape, None, scale, zero)


def options(name, /, **fields):
    found = getattr(schema, f"{name}OptionsT")()
    assert fields.keys() <= vars(found).keys(), fields
    vars(found).update(fields)
    return found


def op(kind, *inputs, out=None, how=None, intermediates=()):
    """Return the output, which is like the first input unless `out` gives it, or the operator.

    `how` holds the options, as bytes for a custom operator. Plain values are stored.
    """
    inputs = [x if x is None or isinstance(x, Tensor) else stored(x) for x in inputs]
    out = made(inputs[0].dtype, inputs[0].scale, inputs[0].zero) if out is None else out
    outputs = out if isinstance(out, list) else [out]
    operator = Operator(kind, inputs, outputs, how, list(intermediates))
    for each in outputs:
        each.maker = operator
    return out or operator


def sparse(dense, block):
    """Return a matrix that is stored as its blocks of 1 by `block` values that are not all zero."""
    blocks = dense.reshape(len(dense), -1, block)
    is_kept = blocks.any(2)
    rows, columns, within = (schema.DimensionMetadataT() for _ in range(3))
    rows.denseSize, within.denseSize = len(dense), block
    columns.format = schema.DimensionType.SPARSE_CSR
    columns.arraySegmentsType = schema.SparseIndexVector.Uint16Vector
    columns.arrayIndicesType = schema.SparseIndexVector.Uint8Vector
    columns.arraySegments, columns.arrayIndices = schema.Uint16VectorT(), schema.Uint8VectorT()
    columns.arraySegments.values = [0, *is_kept.sum(1).cumsum().tolist()]
    columns.arrayIndices.values = is_kept.nonzero()[1].tolist()
    sparsity = schema.SparsityParametersT()
    sparsity.dimMetadata = [rows, columns, within] if block > 1 else [rows, columns]
    sparsity.traversalOrder = list(range(len(sparsity.dimMetadata)))
    sparsity.blockMap = [1] if block > 1 else []
    return stored(blocks[is_kept], shape=dense.shape, sparsity=sparsity)


def _bytes_of(array):
    if array.dtype != object:
        return array.tobytes()
    offsets = 4 * (array.size + 2) + np.cumsum([0, *map(len, array.flat)])
    return np.int32([array.size, *offsets]).tobytes() + b"".join(array.flat)


class Writer:
    """`data` is the file. A case is an output, a list of them, a subgraph, or signatures by key."""

    def __init__(self, case):
        self.model = model = schema.ModelT()
        model.version, model.buffers = 3, [schema.BufferT()]
        model.subgraphs, model.operatorCodes, self._numbers = [], [], {}
        if isinstance(case, dict):
            model.signatureDefs = [self._signature(*each) for each in case.items()]
        else:
            outputs = case if isinstance(case, list) else [case]
            self.tensors = self._subgraph(case if isinstance(case, Subgraph) else Subgraph(outputs))
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        self.data = bytes(builder.Output())

    def _signature(self, key, subgraph):
        """Its inputs are called x, and its outputs y."""
        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = key, self._number(subgraph)
        table = self.model.subgraphs[signature.subgraphIndex]
        signature.inputs = [schema.TensorMapT("x", each) for each in table.inputs]
        signature.outputs = [schema.TensorMapT("y", each) for each in table.outputs]
        return signature

    def _number(self, subgraph):
        if subgraph not in self._numbers:
            self._numbers[subgraph] = len(self.model.subgraphs)
            self._subgraph(subgraph)
        return self._numbers[subgraph]

    def _subgraph(self, subgraph):
        table, tensors = schema.SubGraphT(), []
        self.model.subgraphs.append(table)
        table.operators = []

        def add(operator):
            inputs = list(map(index, operator.inputs))
            tensors.extend(operator.outputs)
            table.operators.append(entry := self._operator(operator))
            entry.inputs, entry.outputs = inputs, list(map(index, operator.outputs))
            entry.intermediates = list(map(index, operator.intermediates))

        def index(tensor):
            if tensor and tensor not in tensors:
                add(tensor.maker) if tensor.maker else tensors.append(tensor)
            return tensors.index(tensor) if tensor else -1

        for each in subgraph.first:
            add(each)
        table.outputs = list(map(index, subgraph.outputs))
        table.inputs = list(map(index, subgraph.inputs or [x for x in tensors if x.role == "fed"]))
        table.tensors = [self._tensor(x, f"{x.role}_{i}") for i, x in enumerate(tensors)]
        return tensors

    def _operator(self, operator):
        entry, code, how = schema.OperatorT(), schema.OperatorCodeT(), operator.options
        entry.opcodeIndex = len(self.model.operatorCodes)
        self.model.operatorCodes.append(code)
        if isinstance(how, bytes | bytearray):
            code.builtinCode, code.customCode = schema.BuiltinOperator.CUSTOM, operator.kind
            entry.customOptions, how = list(how), None
        else:
            code.builtinCode = getattr(schema.BuiltinOperator, operator.kind)
        code.version = 2 if operator.kind == "BROADCAST_TO" else 1  # It has no first one.
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        if how:
            name, fields = type(how).__name__[:-1], vars(how)
            how = options(name.removesuffix("Options"), **fields)
            for key in [key for key, x in fields.items() if isinstance(x, Subgraph)]:
                setattr(how, key, self._number(fields[key]))
            union = "Options" if hasattr(schema.BuiltinOptions, name) else "Options2"
            setattr(entry, f"builtin{union}", how)
            setattr(entry, f"builtin{union}Type", vars(getattr(schema, f"Builtin{union}"))[name])
        return entry

    def _tensor(self, tensor, name):
        entry = schema.TensorT()
        entry.name, entry.shape, entry.isVariable = name, tensor.shape, tensor.role == "state"
        entry.type = getattr(schema.TensorType, _TYPE_NAMES.get(tensor.dtype, tensor.dtype.upper()))
        if tensor.scale is not None:
            entry.quantization = quantization = schema.QuantizationParametersT()
            quantization.scale = np.ravel(tensor.scale).tolist()
            quantization.zeroPoint = [tensor.zero] * np.size(tensor.scale)
            quantization.quantizedDimension = tensor.axis
        if tensor.role == "stored":
            entry.buffer = len(self.model.buffers)
            self.model.buffers.append(buffer := schema.BufferT())
            buffer.data = list(_bytes_of(tensor.value))
        vars(entry).update(tensor.fields)
        return entry
