"""The timed jobs. `jobs.py LIBRARY JOB FOLDER` sets one up, and times it per line of input."""

from __future__ import annotations

import importlib
import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networks
import numpy as np

Work = Callable[[], Any]
STORED = (networks.mobilenet_v2, networks.resnet_50, networks.encoder, networks.chain)
_SAMPLE_SECONDS = 0.15


def store(tf: Any, folder: Path) -> Work:
    """Write the files that the other jobs read."""
    for network in STORED:
        with tf.Graph().as_default() as graph:
            network(tf)
        tf.train.write_graph(graph, str(folder), f"{network.__name__}.pb", as_text=False)
    with tf.summary.FileWriter(str(folder / "log")) as writer:
        for step in range(50_000):
            writer.add_summary(tf.Summary(value=[{"tag": "loss", "simple_value": step}]), step)
    return lambda: 0


def _load(tf: Any, path: Path) -> Any:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.GraphDef.FromString(path.read_bytes()), name="")
    return graph


def _example(placeholder: Any) -> Any:
    return np.random.default_rng(1).standard_normal(placeholder.shape.as_list(), np.float32)


def infer(name: str, tf: Any, folder: Path) -> Work:
    session = tf.Session(graph=_load(tf, folder / f"{name}.pb"))
    feeds = {"input:0": _example(session.graph.get_tensor_by_name("input:0"))}
    return partial(session.run, "output:0", feeds)


def infer_with_openvino(name: str, openvino: Any, folder: Path) -> Work:
    """By default, it would round to bfloat16 where the processor has that."""
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    model = openvino.Core().compile_model(folder / f"{name}.pb", "CPU", settings)
    example = np.random.default_rng(1).standard_normal(tuple(model.input().shape), np.float32)
    return lambda: model(example)["output:0"]


def build(tf: Any, folder: Path) -> Work:
    def work() -> Any:
        with tf.Graph().as_default() as graph:
            networks.chain(tf, 1000)
        return graph.version

    return work


def round_trip(tf: Any, folder: Path) -> Work:
    return lambda: len(_load(tf, folder / "chain.pb").as_graph_def().node)


def first_run(tf: Any, folder: Path) -> Work:
    graph = _load(tf, folder / "chain.pb")
    return lambda: tf.Session(graph=graph).run("output:0", {"input:0": np.arange(8)})


def tiny_run(tf: Any, folder: Path) -> Work:
    x = tf.placeholder(tf.float32, [3])
    return partial(tf.Session().run, tf.reduce_max(x) - tf.reduce_sum(x), {x: _example(x)})


def loop(tf: Any, folder: Path) -> Work:
    turns = tf.placeholder(tf.int32, [])
    start = [tf.constant(0), tf.zeros([8])]
    result = tf.while_loop(lambda i, x: i < turns, lambda i, x: [i + 1, 0.5 * x + 3.0], start)
    return partial(tf.Session().run, result[1], {turns: 10_000})


def train(network: Callable[[Any], Any], tf: Any, folder: Path) -> Work:
    x, logits = network(tf)
    labels = np.arange(int(x.shape[0])) % 10
    loss = tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    )
    step = tf.train.AdamOptimizer(1e-6).minimize(loss)
    session, feeds = tf.Session(), {x: _example(x)}
    session.run(tf.global_variables_initializer())
    return lambda: session.run([loss, step], feeds)[0]


def write(method: str, value: Any, count: int, library: Any, folder: Path) -> Work:
    def work() -> int:
        with tempfile.TemporaryDirectory(dir=folder) as log:
            with library.SummaryWriter(log) as writer:
                for step in range(count):
                    getattr(writer, method)("benchmark", value, step)
            return sum(path.read_bytes().count(b"benchmark") for path in Path(log).iterdir())

    return work


def histograms(library: Any, folder: Path) -> Work:
    values = np.random.default_rng(1).standard_normal(1_000_000, np.float32)
    return write("add_histogram", values, 10, library, folder)


def read(tf: Any, folder: Path) -> Work:
    (path,) = (folder / "log").iterdir()
    return lambda: sum(event.step for event in tf.train.summary_iterator(str(path)))


JOBS: dict[str, Callable[[Any, Path], Work]] = {
    "cold_start": partial(infer, "mobilenet_v2"),
    "build": build,
    "round_trip": round_trip,
    "first_run": first_run,
    "tiny_run": tiny_run,
    "chain": partial(infer, "chain"),
    "loop": loop,
    "mobilenet_v2": partial(infer, "mobilenet_v2"),
    "resnet_50": partial(infer, "resnet_50"),
    "encoder": partial(infer, "encoder"),
    "train_perceptron": partial(train, networks.perceptron),
    "train_convnet": partial(train, networks.convnet),
    "write_scalars": partial(write, "add_scalar", 0.25, 10_000),
    "write_histograms": histograms,
    "read_events": read,
}
OPENVINO_JOBS = {
    "cold_start": partial(infer_with_openvino, "mobilenet_v2"),
    **{x: partial(infer_with_openvino, x) for x in ("mobilenet_v2", "resnet_50", "encoder")},
}


def _seconds_per_call(work: Work) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < _SAMPLE_SECONDS:
        work()
        calls += 1
    return elapsed / calls


def main(library_name: str, job: str, folder: str) -> None:
    # Importing OpenVINO sends telemetry, unless it cannot import this package.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    library = importlib.import_module(library_name)
    if library_name.startswith("tensorflow"):
        library.disable_v2_behavior()
    jobs = OPENVINO_JOBS if library_name == "openvino" else JOBS | {"store": store}
    work = jobs[job](library, Path(folder))
    result = np.ravel(work())[:100].tolist()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"result": result, "megabytes": megabytes}), flush=True)
    for _ in sys.stdin:
        print(_seconds_per_call(work), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
