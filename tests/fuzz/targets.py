"""The parsers that are fuzzed. Each has seeds that are made here, and a function that reads one."""

import dis
import gzip
import io
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from google.protobuf.message import DecodeError
from PIL import Image

import dfgraph as tf
import dfgraph_proto
from dfgraph.core.callees import with_callees
from dfgraph.formats import Encoding, read_model
from dfgraph.inference import read_feed
from dfgraph_proto import Event, GraphDef, MetaGraphDef, TensorProto, checkpoints, records, tensors
from dfgraph_writer import reader
from tests.converters.tflite import recording
from tests.fuzz import graphs

_PACKAGES = {"dfgraph", "dfgraph_proto", "dfgraph_writer"}
_REFUSALS = (ValueError, NotImplementedError, FileNotFoundError, tf.errors.OpError)
_SEPARATOR = b"<next file>"

ARRAYS = [
    *(np.arange(6).reshape(2, 3).astype(name) for name in ("f2", "f4", "i1", "i8", "u8", "c8")),
    np.array(True),
    np.array(1.5),
    np.array(2j),
    np.zeros((0, 2), np.int32),
    np.array([b"", b"text"], object),
]


class Target(NamedTuple):
    seeds: object
    read: object
    message: object = None
    """The class of message that an input is, if it is to be mutated field by field."""


