"""What recorded cases cannot show of parsing: the bound on decompression."""

import zlib

import pytest

import dfgraph as tf
from dfgraph_proto.limits import limits


def test_decompression_stops_at_the_limit_for_the_whole_batch(monkeypatch):
    monkeypatch.setattr(limits, "expanded_bytes", 2000)
    with tf.Graph().as_default(), tf.Session() as session:
        data = tf.placeholder(tf.string)
        inflated, packed = tf.decode_compressed(data, "ZLIB"), zlib.compress(bytes(600))
        assert session.run(inflated, {data: packed}) == bytes(600)
        with pytest.raises(tf.errors.ResourceExhaustedError, match="expanded_bytes"):
            session.run(inflated, {data: [packed, packed]})
