"""Time a log of scalars into a DataFrame, beside tbparse, and then a log ten times as long.

Prints a Markdown table, and exits with 1 if a ratio misses its target. Needs pandas and tbparse.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tbparse import SummaryReader

from dfgraph_writer import SummaryWriter, scalar_table

TAGS = [f"train/metric_{number}" for number in range(10)]
MOST_OF_TBPARSE = 0.1
MOST_GROWTH = 11  # Ten, and the noise between two timings.


def write_log(folder: Path, points: int) -> str:
    random = np.random.default_rng(0)
    with SummaryWriter(folder) as writer:
        for step in range(points // len(TAGS)):
            for tag, value in zip(TAGS, random.random(len(TAGS)).tolist(), strict=True):
                writer.add_scalar(tag, value, step)
    return str(folder)


def timed(read: Callable[[], Any], clock: Callable[[], float], repeats: int) -> tuple[float, Any]:
    """Return the shortest time, and the sorted values that were read."""
    times = []
    for _ in range(repeats):
        began = clock()
        values = read()["value"].to_numpy()
        times.append(clock() - began)
    return min(times), np.sort(values)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    given = parser.parse_args()
    clock = time.process_time if given.cpu_time else time.perf_counter
    best = partial(timed, clock=clock, repeats=given.repeats)
    with tempfile.TemporaryDirectory() as folder:
        short = write_log(Path(folder, "short"), given.points)
        long = write_log(Path(folder, "long"), given.points * 10)
        ours, values = best(lambda: scalar_table(short))
        longer, more = best(lambda: scalar_table(long))
        theirs, expected = best(lambda: SummaryReader(short, event_types={"scalars"}).scalars)
    np.testing.assert_array_equal(values, expected)
    np.testing.assert_equal(len(more), given.points * 10 // len(TAGS) * len(TAGS))
    print("| Reader | Scalars | Seconds | Ratio |\n|---|---|---|---|")
    print(f"| tbparse | {len(expected):,} | {theirs:.2f} | |")
    print(f"| `scalar_table` | {len(values):,} | {ours:.2f} | {ours / theirs:.3f} of tbparse |")
    print(
        f"| `scalar_table` | {len(more):,} | {longer:.2f} | {longer / ours:.1f} of the row above |"
    )
    return int(ours / theirs > MOST_OF_TBPARSE or longer / ours > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
