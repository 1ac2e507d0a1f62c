"""Time dfgraph beside TensorFlow and tensorboardX, and print a Markdown table.

Both sides stay loaded and take turns, so that a machine whose speed drifts treats them alike.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from jobs import JOBS

_SETTLE_SECONDS = 0.1  # Idle threads of the other side spin for a while.


class Side:
    """A process that has one job set up, and has done it once."""

    def __init__(self, python: str, library: str, job: str, folder: str) -> None:
        began = time.perf_counter()
        self.process = subprocess.Popen(
            [python, str(Path(__file__).with_name("jobs.py")), library, job, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if library == "dfgraph" else subprocess.DEVNULL,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},
            text=True,
        )
        first = json.loads(self._answer())
        self.start_up = time.perf_counter() - began
        self.result, self.megabytes = first["result"], first["megabytes"]

    def _answer(self) -> str:
        assert self.process.stdout is not None
        if line := self.process.stdout.readline():
            return str(line)
        raise RuntimeError(f"{self.process.args!r} failed")

    def sample(self) -> float:
        time.sleep(_SETTLE_SECONDS)
        print(file=self.process.stdin, flush=True)
        return float(self._answer())

    def close(self) -> Side:
        self.process.communicate()
        return self


def compare(job: str, peer_python: str, folder: str, rounds: int) -> str:
    """Return the table's row for one job."""
    peer = "tensorboardX" if job.startswith("write") else "tensorflow.compat.v1"
    pair = [(sys.executable, "dfgraph"), (peer_python, peer)]
    if job == "cold_start":
        starts = [[Side(*each, job, folder).close() for each in pair] for _ in range(rounds)]
        sides, samples = starts[-1], [[side.start_up for side in both] for both in starts]
    else:
        sides = [Side(*each, job, folder) for each in pair]
        samples = [[side.sample() for side in sides] for _ in range(rounds)]
    ours, theirs = (side.close() if job != "cold_start" else side for side in sides)
    scale = np.abs(theirs.result).max()
    np.testing.assert_allclose(ours.result, theirs.result, 0, 1e-3 * scale, err_msg=job)
    times = [f"{statistics.median(side) * 1e3:,.3f}" for side in zip(*samples, strict=True)]
    ratio = statistics.median(a / b for a, b in samples)
    cells = [job, *times, f"{ratio:.2f}", f"{ours.megabytes:.0f}", f"{theirs.megabytes:.0f}"]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="a Python that has tensorflow-cpu and tensorboardX")
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    print("| Job | dfgraph, ms | Peer, ms | Ratio | dfgraph, MB | Peer, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        Side(arguments.peer, "tensorflow.compat.v1", "store", folder).close()
        for job in arguments.jobs:
            print(compare(job, arguments.peer, folder, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
