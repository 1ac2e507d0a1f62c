"""dfgraph with the kernels of training in any plan, as a `--module` for the conformance runners."""

import dfgraph
from tests.backends.onnx.forcing import force_training

force_training(setattr)


def __getattr__(name):
    return getattr(dfgraph, name)
