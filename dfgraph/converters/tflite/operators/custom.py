"""Custom operators: TFLite's own, MediaPipe's, and TensorFlow's ops under the prefix Flex."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from google.protobuf.message import DecodeError

import dfgraph as tf
from dfgraph.converters.tflite.flatbuffer import DamageError
from dfgraph.converters.tflite.quantization import Operand, cast
from dfgraph.converters.tflite.rules import CUSTOM, Node, Rule
from dfgraph.core import registry
from dfgraph.core.building import apply, apply_op
from dfgraph.core.tensor import Tensor, mismatched_input
from dfgraph_proto import NodeDef

_PADDINGS = {1: "SAME", 2: "VALID"}


def flex(op_type: str, node: Node, *inputs: Operand) -> Sequence[Tensor]:
    """Add one of TensorFlow's ops, unless it has state or an effect."""
    cls, tensors = registry.find(op_type), [each.raw for each in inputs]
    if cls is None or not all(isinstance(each, Tensor) for each in tensors):
        raise NotImplementedError
    graph = tf.get_default_graph()
    try:
        stored = NodeDef.FromString(
            flexbuffers.GetRoot(node.custom_options).AsVector[1].AsStringBytes
        )
    except DecodeError:
        raise DamageError("a Flex op has no valid attributes") from None
    try:
        spec = cls.from_node_def(stored, graph.graph_def_versions.producer)
    except (TypeError, ValueError):
        raise NotImplementedError from None
    has_function = any(each.HasField("func") for each in stored.attr.values())
    if spec.stateful or has_function or mismatched_input(spec, tensors):
        raise NotImplementedError
    return graph.add_operation(graph.claim_name(op_type), spec, tensors).outputs


def _settings(node: Node, **defaults: Any) -> dict[str, Any]:
    """Return some numbers from a map, each of its default's type."""
    stored, found = flexbuffers.GetRoot(node.custom_options).AsMap, dict(defaults)
    for key, default in defaults.items():
        try:
            found[key] = type(default)(stored[key].AsFloat)
        except KeyError:
            continue
    return found


def _decoded_boxes(node: Node, encodings: Tensor, anchors: Tensor) -> Tensor:
    scales = _settings(node, y_scale=0.0, x_scale=0.0, h_scale=0.0, w_scale=0.0)
    shifts = encodings[0, :, :4] / np.array(list(scales.values()), np.float32)
    centers = shifts[:, :2] * anchors[:, 2:] + anchors[:, :2]
    halves = 0.5 * tf.exp(shifts[:, 2:]) * anchors[:, 2:]
    return apply("ConcatV2", [centers - halves, centers + halves], 1)


def _detect(node: Node, encodings: Operand, classes: Operand, anchors: Operand) -> list[Tensor]:
    """Return boxes, classes, scores and their count, padded with zeros."""
    most, most_classes, per_class, is_regular, class_count, least, overlap = _settings(
        node,
        max_detections=0,
        max_classes_per_detection=0,
        detections_per_class=100,
        use_regular_nms=False,
        num_classes=0,
        nms_score_threshold=0.0,
        nms_iou_threshold=0.0,
    ).values()
    boxes = _decoded_boxes(node, encodings.real(), anchors.real())
    scores = classes.real()[0, :, -class_count:]  # The background may come first.
    least = np.nextafter(np.float32(least), np.float32(-np.inf))  # TFLite keeps an equal score.
    if is_regular:
        inputs = boxes[None, :, None], scores[None], per_class, most, overlap, least
        *found, count = apply_op("CombinedNonMaxSuppression", *inputs, clip_boxes=False).outputs
        boxes, scores, labels = (each[0] for each in found)
    else:
        best, labels = apply_op("TopKV2", scores, min(most_classes, class_count)).outputs
        kept = apply("NonMaxSuppressionV3", boxes, best[:, 0], most, overlap, least)
        count, spare = apply("Shape", kept), max(most_classes - class_count, 0)
        boxes = tf.tile(boxes[:, None], [1, most_classes - spare, 1])
        boxes = tf.reshape(tf.pad(tf.gather(boxes, kept), [[0, 0], [0, spare], [0, 0]]), [-1, 4])
        scores, labels = (
            tf.reshape(tf.pad(tf.gather(each, kept), [[0, 0], [0, spare]]), [-1])
            for each in (best, labels)
        )

    def padded(x: Tensor, *rest: int) -> Tensor:
        size = most * most_classes
        paddings = [[0, size - apply("Shape", x)[0]], *[[0, 0]] * len(rest)]
        return apply("Reshape", tf.pad(cast(x, tf.float32), paddings), [1, size, *rest])

    return [padded(boxes, 4), padded(labels), padded(scores), cast(count, tf.float32)]


