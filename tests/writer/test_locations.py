"""Logs behind links and URLs."""

import sys
from pathlib import Path

import pytest

import dfgraph as tf
from dfgraph_proto.errors import SchemeError
from dfgraph_writer import SummaryWriter, read_events, summary_iterator
from dfgraph_writer.points import read_points
from dfgraph_writer.reader import event_files, find_runs
from dfgraph_writer.rewriting import merge_logs, repair_file

links = pytest.mark.skipif(sys.platform == "win32", reason="making links needs a privilege")


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for run in ("top/new", "shelf/old", "shelf/old/valid"):
        with SummaryWriter(run) as writer:
            writer.add_scalar("cost", 1)


@links
def test_linked_runs_are_read_and_cycles_end(tmp_path):
    targets = {"top/old": "shelf/old", "top/latest": "top/new", "top/broken": "nowhere"}
    targets |= {"top/new/up": "top", "top/above": ".", "shelf/old/back": "top", "top/o": "top/o"}
    for link, target in targets.items():
        Path(link).symlink_to(tmp_path / target)
    assert list(find_runs("top")) == ["latest", "new", "old", "old/valid"]
    assert [path.parent.name for path in event_files(Path("top"))] == ["new", "old", "valid"]
    assert len(merge_logs(["top"], "merged")) == 4


@links
def test_links_that_all_lead_to_each_other(tmp_path):
    for one in range(12):
        SummaryWriter(f"web/{one}").close()
        for other in range(12):
            Path(f"web/{one}/to{other}").symlink_to(tmp_path / f"web/{other}")
    assert len(event_files(Path("web"))) == 12


def test_file_urls(tmp_path):
    url = tmp_path.as_uri()
    with SummaryWriter(f"{url}/a") as writer:
        writer.add_scalar("cost", 3)
        writer.add_embedding([[1.0]])
    assert Path(writer.get_logdir(), "projector_config.pbtxt").exists()
    assert tf.summary.FileWriterCache.get(f"{url}/c") is tf.summary.FileWriterCache.get("c")
    tf.summary.FileWriterCache.clear()
    (written,) = merge_logs([f"{url}/top"], f"{url}/b", separate=True)
    repair_file(written.path.as_uri(), f"{url}/b/copy")
    assert [point.run for point in read_points(f"{url}/b")] == ["copy", "top/new"]
    assert list(summary_iterator(written.path.as_uri())) == list(read_events(written.path.as_uri()))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c", "shelf", "top"]


@pytest.mark.parametrize(
    "use",
    [
        SummaryWriter,
        tf.summary.FileWriterCache.get,
        lambda url: next(read_points(url)),
        lambda url: next(read_events(url)),
        lambda url: next(summary_iterator(url)),
        lambda url: merge_logs(["top"], url),
        lambda url: repair_file(event_files(Path("top"))[0], url),
    ],
)
def test_other_schemes_raise_and_make_no_folder(tmp_path, use):
    with pytest.raises((SchemeError, tf.errors.UnimplementedError), match="nosuch://"):
        use("nosuch://bucket/run")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shelf", "top"]
