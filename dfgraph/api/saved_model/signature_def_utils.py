"""Signatures: the named inputs and outputs through which a SavedModel is called."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from dfgraph.api.saved_model import signature_constants as names
from dfgraph.core import dtypes
from dfgraph.core.tensor import Tensor
from dfgraph.formats.tensor_infos import build_tensor_info
from dfgraph_proto import SignatureDef, TensorInfo, types


def build_signature_def(
    inputs: Mapping[str, TensorInfo] | None = None,
    outputs: Mapping[str, TensorInfo] | None = None,
    method_name: str | None = None,
) -> SignatureDef:
    """Return a signature of the messages that `build_tensor_info` makes."""
    return SignatureDef(inputs=inputs, outputs=outputs, method_name=method_name)


def predict_signature_def(inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> SignatureDef:
    """Return a signature with any tensors as its inputs and outputs."""
    if not inputs or not outputs:
        raise ValueError("A prediction signature needs at least one input and one output.")
    return _signature(inputs, outputs, names.PREDICT_METHOD_NAME)


def regression_signature_def(examples: Tensor, predictions: Tensor) -> SignatureDef:
    """Return a signature from serialized Examples to a float for each."""
    _check_type("examples", examples, dtypes.string)
    _check_type("predictions", predictions, dtypes.float32)
    inputs, outputs = {names.REGRESS_INPUTS: examples}, {names.REGRESS_OUTPUTS: predictions}
    return _signature(inputs, outputs, names.REGRESS_METHOD_NAME)


def classification_signature_def(
    examples: Tensor, classes: Tensor | None, scores: Tensor | None
) -> SignatureDef:
    """Return a signature from serialized Examples to class names, their scores, or both."""
    _check_type("examples", examples, dtypes.string)
    outputs = {}
    if classes is not None:
        outputs[names.CLASSIFY_OUTPUT_CLASSES] = _check_type("classes", classes, dtypes.string)
    if scores is not None:
        outputs[names.CLASSIFY_OUTPUT_SCORES] = _check_type("scores", scores, dtypes.float32)
    if not outputs:
        raise ValueError("A classification signature needs classes, scores or both.")
    return _signature({names.CLASSIFY_INPUTS: examples}, outputs, names.CLASSIFY_METHOD_NAME)


def is_valid_signature(signature_def: SignatureDef | None) -> bool:
    """Return whether TensorFlow Serving can serve a signature."""
    if signature_def is None:
        return False
    inputs = {key: info.dtype for key, info in signature_def.inputs.items()}
    outputs = {key: info.dtype for key, info in signature_def.outputs.items()}
    if signature_def.method_name == names.PREDICT_METHOD_NAME:
        return bool(inputs and outputs)
    allowed = {
        names.REGRESS_METHOD_NAME: {names.REGRESS_OUTPUTS: types.DT_FLOAT},
        names.CLASSIFY_METHOD_NAME: {
            names.CLASSIFY_OUTPUT_CLASSES: types.DT_STRING,
            names.CLASSIFY_OUTPUT_SCORES: types.DT_FLOAT,
        },
    }.get(signature_def.method_name, {})
    takes_examples = inputs == {names.CLASSIFY_INPUTS: types.DT_STRING}
    return takes_examples and bool(outputs) and outputs.items() <= allowed.items()


def _signature(inputs: Mapping[str, Any], outputs: Mapping[str, Any], method: str) -> SignatureDef:
    return build_signature_def(
        {key: build_tensor_info(tensor) for key, tensor in inputs.items()},
        {key: build_tensor_info(tensor) for key, tensor in outputs.items()},
        method,
    )


def _check_type(role: str, tensor: Any, dtype: dtypes.DType) -> Tensor:
    if not isinstance(tensor, Tensor) or tensor.dtype.base_dtype is not dtype:
        raise ValueError(f"The {role} must be a {dtype.name} tensor, got {tensor!r}.")
    return tensor
