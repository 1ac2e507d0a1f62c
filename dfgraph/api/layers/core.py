"""Dense layers, dropout and flattening."""

from __future__ import annotations

from typing import Any

from dfgraph.api.layers.arguments import Activation, activation_of, choose, known_size, one_choice
from dfgraph.api.layers.base import Layer, Scope
from dfgraph.api.nn.sparsity import dropout
from dfgraph.core import dims
from dfgraph.core.shapes import TensorShape
from dfgraph.core.tensor import Tensor, TensorLike
from dfgraph.ops import array, basic, math
from dfgraph.ops.nn.bias import bias_add
from dfgraph.variables.initializers import Zeros
from dfgraph.variables.scopes import Regularizer
from dfgraph.variables.variable import Constraint, Variable

ZEROS = Zeros()


class Weighted(Layer):
    """A layer that applies a kernel, adds a bias and then applies an activation."""

    def __init__(
        self,
        activation: Activation,
        use_bias: bool,
        kernel: dict[str, Any],
        bias: dict[str, Any],
        **kwargs: Any,
    ) -> None:
        """`kernel` and `bias` are the arguments of `add_weight` for each."""
        super().__init__(**kwargs)
        self.activation = activation_of(activation)
        self.use_bias = use_bias
        self.bias: Variable | None = None
        self._set_options(kernel=kernel, bias=bias)

    def _set_options(self, **weights: dict[str, Any]) -> None:
        """Keep each under the name of its argument, such as `kernel_constraint`."""
        for weight, options in weights.items():
            vars(self).update({f"{weight}_{key}": value for key, value in options.items()})

    def _options(self, weight: str) -> dict[str, Any]:
        keys = ("initializer", "regularizer", "constraint")
        return {key: getattr(self, f"{weight}_{key}") for key in keys}

    def _add_kernel(self, *shape: int) -> None:
        self.kernel = self.add_weight("kernel", shape, **self._options("kernel"))

    def _add_bias(self, size: int) -> None:
        if self.use_bias:
            self.bias = self.add_weight("bias", [size], **self._options("bias"))

    def _finish(self, x: Tensor, data_format: str | None = None) -> Tensor:
        return self.activation(self._biased(x, data_format))

    def _biased(self, x: Tensor, data_format: str | None) -> Tensor:
        return x if self.bias is None else bias_add(x, self.bias, data_format)


def weight_options(
    initializer: Any, regularizer: Regularizer | None, constraint: Constraint | None
) -> dict[str, Any]:
    return {"initializer": initializer, "regularizer": regularizer, "constraint": constraint}


class Dense(Weighted):
    """`activation(inputs @ kernel + bias)` over the last axis."""

    def __init__(
        self,
        units: int,
        activation: Activation = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Regularizer | None = None,
        bias_regularizer: Regularizer | None = None,
        activity_regularizer: Any = None,
        kernel_constraint: Constraint | None = None,
        bias_constraint: Constraint | None = None,
        trainable: bool = True,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        kernel = weight_options(kernel_initializer, kernel_regularizer, kernel_constraint)
        bias = weight_options(bias_initializer, bias_regularizer, bias_constraint)
        kwargs.update(activity_regularizer=activity_regularizer, trainable=trainable, name=name)
        super().__init__(activation, use_bias, kernel, bias, **kwargs)
        self.units = int(units)

    def build(self, input_shape: TensorShape) -> None:
        shape = TensorShape(input_shape).with_rank_at_least(2)
        self._add_kernel(known_size(shape, -1, self.name), self.units)
        self._add_bias(self.units)

    def call(self, inputs: Tensor) -> Tensor:
        if inputs.dims is None or len(inputs.dims) <= 2:
            return self._finish(math.matmul(inputs, self.kernel))
        rows = math.matmul(array.reshape(inputs, [-1, int(self.kernel.shape[0])]), self.kernel)
        shape = array.concat([array.shape(inputs)[:-1], [self.units]], 0)
        product = array.reshape(rows, shape, "Tensordot")
        product.set_shape([*inputs.dims[:-1], self.units])
        return self._finish(product)


class Dropout(Layer):
    """In training, zeroes a share `rate` of the input and scales the rest to make up."""

    def __init__(
        self,
        rate: TensorLike = 0.5,
        noise_shape: TensorLike = None,
        seed: int | None = None,
        name: Scope = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate = rate
        self.noise_shape = noise_shape
        self.seed = seed

    def call(self, inputs: Tensor, training: TensorLike = False) -> Tensor:
        def dropped() -> Tensor:
            shape = self.noise_shape
            if isinstance(shape, list | tuple):  # None stands for the input's own size.
                shape = [array.shape(inputs)[i] if n is None else n for i, n in enumerate(shape)]
            return dropout(inputs, None, shape, self.seed, rate=self.rate)

        output: Tensor = choose(training, dropped, lambda: basic.identity(inputs))
        return output


class Flatten(Layer):
    """Merges all axes but the first. Channels that come first are moved to the end before."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        layouts = ("channels_last", "channels_first")
        self.data_format = one_choice("data_format", data_format or layouts[0], *layouts)

    def call(self, inputs: Tensor) -> Tensor:
        if self.data_format == "channels_first" and (inputs.rank or 0) > 2:
            inputs = array.transpose(inputs, [0, *range(2, inputs.rank or 0), 1])
        width = None if inputs.dims is None else dims.product(inputs.dims[1:])
        return array.reshape(inputs, [-1, width] if width else [array.shape(inputs)[0], -1])
