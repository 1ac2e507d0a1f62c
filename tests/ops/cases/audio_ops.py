import numpy as np

from tests.ops.harness import case, floats

SOUND = floats(100, 2, low=-1.1, high=1.1)


def through_wav(tf, sound):
    file = tf.audio.encode_wav(sound, 8000)
    wanted = ((-1, -1), (1, 4), (3, 12))
    return file, [tf.audio.decode_wav(file, channels, samples) for channels, samples in wanted]


def spectrograms(tf, sound):
    return [
        tf.raw_ops.AudioSpectrogram(
            input=sound, window_size=size, stride=25, magnitude_squared=power
        )
        for size, power in ((20, False), (32, True))
    ]


def cepstra(tf, power):
    bands = {"filterbank_channel_count": 9, "dct_coefficient_count": 9}
    return [
        tf.raw_ops.Mfcc(spectrogram=power, sample_rate=16000),
        tf.raw_ops.Mfcc(
            spectrogram=power,
            sample_rate=8000,
            lower_frequency_limit=300,
            upper_frequency_limit=3100,
            **bands,
        ),
        tf.raw_ops.Mfcc(spectrogram=power * 0, sample_rate=16000),
    ]


CASES = [
    case("wav", through_wav, SOUND[:9], grad=False),
    case(
        "not_wav",
        lambda tf: tf.audio.decode_wav(b"RIFX" + bytes(60)),
        raises="InvalidArgumentError",
    ),
    case("spectrogram", spectrograms, SOUND, grad=False),
    case("mfcc", cepstra, np.square(floats(2, 2, 257)), grad=False),
]
