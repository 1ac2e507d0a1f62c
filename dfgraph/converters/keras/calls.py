"""The table of layers, and the `Call` from which each of its functions builds a layer's nodes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np

import dfgraph as tf
from dfgraph.converters.building import ModelBuilder
from dfgraph.converters.keras.architecture import Layer
from dfgraph.core.dtypes import DType
from dfgraph.core.nest import as_list
from dfgraph.core.tensor import Tensor
from dfgraph_proto.tensors import Array

STATISTICS = {
    *("moving_mean", "moving_variance", "moving_stddev", "renorm_mean", "renorm_stddev"),
    *("mean", "variance", "count", "vector_u"),
}
"""The weights that are never trained."""

_Build = TypeVar("_Build", bound=Callable[..., Any])


class Row(NamedTuple):
    build: Callable[..., Any]
    weights: str
    keeps_mask: bool
    takes_floats: bool


LAYERS: dict[str, Row] = {}


def layer(
    kinds: str, weights: str = "", keeps_mask: bool = False, takes_floats: bool = True
) -> Callable[[_Build], _Build]:
    """Register a function `(call, *inputs, **arguments)` for some classes. `#` is any rank.

    `weights` are in Keras's order; `bias?use_bias` is there unless the config has that key false.
    """

    def register(build: _Build) -> _Build:
        for kind in kinds.split():
            for rank in "123":
                LAYERS[kind.replace("#", rank)] = Row(build, weights, keeps_mask, takes_floats)
        return build

    return register


@dataclass
class Conversion:
    """What all the calls in one model share. `run(layer, *inputs)` builds a call of any layer."""

    model: ModelBuilder
    version: int
    release: str
    """The whole version, as in "2.2.4-tf"."""
    custom_layers: Mapping[str, Callable[..., Any]]
    run: Callable[..., Any]
    masks: dict[Tensor, Tensor] = field(default_factory=dict)
    variables: dict[tuple[Layer, str], Tensor] = field(default_factory=dict)
    is_training: bool = False


@dataclass
class Call:
    """One use of a layer. Indexing it reads the layer's config."""

    conversion: Conversion
    layer: Layer

    def __getitem__(self, key: str) -> Any:
        return self.layer.config[key]

    def get(self, key: str, default: Any = None) -> Any:
        value = self.layer.config.get(key)
        return default if value is None else value

    @property
    def version(self) -> int:
        return self.conversion.version

    def is_from(self, releases: str) -> bool:
        """Whether the release that wrote the model matches a regular expression."""
        return bool(re.fullmatch(releases, self.conversion.release))

    @property
    def scope(self) -> str:
        """The current name scope, in the form that enters it again."""
        return tf.get_default_graph().scope_state.prefix

    @property
    def dtype(self) -> DType:
        """The type to compute in. Half precision is widened, as it gains nothing on a CPU."""
        return tf.float64 if "float64" in str(self.get("dtype")) else tf.float32

    @property
    def rank(self) -> int:
        """The number of spatial dimensions, which the class's name gives."""
        return int(re.findall(r"(\d)D", self.layer.kind)[0])

    @property
    def is_channels_first(self) -> bool:
        return bool(self.get("data_format") == "channels_first")

    def each(self, key: str, default: Any = 1) -> list[Any]:
        """Return a setting for each spatial dimension."""
        value = self.get(key, default)
        return value if isinstance(value, list) else [value] * self.rank

    def part(self, path: str) -> Call:
        return Call(self.conversion, self.layer.parts[path])

    def has(self, name: str) -> bool:
        return name in self.layer.weights

    def weight(self, name: str, value: Array | None = None) -> Tensor:
        """Return the variable for a weight, made on first use from `value` or the stored one."""
        variables = self.conversion.variables
        if (self.layer, name) not in variables:
            value = np.asarray(self.layer.weights[name] if value is None else value)
            if value.dtype.kind == "f":
                value = value.astype(self.dtype.numpy, copy=False)
            is_trainable = value.dtype.kind == "f" and name not in STATISTICS
            is_trainable &= not name.startswith("state_") and bool(self.get("trainable", True))
            variable = self.conversion.model.variable(node_name(name), value, is_trainable)
            variables[self.layer, name] = tf.convert_to_tensor(variable)
        return variables[self.layer, name]

    def biased(self, x: Tensor) -> Tensor:
        return tf.nn.bias_add(x, self.weight("bias")) if self.has("bias") else x

    def mask(self, x: Any) -> Tensor | None:
        """Return which steps of `x` count, if some layer before has said."""
        return self.conversion.masks.get(x) if isinstance(x, Tensor) else None

    def masked(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Return `x`, with a mask for the layers after it."""
        if mask is not None:
            self.conversion.masks[x] = mask
        return x

    def channels_last(self, x: Tensor, leading: int = 1) -> Tensor:
        """Return an input of this layer's rank with its channels last, where kernels want them."""
        rank = self.rank + leading + 1
        x.set_shape([None] * rank)
        return move_axis(x, leading, -1) if self.is_channels_first else x

    def own_layout(self, x: Tensor, leading: int = 1) -> Tensor:
        """Undo `channels_last`."""
        return move_axis(x, -1, leading) if self.is_channels_first else x


def node_name(name: str) -> str:
    """Return a name with only the characters that a node's may have."""
    return re.sub(r"[^A-Za-z0-9_.\-/]", "_", name).lstrip("_-/").rstrip("/") or "layer"


def rank_of(x: Tensor) -> int:
    if x.rank is None:
        raise NotImplementedError("the rank of its input is unknown")
    return x.rank


def sizes(x: Tensor) -> list[Any]:
    """Return the shape of `x`: numbers where it is known, and tensors elsewhere."""
    known = [x.shape.as_list()[axis] for axis in range(rank_of(x))]
    if None not in known:
        return known
    shape = tf.shape(x)
    return [shape[axis] if size is None else size for axis, size in enumerate(known)]


def move_axis(x: Tensor, source: int, target: int) -> Tensor:
    order = list(range(rank_of(x)))
    order.insert(order[target], order.pop(source))
    return x if order == sorted(order) else tf.transpose(x, order)


def axes_of(x: Tensor, axis: Any) -> list[int]:
    """Return one axis or several, counted from the front and in order."""
    if x.rank is None and as_list(axis) == [-1]:  # The last needs no counting.
        return [-1]
    return sorted(range(rank_of(x))[each] for each in as_list(axis))


def spread(value: Tensor, x: Tensor, axes: list[int]) -> Tensor:
    """Shape weights that lie along `axes` so that they broadcast against `x`."""
    if axes == [-1]:
        return value
    rank = rank_of(x)
    if value.rank == rank or (value.rank == len(axes) and axes == [*range(rank - len(axes), rank)]):
        return value
    shape = sizes(value) if value.rank == len(axes) else [sizes(x)[axis] for axis in axes]
    along = dict(zip(axes, shape, strict=True))
    return tf.reshape(value, [along.get(axis, 1) for axis in range(rank)])


def project(x: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return `x @ kernel + bias` along the last axis, as one product of matrices."""
    depth, units = sizes(kernel)
    x.shape[-1:].assert_is_compatible_with([depth])
    y = tf.matmul(x if x.rank == 2 else tf.reshape(x, [-1, depth]), kernel)
    y = y if bias is None else tf.nn.bias_add(y, bias)
    if x.rank is None:
        return tf.reshape(y, tf.concat([tf.shape(x)[:-1], [units]], 0))
    return y if x.rank == 2 else tf.reshape(y, [*sizes(x)[:-1], units])


def fold_time(x: Tensor) -> Tensor:
    """Join the first two axes."""
    return tf.reshape(x, [-1, *sizes(x)[2:]])


def unfold_time(y: Tensor, x: Tensor) -> Tensor:
    """Split the first axis of `y` into the first two of `x`."""
    return tf.reshape(y, [*sizes(x)[:2], *sizes(y)[1:]])
