"""Time `dfg export` beside tf2onnx, and then the files of both in ONNX Runtime.

python benchmarks/onnx_export.py CONFORMANCE --tf2onnx ENV/bin/python

CONFORMANCE is the folder that has run_onnx.py. Only models that both convert rightly count.
Prints a Markdown table, and exits with 1 if a median ratio misses its target.
"""

from __future__ import annotations

import argparse
import importlib
import os
import statistics
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import onnx

from dfgraph.backends.onnx import engine

MOST_EXPORT, MOST_RUN = 0.25, 1.05
ROUNDS, ROUND_SECONDS = 15, 0.03


def convert(runner: Any, commands: Sequence[list[str]], case: Path, file: Path) -> float | None:
    """Return the seconds of the first command that writes a right file."""
    for command in commands:
        with suppress(runner.Failure):
            began = time.perf_counter()
            runner.run_step("convert", command, 600)
            seconds = time.perf_counter() - began
            check = [sys.executable, runner.__file__, "--check", str(case), str(file)]
            runner.run_step("check", check, 600)
            return seconds
    return None


def caller(runner: Any, case: Path, file: Path, threads: int) -> Callable[[], Any]:
    run, arrays = runner.read_case(case)["runs"][0], runner.read_arrays(case)
    session = engine.session(str(file), intra_op_num_threads=threads)
    keys = {name.lower(): key for name, key in run["feeds"].items()}  # As tf2onnx spells some.
    feeds = {
        x.name: runner.to_runtime(runner.read_array(arrays, keys[x.name.lower()]))
        for x in [*session.get_inputs(), *session.get_overridable_initializers()]
        if x.name.lower() in keys
    }
    return lambda: session.run(None, feeds)


def run_seconds(calls: Sequence[Callable[[], Any]]) -> list[float]:
    """Return each call's mean time in its best round. They take turns, so that noise hits all."""
    best = [float("inf")] * len(calls)
    for _ in range(ROUNDS):
        for index, call in enumerate(calls):
            began, count = time.perf_counter(), 0
            while (seconds := time.perf_counter() - began) < ROUND_SECONDS or not count:
                call()
                count += 1
            best[index] = min(best[index], seconds / count)
    return best


def node_count(graph: onnx.GraphProto) -> int:
    inner = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return len(graph.node) + sum(map(node_count, inner))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("conformance", type=Path)
    parser.add_argument("--tf2onnx", metavar="PYTHON", required=True)
    parser.add_argument("--only", default="*", metavar="GLOB")
    parser.add_argument("--threads", type=int, default=1, help="for ONNX Runtime")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the files there")
    args = parser.parse_args()
    sys.path.insert(0, str(args.conformance))
    runner, models = importlib.import_module("run_onnx"), args.conformance / "models"
    skips = runner.read_skips(models / "onnx_skips.tsv")
    dfg = str(Path(sysconfig.get_path("scripts"), "dfg"))

    print("| Model | Export, s | tf2onnx | Nodes | tf2onnx | Run, ms | tf2onnx | Ratio |")
    print("|---|" + "--:|" * 7)
    exports, runs = [], []
    with tempfile.TemporaryDirectory() as scratch:
        # Both run from cached bytecode, as they do once pip has installed them.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = scratch
        first, unused = models / "keras_lstm", Path(scratch, "unused.onnx")
        convert(runner, [runner.dfg_command(dfg, first, unused)], first, unused)
        convert(runner, runner.tf2onnx_commands(args.tf2onnx, first, unused), first, unused)
        for case in sorted(each.parent for each in models.glob(f"{args.only}/case.json")):
            if case.name in skips or runner.read_case(case)["runs"][0].get("targets"):
                continue
            files = [Path(args.keep or scratch, f"{case.name}.{x}.onnx") for x in ("dfg", "tf")]
            ours = convert(runner, [runner.dfg_command(dfg, case, files[0])], case, files[0])
            commands = runner.tf2onnx_commands(args.tf2onnx, case, files[1])
            theirs = convert(runner, commands, case, files[1])
            cells = ["fails" if each is None else f"{each:.2f}" for each in (ours, theirs)]
            if ours and theirs:
                times = run_seconds([caller(runner, case, each, args.threads) for each in files])
                cells += [str(node_count(onnx.load(each).graph)) for each in files]
                cells += [*(f"{each * 1000:.3f}" for each in times), f"{times[0] / times[1]:.2f}"]
                exports.append(ours / theirs)
                runs.append(times[0] / times[1])
            print(f"| {case.name} | {' | '.join(cells)} |", flush=True)
    export, run = statistics.median(exports), statistics.median(runs)
    print(f"\nMedian ratios on {len(runs)} models: {export:.2f} to export (target {MOST_EXPORT}),")
    print(f"and {run:.2f} to run (target {MOST_RUN}). The largest to run is {max(runs):.2f}.")
    return int(export > MOST_EXPORT or run > MOST_RUN)


if __name__ == "__main__":
    sys.exit(main())
