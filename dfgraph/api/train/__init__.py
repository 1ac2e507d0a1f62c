"""`tf.train`: optimizers, checkpoints, input pipelines and supervised sessions."""

from dfgraph.api.importing import declare_namespace as _declare_namespace
from dfgraph.api.train.names.clusters import *
from dfgraph.api.train.names.examples import *
from dfgraph.api.train.names.files import *
from dfgraph.api.train.names.inputs import *
from dfgraph.api.train.names.learning import *
from dfgraph.api.train.names.logs import *
from dfgraph.api.train.names.supervision import *

_OBJECTS = "dfgraph.api.train.objects.checkpoint"
_declare_namespace(
    __name__,
    {x: f"{_OBJECTS}:{x}" for x in ("Checkpoint", "CheckpointManager")}
    | {"experimental": f"{__name__}.experimental"},
)
