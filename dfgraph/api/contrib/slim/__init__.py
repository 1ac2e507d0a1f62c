"""`tf.contrib.slim`: contrib's layers, variables and losses under one name, and a training loop."""

from dfgraph.api.contrib import layers as layers
from dfgraph.api.contrib import losses as losses
from dfgraph.api.contrib.framework import *
from dfgraph.api.contrib.layers import *
from dfgraph.api.contrib.slim import learning as learning
from dfgraph.api.importing import declare_namespace as _declare_namespace

_declare_namespace(__name__)
