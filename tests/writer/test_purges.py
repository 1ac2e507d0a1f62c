"""Resuming with `purge_step`. `test_dashboards` checks it with both of TensorBoard's loaders."""

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from dfgraph_proto import Event
from dfgraph_writer import SummaryWriter, read_events
from dfgraph_writer.event_file import write_events
from dfgraph_writer.marks import purged_tags
from dfgraph_writer.points import read_points
from dfgraph_writer.rewriting import Selection, merge_logs
from tests.writer import logs


def shown(run, tag):
    return [each.step for each in EventAccumulator(str(run)).Reload().Tensors(tag)]


def raw_events(run):
    return [event for path in logs.files(run) for event in read_events(path)]


@pytest.fixture
def resumed(tmp_path):
    for purge_step, steps in [(None, range(4)), (2, [2])]:
        with SummaryWriter(tmp_path / "run", purge_step=purge_step) as writer:
            for step in steps:
                writer.add_scalar("cost", 7, step)
    return tmp_path / "run"


def test_no_reader_finds_a_value_that_was_not_logged(resumed):
    assert [x.simple_value for event in raw_events(resumed) for x in event.summary.value] == [7] * 5
    assert [point.value for point in read_points(resumed)] == [7] * 5


def test_marks_among_summary_values_are_no_points(tmp_path):
    values = [{"simple_value": 7}, {"obsolete_old_style_histogram": b""}, {"simple_value": 8}]
    events = [Event(step=1, summary={"value": [{"tag": "cost", **value}]}) for value in values]
    write_events(tmp_path / "tfevents", events)
    assert logs.scalars(tmp_path) == [("cost", 1, 7), ("cost", 1, 8)]
    assert [point.value for point in read_points(tmp_path)] == [7, 8]


@pytest.mark.parametrize("deleted", [1, 2])
def test_the_run_shows_without_its_earlier_files(resumed, deleted):
    for path in logs.files(resumed)[:deleted]:
        path.unlink()
    assert set(EventAccumulator(str(resumed)).Reload().PluginTagToContent("scalars")) == {"cost"}
    assert shown(resumed, "cost") == [2]
    assert [point.step for point in read_points(resumed)] == [2]


def test_lines_are_purged_and_other_runs_below_are_not(tmp_path):
    with SummaryWriter(tmp_path) as old, SummaryWriter(tmp_path / "cost" / "other") as other:
        for step in range(4):
            old.add_scalars("cost", {"kept": 1, "a/b?": 1}, step)
            other.add_scalar("cost", 1, step)
            other.add_scalar("rate", 1, step)
            other.add_scalars("cost", {"its own": 1}, step)
        with SummaryWriter(tmp_path, purge_step=2) as writer:  # The old ones have not flushed.
            writer.add_scalars("cost", {"kept": 2}, 3)
    assert shown(tmp_path / "cost/kept", "cost") == [0, 1, 3]
    assert shown(tmp_path / "cost/a/b%3F", "cost") == [0, 1]
    assert shown(tmp_path / "cost/other", "cost") == [0, 1, 2, 3]
    assert shown(tmp_path / "cost/other/cost/its own", "cost") == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("selection", "marks"),
    [
        (Selection(plugins="scalars", renames={"cost": "loss"}), ["loss"]),
        (Selection(min_step=3), ["cost"]),
        (Selection(exclude="cost"), []),
    ],
)
def test_a_merge_keeps_the_marks_of_the_tags_that_it_keeps(resumed, tmp_path, selection, marks):
    merge_logs([resumed], tmp_path / "new", selection)
    assert [tag for event in raw_events(tmp_path / "new") for tag in purged_tags(event)] == marks


def test_hyperparameters_outlive_a_purge(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_hparams({"rate": 0.1}, {"cost": 1}, run_name=".")
    with SummaryWriter(tmp_path, purge_step=0) as writer:
        writer.add_scalar("cost", 2, 0)
    purged = []
    kept = list(read_points(tmp_path, on_purged=purged.append))
    assert "hparams" in {point.plugin for point in kept}
    assert [point.tag for point in purged] == ["cost"]
