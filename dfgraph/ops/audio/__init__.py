"""WAV files, spectrograms and cepstral coefficients. `tf.audio` has the functions."""

from dfgraph.ops.audio import features as features
from dfgraph.ops.audio import wav as wav

__all__: list[str] = []
