"""dfgraph with every node on `/gpu:0`, as a `--module` for the conformance runners.

A run fails if a node that has a device kernel is left on the host.
"""

import dfgraph
from dfgraph.backends.torch import lowering
from tests.backends.torch.audit import EMULATED_GPUS, audited

dfgraph.gpu.settings.emulated_gpus = EMULATED_GPUS
dfgraph.gpu.settings.default_device = "/gpu:0"
lowering.lower = audited


def __getattr__(name):
    return getattr(dfgraph, name)
