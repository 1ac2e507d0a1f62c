"""WAV files, spectrograms and cepstral coefficients."""

__all__: list[str] = []
