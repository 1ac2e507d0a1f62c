"""The keys under which dfgraph 1.0 stored variables that have other names now."""

from __future__ import annotations

from collections.abc import Container

# A moving average is named after the tensor that it follows, and these tensors were renamed.
_RENAMED = (
    ("/Squeeze_1/", "/variance/"),  # moments
    ("/Squeeze/", "/Sum_3/"),  # weighted_moments
    ("/Squeeze_1/", "/Sum_2/"),
    ("/Squeeze/", "/Reshape/"),  # norm
)


def stored_key(key: str, stored: Container[str]) -> str:
    """Return the former spelling of `key` if a checkpoint has only that, and else `key`."""
    spellings = (key, *[key.replace(now, before) for now, before in _RENAMED])
    return next((each for each in spellings if each in stored), key)
