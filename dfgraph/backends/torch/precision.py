"""The precision of products and convolutions, which PyTorch takes from settings of the user's."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import backends

from dfgraph.backends.torch.devices import Device
from dfgraph.core.registry import Kernel
from dfgraph.runtime.placement import settings

_OPTIONS: dict[str, dict[str, Any]] = {
    "matmul": {"cuda": backends.cuda.matmul, "cpu": backends.mkldnn.matmul},  # type: ignore[attr-defined]
    "conv": {"cuda": backends.cudnn.conv, "cpu": backends.mkldnn.conv},  # type: ignore[attr-defined]
}


class _Loans:
    """Options hold for the whole process, so the last kernel to end gives them back."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.kernels = 0
        self.originals: dict[Any, str] = {}

    @contextmanager
    def of(self, option: Any, precision: str) -> Iterator[None]:
        with self.lock:
            self.kernels += 1
            if _precision(option) != precision:
                self.originals.setdefault(option, option.fp32_precision)
                option.fp32_precision = precision
        try:
            yield
        finally:
            with self.lock:
                self.kernels -= 1
                while self.originals and not self.kernels:
                    _restore(*self.originals.popitem())


def _precision(option: Any) -> str:
    return "ieee" if option.fp32_precision == "none" else str(option.fp32_precision)


def _restore(option: Any, original: str) -> None:
    option.fp32_precision = "none"  # An option that followed a more general one does so again.
    if option.fp32_precision != original:
        option.fp32_precision = original


_loans = _Loans()


def precise(kind: str, device: Device, kernel: Kernel) -> Kernel:
    """Return a "matmul" or "conv" kernel that follows our settings, and leaves PyTorch's alone."""
    target = device.target.type
    if target not in _OPTIONS[kind]:
        return kernel
    option, precision = _OPTIONS[kind][target], "tf32" if settings.allow_tf32 else "ieee"

    def run(*inputs: Any) -> Any:
        with _loans.of(option, precision):
            if not torch.is_autocast_enabled(target):
                return kernel(*inputs)
            with torch.autocast(target, enabled=False):
                return kernel(*inputs)

    return run
