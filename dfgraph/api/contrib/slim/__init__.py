"""`tf.contrib.slim`: contrib's layers, variables and losses under one name, and a training loop."""

from dfgraph.api.contrib import layers as layers
from dfgraph.api.contrib import losses as losses
from dfgraph.api.contrib.framework import *
from dfgraph.api.contrib.layers import *
from dfgraph.api.contrib.slim import learning as learning
from dfgraph.api.unsupported import refuse as _refuse


def __getattr__(name: str) -> object:
    _refuse(__name__, name)
