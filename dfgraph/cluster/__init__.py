"""Sessions that span processes, on Dask. Every module but `extra` may need it installed.

A session's target is its home task, which plans each run. The nodes that belong to other tasks go
there in segments, each of which is one call.
"""
