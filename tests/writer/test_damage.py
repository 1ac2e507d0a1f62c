"""Reading on after damage."""

import pytest

from dfgraph_proto import Event
from dfgraph_proto.records import CorruptRecordError, frame_record
from dfgraph_writer import read_events

A, B, C = (
    frame_record(Event(step=step, graph_def=bytes(40)).SerializeToString()) for step in (1, 2, 3)
)


def read(path, content):
    path.write_bytes(content)
    lost = []
    steps = [event.step for event in read_events(path, lost.append)]
    return steps, [(each.offset, each.size, each.is_torn_tail) for each in lost]


def test_any_changed_byte_costs_one_event(tmp_path):
    for index in range(len(B)):
        damaged = B[:index] + bytes([B[index] ^ 0x55]) + B[index + 1 :]
        assert read(tmp_path / "f", A + damaged + C) == ([1, 3], [(len(A), len(B), False)])
        assert read(tmp_path / "f", A + damaged) == ([1], [(len(A), len(B), False)])


def test_a_cut_is_a_torn_tail_only_at_the_end(tmp_path):
    long = frame_record(b"x" * 200)
    for cut in range(1, len(long)):
        assert read(tmp_path / "f", A + long[:cut]) == ([1], [(len(A), cut, True)])
        assert read(tmp_path / "f", A + long[:cut] + B + C) == ([1, 2, 3], [(len(A), cut, False)])


@pytest.mark.parametrize(
    "junk", [bytes((1 << 18) - 3), b"\xff" * 600_000, frame_record(b"\xff")], ids=len
)
def test_junk_between_events_is_skipped_or_refused(tmp_path, junk):
    assert read(tmp_path / "f", A + junk + C) == ([1, 3], [(len(A), len(junk), False)])
    assert [event.step for event in read_events(tmp_path / "f", offset=len(A + junk))] == [3]
    with pytest.raises(CorruptRecordError, match=f"offset {len(A)}"):
        list(read_events(tmp_path / "f"))
