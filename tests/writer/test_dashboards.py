"""Every dashboard, read back through stock TensorBoard's routes with each of its two loaders."""

import io
import json
import re
import runpy
import subprocess
import sys
import time
import wave
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pytest
from PIL import Image

from dfgraph_proto import GraphDef
from dfgraph_writer import SummaryWriter
from tests.board import PATIENCE_SECONDS, get

EXAMPLE = Path(__file__).parents[2] / "examples" / "dashboards.py"


def one_node(name):
    return GraphDef(node=[{"name": name, "op": "NoOp"}])


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    top = tmp_path_factory.mktemp("logs")
    runpy.run_path(EXAMPLE)["write_runs"](top)
    with SummaryWriter(top / "resumed", one_node("old")) as writer:
        for step in range(6):
            writer.add_scalar("again", 1, step)
            writer.add_scalar("dropped", 1, step)
            writer.add_histogram("dropped too", [1], step)
            writer.add_scalars("lines", {"dropped": 1}, step)
            writer.add_image("picture", np.ones((1, 1, 1)), step)
            writer.add_audio("sound", [0.0], step)
            writer.add_text("words", "old", step)
            writer.add_pr_curve("curve", [1], [1], step)
    with SummaryWriter(top / "resumed", one_node("new"), purge_step=3) as writer:
        writer.add_scalar("again", 2, 4)
        writer.add_graph(one_node("beside"), name="encoder")
        writer.add_scalar("described", 0.1, 1, display_name="Shown", double_precision=True)
        writer.add_histogram("empty", [])
        writer.add_hparams({"rate": 3, "limit": np.inf}, {"again": 5})
        writer.add_hparams({"rate": 4}, {"again": 6})
        writer.add_scalar("end", 1, 1)
    for purge_step, steps in [(None, [0, 1, 2]), (1, [3])]:
        with SummaryWriter(top / "tidied", purge_step=purge_step) as writer:
            for step in steps:
                writer.add_text("words", "text", step)
                writer.add_scalar("again", 1, step)
    min((top / "tidied").iterdir()).unlink()
    return top


class Routes:
    def __init__(self, url):
        self.url = url

    def bytes(self, route, **query):
        return get(self.url, f"data/plugin/{route}?{urlencode(query)}")

    def json(self, route, **query):
        return json.loads(self.bytes(route, **query))

    def scalars(self, run, tag):
        return [point[1:] for point in self.json("scalars/scalars", run=run, tag=tag)]


def wait_until(ready):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := ready()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


@pytest.fixture(scope="module", params=["true", "false"], ids=["fast", "python"])
def board(request, logdir, tmp_path_factory):
    command = [sys.executable, "-m", "tensorboard.main", "--host=localhost", "--port=0"]
    command += [f"--logdir={logdir}", f"--load_fast={request.param}"]
    output = tmp_path_factory.mktemp("server") / "output"
    with output.open("wb") as sink, subprocess.Popen(command, stdout=sink, stderr=sink) as server:
        try:
            routes = Routes(wait_until(lambda: re.search(r"http://\S+/", output.read_text()))[0])
            last_tags = {"fast": "final accuracy", "slow": "final accuracy", "resumed": "end"}
            last_tags |= {"resumed/lines/dropped": "lines", "tidied": "again"}
            last_tags |= {"slow/waves/sin": "waves", "resumed/hparams_2": "again"}

            def is_loaded():
                tags = routes.json("scalars/tags")
                has_all = all(tag in tags.get(run, ()) for run, tag in last_tags.items())
                return has_all and routes.json("mesh/tags").get("fast")

            wait_until(is_loaded)
            yield routes
        finally:
            server.terminate()


def test_scalars(board):
    steps, losses = zip(*board.scalars("fast", "loss"), strict=True)
    assert steps == tuple(range(60))
    assert losses[-1] < losses[0] / 2
    assert board.scalars("slow/waves/sin", "waves")[9] == [9, pytest.approx(np.sin(1))]
    assert board.scalars("resumed", "described") == [[1, pytest.approx(0.1)]]
    assert board.json("scalars/tags")["resumed"]["described"]["displayName"] == "Shown"


