"""TFRecord framing."""

import gzip
import io
import pickle
import random

import pytest
from tensorboard.summary.writer.record_writer import RecordWriter

from dfgraph_proto import records
from dfgraph_proto.limits import LimitError, limits

DATA = [b"first", b"", b"third"]
FRAMED = b"".join(map(records.frame_record, DATA))
STARTS = [0, 21, 37]


def read_until(error_class, content):
    found = []
    with pytest.raises(error_class) as caught:
        for data in records.read_records(io.BytesIO(content)):
            found.append(data)
    return found, caught.value


def test_frames_as_tensorboard_does():
    file = io.BytesIO()
    for data in DATA:
        RecordWriter(file).write(data)
    assert file.getvalue() == FRAMED
    assert sum(len(data) + records.FRAMING_BYTES for data in DATA) == len(FRAMED)


def test_reads_records_that_straddle_and_exceed_its_chunks():
    generator = random.Random(0)
    sizes = [*(generator.randrange(200) for _ in range(9000)), 1_000_000, 0, 3]
    data = list(map(generator.randbytes, sizes))
    assert list(records.read_records(io.BytesIO(b"".join(map(records.frame_record, data))))) == data


def test_reads_empty_and_compressed_files():
    assert list(records.read_records(io.BytesIO())) == []
    unzipped = gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(FRAMED)))
    assert list(records.read_records(unzipped)) == DATA


def test_every_cut_is_a_truncation_at_the_start_of_its_record():
    for cut in set(range(len(FRAMED))) - set(STARTS):
        found, error = read_until(records.TruncatedRecordError, FRAMED[:cut])
        assert error.offset == max(start for start in STARTS if start < cut)
        assert found == DATA[: STARTS.index(error.offset)]


def test_every_flipped_bit_is_corruption_at_the_start_of_its_record():
    for bit in range(8 * len(FRAMED)):
        damaged = bytearray(FRAMED)
        damaged[bit // 8] ^= 1 << bit % 8
        found, error = read_until(records.CorruptRecordError, bytes(damaged))
        assert error.offset == max(start for start in STARTS if start <= bit // 8)
        assert found == DATA[: STARTS.index(error.offset)]


def test_offsets_count_from_the_start_of_the_file():
    file = io.BytesIO(FRAMED * 9000 + b"torn")
    with pytest.raises(records.TruncatedRecordError) as caught:
        list(records.read_records(file, file.seek(STARTS[1])))
    message = f"truncated record at offset {len(FRAMED) * 9000}"
    assert str(caught.value) == str(pickle.loads(pickle.dumps(caught.value))) == message


def test_refuses_a_record_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "record_bytes", 4)
    assert "record_bytes" in str(read_until(LimitError, FRAMED)[1])
