"""`tf.contrib.slim`: contrib's layers, variables and losses under one name, and a training loop."""

from dfgraph.api.contrib import layers as layers
from dfgraph.api.contrib import losses as losses
from dfgraph.api.contrib import metrics as metrics
from dfgraph.api.contrib.framework import *
from dfgraph.api.contrib.layers import *
from dfgraph.api.contrib.slim import evaluation as evaluation
from dfgraph.api.contrib.slim import learning as learning
from dfgraph.api.contrib.slim import model_analyzer as model_analyzer
from dfgraph.api.importing import declare_namespace as _declare_namespace

_declare_namespace(__name__)
