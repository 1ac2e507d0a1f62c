"""Running programs that were written for TensorFlow 1, unchanged."""

from dfgraph.scripts.importing import answering_tensorflow
from dfgraph.scripts.running import run_script

__all__ = ["answering_tensorflow", "run_script"]
