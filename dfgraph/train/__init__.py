"""`tf.train`: optimizers, checkpoints, input pipelines and supervised sessions."""

from dfgraph.omissions import refuse as _refuse
from dfgraph.train.names.clusters import *
from dfgraph.train.names.examples import *
from dfgraph.train.names.files import *
from dfgraph.train.names.inputs import *
from dfgraph.train.names.learning import *
from dfgraph.train.names.logs import *
from dfgraph.train.names.supervision import *


def __getattr__(name: str) -> object:
    _refuse(__name__, name)
