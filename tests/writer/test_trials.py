"""Each trial of a sweep keeps its own settings beside its own results."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from dfgraph_writer import SummaryWriter
from dfgraph_writer.points import read_points
from dfgraph_writer.rewriting import merge_logs


def rows(log, setting="depth"):
    """What the dashboard shows of each run: its first setting, and its last score."""
    settings, scores = {}, {}
    for point in read_points(log):
        if point.tag.endswith("start_info"):
            settings.setdefault(point.run, point.value[setting])
        elif point.tag == "score":
            scores[point.run] = point.value
    return {run: (value, scores.get(run)) for run, value in settings.items()}


def curve(writer, end):
    for step in range(3):
        writer.add_scalar("score", end - 2 + step, step)


def only_results(writer, depth):
    writer.add_hparams({"depth": depth}, {"score": 10 * depth})


def curve_then_results(writer, depth):
    curve(writer, 10 * depth)
    only_results(writer, depth)


def results_then_curve(writer, depth):
    only_results(writer, depth)
    curve(writer, 10 * depth)


def announced(writer, depth):
    writer.add_hparams({"depth": depth}, {})
    curve(writer, 10 * depth)


def announced_and_reported(writer, depth):
    announced(writer, depth)
    only_results(writer, depth)


@pytest.mark.parametrize("is_shared", [True, False], ids=["one writer", "a writer each"])
@pytest.mark.parametrize(
    "trial",
    [only_results, curve_then_results, results_then_curve, announced, announced_and_reported],
)
def test_trials_in_one_directory(tmp_path, trial, is_shared):
    for depths in [(1, 2, 3)] if is_shared else [[1], [2], [3]]:
        with SummaryWriter(tmp_path) as writer:
            for depth in depths:
                trial(writer, depth)
    assert rows(tmp_path) == {".": (1, 10), "hparams_2": (2, 20), "hparams_3": (3, 30)}


def test_trials_in_parallel(tmp_path):
    def trial(depth):
        with SummaryWriter(tmp_path) as writer:
            only_results(writer, depth)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(trial, range(24)))
    assert sorted(rows(tmp_path).values()) == [(depth, 10 * depth) for depth in range(24)]


def test_a_name_that_is_taken_gets_a_number_and_keeps_it(tmp_path):
    with SummaryWriter(tmp_path / "best_2") as unrelated:
        unrelated.add_scalar("score", 99)
    for depth, score in [(1, 4), (2, 5), (2, 6), (1, 7)]:
        with SummaryWriter(tmp_path) as writer:
            writer.add_hparams({"depth": depth}, {"score": score}, name="best")
    assert rows(tmp_path) == {"best": (1, 7), "best_3": (2, 6)}


def test_a_trial_that_is_run_again_stays_apart(tmp_path):
    for scores in ([1, 2], [3]):
        with SummaryWriter(tmp_path) as writer:
            for score in scores:
                writer.add_hparams({"depth": 5}, {"score": score})
    assert list(rows(tmp_path).values()) == [(5, 1), (5, 2), (5, 3)]


def test_seeds_that_a_float_would_confuse_stay_apart(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for seed in (2**63, np.uint64(2**63 + 1), 1, True):
            writer.add_hparams({"seed": seed})
    seeds = [repr(seed) for seed, _ in rows(tmp_path, "seed").values()]
    assert seeds == ["'9223372036854775808'", "'9223372036854775809'", "1.0", "True"]


def test_a_resumed_trial_finds_its_run(tmp_path):
    for depth in (1, 2, 3):
        with SummaryWriter(tmp_path) as writer:
            announced(writer, depth)
    with SummaryWriter(tmp_path, purge_step=3) as writer:
        writer.add_hparams({"depth": 2})
        writer.add_scalar("score", 21, 3)
    assert list(rows(tmp_path).values()) == [(1, 10), (2, 21), (3, 30)]


def test_a_result_follows_the_curve_of_an_earlier_writer(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        curve(writer, 9)
    with SummaryWriter(tmp_path) as writer:
        writer.add_hparams({"depth": 1}, {"score": 10}, run_name=".")
    assert [(x.run, x.step) for x in read_points(tmp_path, "score")] == [(".", n) for n in range(4)]


def test_merging_joins_the_parts_of_a_trial_but_not_two_trials(tmp_path):
    for day, depth in enumerate([1, 2, 1]):
        with SummaryWriter(tmp_path / str(day) / "net") as writer:
            writer.add_hparams({"depth": depth}, {"score": day}, global_step=day)
    merge_logs([tmp_path / day for day in "012"], tmp_path / "all")
    assert rows(tmp_path / "all") == {"net": (1, 2), "net_2": (2, 1)}


@pytest.mark.parametrize("is_shared", [True, False], ids=["one writer", "a writer each"])
def test_the_first_trial_keeps_the_columns_that_it_did_not_report(tmp_path, is_shared):
    for depths in [(1, 2, 3)] if is_shared else [[1], [2], [3]]:
        with SummaryWriter(tmp_path) as writer:
            for depth in depths:
                curve(writer, 10 * depth)
                writer.add_hparams({"depth": depth}, {"other": 0})
    assert rows(tmp_path)["."] == (1, 10)


def counting_on(writer, depth):
    for step in range(3 * depth, 3 * depth + 3):
        writer.add_scalar("score", 10 * depth, step)


def only_later_trials(writer, depth):
    if depth > 1:
        curve(writer, 10 * depth)


def as_a_line(writer, depth):
    writer.add_scalars("score", {"test": 10 * depth}, 0)


def as_a_later_line(writer, depth):
    if depth > 1:
        as_a_line(writer, depth)


@pytest.mark.parametrize("is_shared", [True, False], ids=["one writer", "a writer each"])
@pytest.mark.parametrize(
    ("log", "shown"),
    [(counting_on, 10), (only_later_trials, np.nan), (as_a_line, 10), (as_a_later_line, np.nan)],
)
def test_the_first_row_never_shows_a_later_trial(tmp_path, log, shown, is_shared):
    for depths in [(1, 2, 3)] if is_shared else [[1], [2], [3]]:
        with SummaryWriter(tmp_path) as writer:
            for depth in depths:
                log(writer, depth)
                writer.add_hparams({"depth": depth}, {"other": 0})
    scores = [point.value for point in read_points(tmp_path, "score")]
    np.testing.assert_equal(scores[-1], shown)
    assert {20, 30} <= set(scores)


def test_a_trial_that_never_reported_is_not_taken_for_the_first(tmp_path):
    for depth in (1, 2, 3):
        with SummaryWriter(tmp_path) as writer:
            curve(writer, 10 * depth)
            if depth != 2:
                writer.add_hparams({"depth": depth}, {"other": 0})
    assert rows(tmp_path)["."] == (1, 10)


@pytest.mark.parametrize("is_shared", [True, False], ids=["one writer", "a writer each"])
def test_announced_reruns_stay_apart(tmp_path, is_shared):
    for ends in [(7, 8, 9)] if is_shared else [[7], [8], [9]]:
        with SummaryWriter(tmp_path) as writer:
            for end in ends:
                writer.add_hparams({"depth": 1})
                curve(writer, end)
    assert rows(tmp_path) == {".": (1, 7), "hparams_2": (1, 8), "hparams_3": (1, 9)}


def test_a_trial_that_is_announced_again_and_goes_on_keeps_its_run(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        announced(writer, 1)
    with SummaryWriter(tmp_path) as writer:
        for step in (2, 3):  # From a checkpoint a little before its end.
            writer.add_hparams({"depth": 1})
            writer.add_scalar("score", step, step)
    assert rows(tmp_path) == {".": (1, 3)}
