"""`Estimator`: builds a model afresh for each job, and runs it in a monitored session."""

from __future__ import annotations

import copy
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

import numpy as np
from google.protobuf.message import DecodeError

import dfgraph as tf
from dfgraph.api import data, gfile, logging, metrics, saved_model, summary, train
from dfgraph.api.estimator.config import RunConfig
from dfgraph.api.estimator.specs import (
    EstimatorSpec,
    Hooks,
    ModeKeys,
    WarmStartSettings,
    call_with,
    checked_hooks,
    parameters_of,
)
from dfgraph.api.train.supervision.evaluation import StopAfterNEvalsHook, evaluate_once
from dfgraph_proto import SignatureDef
from dfgraph_proto.files import StrPath

InputFn = Callable[..., Any]
_MODEL_ARGUMENTS = {"features", "labels", "mode", "params", "config"}


class _IteratorHook(train.SessionRunHook):
    def __init__(self, iterator: data.Iterator) -> None:
        self._initializer = iterator.initializer

    def after_create_session(self, session: tf.Session, coord: train.Coordinator) -> None:
        session.run(self._initializer)


class Estimator:
    """Trains, evaluates, runs and exports the model that `model_fn` builds.

    `model_fn` takes `features` and any of `labels`, `mode`, `params` and `config`, and returns an
    `EstimatorSpec`. An `input_fn` returns features, features and labels, or a dataset of either.
    """

    def __init__(
        self,
        model_fn: Callable[..., Any],
        model_dir: StrPath | None = None,
        config: RunConfig | None = None,
        params: Any = None,
        warm_start_from: StrPath | WarmStartSettings | None = None,
    ) -> None:
        if not isinstance(config, RunConfig | None):
            raise ValueError(f"config must be a RunConfig, got {config!r}.")
        config, names = config or RunConfig(), set(parameters_of(model_fn))
        if "features" not in names or names - _MODEL_ARGUMENTS:
            raise ValueError(
                "model_fn must take features, and may take labels, mode, params and config. "
                f"It takes {sorted(names)}."
            )
        if params is not None and "params" not in names:
            raise ValueError("The Estimator has params, but its model_fn does not take them.")
        folders = {os.fsdecode(each) for each in (model_dir, config.model_dir) if each}
        if len(folders) > 1:
            raise ValueError(f"model_dir differs from that of the config: {sorted(folders)}.")
        if not folders:
            folders.add(tempfile.mkdtemp())
            logging.warning("Using a temporary folder as model_dir: %s", *folders)
        self._config = config.replace(model_dir=folders.pop())
        self._model_fn = model_fn
        self._params = copy.deepcopy(params or {})
        self._warm_start_settings = _warm_start_settings(warm_start_from)

    @property
    def model_dir(self) -> str:
        return str(self._config.model_dir)

    @property
    def config(self) -> Any:
        return self._config.replace()

    @property
    def params(self) -> Any:
        return copy.deepcopy(self._params)

    @property
    def model_fn(self) -> Callable[..., EstimatorSpec]:
        """The model as a function of `features`, `labels`, `mode` and `config`."""
        return self._call_model_fn

    def eval_dir(self, name: str | None = None) -> str:
        """Return the folder of the log of an evaluation."""
        return os.path.join(self.model_dir, f"eval_{name}" if name else "eval")

    def latest_checkpoint(self) -> str | None:
        return train.latest_checkpoint(self.model_dir)

    def get_variable_names(self) -> list[str]:
        return [name for name, _ in train.list_variables(self._trained())]

    def get_variable_value(self, name: str) -> Any:
        return train.load_variable(self._trained(), name)

    def train(
        self,
        input_fn: InputFn,
        hooks: Hooks = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Iterable[Any] | None = None,
    ) -> Self:
        """Train for `steps` more steps, to the global step `max_steps`, or to the input's end."""
        all_hooks = list(checked_hooks(hooks))
        if steps is not None or max_steps is not None:
            _check_positive(steps=steps, max_steps=max_steps)
            all_hooks.append(tf.train.StopAtStepHook(steps, max_steps))
        is_new = self.latest_checkpoint() is None
        if max_steps and not is_new and self.get_variable_value("global_step") >= max_steps:
            logging.info("Skipping training, since the checkpoint has reached max_steps.")
            return self
        config, loss = self._config, None
        with self._building(input_fn, ModeKeys.TRAIN, is_new) as (spec, input_hooks):
            all_hooks += [*input_hooks, tf.train.NanTensorHook(spec.loss), *spec.training_hooks]
            if config.log_step_count_steps:
                logged = {"loss": spec.loss, "step": tf.train.get_global_step()}
                all_hooks.append(tf.train.LoggingTensorHook(logged, config.log_step_count_steps))
            if all(each.op.name != "loss" for each in tf.get_collection(tf.GraphKeys.SUMMARIES)):
                summary.scalar("loss", spec.loss)
            saving = self._saving_hooks(spec, all_hooks, list(saving_listeners or ()))
            with tf.train.MonitoredTrainingSession(
                checkpoint_dir=self.model_dir,
                scaffold=spec.scaffold,
                hooks=all_hooks,
                chief_only_hooks=[*saving, *spec.training_chief_hooks],
                save_checkpoint_secs=None,
                save_summaries_steps=config.save_summary_steps,
                config=self._session_config(),
                log_step_count_steps=config.log_step_count_steps,
            ) as session:
                while not session.should_stop():
                    _, loss = session.run([spec.train_op, spec.loss])
        logging.info("Loss for final step: %s.", loss)
        return self

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Hooks = None,
        checkpoint_path: StrPath | None = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """Return and log the metrics, the mean "loss" of the batches and the "global_step"."""
        _check_positive(steps=steps)
        checkpoint = checkpoint_path or self.latest_checkpoint()
        with self._building(input_fn, ModeKeys.EVAL, not checkpoint) as (spec, input_hooks):
            if taken := spec.eval_metric_ops.keys() & {"loss", "global_step"}:
                raise ValueError(f"An Estimator adds the metrics {sorted(taken)} itself.")
            pairs = {**spec.eval_metric_ops, "loss": metrics.mean(spec.loss)}
            values = {key: value for key, (value, _) in pairs.items()}
            stop = StopAfterNEvalsHook(steps)
            results: dict[str, Any] = evaluate_once(
                checkpoint,
                scaffold=spec.scaffold,
                eval_ops=[update for _, update in pairs.values()],
                final_ops={**values, "global_step": tf.train.get_global_step()},
                hooks=[*input_hooks, *checked_hooks(hooks), stop, *spec.evaluation_hooks],
                config=self._session_config(),
            )
        results = dict(sorted(results.items()))
        _log_results(results, self.eval_dir(name))
        return results

    def predict(
        self,
        input_fn: InputFn,
        predict_keys: Sequence[str] | None = None,
        hooks: Hooks = None,
        checkpoint_path: StrPath | None = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        """Yield the predictions for each example, or for each batch, until the input ends."""
        checkpoint = checkpoint_path or self.latest_checkpoint()
        with self._building(input_fn, ModeKeys.PREDICT, not checkpoint) as (spec, input_hooks):
            wanted = _chosen(spec.predictions, predict_keys)
            config = self._session_config()
            session = tf.train.MonitoredSession(
                tf.train.ChiefSessionCreator(spec.scaffold, "", config, None, checkpoint),
                [*input_hooks, *checked_hooks(hooks), *spec.prediction_hooks],
            )
        with session:  # The caller's code runs between the yields, in its own default graph.
            while not session.should_stop():
                batch = session.run(wanted)
                yield from _examples_in(batch) if yield_single_examples else [batch]

    def export_saved_model(
        self,
        export_dir_base: StrPath,
        serving_input_receiver_fn: Callable[[], Any],
        assets_extra: Mapping[str, StrPath] | None = None,
        as_text: bool = False,
        checkpoint_path: StrPath | None = None,
        experimental_mode: str = ModeKeys.PREDICT,
    ) -> bytes:
        """Write a SavedModel to a new subfolder, named by the time, and return its path."""
        if experimental_mode != ModeKeys.PREDICT:
            raise NotImplementedError("Only the mode PREDICT can be exported.")
        settings = self._warm_start_settings
        checkpoint = checkpoint_path or self.latest_checkpoint()
        checkpoint = checkpoint or (
            settings.ckpt_to_initialize_from if settings else self._trained()
        )
        if gfile.IsDirectory(checkpoint):
            checkpoint = tf.train.latest_checkpoint(checkpoint)
        base = os.fsdecode(export_dir_base)
        with self._new_graph(), tf.Session(config=self._session_config()) as session:
            receiver = serving_input_receiver_fn()
            spec = self._call_model_fn(receiver.features, None, ModeKeys.PREDICT, self.config)
            signatures = _signatures(receiver, spec.export_outputs)
            main_op = spec.scaffold.local_init_op or tf.train.Scaffold.default_local_init_op()
            saver = spec.scaffold.saver or tf.train.Saver(sharded=True)
            saver.restore(session, checkpoint)
            # A server that watches the folder must not see half a model.
            draft = os.path.join(base, f"temp-{os.urandom(8).hex()}")
            builder = saved_model.Builder(draft)
            builder.add_meta_graph_and_variables(
                session,
                [saved_model.SERVING],
                signatures,
                tf.get_collection(tf.GraphKeys.ASSET_FILEPATHS),
                clear_devices=True,
                main_op=main_op,
                strip_default_attrs=True,
                saver=saver,
            )
            builder.save(as_text)
        for name, source in (assets_extra or {}).items():
            target = os.path.join(draft, "assets.extra", name)
            gfile.MakeDirs(os.path.dirname(target))
            gfile.Copy(source, target)
        folder = os.path.join(
            base, str(max(int(time.time()), 1 + max(versions_in(base), default=0)))
        )
        gfile.Rename(draft, folder)
        return os.fsencode(folder)

    def export_savedmodel(
        self,
        export_dir_base: StrPath,
        serving_input_receiver_fn: Callable[[], Any],
        assets_extra: Mapping[str, StrPath] | None = None,
        as_text: bool = False,
        checkpoint_path: StrPath | None = None,
        strip_default_attrs: bool = False,
    ) -> bytes:
        """The older name of `export_saved_model`."""
        return self.export_saved_model(
            export_dir_base, serving_input_receiver_fn, assets_extra, as_text, checkpoint_path
        )

    def _trained(self) -> str:
        if checkpoint := self.latest_checkpoint():
            return checkpoint
        raise ValueError(f"Could not find a trained model in {self.model_dir}.")

    def _session_config(self) -> tf.ConfigProto:
        return self._config.session_config or tf.ConfigProto(allow_soft_placement=True)

    def _params_for(self, mode: str) -> Any:
        return self.params

    def _call_model_fn(self, features: Any, labels: Any, mode: str, config: Any) -> EstimatorSpec:
        if labels is not None and "labels" not in parameters_of(self._model_fn):
            raise ValueError("input_fn returns labels, but model_fn does not take them.")
        given = {"features": features, "labels": labels, "mode": mode, "config": config}
        return self._as_spec(call_with(self._model_fn, params=self._params_for(mode), **given))

    def _as_spec(self, result: Any) -> EstimatorSpec:
        if not isinstance(result, EstimatorSpec):
            raise ValueError(f"model_fn must return an EstimatorSpec, got {result!r}.")
        return result

    @contextmanager
    def _new_graph(self) -> Iterator[None]:
        with tf.Graph().as_default(), tf.device(self._config.device_fn):
            tf.set_random_seed(self._config.tf_random_seed)
            tf.train.create_global_step()
            yield

    @contextmanager
    def _building(
        self, input_fn: InputFn, mode: str, is_new: bool
    ) -> Iterator[tuple[EstimatorSpec, list[Any]]]:
        """Build the input and the model in a new default graph. Give the input's hooks too."""
        with self._new_graph():
            given = call_with(
                input_fn, mode=mode, params=self._params_for(mode), config=self.config
            )
            hooks = []
            if isinstance(given, data.Dataset):
                iterator = given.make_initializable_iterator()
                given, hooks = iterator.get_next(), [_IteratorHook(iterator)]
            if not isinstance(given, list | tuple):
                given = given, None
            if len(given) != 2:
                raise ValueError(f"input_fn must give (features, labels), got {len(given)} items.")
            labels = None if mode == ModeKeys.PREDICT else given[1]
            spec = self._call_model_fn(given[0], labels, mode, self.config)
            if is_new and self._warm_start_settings:
                tf.train.warm_start(*self._warm_start_settings)
            elif is_new and mode != ModeKeys.TRAIN:
                logging.warning("%s has no checkpoint, so the model is untrained.", self.model_dir)
            yield spec, hooks

    def _saving_hooks(
        self, spec: EstimatorSpec, hooks: list[Any], listeners: list[Any]
    ) -> list[Any]:
        """Add a saver, and return a hook that uses it, unless the program brings its own."""
        config = self._config
        if not (spec.scaffold.saver or tf.get_collection(tf.GraphKeys.SAVERS)):
            saver = tf.train.Saver(
                sharded=True,
                max_to_keep=config.keep_checkpoint_max,
                keep_checkpoint_every_n_hours=config.keep_checkpoint_every_n_hours,
                defer_build=True,
                save_relative_paths=True,
            )
            tf.add_to_collection(tf.GraphKeys.SAVERS, saver)
        for hook in (*hooks, *spec.training_chief_hooks):
            if isinstance(hook, tf.train.CheckpointSaverHook):
                hook._listeners += listeners
                return []
        interval = config.save_checkpoints_secs or None, config.save_checkpoints_steps or None
        if any(interval):
            own: dict[str, Any] = {"scaffold": spec.scaffold, "listeners": listeners}
            return [tf.train.CheckpointSaverHook(self.model_dir, *interval, **own)]
        if listeners:
            raise ValueError(
                "saving_listeners need save_checkpoints_steps or save_checkpoints_secs."
            )
        return []


def versions_in(folder: str) -> list[int]:
    """Return the numbers of the exports in a folder, oldest first."""
    names = (name.rstrip("/") for name in gfile.ListDirectory(folder))
    return sorted(int(name) for name in names if name.isdecimal())


def _check_positive(**counts: int | None) -> None:
    for name, value in counts.items():
        if value is not None and value <= 0:
            raise ValueError(f"{name} must be positive, got {value}.")


def _warm_start_settings(given: Any) -> WarmStartSettings | None:
    if isinstance(given, WarmStartSettings | None):
        return given
    path = os.fsdecode(given)
    variables = os.path.join(path, "variables", "variables")  # Those of a SavedModel.
    return WarmStartSettings(variables if gfile.Exists(f"{variables}.index") else path)


def _chosen(predictions: Any, keys: Sequence[str] | None) -> Any:
    if not keys:
        return predictions
    if not isinstance(predictions, dict):
        raise ValueError("predict_keys needs predictions that are a dict.")
    if chosen := {key: value for key, value in predictions.items() if key in keys}:
        return chosen
    raise ValueError(f"None of {keys} is among the predictions, {list(predictions)}.")


def _examples_in(batch: Any) -> Iterable[Any]:
    if not isinstance(batch, dict):
        return batch  # type: ignore[no-any-return]
    if len(sizes := {len(each) for each in batch.values()}) > 1:
        raise ValueError(
            f"The predictions have different batch sizes, {sorted(sizes)}. "
            "Pass yield_single_examples=False."
        )
    return (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))


