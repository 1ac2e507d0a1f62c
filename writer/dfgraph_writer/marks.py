"""Purge marks: events that hold no point, and make TensorBoard's fast loader drop some.

That loader ignores `SessionLog.START`. It drops a tag's points from a step on when it meets
anything else with that tag at that step, and skips what the tag's dashboard cannot show.

A tag's first event decides its dashboard. That would be the mark once the earlier files are
deleted, so a primer precedes it: a copy of a point that it purges.
"""

from __future__ import annotations

from dfgraph_proto import Event, RunMetadata, Summary, SummaryMetadata

_PURGED = RunMetadata(step_stats={"dev_stats": [{"device": "purged"}]}).SerializeToString()
# Other dashboards, such as Audio, would show a profile's bytes as one of their own files.
_PLUGINS_THAT_SKIP_PROFILES = ("scalars", "histograms", "images", "text", "pr_curves", "mesh")

_PRIMER = "dfgraph.purged"

MARK_ENDINGS = (
    _PURGED,
    Summary.Value(obsolete_old_style_histogram=b"").SerializeToString(),
    _PRIMER.encode(),
)
"""Every serialized mark or primer ends in one of these, and few other events do."""


def primer(event: Event, value: Summary.Value, metadata: SummaryMetadata) -> Event:
    """Return the primer for one value of an event. `metadata` is that of its tag's first value."""
    copy = Event(wall_time=event.wall_time, step=event.step, source_metadata={"writer": _PRIMER})
    if event.HasField("summary"):
        copy.summary.value.append(value)
        copy.summary.value[0].metadata.CopyFrom(metadata)
    else:
        copy.tagged_run_metadata.CopyFrom(event.tagged_run_metadata)
    return copy


def is_primer(event: Event) -> bool:
    """Whether an event only repeats a point for TensorBoard's sake."""
    return bool(event.HasField("source_metadata") and event.source_metadata.writer == _PRIMER)


def purge_mark(tag: str, plugin: str, step: int, wall_time: float) -> Event:
    """Return the mark for one tag."""
    # A profile is no summary value, so nobody's loop over values takes it for a loss of 0.0.
    if plugin in _PLUGINS_THAT_SKIP_PROFILES:
        profile = {"tag": tag, "run_metadata": _PURGED}
        return Event(wall_time=wall_time, step=step, tagged_run_metadata=profile)
    value = Summary.Value(tag=tag, obsolete_old_style_histogram=b"")
    return Event(wall_time=wall_time, step=step, summary=Summary(value=[value]))


def purged_tags(event: Event) -> list[str]:
    """Return the tags that an event is a mark for."""
    if event.tagged_run_metadata.run_metadata == _PURGED:
        return [event.tagged_run_metadata.tag]
    return [value.tag for value in event.summary.value if is_mark(value)]


def is_mark(value: Summary.Value) -> bool:
    """Whether a summary value is only there to purge its tag."""
    return bool(value.HasField("obsolete_old_style_histogram"))
