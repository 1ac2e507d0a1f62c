"""Which results of an earlier `dfg run --each` a rerun keeps."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats import read_model
from dfgraph.inference import batch, each
from dfgraph.inference.model import Recipe

LINE = "run model.pb --each x=in/*.npy --feed bias=bias.npy -o out"


def save_model(factor):
    with tf.Graph().as_default() as graph:
        x, bias = (tf.placeholder(tf.float32, [], name=name) for name in ("x", "bias"))
        tf.add(tf.multiply(x, factor, name="scaled"), bias, name="y")
    tf.save_graph(graph, "model.pb")


def saved(name):
    with np.load(f"out/{name}.npz") as result:
        return {key: value.item() for key, value in result.items()}


@pytest.fixture(autouse=True)
def first_run(dfg, in_scratch_folder, monkeypatch):
    def in_this_process(function, inputs, client, progress):
        yield from enumerate(batch._without_raising(function, given) for given in inputs)

    monkeypatch.setattr(each, "run_all", in_this_process)
    save_model(2.0)
    Path("in").mkdir()
    for name, value in {"in/a": 1, "in/b": 2, "bias": 10}.items():
        np.save(name, value)
    dfg(LINE)


def test_an_interrupted_job_resumes_even_after_a_move(dfg, tmp_path, monkeypatch):
    Path("out/b.npz").unlink()
    monkeypatch.chdir(shutil.copytree(tmp_path, f"{tmp_path}-copy", copy_function=shutil.copy))
    assert "Saved 1 result, and kept 1" in dfg(LINE).stderr
    assert (saved("a"), saved("b")) == ({"y": 12}, {"y": 14})


def test_another_model_replaces_the_results(dfg):
    save_model(5.0)
    dfg(LINE)
    assert saved("a") == {"y": 15}


def test_other_options_replace_the_results(dfg):
    np.save("bias", 20)
    dfg(LINE)
    assert saved("a") == {"y": 22}
    for bias in (3, 4):
        dfg(LINE.replace("bias.npy", str(bias)))
        assert saved("a") == {"y": 2 + bias}
    dfg(LINE.replace("bias.npy", "4") + " --fetch scaled")
    assert saved("a") == {"scaled": 2}


def test_an_input_counts_by_its_content(dfg):
    before = os.stat("in/a.npy")
    np.save("in/a", 7)
    os.utime("in/a.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "Saved 1 result, and kept 1" in dfg(LINE).stderr
    assert saved("a") == {"y": 24}


def test_a_result_that_is_cut_short_or_has_no_stamp_is_made_again(dfg):
    os.truncate("out/a.npz", 40)
    np.savez("out/b.npz", y=0)
    dfg(LINE)
    assert (saved("a"), saved("b")) == ({"y": 12}, {"y": 14})


def test_a_model_that_may_read_any_file_always_runs(dfg):
    for _ in range(2):
        assert "Saved 2 results" in dfg(f"{LINE} --allow-files").stderr


def test_a_failure_names_the_result_that_it_leaves(dfg):
    Path("in/a.npy").write_text("no array")
    result = dfg(LINE, None)
    assert result.exit_code == 1
    assert "a.npz is from an earlier run" in result.stderr


def test_the_result_of_another_input_is_not_replaced(dfg):
    Path("more").mkdir()
    np.save("more/a", 9)
    assert "would replace it" in dfg(LINE.replace("in/", "more/"), 1).stderr
    assert saved("a") == {"y": 12}


def test_a_worker_refuses_a_model_that_changed_under_the_job():
    recipe = Recipe.of(read_model("model.pb"), None, True).pinned()
    save_model(5.0)
    with pytest.raises(ValueError, match="no longer the model"):
        recipe.load()
