"""dfgraph with a region wherever one can be, as a `--module` for the conformance runners."""

import dfgraph
from tests.backends.onnx.forcing import force_regions

force_regions(setattr)


def __getattr__(name):
    return getattr(dfgraph, name)
