import io
import os
import struct
from pathlib import Path

import cramjam
import numpy as np
import pytest

from dfgraph_proto import BundleHeaderProto, types
from dfgraph_proto.checkpoints import (
    CorruptCheckpointError,
    Saved,
    Slice,
    merge_bundles,
    open_checkpoint,
    table,
    write_bundle,
    write_v1,
)
from dfgraph_proto.limits import LimitError, limits
from dfgraph_proto.records import masked_crc32c
from dfgraph_proto.tensors import data_type_of, encode_varint, numpy_dtype

GRID = np.arange(12, dtype=np.float32).reshape(4, 3)
each_format = pytest.mark.parametrize("write", [write_bundle, write_v1])


@pytest.fixture
def prefix(tmp_path):
    return str(tmp_path / "m[1]")  # Brackets mean something to `glob`.


def saved(name, value, spec=""):
    return Saved(name, data_type_of(value.dtype), value, Slice.parse(spec))


@each_format
def test_every_type_comes_back(write, prefix):
    kinds = "float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint64 bool complex64"
    values = {kind: GRID.T.astype(kind) for kind in kinds.split()}
    values["bfloat16"] = GRID.astype(numpy_dtype(types.DT_BFLOAT16))
    values["empty"] = np.zeros((0, 2))
    values["scalar"] = np.array(3)
    values["words"] = np.array([[b"", b"\0\xff" * 200]], object)
    values["wörd"] = np.array(b"one", object)
    write(prefix, [saved(name, value) for name, value in values.items()])
    checkpoint = open_checkpoint(prefix)
    assert checkpoint.tensors.keys() == values.keys()
    for name, value in values.items():
        np.testing.assert_array_equal(checkpoint.read(name), value, strict=True)


@each_format
def test_any_slice_is_put_together_from_the_saved_ones(write, prefix):
    write(prefix, [saved("g", GRID[:1], "4 3 0,1:-"), saved("g", GRID[1:], "4 3 1,3:0,3")])
    checkpoint = open_checkpoint(prefix)
    np.testing.assert_array_equal(checkpoint.read("g"), GRID)
    np.testing.assert_array_equal(checkpoint.read("g", Slice.parse("4 3 0,2:1,2")), GRID[:2, 1:])
    with pytest.raises(ValueError, match=r"shape \[4, 3\] in the checkpoint"):
        checkpoint.read("g", Slice.parse("5 3 -:-"))


@each_format
def test_a_missing_slice_is_an_error(write, prefix):
    write(prefix, [saved("g", GRID[:1], "4 3 0,1:-")])
    with pytest.raises(CorruptCheckpointError, match="slices of 'g' are missing"):
        open_checkpoint(prefix).read("g")


@pytest.mark.parametrize("spec", ["4", "4 3 0,1", "4 2,3", "4 x", "4 -1,2"])
def test_bad_slice_specs(spec):
    with pytest.raises(ValueError, match="slice"):
        Slice.parse(spec)


def test_slice_keys_sort_as_their_numbers_do():
    keys = [Slice((10**12,), ((start, 1),)).key("v") for start in (0, 63, 64, 8191, 8192, 10**11)]
    assert keys == sorted(set(keys))


@each_format
def test_one_name_holds_one_tensor(write, prefix, tmp_path):
    with pytest.raises(ValueError, match="more than one tensor"):
        write(prefix, [saved("g", GRID), saved("g", GRID)])
    assert os.listdir(tmp_path) == []


def test_merging_makes_shards(prefix, tmp_path):
    parts = [str(tmp_path / name) for name in "ab"]
    write_bundle(parts[0], [saved("g", GRID[:2], "4 3 0,2:-")])
    write_bundle(parts[1], [saved("g", GRID[2:], "4 3 2,2:-"), saved("h", GRID)])
    merge_bundles(parts, prefix)
    assert len(os.listdir(tmp_path)) == 3
    for name in "gh":
        np.testing.assert_array_equal(open_checkpoint(prefix).read(name), GRID)


@each_format
def test_no_damage_goes_unnoticed(write, prefix, tmp_path):
    words = np.array([b"ab", b"c"], object)
    write(prefix, [saved("g", GRID), saved("w", words)])
    for path in tmp_path.iterdir():
        sound = path.read_bytes()
        for at in range(0, len(sound), 3):
            for damaged in sound[:at], sound[:at] + bytes([sound[at] ^ 0x44]) + sound[at + 1 :]:
                path.write_bytes(damaged)
                try:
                    checkpoint = open_checkpoint(prefix)
                    found = [checkpoint.read(name).tolist() for name in "gw"]
                except CorruptCheckpointError as error:
                    assert path.name in str(error)
                else:  # The damage is in padding.
                    assert found == [GRID.tolist(), words.tolist()]
        path.write_bytes(sound)


def test_a_tensor_past_the_limit_is_refused(prefix, monkeypatch):
    write_bundle(prefix, [saved("big", np.zeros(1000))])
    monkeypatch.setattr(limits, "tensor_bytes", 1000)
    with pytest.raises(LimitError, match="'big'"):
        open_checkpoint(prefix).read("big")


def test_a_git_lfs_pointer_is_named(prefix):
    Path(f"{prefix}.index").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(CorruptCheckpointError, match="Git LFS"):
        open_checkpoint(prefix)


def test_a_table_of_many_blocks(tmp_path):
    entries = {b"%05d" % number: bytes(1000) for number in range(1000)}
    with (tmp_path / "t").open("wb") as file:
        table.write_table(file, entries)
    opened = table.Table.open(tmp_path / "t")
    assert opened.read_all() == entries
    assert len(opened.blocks) > 1
    assert opened.get(b"00700") == bytes(1000)


def test_snappy_blocks_and_abridged_keys(tmp_path):
    file = io.BytesIO()

    def add_block(entries):
        packed = bytes(cramjam.snappy.compress_raw(entries + struct.pack("<II", 0, 1)))
        handle = encode_varint(file.tell()) + encode_varint(len(packed))
        file.write(packed + b"\1" + struct.pack("<I", masked_crc32c(packed + b"\1")))
        return handle

    data = add_block(b"\0\3\1abcX" + b"\2\1\1dY")
    handles = add_block(b"") + add_block(b"\0\1\2b" + data)
    file.write(handles.ljust(40, b"\0") + bytes.fromhex("57fb808b247547db"))
    (tmp_path / "t").write_bytes(file.getvalue())
    assert table.Table.open(tmp_path / "t").read_all() == {b"abc": b"X", b"abd": b"Y"}


@pytest.mark.parametrize("fields", [{"endianness": "BIG"}, {"version": {"min_consumer": 2}}])
def test_a_bundle_that_would_be_misread_is_refused(prefix, fields):
    with open(f"{prefix}.index", "wb") as file:
        header = BundleHeaderProto(num_shards=1, **fields)
        table.write_table(file, {b"": header.SerializeToString()})
    with pytest.raises(NotImplementedError, match="big-endian or of a later format"):
        list(open_checkpoint(prefix).tensors)
