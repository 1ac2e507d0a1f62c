"""Rewriting a graph so that it trains on the values that quantization would leave."""

from __future__ import annotations

from typing import Any

import dfgraph as tf
from dfgraph.ops.kit import Operation, Tensor, apply, apply_op
from dfgraph_proto import GraphDef

_DECAY = 0.999
_KEEP_RANGE = ("AvgPool", "AvgPool3D", "ConcatV2", "Identity", "MaxPool", "MaxPool3D", "Reshape")
_UNSIGNED = ("Relu", "Relu6", "Sigmoid")
_RANGES = {"Relu6": (0.0, 6.0), "Sigmoid": (0.0, 1.0), "Tanh": (-1.0, 1.0)}


def do_quantize_training_on_graphdef(input_graph: GraphDef, num_bits: int) -> GraphDef:
    """Return a graph whose `MatMul` and `Conv2D` nodes round their inputs to `num_bits` bits.

    A range that the activation does not fix is a moving average, which the graph's saver saves.
    """
    if not 1 <= num_bits <= 63:
        raise tf.errors.OutOfRangeError.of(f"num_bits must be from 1 to 63, got {num_bits}.")
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(input_graph, name="")
        operations, rounded, added = graph.get_operations(), {}, list[Tensor]()
        for each in operations:
            if each.type in ("Conv2D", "MatMul") and not each.name.startswith("gradients"):
                for x in each.inputs:
                    if x not in rounded:
                        rounded[x] = _rounded(x, num_bits, added)
                each.rewire([rounded[x] for x in each.inputs])
        saves = [each for each in operations if each.type == "SaveV2" and added]
        if len(saves) > 1:
            raise tf.errors.InvalidArgumentError.of("The graph has several SaveV2 nodes.")
        for save in saves:
            _save_too(save, added)
    result = graph.as_graph_def()
    for save in saves:
        del result.node[[node.name for node in result.node].index(save.name)]
    return result


def _rounded(x: Tensor, num_bits: int, added: list[Tensor]) -> Tensor:
    source = x.op
    while source.type in _KEEP_RANGE:
        source = source.inputs[0].op
    with tf.name_scope(f"{x.op.name}/"):
        bounds = _RANGES.get(source.type) or [
            _average(reduce(x, name=name), added)
            for name, reduce in (("Min", tf.reduce_min), ("Max", tf.reduce_max))
        ]
        attrs: dict[str, Any] = {"signed_input": source.type not in _UNSIGNED, "num_bits": num_bits}
        return apply("QuantizeAndDequantizeV2", x, *bounds, range_given=True, **attrs)


def _average(value: Tensor, added: list[Tensor]) -> Tensor:
    """Return a moving average that starts at its first value, and so needs no initializer."""
    with tf.name_scope(f"{value.op.name}/"):
        added.append(variable := apply("VariableV2", shape=(), dtype=tf.float32, name="Variable"))
        first, later = apply_op("Switch", value, tf.is_variable_initialized(variable)).outputs
        moved = variable - (variable - later) * (1 - tf.constant(_DECAY))
        return tf.assign(variable, apply("Merge", [first, moved]))


def _save_too(save: Operation, variables: list[Tensor]) -> None:
    """Replace a saver's node by one that also writes `variables`, and have it restore them."""
    graph, scope = save.graph, save.name.rpartition("/")[0]
    prefix, names, slices, *values = save.inputs
    keys, whole = [each.op.name for each in variables], [""] * len(variables)
    with tf.name_scope(f"{scope}/"):
        listed = tf.concat([names, keys], 0), tf.concat([slices, whole], 0)
        wider = apply_op("SaveV2", prefix, *listed, [*values, *variables])
        read = apply_op("RestoreV2", prefix, keys, whole, dtypes=[tf.float32] * len(keys))
        assignments = [tf.assign(*pair).op for pair in zip(variables, read.outputs, strict=True)]
    restore = graph.get_operation_by_name(f"{scope}/restore_all")
    restore.rewire(control_inputs=[*restore.control_inputs, *assignments])
    for each in graph.get_operations():
        if save in each.control_inputs:
            each.rewire(control_inputs=[wider if x is save else x for x in each.control_inputs])
