"""TensorFlow graphs without TensorFlow. `import dfgraph as tf` gives the graph-mode API."""

from __future__ import annotations

from typing import Any

from dfgraph.api import unsupported as _omissions
from dfgraph.api.toplevel.clipping import *
from dfgraph.api.toplevel.files import *
from dfgraph.api.toplevel.gradients import *
from dfgraph.api.toplevel.graphs import *
from dfgraph.api.toplevel.switches import *
from dfgraph.api.toplevel.variables import *
from dfgraph.ops.array import *
from dfgraph.ops.audio import *
from dfgraph.ops.basic import *
from dfgraph.ops.debugging import *
from dfgraph.ops.files import *
from dfgraph.ops.flow import *
from dfgraph.ops.fourier import *
from dfgraph.ops.functional import *
from dfgraph.ops.linalg import *
from dfgraph.ops.lists import *
from dfgraph.ops.lookup import *
from dfgraph.ops.math import *
from dfgraph.ops.nn import *
from dfgraph.ops.parsing import *
from dfgraph.ops.quantized import *
from dfgraph.ops.queues import *
from dfgraph.ops.random import *
from dfgraph.ops.sparse import *
from dfgraph.ops.state import *
from dfgraph.ops.strings import *
from dfgraph.ops.summary import *

__version__ = VERSION = "1.0.0"


def __getattr__(name: str) -> Any:
    """Load namespaces such as `tf.train` on first use, to keep start-up short."""
    return _omissions.load_namespace(__name__, name)
