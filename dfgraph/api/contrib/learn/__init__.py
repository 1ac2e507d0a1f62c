"""`tf.contrib.learn`: the parts that programs use without its estimators."""

from dfgraph.api.contrib.learn import datasets, preprocessing
from dfgraph.api.estimator import NanLossDuringTrainingError, RunConfig
from dfgraph.api.importing import declare_namespace

__all__ = ["ModeKeys", "NanLossDuringTrainingError", "RunConfig", "datasets", "preprocessing"]


class ModeKeys:
    TRAIN = "train"
    EVAL = "eval"
    INFER = "infer"


declare_namespace(__name__)
