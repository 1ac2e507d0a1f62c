"""Optionals: tensors that may be missing, as those of a branch that was not taken."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dfgraph.ops.kit import (
    Contents,
    Dims,
    Kernel,
    Op,
    Tensor,
    apply,
    apply_op,
    no_gradient,
    op,
)
from dfgraph.ops.lists.elements import checked, declared_shapes
from dfgraph.ops.lists.variants import Optional


def _values_in(optional: Any) -> Sequence[Any] | None:
    if not isinstance(optional, Optional):
        raise ValueError("the input is not an optional")
    return optional.values


@op("OptionalNone", outputs="optional:variant")
class OptionalNone(Op):
    def infer_shape(self) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda: Optional(None)


@op("OptionalFromValue", inputs="components:Toutput_types...", outputs="optional:variant")
class OptionalFromValue(Op):
    def infer_shape(self, *components: Tensor) -> Dims:
        return ()

    def infer_contents(self, *components: Tensor) -> list[Contents]:
        return [tuple((each.dtype.base_dtype, each.dims) for each in components)]

    def kernel(self) -> Kernel:
        return lambda *components: Optional(components)

    def grad(self, g: Tensor, out: Tensor, *components: Tensor) -> list[Tensor]:
        shapes = [each.dims for each in components]
        attrs: dict[str, Any] = {"output_types": self.input_dtypes, "output_shapes": shapes}
        return apply_op(OptionalGetValue, g, **attrs).outputs


@op("OptionalHasValue", inputs="optional:variant", outputs="has_value:bool")
class OptionalHasValue(Op):
    grad = no_gradient

    def infer_shape(self, optional: Tensor) -> Dims:
        return ()

    def kernel(self) -> Kernel:
        return lambda optional: np.bool_(_values_in(optional) is not None)


@op("OptionalGetValue", inputs="optional:variant", outputs="components:output_types...")
class OptionalGetValue(Op):
    output_shapes: tuple[Dims, ...]

    def infer_shape(self, optional: Tensor) -> list[Dims]:
        return declared_shapes(self.output_shapes, len(self.output_dtypes))

    def infer_contents(self, optional: Tensor) -> list[Contents]:
        return [None] * len(self.output_dtypes)

    def kernel(self) -> Kernel:
        def get(optional: Any) -> Sequence[Any]:
            values = _values_in(optional)
            if values is None:
                raise ValueError("The given optional does not have a value.")
            return checked(values, self.output_dtypes, self.output_shapes)

        return get

    def grad(self, g: list[Tensor], out: list[Tensor], optional: Tensor) -> list[Tensor]:
        return [apply(OptionalFromValue, g)]
