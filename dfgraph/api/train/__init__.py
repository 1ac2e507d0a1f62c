"""`tf.train`: optimizers, checkpoints, input pipelines and supervised sessions."""

from dfgraph.api.train.names.clusters import *
from dfgraph.api.train.names.examples import *
from dfgraph.api.train.names.files import *
from dfgraph.api.train.names.inputs import *
from dfgraph.api.train.names.learning import *
from dfgraph.api.train.names.logs import *
from dfgraph.api.train.names.supervision import *
from dfgraph.api.unsupported import refuse as _refuse


def __getattr__(name: str) -> object:
    _refuse(__name__, name)
