"""`tf.estimator.tpu`: programs that are written for TPUs, run with `use_tpu=False`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dfgraph.api import train
from dfgraph.api.estimator import config as plain
from dfgraph.api.estimator.estimator import Estimator
from dfgraph.api.estimator.specs import EstimatorSpec, Hooks, ModeKeys
from dfgraph_proto.files import StrPath

__all__ = ["InputPipelineConfig", "RunConfig", "TPUConfig", "TPUEstimator", "TPUEstimatorSpec"]

NO_TPU = "dfgraph does not run on TPUs. Pass use_tpu=False, and name no TPU."


class InputPipelineConfig:
    PER_SHARD_V1, PER_HOST_V1, PER_HOST_V2, BROADCAST, SLICED = range(1, 6)


class TPUConfig(NamedTuple):
    """Settings that matter only on a TPU."""

    iterations_per_loop: int = 2
    num_shards: int | None = None
    num_cores_per_replica: int | None = None
    per_host_input_for_training: int = True
    tpu_job_name: str | None = None
    initial_infeed_sleep_secs: int | None = None
    input_partition_dims: Any = None
    eval_training_input_configuration: int = InputPipelineConfig.PER_HOST_V1
    experimental_host_call_every_n_steps: int = 1


class RunConfig(plain.RunConfig):
    """A `RunConfig` that also holds a `TPUConfig`."""

    def __init__(
        self,
        tpu_config: TPUConfig | None = None,
        evaluation_master: str | None = None,
        master: str | None = None,
        cluster: Any = None,
        **kwargs: Any,
    ) -> None:
        if master or evaluation_master or (cluster and cluster.master()):
            raise NotImplementedError(NO_TPU)
        super().__init__(**kwargs)
        self.tpu_config, self.cluster = tpu_config or TPUConfig(), cluster

    def replace(self, **kwargs: Any) -> RunConfig:
        tpu_config = kwargs.pop("tpu_config", self.tpu_config)
        twin = super().replace(**kwargs)
        twin.tpu_config = tpu_config
        return twin


class _HostCallHook(train.SessionRunHook):
    def __init__(self, fetches: Any) -> None:
        self._fetches = fetches

    def before_run(self, run_context: Any) -> train.SessionRunArgs:
        return train.SessionRunArgs(self._fetches)


def _called(function: Callable[..., Any], tensors: Any) -> Any:
    return function(**tensors) if isinstance(tensors, Mapping) else function(*tensors)


class TPUEstimatorSpec(NamedTuple):
    """Like `EstimatorSpec`. `eval_metrics` and `host_call` are each a function and its tensors."""

    mode: str
    predictions: Any = None
    loss: Any = None
    train_op: Any = None
    eval_metrics: Any = None
    export_outputs: Any = None
    scaffold_fn: Callable[[], train.Scaffold] | None = None
    host_call: Any = None
    training_hooks: Hooks = None
    evaluation_hooks: Hooks = None
    prediction_hooks: Hooks = None

    def as_estimator_spec(self) -> EstimatorSpec:
        hosted = [_HostCallHook(_called(*self.host_call))] if self.host_call else []
        return EstimatorSpec(
            self.mode,
            self.predictions,
            self.loss,
            self.train_op,
            self.eval_metrics and _called(*self.eval_metrics),
            self.export_outputs,
            training_hooks=[*(self.training_hooks or ()), *hosted],
            scaffold=self.scaffold_fn() if self.scaffold_fn else None,
            evaluation_hooks=[*(self.evaluation_hooks or ()), *hosted],
            prediction_hooks=[*(self.prediction_hooks or ()), *hosted],
        )


class TPUEstimator(Estimator):
    """An `Estimator` whose functions find the mode's batch size in `params["batch_size"]`."""

    def __init__(
        self,
        model_fn: Callable[..., Any],
        model_dir: StrPath | None = None,
        config: RunConfig | None = None,
        params: Any = None,
        use_tpu: bool = True,
        train_batch_size: int | None = None,
        eval_batch_size: int | None = None,
        predict_batch_size: int | None = None,
        batch_axis: Any = None,
        eval_on_tpu: bool = True,
        export_to_tpu: bool = True,
        export_to_cpu: bool = True,
        warm_start_from: Any = None,
    ) -> None:
        if use_tpu:
            raise NotImplementedError(NO_TPU)
        if params is not None and "batch_size" in params:
            raise ValueError("params cannot have batch_size. Pass train_batch_size and its kin.")
        super().__init__(model_fn, model_dir, config, params, warm_start_from)
        self._batch_sizes = {
            ModeKeys.TRAIN: train_batch_size,
            ModeKeys.EVAL: eval_batch_size,
            ModeKeys.PREDICT: predict_batch_size,
        }

    def _params_for(self, mode: str) -> Any:
        params, size = self.params, self._batch_sizes[mode]
        added = {"use_tpu": False} | ({} if size is None else {"batch_size": size})
        for name, value in added.items():
            if isinstance(params, dict):
                params[name] = value
            else:  # They are HParams.
                (params.set_hparam if name in params else params.add_hparam)(name, value)
        return params

    def _as_spec(self, result: Any) -> EstimatorSpec:
        is_for_tpu = isinstance(result, TPUEstimatorSpec)
        return super()._as_spec(result.as_estimator_spec() if is_for_tpu else result)
