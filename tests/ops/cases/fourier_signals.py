import numpy as np

from tests.ops.harness import case, complexes, floats

CUBE, WAVES = floats(2, 3, 4), floats(2, 22)
SPECTRA = complexes(2, 3, 4)
RANKS = {"": 1, "2d": 2, "3d": 3}


def there_and_back(suffix):
    return lambda tf, z: [getattr(tf.signal, f"{stem}{suffix}")(z) for stem in ("fft", "ifft")]


def with_lengths(name, rank):
    def build(tf, x):
        transform = getattr(tf.signal, name)
        return [transform(x), transform(x, [2, 2, 3][-rank:]), transform(x, [3, 4, 8][-rank:])]

    return build


def shifts(tf, x):
    return [tf.signal.fftshift(x), tf.signal.ifftshift(x), tf.signal.fftshift(x, axes=1)]


def windows(tf):
    kinds = (tf.signal.hann_window, tf.signal.hamming_window)
    return [
        window(n, periodic) for window in kinds for n in (1, 4, 5) for periodic in (True, False)
    ]


def frames(tf, x):
    frame = tf.signal.frame
    return [frame(x, 6, 4), frame(x, 6, 4, True, 9), frame(x, 30, 2), frame(x, 2, 1, True, axis=0)]


def round_trip(tf, x):
    spectra = tf.signal.stft(x, 6, 2)
    undo = tf.signal.inverse_stft_window_fn(2)
    return [spectra, tf.signal.inverse_stft(spectra, 6, 2, window_fn=undo)]


def cosines(tf, x):
    kinds = [(1, None), (2, None), (3, None), (2, "ortho"), (3, "ortho")]
    both = [f(x, type, norm=norm) for f in (tf.signal.dct, tf.signal.idct) for type, norm in kinds]
    return [*both, tf.signal.dct(x, n=3), tf.signal.dct(x, n=7)]


CASES = [
    *(case(f"fft{suffix}", there_and_back(suffix), SPECTRA) for suffix in RANKS),
    *(case(f"rfft{s}", with_lengths(f"rfft{s}", rank), CUBE) for s, rank in RANKS.items()),
    *(case(f"irfft{s}", with_lengths(f"irfft{s}", rank), SPECTRA) for s, rank in RANKS.items()),
    case(
        "double",
        lambda tf, x: tf.signal.irfft(tf.signal.rfft(x)),
        CUBE.astype(np.float64),
        tolerance=1e-12,
    ),
    case("too_few_axes", lambda tf, z: tf.signal.fft2d(z), complexes(4), raises="ValueError"),
    case("shift", shifts, CUBE),
    case("windows", windows),
    case("frame", frames, WAVES),
    case("overlap_and_add", lambda tf, x: [tf.signal.overlap_and_add(x, n) for n in (1, 3)], CUBE),
    case("stft", round_trip, WAVES),
    case("stft_padded", lambda tf, x: tf.signal.stft(x, 8, 5, 6, None, pad_end=True), WAVES),
    case("dct", cosines, CUBE),
    case("mel_matrix", lambda tf: tf.signal.linear_to_mel_weight_matrix(5, 17, 16000, 0.0, 7600.0)),
    case(
        "mel_beyond_nyquist",
        lambda tf: tf.signal.linear_to_mel_weight_matrix(sample_rate=4000),
        raises="ValueError",
    ),
    case("mfccs", lambda tf, x: tf.signal.mfccs_from_log_mel_spectrograms(x), CUBE),
]

RETIRED = "BatchFFT BatchFFT2D BatchFFT3D BatchIFFT BatchIFFT2D BatchIFFT3D"
TESTED_IN = dict.fromkeys(RETIRED.split(), "ops/test_legacy_math.py")