def _log_results(results: Mapping[str, Any], folder: str) -> None:
    step, writer = int(results["global_step"]), summary.FileWriterCache.get(folder)
    shown = (f"{key} = {x!s}" for key, x in results.items() if not isinstance(x, bytes))
    logging.info("Saving dict for global step %d: %s", step, ", ".join(shown))
    for key, value in results.items():
        if isinstance(value, bytes):
            with suppress(DecodeError):  # A string that is no summary is only returned.
                message = tf.Summary.FromString(value)
                for at, each in enumerate(message.value):
                    each.tag = f"{key}/{at}"
                writer.add_summary(message, step)
        elif key != "global_step" and isinstance(value, np.floating | np.integer):
            writer.add_scalar(key, float(value), step)
    writer.flush()


def _signatures(receiver: Any, outputs: Mapping[str, Any]) -> dict[str, SignatureDef]:
    """Return a signature for each pair of inputs and outputs that TensorFlow Serving can serve."""
    others = receiver.receiver_tensors_alternatives or {}
    inputs = {"": receiver.receiver_tensors} | {f"{name}:": x for name, x in others.items()}
    signatures = {}
    for prefix, tensors in inputs.items():
        for key, output in outputs.items():
            try:
                signatures[prefix + key] = output.as_signature_def(tensors)
            except ValueError as error:
                logging.warning("Leaving out the signature %r. %s", prefix + key, error)
    return signatures
