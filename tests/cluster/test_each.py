"""Which files a batch job reads and writes."""

from pathlib import Path

import pytest

from dfgraph.inference.each import list_items


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in/a/1.npy", "in/b/1.npy", "masks/a.png", "masks/b.png", "masks/b.npz"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def test_outputs_keep_the_folders_and_patterns_pair_up():
    patterns = [("x", "in/**/*.npy"), ("mask", "masks/*.png")]
    first, second = list_items(patterns, Path("out"))
    assert (first.output, second.output) == (Path("out/a/1.npz"), Path("out/b/1.npz"))
    assert second.files[1] == ("mask", Path("masks/b.png").absolute())


@pytest.mark.parametrize(
    ("patterns", "folder", "problem"),
    [
        (["*.jpg"], "out", "No file matches"),
        (["in/*/*", "masks/*"], "out", "equally many"),
        (["masks/*"], "out", "would both give"),
        (["masks/*.npz"], "masks", "also an input"),
        (["in/*/*"], "masks/a.png", "need a folder"),
    ],
)
def test_a_job_that_would_lose_something_is_refused(patterns, folder, problem):
    with pytest.raises(ValueError, match=problem):
        list_items([("x", each) for each in patterns], Path(folder))
