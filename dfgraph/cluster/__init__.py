"""Sessions that span processes, on Dask. Only `extra` and `connector` never need it installed.

A session's target is its master task, which plans each run. The nodes that belong to other tasks go
there in segments, each of which is one call.
"""