def test_the_first_resume_purges_every_tag_and_replaces_the_graph(board):
    before = [[0, 1], [1, 1], [2, 1]]
    assert board.scalars("resumed", "dropped") == before
    assert board.scalars("resumed", "again") == [*before, [4, 2], [5, 5]]
    assert len(board.json("histograms/histograms", run="resumed", tag="dropped too")) == 3
    assert board.scalars("resumed/lines/dropped", "lines") == before
    media = {"images": "picture", "audio": "sound", "text": "words/text_summary"}
    for plugin, tag in media.items():
        assert [x["step"] for x in board.json(f"{plugin}/{plugin}", run="resumed", tag=tag)] == [
            0,
            1,
            2,
        ]
    assert len(board.json("pr_curves/pr_curves", run="resumed", tag="curve")["resumed"]) == 3
    assert list(board.json("graphs/info")["resumed"]["tags"]) == ["encoder"]
    assert b'"new"' in board.bytes("graphs/graph", run="resumed")


def test_a_resumed_run_shows_without_its_first_file(board):
    wait_until(lambda: [3, 1] in board.scalars("tidied", "again"))
    assert board.scalars("tidied", "again") == [[3, 1]]
    texts = board.json("text/text", run="tidied", tag="words/text_summary")
    assert [each["step"] for each in texts] == [3]


def test_histograms_and_distributions(board):
    _, step, buckets = board.json("histograms/histograms", run="fast", tag="weights")[-1]
    assert (step, sum(count for _, _, count in buckets)) == (59, 64)
    assert len(board.json("distributions/distributions", run="fast", tag="weights")) == 60
    assert len(board.json("distributions/distributions", run="resumed", tag="empty")) == 1


def test_graphs_and_profiles(board):
    assert board.json("graphs/info")["fast"]["tags"]["last step"]["profile"]
    assert b'"model/MatMul"' in board.bytes("graphs/graph", run="fast")
    assert b'"model/MatMul"' in board.bytes("graphs/run_metadata", run="fast", tag="last step")
    assert b'"beside"' in board.bytes("graphs/graph", run="resumed", tag="encoder")


@pytest.mark.parametrize(
    ("tag", "size", "frames"),
    [
        ("one", (64, 64), 1),
        ("batch", (512, 128), 1),
        ("boxes", (64, 64), 1),
        ("video", (64, 64), 12),
    ],
)
def test_images(board, tag, size, frames):
    (found,) = board.json("images/images", run="fast", tag=f"pictures/{tag}")
    content = get(board.url, f"data/plugin/images/individualImage?{found['query']}")
    picture = Image.open(io.BytesIO(content))
    assert (picture.size, picture.n_frames) == (size, frames)


def test_audio(board):
    (found,) = board.json("audio/audio", run="fast", tag="tone")
    content = get(board.url, f"data/plugin/audio/individualAudio?{found['query']}")
    with wave.open(io.BytesIO(content)) as clip:
        assert (clip.getframerate(), clip.getnframes(), clip.getnchannels()) == (16000, 16000, 1)


def test_text(board):
    (found,) = board.json("text/text", run="fast", tag="notes/text_summary")
    assert "<strong>60</strong>" in found["text"]


def test_pr_curves(board):
    curves = board.json("pr_curves/pr_curves", run="fast", tag="positive")["fast"]
    assert [curve["step"] for curve in curves] == [0, 20, 40]
    assert curves[0]["true_positives"][0] + curves[0]["false_positives"][0] == 2000


def test_meshes(board):
    parts = board.json("mesh/meshes", run="fast", tag="tetrahedron", sample=0)
    assert sorted(part["content_type"] for part in parts) == [1, 2, 3]
    query = {"run": "fast", "tag": "tetrahedron", "sample": 0, "step": 0, "content_type": "FACE"}
    assert np.frombuffer(board.bytes("mesh/data", **query), np.int32)[:3].tolist() == [0, 2, 3]


def test_custom_scalars(board):
    (category,) = board.json("custom_scalars/layout")["category"]
    assert category["chart"][0]["margin"]["series"][0]["lower"] == "accuracy/low"


def test_hparams(board):
    query = {"allowedStatuses": ["STATUS_SUCCESS"], "sliceSize": 10}
    groups = board.json("hparams/session_groups", request=json.dumps(query))["sessionGroups"]
    rates = {group["name"]: group["hparams"]["rate"] for group in groups}
    assert rates == {"fast": 1, "slow": 0.2, "resumed": 3, "resumed/hparams_2": 4}
    assert "final accuracy" in [metric["name"]["tag"] for metric in groups[0]["metricValues"]]


def test_projector(board):
    query = {"run": "fast", "name": "colors:00000"}
    assert wait_until(lambda: board.json("projector/runs")) == ["fast"]
    assert len(board.bytes("projector/tensor", **query)) == 100 * 3 * 4
    assert len(board.bytes("projector/metadata", **query).split()) == 100
    assert Image.open(io.BytesIO(board.bytes("projector/sprite_image", **query))).size == (80, 80)
