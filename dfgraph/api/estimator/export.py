"""`tf.estimator.export`: the inputs and outputs of an exported model."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any, Self

import dfgraph as tf
from dfgraph.api.saved_model import signature_def_utils as signatures
from dfgraph.core.tensor import Tensor
from dfgraph_proto import SignatureDef

__all__ = [
    "ClassificationOutput",
    "ExportOutput",
    "PredictOutput",
    "RegressionOutput",
    "ServingInputReceiver",
    "TensorServingInputReceiver",
    "build_parsing_serving_input_receiver_fn",
    "build_raw_serving_input_receiver_fn",
]


def _named(tensors: Any, default: str) -> dict[str, Any]:
    if tensors is None:
        raise ValueError(f"The {default} must be a tensor or a dict of tensors, got None.")
    return dict(tensors) if isinstance(tensors, Mapping) else {default: tensors}


def _examples(receiver_tensors: Mapping[str, Any]) -> Any:
    if len(receiver_tensors) != 1:
        raise ValueError(f"The signature takes one string tensor, got {receiver_tensors}.")
    return next(iter(receiver_tensors.values()))


class ExportOutput:
    """The base of a signature's outputs."""

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> SignatureDef:
        """Return the signature with these inputs, or raise `ValueError` if they do not suit it."""
        raise NotImplementedError(f"{type(self).__name__} must define as_signature_def.")


class PredictOutput(ExportOutput):
    """Any tensors by name, or one that is named "output"."""

    def __init__(self, outputs: Any) -> None:
        self.outputs = _named(outputs, "output")

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> SignatureDef:
        return signatures.predict_signature_def(receiver_tensors, self.outputs)


class RegressionOutput(ExportOutput):
    """A float for each serialized Example."""

    def __init__(self, value: Tensor) -> None:
        if not (isinstance(value, Tensor) and value.dtype.is_floating):
            raise ValueError(f"The value must be a float tensor, got {value!r}.")
        self.value = value

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> SignatureDef:
        return signatures.regression_signature_def(_examples(receiver_tensors), self.value)


class ClassificationOutput(ExportOutput):
    """The names of classes, their scores, or both, for each serialized Example."""

    def __init__(self, scores: Tensor | None = None, classes: Tensor | None = None) -> None:
        if scores is None and classes is None:
            raise ValueError("Give scores, classes or both.")
        if not (scores is None or scores.dtype.is_floating):
            raise ValueError(f"The scores must be a float tensor, got {scores}.")
        if not (classes is None or classes.dtype == tf.string):
            raise ValueError(f"The classes must be a string tensor, got {classes}.")
        self.scores, self.classes = scores, classes

    def as_signature_def(self, receiver_tensors: Mapping[str, Any]) -> SignatureDef:
        examples = _examples(receiver_tensors)
        return signatures.classification_signature_def(examples, self.classes, self.scores)


_Receiver = namedtuple("_Receiver", "features receiver_tensors receiver_tensors_alternatives")


class TensorServingInputReceiver(_Receiver):
    """The `features` for the `model_fn`, and the tensors that a caller feeds to get them."""

    def __new__(
        cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None
    ) -> Self:
        others = receiver_tensors_alternatives
        others = others and {key: _named(each, "input") for key, each in others.items()}
        return super().__new__(cls, features, _named(receiver_tensors, "input"), others)


class ServingInputReceiver(TensorServingInputReceiver):
    """Like `TensorServingInputReceiver`, but a lone tensor becomes `features["feature"]`."""

    def __new__(
        cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None
    ) -> Self:
        named = _named(features, "feature")
        return super().__new__(cls, named, receiver_tensors, receiver_tensors_alternatives)


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """Return a function whose receiver parses serialized Examples."""

    def receive() -> ServingInputReceiver:
        examples = tf.placeholder(tf.string, [default_batch_size], "input_example_tensor")
        features = tf.parse_example(examples, feature_spec)
        return ServingInputReceiver(features, {"examples": examples})

    return receive


def build_raw_serving_input_receiver_fn(
    features: Mapping[str, Tensor], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """Return a function whose receiver is fed tensors like `features`, of any batch size."""

    def like(x: Tensor) -> Tensor:
        shape = tf.TensorShape([default_batch_size]).concatenate(x.shape[1:])
        return tf.placeholder(x.dtype, shape, x.op.name)

    def receive() -> ServingInputReceiver:
        fed = {name: like(x) for name, x in features.items()}
        return ServingInputReceiver(fed, fed)

    return receive
