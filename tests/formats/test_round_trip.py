"""Random graphs come back from every format as they were, and give the same values."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.formats import load_graph_def, save_graph

ENDINGS = [".pb", ".pbtxt", ".json", ".pb.gz", ".pbtxt.gz", ".json.gz"]
STORED_TYPES = ["float16", "float32", "float64", "complex64", "int8", "int64", "uint8", "uint64"]
FLOAT32 = np.finfo(np.float32)
EDGE_VALUES = [0.1, -0.0, np.inf, -np.inf, np.nan, FLOAT32.max, FLOAT32.min, 1e-45]


def random_constant(random):
    shape = tuple(random.integers(0, 3, random.integers(0, 3)))
    if random.random() < 0.2:
        return tf.constant([random.bytes(random.integers(9)) for _ in range(3)])
    dtype = np.dtype(random.choice(STORED_TYPES))
    bits = np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype)
    return tf.constant(np.where(bits == bits, bits, dtype.type(1)).reshape(shape))


def random_graph(seed):
    random = np.random.default_rng(seed)
    with tf.Graph().as_default() as graph:
        pool = [tf.placeholder(tf.float32, [None, 3], name="x")]
        for _ in range(random.integers(5, 25)):
            a, b, waited_for = (pool[index] for index in random.integers(len(pool), size=3))
            builders = [
                lambda a, b: a + b,
                lambda a, b: a * np.float32(random.choice(EDGE_VALUES)),
                lambda a, b: tf.identity_n([a, b])[1],
                lambda a, b: tf.tanh(a) - b,
                lambda a, b: tf.matmul(a, random.normal(size=(3, 3)).astype("f"), transpose_b=True),
            ]
            with (
                tf.name_scope(random.choice(["a", "a/b", "c.d"])),
                tf.device(random.choice(["", "/cpu:0"])),
                tf.control_dependencies([waited_for] * random.integers(2)),
            ):
                pool.append(builders[random.integers(len(builders))](a, b))
                random_constant(random)
    return graph


def all_values(graph):
    tensors = [tensor.name for each in graph.get_operations() for tensor in each.outputs]
    with tf.Session(graph=graph) as session:
        return session.run(tensors, {"x:0": [[1, -2, 0.5], [0, 3, 7]]})


def canonical(graph_def):
    """Bytes tell -0.0 from 0.0, and take NaN for equal to itself."""
    return graph_def.SerializeToString(deterministic=True)


@pytest.mark.parametrize("seed", range(20))
def test_random_graph_survives_every_format(seed, tmp_path):
    original = graph = random_graph(seed)
    for ending in np.random.default_rng(seed).permutation(ENDINGS):
        save_graph(graph, tmp_path / f"graph{ending}")
        graph = tf.load_graph(tmp_path / f"graph{ending}")
        assert canonical(graph.as_graph_def()) == canonical(original.as_graph_def()), ending
    for actual, expected in zip(all_values(graph), all_values(original), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("ending", ENDINGS[:3])
def test_what_dfgraph_does_not_understand_is_kept(ending, tmp_path):
    graph_def = tf.GraphDef(versions={"producer": 9999, "bad_consumers": [3]})
    node = graph_def.node.add(name='caf\xe9 "\u2603"\n', op="AcmeWarp", device="/device:TPU:3")
    node.attr["factors"].list.f[:] = EDGE_VALUES
    node.attr["blob"].s = bytes(range(256))
    node.attr["nothing"].list.SetInParent()
    node.attr["future_type"].type = 77
    graph_def.library.function.add().signature.name = "helper"
    save_graph(graph_def, tmp_path / f"graph{ending}")
    assert canonical(tf.load_graph(tmp_path / f"graph{ending}").as_graph_def()) == canonical(
        graph_def
    )


def test_unknown_fields_survive_in_binary(tmp_path):
    data = canonical(random_graph(0).as_graph_def()) + b"\xf8\x07\x2a"
    (tmp_path / "in.pb").write_bytes(data)
    save_graph(tf.load_graph(tmp_path / "in.pb"), tmp_path / "out.pb")
    assert canonical(load_graph_def(tmp_path / "out.pb")) == data
    with pytest.warns(UserWarning, match="text form cannot hold"):
        save_graph(tf.load_graph(tmp_path / "in.pb"), tmp_path / "out.pbtxt")
