"""Files read whole, by readers and as datasets, and TFRecords from Python."""

import gzip
import os
import sys
import threading

import pytest

import dfgraph as tf
from tests.api.reading import drain, elements_of, from_runners

RECORDS = [b"one", b"", os.urandom(100_000), bytes(300_000)]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_records(path, options=None):
    with tf.io.TFRecordWriter(path, options) as writer:
        for record in RECORDS:
            writer.write(record)


def queue_of(session, names, op_type="FIFOQueueV2"):
    ref = getattr(tf.raw_ops, op_type)(component_types=[tf.string])
    queue = tf.QueueBase([tf.string], None, None, ref)
    session.run([queue.enqueue_many([names]), queue.close()])
    return queue


def test_written_files_are_found_and_read():
    with tf.Session() as session:
        session.run(
            [
                tf.raw_ops.WriteFile(filename="new/b.txt", contents="é"),
                tf.write_file("new/a.txt", ""),
            ]
        )
        assert session.run(tf.raw_ops.ReadFile(filename="new/b.txt")) == "é".encode()
        found = session.run(tf.raw_ops.MatchingFiles(pattern=["*/b*", "*/a*", "none"]))
        assert list(map(os.path.basename, found)) == [b"a.txt", b"b.txt"]
        with pytest.raises(tf.errors.NotFoundError, match="absent"):
            session.run(tf.read_file("absent"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_file_of_no_known_size_is_read_within_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tf.limits, "file_bytes", 100)
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[bytes(101)], daemon=True).start()
    with tf.Session() as session, pytest.raises(tf.errors.OpError, match="file_bytes"):
        session.run(tf.read_file("pipe"))


@pytest.mark.parametrize("kind", ["", "GZIP", "ZLIB"])
def test_records_are_read_back_in_every_way(kind):
    write_records("data", options := tf.io.TFRecordOptions(kind, compression_level=1))
    assert list(tf.python_io.tf_record_iterator("data", options)) == RECORDS
    assert elements_of(tf.data.TFRecordDataset(["data", "data"], kind)) == RECORDS * 2
    names = tf.train.string_input_producer(tf.train.match_filenames_once("d*"), num_epochs=1)
    assert from_runners(tf.TFRecordReader(options=options).read(names).value) == RECORDS


@pytest.mark.parametrize("kind", ["", "GZIP"])
@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: b"x" + data])
def test_damaged_records_are_data_loss(tmp_path, kind, damage):
    write_records(path := tmp_path / "data", kind)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(tf.errors.DataLossError, match="data"):
        list(tf.io.tf_record_iterator(path, kind))


def test_a_writer_that_is_dropped_finishes_its_file():
    tf.io.TFRecordWriter("data", tf.io.TFRecordCompressionType.GZIP).write("text")
    assert list(tf.io.tf_record_iterator("data", "GZIP")) == [b"text"]


def test_a_writer_flushes_and_refuses_misuse():
    with tf.io.TFRecordWriter("data") as writer:
        writer.write(b"a")
        writer.flush()
        assert list(tf.io.tf_record_iterator("data")) == [b"a"]
    with pytest.raises(tf.errors.FailedPreconditionError):
        writer.write(b"b")
    with pytest.raises(ValueError, match="compression_type"):
        tf.io.TFRecordWriter("data", "ZIP")
    assert list(tf.io.tf_record_iterator("data")) == [b"a"]
    with pytest.raises(tf.errors.NotFoundError):
        tf.io.TFRecordWriter("absent/data")


@pytest.mark.parametrize(
    ("op_types", "attrs", "expected"),
    [
        (("WholeFileReader", "WholeFileReaderV2"), {}, [(b"f", b"ab\r\n\ncd")]),
        (
            ("TextLineReader", "TextLineReaderV2"),
            {"skip_header_lines": 1},
            [(b"f:2", b""), (b"f:3", b"cd")],
        ),
        (
            ("FixedLengthRecordReader", "FixedLengthRecordReaderV2"),
            {"header_bytes": 1, "record_bytes": 3, "footer_bytes": 1, "hop_bytes": 2},
            [(b"f:0", b"b\r\n"), (b"f:1", b"\n\nc")],
        ),
        (("TFRecordReader", "TFRecordReaderV2"), {}, [(b"f:0", b"ab"), (b"f:18", b"c")]),
    ],
)
def test_readers_give_keys_and_values(tmp_path, op_types, attrs, expected):
    (tmp_path / "f").write_bytes(b"ab\r\n\ncd")
    if "TFRecordReader" in op_types:
        with tf.io.TFRecordWriter("f") as writer:
            writer.write(b"ab")
            writer.write(b"c")
    for op_type, queue_type in zip(op_types, ("FIFOQueue", "FIFOQueueV2"), strict=True):
        reader = tf.ReaderBase(getattr(tf.raw_ops, op_type)(**attrs))
        with tf.Session() as session:
            queue = queue_of(session, ["f", "f"], queue_type)
            assert drain(session, reader.read(queue)) == expected * 2
            assert session.run(reader.num_work_units_completed()) == 2


