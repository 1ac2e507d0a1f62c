"""The `tf.audio` namespace, with the features that speech models take."""

from dfgraph.ops.audio.features import audio_spectrogram, mfcc
from dfgraph.ops.audio.wav import decode_wav, encode_wav

__all__ = ["audio_spectrogram", "decode_wav", "encode_wav", "mfcc"]
