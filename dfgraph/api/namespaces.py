"""The namespaces of `tf`. Imports, `dir`, `import *`, `dfg exec` and editors all read this list.

To add one, write its module in this package, and name it in the import and in `__all__`.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Editors see them all, while a program loads each on first use.
    from dfgraph import board, exporting, formats, inspection, optimizing, scripts, transforms
    from dfgraph.api import (
        app,
        audio,
        bitwise,
        compat,
        contrib,
        data,
        debugging,
        distributions,
        dtypes,
        estimator,
        examples,
        flags,
        gfile,
        gpu,
        graph_util,
        image,
        initializers,
        io,
        keras,
        layers,
        linalg,
        logging,
        lookup,
        losses,
        manip,
        math,
        metrics,
        nest,
        nn,
        python_io,
        quantization,
        queue,
        random,
        raw_ops,
        resource_loader,
        saved_model,
        sets,
        signal,
        sparse,
        spectral,
        strings,
        summary,
        test,
        train,
        version,
    )
    from dfgraph.core import errors

__all__ = [
    "app",
    "audio",
    "bitwise",
    "board",
    "compat",
    "contrib",
    "data",
    "debugging",
    "distributions",
    "dtypes",
    "errors",
    "estimator",
    "examples",
    "exporting",
    "flags",
    "formats",
    "gfile",
    "gpu",
    "graph_util",
    "image",
    "initializers",
    "inspection",
    "io",
    "keras",
    "layers",
    "linalg",
    "logging",
    "lookup",
    "losses",
    "manip",
    "math",
    "metrics",
    "nest",
    "nn",
    "optimizing",
    "python_io",
    "quantization",
    "queue",
    "random",
    "raw_ops",
    "resource_loader",
    "saved_model",
    "scripts",
    "sets",
    "signal",
    "sparse",
    "spectral",
    "strings",
    "summary",
    "test",
    "train",
    "transforms",
    "version",
]

# dfgraph's own packages. `import *` leaves them out, so that they hide no name of a program's.
TOOLS = ("board", "exporting", "formats", "inspection", "optimizing", "scripts", "transforms")

MODULES = (
    {name: f"dfgraph.api.{name}" for name in __all__}
    | {name: f"dfgraph.{name}" for name in TOOLS}
    | {"errors": "dfgraph.core.errors"}
)