def test_a_reader_with_an_old_handle_counts_and_resets():
    raw = tf.raw_ops
    reader = {"reader_handle": raw.IdentityReader()}
    counts = [raw.ReaderNumRecordsProduced(**reader), raw.ReaderNumWorkUnitsCompleted(**reader)]
    with tf.Session() as session:
        both = reader | {"queue_handle": queue_of(session, ["a", "b"], "FIFOQueue").queue_ref}
        assert session.run(raw.ReaderRead(**both)) == (b"a", b"a")
        assert session.run(raw.ReaderReadUpTo(num_records=2, **both))[1].tolist() == [b"b"]
        assert session.run(counts) == [2, 2]
        state = session.run(raw.ReaderSerializeState(**reader))
        session.run(raw.ReaderReset(**reader))
        assert session.run(counts) == [0, 0]
        session.run(raw.ReaderRestoreState(state=state, **reader))
        assert session.run(counts) == [2, 2]


def test_a_readers_state_restores_in_another_reader():
    first, second = tf.IdentityReader(), tf.IdentityReader()
    with tf.Session() as session:
        session.run(first.read(queue_of(session, ["a"])))
        session.run(second.restore_state(first.serialize_state()))
        assert session.run(second.num_records_produced()) == 1


def test_read_up_to_stops_at_the_end_of_a_file(tmp_path):
    (tmp_path / "f").write_bytes(b"abc")
    with tf.Session() as session:
        values = tf.FixedLengthRecordReader(1).read_up_to(queue_of(session, ["f", "f"]), 2).values
        assert drain(session, values) == [[b"a", b"b"], [b"c"]] * 2


def test_text_and_fixed_datasets(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"1\r\n2") + gzip.compress(b"\n3\n"))
    (tmp_path / "b.bin").write_bytes(b"<aabb>")
    names = tf.data.Dataset.list_files("*.gz")
    assert elements_of(tf.data.TextLineDataset(names, "GZIP")) == [b"1", b"2", b"3"]
    both = tf.data.FixedLengthRecordDataset(["b.bin"] * 2, 2, 1, 1, num_parallel_reads=2)
    assert elements_of(both) == [b"aa", b"aa", b"bb", b"bb"]
    sizes = {"header_bytes": 4, "record_bytes": 2, "footer_bytes": 0, "buffer_size": 0}
    old = tf.raw_ops.FixedLengthRecordDataset(filenames="b.bin", **sizes)
    assert elements_of(tf.data.Dataset(old, both.element_spec)) == [b"b>"]
    assert "FixedLengthRecordDatasetV2" in str(tf.get_default_graph().as_graph_def().library)
    with pytest.raises(tf.errors.InvalidArgumentError, match="whole records"):
        elements_of(tf.data.FixedLengthRecordDataset("b.bin", 4))
    with pytest.raises(tf.errors.InvalidArgumentError, match="No files matched"):
        elements_of(tf.data.Dataset.list_files("*.png"))
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        elements_of(tf.data.TextLineDataset("absent"))


@pytest.mark.parametrize(
    "touch",
    [
        lambda session: tf.read_file("outside"),
        lambda session: tf.write_file("model/new", ""),
        lambda session: tf.matching_files("*"),
        lambda session: tf.WholeFileReader().read(queue_of(session, ["outside"])),
        lambda session: tf.data.TextLineDataset("outside").make_one_shot_iterator().get_next(),
    ],
)
def test_a_restricted_session_keeps_away_from_files(tmp_path, touch):
    (tmp_path / "outside").write_text("private")
    with tf.Session() as session:
        session.restrict_files(["model"])
        with pytest.raises(tf.errors.PermissionDeniedError):
            session.run(touch(session))
    assert os.listdir() == ["outside"]


