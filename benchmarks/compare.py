"""Time dfgraph beside TensorFlow, tensorboardX and OpenVINO, and print a Markdown table.

All sides stay loaded and take turns, so that a machine whose speed drifts treats them alike.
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
from jobs import JOBS, OPENVINO_JOBS

_SETTLE_SECONDS = 0.1  # Idle threads of another side spin for a while.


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


def compare(job: str, arguments: argparse.Namespace, folder: str) -> list[str]:
    """Return the cells of the table's row for one job."""
    peer = "tensorboardX" if job.startswith("write") else "tensorflow.compat.v1"
    entrants, rounds = [(sys.executable, "dfgraph"), (arguments.peer, peer)], arguments.rounds
    if arguments.openvino and job in OPENVINO_JOBS:
        entrants.append((arguments.openvino, "openvino"))
    if job == "cold_start":
        starts = [[Side(*each, job, folder).close() for each in entrants] for _ in range(rounds)]
        sides, samples = starts[-1], [[side.start_up for side in each] for each in starts]
    else:
        sides = [Side(*each, job, folder) for each in entrants]
        samples = [[side.sample() for side in sides] for _ in range(rounds)]
        sides = [side.close() for side in sides]
    ours, theirs, *others = sides
    tolerance = 1e-3 * np.abs(theirs.result).max()
    for side in (ours, *others):
        np.testing.assert_allclose(side.result, theirs.result, 0, tolerance, err_msg=job)
    times = [f"{statistics.median(each[i] for each in samples) * 1e3:,.3f}" for i in (0, 1)]

    def ratio(position: int) -> str:
        return f"{statistics.median(each[position] / each[1] for each in samples):.2f}"

    memory = [f"{side.megabytes:,.0f}" for side in (ours, theirs)]
    return [f"`{job}`", *times, ratio(0), ratio(2) if others else "", *memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="a Python that has tensorflow-cpu and tensorboardX")
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--openvino", metavar="PYTHON", help="a Python that has openvino")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    print("| Job | dfgraph, ms | Peer, ms | Ratio | OpenVINO's ratio | dfgraph, MB | Peer, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        Side(arguments.peer, "tensorflow.compat.v1", "store", folder).close()
        for job in arguments.jobs:
            print(f"| {' | '.join(compare(job, arguments, folder))} |", flush=True)


if __name__ == "__main__":
    main()
