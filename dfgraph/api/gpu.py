"""`dfgraph.gpu.settings`: how this process uses GPUs. Importing this does not import PyTorch."""

from dfgraph.runtime.placement import settings

__all__ = ["settings"]
