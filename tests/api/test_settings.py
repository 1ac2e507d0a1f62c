"""`tf.config`, and the parts of `tf.data` and `tf.test` that no recorded answer can show."""

import pytest

import dfgraph as tf
from dfgraph.runtime.session import default_config


@pytest.fixture
def own_settings():
    yield
    default_config.Clear()


def test_config_serves_sessions_that_are_given_none(own_settings):
    with tf.Graph().as_default(), tf.device("/gpu:7"):
        x = tf.placeholder_with_default(1.0, []) * 2
    tf.config.set_soft_device_placement(True)
    assert tf.Session(graph=x.graph).run(x) == 2
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.Session(graph=x.graph, config=tf.ConfigProto()).run(x)


def test_a_spreadsheets_csv_reads_like_a_clean_one(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"\xef\xbb\xbfn,s\r\n1,\xc3\xa9\r\n\r\n2,b\r\n\r\n")
    with tf.Graph().as_default(), tf.Session() as session:
        rows = tf.data.experimental.make_csv_dataset(path, 9, num_epochs=1, shuffle=False)
        batch = session.run(tf.data.experimental.get_single_element(rows))
    assert {k: x.tolist() for k, x in batch.items()} == {"n": [1, 2], "s": ["é".encode(), b"b"]}


def test_a_test_case_makes_files_before_flags_are_parsed():
    case = tf.test.TestCase("run")
    assert case.create_tempfile(content="a").read_text() == "a"
    case.doCleanups()
