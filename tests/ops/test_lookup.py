"""What recorded cases cannot show of tables: vocabulary files, and being saved."""

import numpy as np
import pytest

import dfgraph as tf


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.fixture
def vocabulary(tmp_path):
    path = tmp_path / "vocabulary.txt"
    path.write_bytes(b"ash\t7\r\nelm\t9\noak\t4\n")
    return str(path)


def test_a_file_gives_tables_in_both_directions(session, vocabulary):
    ids = tf.lookup.index_table_from_file(vocabulary, 1, vocab_size=2, key_column_index=0)
    lines = tf.lookup.index_to_string_table_from_file(vocabulary)
    assert lines.initializer.type == "InitializeTableFromTextFileV2"
    session.run(tf.tables_initializer())
    assert session.run(ids.lookup(["elm", "oak", "ash"])).tolist() == [1, 2, 0]
    assert session.run(lines.lookup([0, 3])).tolist() == [b"ash\t7", b"UNK"]


def test_a_list_gives_tables_in_both_directions(session):
    ids = tf.lookup.index_table_from_tensor(["ash", "elm"])
    words = tf.lookup.index_to_string_table_from_tensor(["ash", "elm"], "?")
    session.run(tf.tables_initializer())
    assert session.run(words.lookup(ids.lookup(["elm", "oak"]))).tolist() == [b"elm", b"?"]


def test_an_old_style_table_reads_columns(session, vocabulary):
    table = tf.raw_ops.HashTable(key_dtype=tf.string, value_dtype=tf.float32)
    fill = tf.raw_ops.InitializeTableFromTextFile
    session.run(fill(table_handle=table, filename=vocabulary, key_index=0, value_index=1))
    found = tf.raw_ops.LookupTableFind(table_handle=table, keys="oak", default_value=0.0)
    assert session.run(found) == 4


def test_an_old_style_dense_table_has_one_marker(session):
    table = tf.raw_ops.MutableDenseHashTable(empty_key=np.int64(0), value_dtype=tf.int32)
    session.run(tf.raw_ops.LookupTableInsert(table_handle=table, keys=np.int64([-1]), values=[5]))
    assert session.run(tf.raw_ops.LookupTableSize(table_handle=table)) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"vocab_size": 4}, "3 lines"), ({"key_column_index": 2}, "no column 2")],
)
def test_a_file_that_does_not_fit_is_refused(session, vocabulary, options, message):
    table = tf.lookup.index_table_from_file(vocabulary, **options)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(table.initializer)


def test_a_saver_restores_a_mutable_table(session, tmp_path):
    table, saver = tf.lookup.MutableHashTable(tf.string, tf.int32, -1), tf.train.Saver()
    session.run(table.insert(["ash"], [3]))
    path = saver.save(session, str(tmp_path / "model"), write_meta_graph=False)
    session.run(table.insert(["ash", "elm"], [4, 5]))
    saver.restore(session, path)
    assert session.run(table.lookup(["ash", "elm"])).tolist() == [3, -1]
