"""`tf.contrib.slim.nets`: image classifiers, with the variable names of slim's checkpoints."""

from dfgraph.api.contrib.slim.nets import inception, resnet_utils, resnet_v1, resnet_v2, vgg
from dfgraph.api.importing import declare_namespace

__all__ = ["inception", "resnet_utils", "resnet_v1", "resnet_v2", "vgg"]

declare_namespace(__name__)
