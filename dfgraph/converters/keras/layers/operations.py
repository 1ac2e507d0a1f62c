"""Functions that were applied to a model's tensors outside any layer. Only pure ones are known."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from typing import Any

import dfgraph as tf
from dfgraph.converters.keras.architecture import snake_case
from dfgraph.converters.keras.calls import Call, layer, move_axis, rank_of, sizes
from dfgraph.converters.keras.layers.activations import ACTIVATIONS, gelu
from dfgraph.converters.keras.layers.preprocessing import resized
from dfgraph.converters.keras.wiring import flat
from dfgraph.core import registry
from dfgraph.core.building import apply_op
from dfgraph.core.nest import as_list
from dfgraph.core.tensor import Tensor
from dfgraph_proto import NodeDef

Function = Callable[..., Any]

_FAMILIES = re.compile(r"dfgraph\.ops\.(array|basic|fourier|image|linalg|math|nn|random)\b")
_SAME_IN_TENSORFLOW = re.compile(
    r"(math|linalg|signal)\.[a-z]\w+|nn\.(bias_add|conv[123]d|depth_to_space|leaky_relu|moments"
    r"|(avg|max)_pool([123]d)?|space_to_depth|top_k|l2_normalize)|image\.(\w+_to_(rgb|hsv|yuv|yiq"
    r"|grayscale)|adjust_\w+|flip_\w+|per_image_standardization|central_crop|crop_and_resize)"
    r"|random\.(normal|uniform)|argsort|broadcast_to|cast|clip_by_value|convert_to_tensor"
    r"|einsum"
    r"|ensure_shape|expand_dims|eye|fill|gather|gather_nd|identity|matmul|norm|one_hot|ones|ones_like"
    r"|pad|range|rank|repeat|reshape|reverse|roll|sequence_mask|shape|size|slice|sort|split|squeeze"
    r"|stop_gradient|strided_slice|tensordot|tile|transpose|unstack|zeros|zeros_like|boolean_mask"
)


def _index(spec: Any) -> Any:
    if isinstance(spec, list):
        return tuple(map(_index, spec))
    return slice(spec["start"], spec["stop"], spec["step"]) if isinstance(spec, dict) else spec


_TENSORFLOW: dict[str, Function] = {
    "nn.gelu": gelu,
    "__operators__.add": tf.add,
    "__operators__.eq": lambda x, other: tf.equal(x, other),
    "__operators__.ne": lambda x, other: tf.not_equal(x, other),
    "__operators__.getitem": lambda x, slice_spec, var=None: x[_index(slice_spec)],
    "concat": lambda values, axis: tf.concat(as_list(values), axis),
    "stack": lambda values, axis=0: tf.stack(as_list(values), axis),
    "image.resize": lambda x, size, method="bilinear", antialias=False: resized(
        x, size, method, antialias
    ),
    "nn.silu": lambda x, beta=1.0: x * tf.sigmoid(beta * x),
    "where": lambda condition, x=None, y=None: tf.where_v2(condition, x, y),
}
_TENSORFLOW |= {
    f"nn.{name}": ACTIVATIONS[name]
    for name in ("elu", "log_softmax", "relu", "relu6", "selu", "softmax", "softsign", "swish")
}
_OTHER_IN_VERSION_1 = ("compat.v1.where", "compat.v1.image.resize")


@layer("TFOpLambda SlicingOpLambda", takes_floats=False)
def tensorflow_function(call: Call, x: Any, /, **kwargs: Any) -> Any:
    name = call["function"].removeprefix("compat.v1.")
    kwargs.pop("name", None)
    if kwargs.get("preserve_aspect_ratio") is False:
        del kwargs["preserve_aspect_ratio"]
    is_own = name in _TENSORFLOW and call["function"] not in _OTHER_IN_VERSION_1
    if not (is_own or _SAME_IN_TENSORFLOW.fullmatch(name)):
        raise NotImplementedError
    try:
        function = _TENSORFLOW[name] if is_own else operator.attrgetter(name)(tf)
        return _as_lists(function(x, **kwargs))
    except (AttributeError, TypeError):  # It is missing here, or takes other arguments.
        raise NotImplementedError from None


def _as_lists(result: Any) -> Any:
    return list(result) if isinstance(result, tuple) else result


@layer("TensorFlowOpLayer", takes_floats=False)
def tensorflow_node(call: Call, inputs: Any) -> Any:
    from google.protobuf import json_format

    try:
        node = json_format.ParseDict(call["node_def"], NodeDef())
    except json_format.ParseError:
        raise ValueError("its node is not valid") from None
    kind = registry.find(node.op)
    if kind is None or not _FAMILIES.match(kind.__module__):
        raise NotImplementedError
    spec, tensors = kind.from_node_def(node, tf.GRAPH_DEF_VERSION), flat(inputs, Tensor)
    for index in sorted(map(int, call.get("constants", {}))):
        tensors.insert(index, tf.constant(call["constants"][str(index)], spec.input_dtypes[index]))
    given = iter(tensors)
    grouped = [
        [next(given, None) for _ in arg.dtypes_in(spec.attrs)] if arg.is_list else next(given, None)
        for arg in spec.signature.inputs
    ]
    outputs = list(apply_op(node.op, *grouped, **spec.attrs).outputs)
    return outputs if outputs[1:] else outputs[0]


def _promoted(function: Function) -> Function:
    """Make a function of two operands follow NumPy's way with types, as Keras 3 does."""

    def promoting(x1: Any, x2: Any) -> Any:
        types = [x.dtype for x in (x1, x2) if isinstance(x, Tensor)]
        types += [tf.float32] * bool(flat([x1, x2], float) and not types[0].is_floating)
        dtype = max(types, key=lambda each: (each.is_floating, each.is_integer, each.size))
        return function(
            *(
                tf.cast(x, dtype) if isinstance(x, Tensor) else tf.constant(x, dtype)
                for x in (x1, x2)
            )
        )

    return promoting


