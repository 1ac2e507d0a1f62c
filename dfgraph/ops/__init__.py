"""The op types, a package per family. Importing this package registers them all."""

from dfgraph.core.gc_pause import collector_paused

with collector_paused():
    from dfgraph.ops import (  # noqa: F401
        array,
        audio,
        basic,
        data,
        debugging,
        files,
        flow,
        fourier,
        functional,
        image,
        linalg,
        lists,
        lookup,
        math,
        nn,
        parsing,
        quantized,
        queues,
        random,
        saving,
        sparse,
        state,
        strings,
        summary,
        tuning,
    )

tuning.declare_hints()
