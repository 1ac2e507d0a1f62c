"""`tf.estimator`: models that are given as a `model_fn`."""

from dfgraph.api.estimator import experimental, export, inputs, tpu
from dfgraph.api.estimator.config import RunConfig
from dfgraph.api.estimator.estimator import Estimator
from dfgraph.api.estimator.exporters import BestExporter, Exporter, FinalExporter, LatestExporter
from dfgraph.api.estimator.extending import add_metrics
from dfgraph.api.estimator.specs import EstimatorSpec, ModeKeys, WarmStartSettings
from dfgraph.api.estimator.training import EvalSpec, TrainSpec, train_and_evaluate
from dfgraph.api.importing import declare_namespace
from dfgraph.api.train import (
    CheckpointSaverHook,
    CheckpointSaverListener,
    FeedFnHook,
    FinalOpsHook,
    GlobalStepWaiterHook,
    LoggingTensorHook,
    NanLossDuringTrainingError,
    NanTensorHook,
    SecondOrStepTimer,
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
    StepCounterHook,
    StopAtStepHook,
    SummarySaverHook,
    VocabInfo,
)

__all__ = [
    "BestExporter",
    "CheckpointSaverHook",
    "CheckpointSaverListener",
    "Estimator",
    "EstimatorSpec",
    "EvalSpec",
    "Exporter",
    "FeedFnHook",
    "FinalExporter",
    "FinalOpsHook",
    "GlobalStepWaiterHook",
    "LatestExporter",
    "LoggingTensorHook",
    "ModeKeys",
    "NanLossDuringTrainingError",
    "NanTensorHook",
    "RunConfig",
    "SecondOrStepTimer",
    "SessionRunArgs",
    "SessionRunContext",
    "SessionRunHook",
    "SessionRunValues",
    "StepCounterHook",
    "StopAtStepHook",
    "SummarySaverHook",
    "TrainSpec",
    "VocabInfo",
    "WarmStartSettings",
    "add_metrics",
    "experimental",
    "export",
    "inputs",
    "tpu",
    "train_and_evaluate",
]

declare_namespace(__name__)
