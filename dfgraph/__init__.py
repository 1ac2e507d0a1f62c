"""TensorFlow graphs without TensorFlow. `import dfgraph as tf` gives the graph-mode API."""

import typing as _typing

from dfgraph.api import importing as _importing
from dfgraph.api.toplevel.clipping import *
from dfgraph.api.toplevel.conversions import *
from dfgraph.api.toplevel.functions import *
from dfgraph.api.toplevel.gradients import *
from dfgraph.api.toplevel.graphs import *
from dfgraph.api.toplevel.modules import *
from dfgraph.api.toplevel.python_values import *
from dfgraph.api.toplevel.switches import *
from dfgraph.api.toplevel.tapes import *
from dfgraph.api.toplevel.variables import *
from dfgraph.core.version import VERSION as VERSION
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

if _typing.TYPE_CHECKING:
    from dfgraph.api.data.experimental.optionals import OptionalSpec as OptionalSpec
    from dfgraph.api.namespaces import *
    from dfgraph.formats import load_graph as load_graph
    from dfgraph.formats import load_graph_def as load_graph_def
    from dfgraph.formats import save_graph as save_graph
    from dfgraph.inference import Model as Model
    from dfgraph.inference import load as load

__version__ = VERSION

_importing.declare_top_level()
