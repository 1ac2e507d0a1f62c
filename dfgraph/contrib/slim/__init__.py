"""`tf.contrib.slim`: contrib's layers, variables and losses under one name, and a training loop."""

from dfgraph.contrib import layers as layers
from dfgraph.contrib import losses as losses
from dfgraph.contrib.framework import *
from dfgraph.contrib.layers import *
from dfgraph.contrib.slim import learning as learning
from dfgraph.omissions import refuse as _refuse


def __getattr__(name: str) -> object:
    _refuse(__name__, name)
