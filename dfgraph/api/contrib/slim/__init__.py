"""`tf.contrib.slim`: contrib's layers, variables and losses under one name, and a training loop."""

import dfgraph as _tf
from dfgraph.api.contrib import layers as layers
from dfgraph.api.contrib import losses as losses
from dfgraph.api.contrib import metrics as metrics
from dfgraph.api.contrib.framework import *
from dfgraph.api.contrib.layers import *
from dfgraph.api.contrib.layers import initializers as initializers
from dfgraph.api.contrib.layers import regularizers as regularizers
from dfgraph.api.contrib.slim import data as _data
from dfgraph.api.contrib.slim import evaluation as evaluation
from dfgraph.api.contrib.slim import learning as learning
from dfgraph.api.contrib.slim import model_analyzer as model_analyzer
from dfgraph.api.contrib.slim import tfexample_decoder as tfexample_decoder
from dfgraph.api.importing import declare_namespace as _declare_namespace

init_ops = _tf  # Programs take `zeros_initializer` and its kin from here.
data_provider = dataset = dataset_data_provider = parallel_reader = prefetch_queue = queues = _data

_declare_namespace(__name__, lazy={"nets": f"{__name__}.nets"})