def _reduction(function: Function) -> Function:
    return lambda x, axis=None, keepdims=False: function(x, axis, keepdims)


def _split(x: Tensor, indices_or_sections: Any, axis: int = 0) -> Any:
    if isinstance(indices_or_sections, int):
        return tf.split(x, indices_or_sections, axis)
    lengths = map(operator.sub, indices_or_sections, [0, *indices_or_sections])
    return tf.split(x, [*lengths, -1], axis)


def _swapped(x: Tensor, axis1: int, axis2: int) -> Tensor:
    order = list(range(rank_of(x)))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return tf.transpose(x, order)


def _padded(x: Tensor, pad_width: Any, constant_values: Any = None, mode: str = "constant") -> Any:
    return tf.pad(x, pad_width, mode.upper(), constant_values=constant_values or 0)


def _normalized(x: Tensor, axis: int = -1, order: int = 2, epsilon: Any = None) -> Tensor:
    return tf.divide(x, tf.maximum(tf.norm(x, order, axis, keepdims=True), epsilon or 1e-7))


_UNARY = """abs absolute:abs arccos:acos arcsin:asin arctan:atan ceil cos cosh erf exp expm1 floor
isfinite:is_finite isinf:is_inf isnan:is_nan log log1p logical_not negative reciprocal round rsqrt
sign sin sinh sqrt square tan stop_gradient copy:identity zeros_like ones_like"""
_BINARY = """add subtract multiply divide:truediv true_divide:truediv divide_no_nan:div_no_nan
floor_divide:floordiv mod power:pow maximum minimum equal not_equal greater greater_equal less
less_equal logical_and logical_or logical_xor arctan2:atan2 matmul"""
_REDUCTIONS = "all any amax:max amin:min logsumexp max mean min prod std sum var:variance"


