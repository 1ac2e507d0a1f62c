import numpy as np

from tests.ops.harness import Steps, case, floats, strings

WORDS = strings("b", "nope", "a", "x\0")
TESTED_IN = dict.fromkeys(
    ["InitializeTableFromTextFile", "InitializeTableFromTextFileV2", "MutableDenseHashTable"],
    "ops/test_lookup.py",
)


def initializer(tf, keys=WORDS[[2, 0]], values=(0, 1)):
    return tf.lookup.KeyValueTensorInitializer(keys, np.int64(values))


def static(tf, words):
    table = tf.lookup.StaticHashTable(initializer(tf), -1)
    sparse = tf.SparseTensor([[0], [2], [3], [5]], words, [6])
    reads = [table.lookup(words), table.lookup(sparse), table.lookup(words[0]), table.size()]
    return Steps([table.size(), tf.tables_initializer(), table.initializer, reads])


def vocabulary(tf, words):
    table = tf.lookup.StaticVocabularyTable(initializer(tf), 1000)
    numbers = tf.lookup.StaticVocabularyTable(initializer(tf, np.int64([7, 9])), 50)
    reads = [table.lookup(words), table.size(), numbers.lookup(tf.constant([9, 8], tf.int64))]
    return Steps([tf.tables_initializer(), reads])


def changed(make):
    def build(tf, words, values):
        table = make(tf, tf.zeros(values.shape[1:]))
        reads = [table.lookup(words), table.size()]
        return Steps(
            [
                reads,
                table.insert(words, values),
                reads,
                table.remove(words[1:]),
                reads,
                table.export(),
            ]
        )

    return build


def mutable(tf, default):
    return tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, default)


def buckets(tf, keys, empty, deleted):
    table = tf.lookup.experimental.DenseHashTable(keys.dtype, tf.int64, -1, empty, deleted, 8)
    copy = tf.lookup.experimental.DenseHashTable(keys.dtype, tf.int64, -1, empty, deleted, 8)
    saved = table.export()
    load = tf.raw_ops.LookupTableImportV2(
        table_handle=copy.resource_handle, keys=saved[0], values=saved[1]
    )
    return Steps([table.insert(keys[:3], np.int64([1, 2, 3])), saved, load, copy.lookup(keys)])


def old_style(op_type, fill, values, **more):
    def build(tf):
        ops, keys = tf.raw_ops, np.int64([4])
        table = getattr(ops, op_type)(key_dtype=tf.int64, value_dtype=tf.float32, **more)
        return Steps(
            [
                getattr(ops, fill)(table_handle=table, keys=keys, values=values),
                ops.LookupTableFind(
                    table_handle=table, keys=np.int64([3, 4]), default_value=-values[0]
                ),
                ops.LookupTableSize(table_handle=table),
                ops.LookupTableExport(table_handle=table, Tkeys=tf.int64, Tvalues=tf.float32),
            ]
        )

    return case(op_type, build)


def anonymous(kind, values, *special_keys, **attrs):
    def build(tf):
        raw, keys = tf.raw_ops, np.int64([3, 5])
        named = dict(zip(("empty_key", "deleted_key"), map(np.int64, special_keys), strict=False))
        named = named or {"key_dtype": tf.int64}
        table = getattr(raw, f"Anonymous{kind}")(value_dtype=tf.float32, **named, **attrs)
        fill = raw.LookupTableImportV2 if kind == "HashTable" else raw.LookupTableInsertV2
        before = raw.LookupTableSizeV2(table_handle=table)
        with tf.control_dependencies([before]):
            filled = fill(table_handle=table, keys=keys, values=values)
        with tf.control_dependencies([filled]):
            found = raw.LookupTableFindV2(
                table_handle=table, keys=keys + 2, default_value=-values[0]
            )
        return Steps([[before, found], [before]])

    return case(f"anonymous_{kind}", build)


CASES = [
    anonymous("HashTable", np.float32([1, 2])),
    anonymous("MutableHashTable", np.float32([1, 2])),
    anonymous("MutableHashTableOfTensors", np.float32([[1, 2], [3, 4]]), value_shape=[2]),
    anonymous("MutableDenseHashTable", np.float32([1, 2]), -1, -2),
    case("static", static, WORDS),
    case("vocabulary", vocabulary, WORDS),
    case(
        "uninitialized",
        lambda tf, x: tf.lookup.StaticHashTable(initializer(tf), -1).lookup(x),
        WORDS,
        raises="FailedPreconditionError",
    ),
    case(
        "two_values",
        lambda tf: tf.lookup.StaticHashTable(initializer(tf, ["a", "a"]), -1).initializer,
        raises="FailedPreconditionError",
    ),
    case("mutable", changed(mutable), WORDS, floats(4), grad=False),
    case("mutable_vectors", changed(mutable), WORDS, floats(4, 2), grad=False),
    case("buckets", lambda tf, x: buckets(tf, x, -1, -2), np.int64([3, 11, 19, 5])),
    case("buckets_of_strings", lambda tf, x: buckets(tf, x, "", "-"), WORDS),
    case(
        "buckets_of_pairs",
        lambda tf, x: buckets(tf, x, [0, 0], [0, 1]),
        np.int64([[1, 2], [2, 1], [-5, 9], [1, 1]]),
    ),
    case(
        "marker_as_key",
        lambda tf, x: buckets(tf, x, -1, -2),
        np.int64([3, -1, 4]),
        raises="InvalidArgumentError",
    ),
    old_style("HashTable", "InitializeTable", floats(1)),
    old_style("MutableHashTable", "LookupTableImport", floats(1)),
    old_style("MutableHashTableOfTensors", "LookupTableInsert", floats(1, 2), value_shape=[2]),
]