def _spectrogram(node: Node, audio: Operand) -> Tensor:
    attrs = _settings(node, window_size=0, stride=0, magnitude_squared=False)
    return apply("AudioSpectrogram", audio.raw, **attrs)


def _mfcc(node: Node, spectrogram: Operand, rate: Operand) -> Tensor:
    attrs = _settings(
        node,
        upper_frequency_limit=0,
        lower_frequency_limit=0,
        filterbank_channel_count=0,
        dct_coefficient_count=0,
    )
    return apply("Mfcc", spectrogram.raw, tf.reshape(rate.raw, []), **attrs)


def _transposed_conv_with_bias(node: Node, x: Operand, weights: Operand, bias: Operand) -> Tensor:
    padding, stride_w, stride_h = struct.unpack_from("<3i", node.custom_options)
    depth, height, width, _ = weights.info.shape
    extra = [height - stride_h, width - stride_w] if _PADDINGS[padding] == "VALID" else [0, 0]
    shape = apply("Shape", x.raw) * [1, stride_h, stride_w, 0] + [0, *extra, depth]
    window: dict[str, Any] = {"strides": [1, stride_h, stride_w, 1], "padding": _PADDINGS[padding]}
    filters = weights.transposed([1, 2, 0, 3]).raw
    return apply("BiasAdd", apply("Conv2DBackpropInput", shape, filters, x.raw, **window), bias.raw)


def _square_window(node: Node, x: Operand) -> tuple[int, int]:
    """Return the side of the windows, which must tile the image, and the number of channels."""
    _, side, *others = struct.unpack_from("<5i", node.custom_options)
    if set(others) != {side}:
        raise NotImplementedError
    return side, x.info.shape[3]


def _max_pool_with_argmax(node: Node, x: Operand) -> list[Tensor]:
    """The indices count within each window."""
    side, depth = _square_window(node, x)
    if x.info.shape[1] % side or x.info.shape[2] % side:
        raise NotImplementedError
    blocks = apply("SpaceToDepth", x.raw, block_size=side)
    windows = tf.reshape(blocks, tf.concat([apply("Shape", blocks)[:3], [side * side, depth]], 0))
    return [apply("Max", windows, 3), apply("ArgMax", windows, 3)]


def _max_unpool(node: Node, x: Operand, indices: Operand) -> Tensor:
    side, _ = _square_window(node, x)
    chosen = tf.one_hot(cast(indices.raw, tf.int32), side * side, axis=3)
    shape = apply("Shape", x.raw) * [1, 1, 1, side * side]
    return apply("DepthToSpace", tf.reshape(chosen * x.raw[:, :, :, None], shape), block_size=side)


CUSTOM |= {
    "AudioSpectrogram": Rule(_spectrogram),
    "Convolution2DTransposeBias": Rule(_transposed_conv_with_bias),
    "MaxPoolingWithArgmax2D": Rule(_max_pool_with_argmax),
    "MaxUnpooling2D": Rule(_max_unpool),
    "Mfcc": Rule(_mfcc),
    "TFLite_Detection_PostProcess": Rule(_detect),
}