def _pairs(names: str) -> list[tuple[str, str]]:
    return [(each.partition(":")[0], each.rpartition(":")[2]) for each in names.split()]


def _math(name: str) -> Function:
    return lambda *args: getattr(tf.math, name)(*args)


_KERAS: dict[str, Function] = {
    **ACTIVATIONS,
    **{name: getattr(tf, ours) for name, ours in _pairs(_UNARY)},
    **{name: _promoted(getattr(tf, ours)) for name, ours in _pairs(_BINARY)},
    **{name: _reduction(_math(f"reduce_{ours}")) for name, ours in _pairs(_REDUCTIONS)},
    "argmax": lambda x, axis: tf.argmax(x, axis, output_type=tf.int32),
    "argmin": lambda x, axis: tf.argmin(x, axis, output_type=tf.int32),
    "broadcast_to": lambda x, shape: tf.broadcast_to(x, shape),
    "cast": lambda x, dtype: tf.cast(x, dtype),
    "clip": lambda x, x_min, x_max: tf.clip_by_value(x, x_min, x_max),
    "concatenate": lambda xs, axis=0: tf.concat(xs, axis),
    "convert_to_tensor": lambda x, dtype=None: tf.identity(tf.cast(x, dtype or x.dtype)),
    "cumsum": lambda x, axis: tf.cumsum(x, axis),
    "einsum": lambda *operands, subscripts: tf.einsum(subscripts, *operands),
    "expand_dims": lambda x, axis: tf.expand_dims(x, axis),
    "flip": lambda x, axis: tf.reverse(x, as_list(axis)),
    "gelu": lambda x, approximate=True: gelu(x, approximate),
    "get_item": lambda x, key: x[_index(key)],
    "moveaxis": lambda x, source, destination: move_axis(x, source, destination),
    "normalize": _normalized,
    "one_hot": lambda x, num_classes, axis=-1, dtype="float32": tf.one_hot(
        tf.cast(x, tf.int32), num_classes, axis=axis, dtype=dtype
    ),
    "pad": _padded,
    "re_lu": ACTIVATIONS["relu"],
    "repeat": lambda x, repeats, axis=None: tf.repeat(x, repeats, axis),
    "reshape": lambda x, newshape: tf.reshape(x, newshape),
    "resize": lambda x, size, interpolation, fill_mode, fill_value, antialias=False: resized(
        x, size, interpolation, antialias
    ),
    "roll": lambda x, shift, axis: tf.roll(x, shift, axis),
    "split": _split,
    "squeeze": lambda x, axis=None: tf.squeeze(x, axis),
    "stack": lambda xs, axis=0: tf.stack(xs, axis),
    "swapaxes": _swapped,
    "take": lambda x, indices, axis: tf.gather(
        x, tf.cast(indices, tf.int32) % sizes(x)[axis], axis=axis
    ),
    "tile": lambda x, repeats: tf.tile(x, ([1] * rank_of(x) + as_list(repeats))[-rank_of(x) :]),
    "transpose": lambda x, axes=None: tf.transpose(x, axes),
    "unstack": lambda x, num=None, axis=0: tf.unstack(x, num, axis),
    "where": lambda condition, x1, x2: _promoted(
        lambda a, b: tf.where_v2(tf.cast(condition, tf.bool), a, b)
    )(x1, x2),
}


@layer("Operation", takes_floats=False)
def keras_operation(call: Call, *args: Any, **kwargs: Any) -> Any:
    """An op of Keras 3 has its tensors as arguments, and its settings as a config."""
    settings = {
        key: each
        for key, each in call.layer.config.items()
        if key == "approximate" or not (key == "name" or each is None or each is False)
    }
    function = _KERAS.get(snake_case(call.layer.class_name))
    if function is None:
        raise NotImplementedError
    try:
        return _as_lists(function(*args, **kwargs, **settings))
    except TypeError:  # It has a setting that is not known here.
        raise NotImplementedError from None
