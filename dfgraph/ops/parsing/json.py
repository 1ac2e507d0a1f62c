"""`Example` messages from their JSON form."""

from __future__ import annotations

import numpy as np

from dfgraph.ops.kit import Array, Dims, Kernel, Op, Tensor, TensorLike, apply, no_gradient, op


@op("DecodeJSONExample", inputs="json_examples:string", outputs="binary_examples:string")
class DecodeJSONExample(Op):
    grad = no_gradient

    def infer_shape(self, json_examples: Tensor) -> Dims:
        return json_examples.dims

    def kernel(self) -> Kernel:
        from google.protobuf import json_format

        from dfgraph_proto import Example

        def decode(json_examples: Array) -> Array:
            try:
                messages = [json_format.Parse(text, Example()) for text in json_examples.flat]
            except json_format.ParseError as error:
                raise ValueError(f"the text is no Example in JSON: {error}") from None
            encoded = [each.SerializeToString(deterministic=True) for each in messages]
            return np.fromiter(encoded, object).reshape(json_examples.shape)

        return decode


def decode_json_example(json_examples: TensorLike, name: str | None = None) -> Tensor:
    """Return each `Example` in the binary form that `parse_example` takes."""
    return apply(DecodeJSONExample, json_examples, name=name)