@pytest.mark.parametrize("kind", ["GZIP", "ZLIB"])
def test_compressed_records_are_read_while_they_are_written(tmp_path, kind):
    with tf.io.TFRecordWriter(path := tmp_path / "live", kind) as writer:
        assert list(tf.io.tf_record_iterator(path, kind)) == []
        writer.write(b"first")
        writer.flush()
        assert elements_of(tf.data.TFRecordDataset("live", kind)) == [b"first"]
    path.write_bytes(path.read_bytes() + bytes(100_000))
    assert list(tf.io.tf_record_iterator(path, kind)) == [b"first"]
    path.write_bytes(path.read_bytes() + b"damage")
    records = tf.io.tf_record_iterator(path, kind)
    assert next(records) == b"first"
    with pytest.raises(tf.errors.DataLossError):
        next(records)


def test_compressed_lines_may_end_at_a_flush_but_not_anywhere(tmp_path):
    with gzip.open(path := tmp_path / "live", "wb") as file:
        file.write(b"one\ntwo\n")
        file.flush()
        assert elements_of(tf.data.TextLineDataset("live", "GZIP")) == [b"one", b"two"]
        (tmp_path / "cut").write_bytes(path.read_bytes()[:-7])
    with pytest.raises(tf.errors.DataLossError, match="cut short"):
        elements_of(tf.data.TextLineDataset("cut", "GZIP"))


def test_long_lines_come_whole(tmp_path, monkeypatch):
    monkeypatch.setattr("dfgraph.ops.files.records._LONG_LINE_BYTES", 4)
    monkeypatch.setattr(tf.limits, "expanded_bytes", 10)
    lines = [b"a" * 9, b"bcd", b"", b"efgh", b"i" * 10]
    (tmp_path / "text").write_bytes(gzip.compress(b"\n".join(lines)))
    assert elements_of(tf.data.TextLineDataset("text", "GZIP")) == lines


def test_lmdb_readers_share_a_database_in_a_folder_or_a_file(tmp_path):
    lmdb = pytest.importorskip("lmdb")
    folder, file, text, missing = (str(tmp_path / x) for x in ("db", "one.mdb", "text", "missing"))
    (tmp_path / "text").write_text("no database" * 999)
    for path in (folder, file):
        with lmdb.open(path, subdir=path == folder) as database, database.begin(write=True) as edit:
            edit.put(b"b", b"2")
            edit.put(b"a", b"1")
    with tf.Graph().as_default(), tf.Session() as session:
        queue = tf.FIFOQueue(9, tf.string, ())
        first, second = (tf.LMDBReader().read(queue) for _ in range(2))
        session.run(queue.enqueue_many([[folder, folder, file, text, missing]]))
        found = [session.run(each) for each in (first, second, first, first, first)]
        a, b = (b"a", b"1"), (b"b", b"2")
        assert found == [a, a, b, a, b]
        item = tf.contrib.data.LMDBDataset([folder, file]).make_one_shot_iterator().get_next()
        assert [session.run(item) for _ in range(4)] == [a, b, a, b]
        with pytest.raises(tf.errors.InvalidArgumentError, match="as an LMDB database"):
            session.run(first)
        with pytest.raises(tf.errors.NotFoundError, match="missing"):
            session.run(first)


def test_a_confined_session_follows_no_link_within_a_database(tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "data.mdb").symlink_to(tmp_path / "private.mdb")
    with tf.Graph().as_default(), tf.Session() as session:
        session.restrict_files([own])
        queue = tf.FIFOQueue(1, tf.string, ())
        session.run(queue.enqueue(str(own)))
        item = tf.contrib.data.LMDBDataset(str(own)).make_one_shot_iterator().get_next()
        for read in (item, tf.LMDBReader().read(queue)):
            with pytest.raises(tf.errors.PermissionDeniedError, match=r"private\.mdb"):
                session.run(read)


def test_an_lmdb_reader_names_the_package_that_it_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "lmdb", None)
    with tf.Graph().as_default(), tf.Session() as session:
        queue = tf.FIFOQueue(1, tf.string, ())
        session.run(queue.enqueue("db"))
        with pytest.raises(tf.errors.UnimplementedError, match="pip install lmdb"):
            session.run(tf.LMDBReader().read(queue))