@contextmanager
def conditions():
    """Make checksums constant, so that damage gets past them, and keep the limits small."""
    small = dict.fromkeys(("tensor_bytes", "file_bytes", "record_bytes", "expanded_bytes"), 1 << 22)
    with (
        mock.patch.object(records, "crc32c", lambda data: 0),
        mock.patch.object(records, "_header", records._header.__wrapped__),
        mock.patch.multiple(tf.limits, graph_nodes=20_000, **small),
        mock.patch.object(Image, "MAX_IMAGE_PIXELS", 1 << 20),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def accepts(target, data, folder):
    """Return whether `data` was read. An error that is not a refusal of our own is let out."""
    try:
        target.read(data, folder)
    except _REFUSALS as error:
        if not (_is_raised_by_us(error) and "\x1b" not in str(error)):
            raise
        return False
    return True


def _is_raised_by_us(error):
    trace = error.__traceback__
    while trace.tb_next:
        trace = trace.tb_next
    frame = trace.tb_frame
    is_raise = frame.f_code.co_code[trace.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    return is_raise and frame.f_globals["__name__"].partition(".")[0] in _PACKAGES


def _written(path, data):
    path.write_bytes(data)
    return path


def _record_seeds(folder):
    events = [
        Event(file_version="brain.Event:2"),
        Event(step=3, summary={"value": [{"tag": "loss", "simple_value": 0.5}]}),
        Event(graph_def=graphs.dense().SerializeToString()),
    ]
    framed = [records.frame_record(event.SerializeToString()) for event in events]
    return [b"".join(framed), b"".join(framed[:2]), records.frame_record(b"") * 3]


def _read_records(data, folder):
    found = list(records.salvage_records(io.BytesIO(data)))
    sizes = [len(x) + records.FRAMING_BYTES if isinstance(x, bytes) else x.size for x in found]
    assert sum(sizes) == len(data)
    path = _written(folder / "events.out.tfevents.1", data)
    list(reader.read_events(path, on_damage=str))
    list(reader.summary_iterator(path))


def _checkpoint_seeds(folder):
    def saved(name, array, spec=""):
        data_type = tensors.data_type_of(array.dtype)
        return checkpoints.Saved(name, data_type, array, checkpoints.Slice.parse(spec))

    groups = [[saved("v", array)] for array in ARRAYS]
    groups.append([saved("p", ARRAYS[1], f"4 3 {start},2:-") for start in (0, 2)])
    seeds, prefix = [], str(folder / "seed")
    for values in groups:
        checkpoints.write_v1(prefix, values)
        seeds.append(Path(prefix).read_bytes())
        checkpoints.write_bundle(prefix, values)
        files = checkpoints.checkpoint_files(prefix)
        seeds.append(_SEPARATOR.join(Path(each).read_bytes() for each in files))
    return seeds


def _read_checkpoint(data, folder):
    table, is_bundle, shard = data.partition(_SEPARATOR)
    if is_bundle:
        _written(folder / "v2.data-00000-of-00001", shard)
    _written(folder / ("v2.index" if is_bundle else "v1"), table)
    checkpoint = tf.train.load_checkpoint(folder / ("v2" if is_bundle else "v1"))
    checkpoint.debug_string()
    checkpoint.get_variable_to_dtype_map()
    for name, shape in checkpoint.get_variable_to_shape_map().items():
        assert list(checkpoint.read(name).shape) == shape


def _tensor_seeds(folder):
    packed = TensorProto(dtype="DT_STRING", tensor_content=b"\x01\x02abc")
    packed.tensor_shape.dim.add(size=2)
    seeds = [packed, *(tensors.encode_tensor(array) for array in ARRAYS)]
    for array in ARRAYS:
        seeds.append(listed := tensors.encode_tensor(array))
        listed.ClearField("tensor_content")
        tensors.encode_listed(array.ravel()[:2], listed)
    return [each.SerializeToString() for each in seeds]


def _read_tensor(data, folder):
    try:
        tensor = TensorProto.FromString(data)
    except DecodeError:
        return
    array = tensors.decode_tensor(tensor)
    assert list(array.shape) == [dim.size for dim in tensor.tensor_shape.dim]


def _import_graph(data, folder):
    try:
        graph_def = GraphDef.FromString(data)
    except DecodeError:
        return
    with tf.Graph().as_default() as graph:
        try:
            tf.import_graph_def(graph_def)
        except ValueError:
            assert not graph.get_operations()
            raise
    with_callees(graph.get_operations())
    assert len(graph.as_graph_def(add_shapes=True).node) == len(graph_def.node)


def _file_seeds(folder):
    meta_graph = MetaGraphDef(graph_def=graphs.dense(), meta_info_def={"tags": ["serve"]})
    messages = [graphs.dense(), meta_graph, dfgraph_proto.SavedModel(meta_graphs=[meta_graph])]
    seeds = [encoding.encode(message) for message in messages for encoding in Encoding]
    return [
        *seeds,
        gzip.compress(seeds[0], mtime=0),
        seeds[1].decode().encode("utf-16"),
        b'model_checkpoint_path: "m-1"\nall_model_checkpoint_timestamps: 1.5\n',
        _record_seeds(folder)[0],
    ]


def _read_file(data, folder):
    read_model(_written(folder / "model", data))


def _tflite_seeds(folder):
    return [each for each in map(recording.file_of, recording.RECORDED) if len(each) < 1 << 14]


def _read_model(data, folder):
    with_callees(read_model(_written(folder / "model", data)).graph.get_operations())


def _feed_seeds(folder):
    seeds = [b"[[1, 2.5], [-3, 4e2]]", b"true", b'["a", "\\u00e9"]', b"NaN", b"plain text"]
    for array in [*ARRAYS[:-1], np.array([b"a", b"bc"])]:
        np.save(file := io.BytesIO(), array)
        seeds.append(file.getvalue())
    for mode, kind in [("RGB", "PNG"), ("I;16", "PNG"), ("L", "JPEG"), ("P", "GIF"), ("1", "BMP")]:
        Image.new(mode, (3, 2)).save(file := io.BytesIO(), kind)
        seeds.append(file.getvalue())
    return seeds


with tf.Graph().as_default():
    _FED = [
        tf.placeholder(tf.float32),
        tf.placeholder(tf.uint8, [1, 4, 4, 3]),
        tf.placeholder(tf.int64, [None, None]),
        tf.placeholder(tf.bool, [3, None, None]),
        tf.placeholder(tf.string, [None]),
    ]


def _read_feed(data, folder):
    """The input is a file to feed, unless it is a text that names none."""
    text = data.decode(errors="replace")
    if not text.replace("\n", "").isprintable() or "@" in text or "/" in text:
        text = f"@{_written(folder / 'feed', data)}"
    read_feed(text, _FED[len(data) % len(_FED)])


TARGETS = {
    "records": Target(_record_seeds, _read_records),
    "checkpoints": Target(_checkpoint_seeds, _read_checkpoint),
    "tensors": Target(_tensor_seeds, _read_tensor, TensorProto),
    "importer": Target(graphs.seeds, _import_graph, GraphDef),
    "files": Target(_file_seeds, _read_file),
    "tflite": Target(_tflite_seeds, _read_model),
    "feeds": Target(_feed_seeds, _read_feed),
}
