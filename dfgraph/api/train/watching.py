"""Waiting for the checkpoints that another process writes."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from dfgraph.formats.checkpoint_state import latest_checkpoint
from dfgraph_proto.files import StrPath

_POLL_SECONDS = 1.0


def checkpoints_iterator(
    checkpoint_dir: StrPath,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Yield the latest checkpoint whenever there is a new one.

    It ends after `timeout` seconds without one, unless `timeout_fn` then returns false.
    """
    last, waiting_since = None, time.monotonic()
    while True:
        latest, now = latest_checkpoint(checkpoint_dir), time.monotonic()
        if latest is not None and latest != last:
            yield (last := latest)
            time.sleep(max(0, now + min_interval_secs - time.monotonic()))
        elif timeout is None or now + _POLL_SECONDS <= waiting_since + timeout:
            time.sleep(_POLL_SECONDS)
            continue
        elif timeout_fn is None or timeout_fn():
            return
        waiting_since = time.monotonic()
