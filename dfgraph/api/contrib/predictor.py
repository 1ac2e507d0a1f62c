"""`tf.contrib.predictor`: a trained model as a function from a dict of arrays to another."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dfgraph as tf
from dfgraph.api import saved_model, train
from dfgraph_proto import SignatureDef
from dfgraph_proto.files import StrPath

__all__ = ["from_estimator", "from_saved_model"]

_DEFAULT = saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY


class Predictor:
    """Keeps a session open, so that a call costs one run."""

    def __init__(self, session: Any, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
        self.session, self.graph = session, session.graph
        self.feed_tensors = {key: self.graph.get_tensor_by_name(x) for key, x in inputs.items()}
        self.fetch_tensors = {key: self.graph.get_tensor_by_name(x) for key, x in outputs.items()}

    def __call__(self, input_dict: Mapping[str, Any]) -> Any:
        if unknown := input_dict.keys() - self.feed_tensors.keys():
            raise ValueError(f"The inputs are {sorted(self.feed_tensors)}, not {sorted(unknown)}.")
        feeds = {self.feed_tensors[key]: x for key, x in input_dict.items() if x is not None}
        return self.session.run(self.fetch_tensors, feeds)


def _names(signature: SignatureDef) -> list[dict[str, str]]:
    return [
        {key: x.name for key, x in side.items()} for side in (signature.inputs, signature.outputs)
    ]


def _pick(signatures: Mapping[str, Any], key: str | None) -> Any:
    if (key := key or _DEFAULT) not in signatures:
        raise ValueError(f"The model has no signature {key!r}, only {sorted(signatures)}.")
    return signatures[key]


def from_saved_model(
    export_dir: StrPath,
    signature_def_key: str | None = None,
    signature_def: SignatureDef | None = None,
    input_names: Mapping[str, str] | None = None,
    output_names: Mapping[str, str] | None = None,
    tags: str | None = None,
    graph: tf.Graph | None = None,
    config: tf.ConfigProto | None = None,
) -> Predictor:
    """Return a predictor for a signature, or for tensors by name. `tags` are joined by commas."""
    given = [signature_def_key, signature_def, input_names or output_names]
    if sum(map(bool, given)) > 1 or bool(input_names) != bool(output_names):
        raise ValueError("Give signature_def_key, signature_def, or input_names and output_names.")
    session = tf.Session(graph=graph or tf.Graph(), config=config)
    meta_graph = saved_model.loader.load(session, (tags or "serve").split(","), export_dir)
    if input_names and output_names:
        return Predictor(session, input_names, output_names)
    signature = signature_def or _pick(meta_graph.signature_def, signature_def_key)
    return Predictor(session, *_names(signature))


def from_estimator(
    estimator: Any,
    serving_input_receiver_fn: Callable[[], Any],
    output_key: str | None = None,
    graph: tf.Graph | None = None,
    config: tf.ConfigProto | None = None,
) -> Predictor:
    """Return a predictor for one of an estimator's `export_outputs`, at its latest checkpoint."""
    with (graph or tf.Graph()).as_default():
        receiver = serving_input_receiver_fn()
        spec = estimator.model_fn(receiver.features, None, "infer", estimator.config)
        signature = _pick(spec.export_outputs, output_key).as_signature_def(
            receiver.receiver_tensors
        )
        creator = train.ChiefSessionCreator(config=config, checkpoint_dir=estimator.model_dir)
        return Predictor(train.MonitoredSession(creator), *_names(signature))
