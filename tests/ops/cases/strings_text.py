import numpy as np

from tests.ops.harness import case, complexes, floats, ints, strings

TEXT = strings(" Fig\t", "", "a,b;;c", "Größe 张", "x\0", "a  b c ")
GRID = strings(*"abcdefghijkl").reshape(2, 3, 2)
LENGTHS = strings(*[bytes(range(200, 200 + n)) for n in (0, 1, 7, 8, 9, 16, 17, 33, 55)], "z" * 300)
BROKEN = strings("é张😀", b"a\xffb\xe5\xbc", "", "\x01z")
BAD = "InvalidArgumentError"


def called(name, function, *inputs, raises=None, **options):
    def build(tf, *x):
        return getattr(tf.strings, function)(*x, **options)

    return case(name, build, *inputs, raises=raises)


def raw(name, op_type, raises=None, **arguments):
    return case(name, lambda tf: getattr(tf.raw_ops, op_type)(**arguments), raises=raises)


def formatted(name, *inputs, **options):
    return case(name, lambda tf, *x: tf.strings.format("<{}>" * len(x), x, **options), *inputs)


def ragged_ngrams(name, pad_width, preserve):
    return raw(
        name,
        "StringNGrams",
        data=list("abcde"),
        data_splits=np.int32([0, 0, 1, 5]),
        separator="|",
        ngram_widths=[3, 4],
        left_pad="<",
        right_pad=">",
        pad_width=pad_width,
        preserve_short_sequences=preserve,
    )


def crossed(tf, words, numbers):
    sparse = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], words, [3, 2])
    features = [numbers, sparse]
    return [
        tf.sparse.cross(features),
        tf.sparse.cross_hashed(features),
        tf.sparse.cross_hashed(features, 100, 7),
    ]


CASES = [
    called("length", "length", TEXT),
    called("length_utf8", "length", TEXT, unit="UTF8_CHAR"),
    called("strip", "strip", TEXT),
    called("lower", "lower", TEXT),
    called("upper", "upper", TEXT),
    called("upper_utf8", "upper", TEXT[:4], encoding="utf-8"),
    called("substr", "substr", strings("hello", "wörld"), [[1], [-2], [5]], [[3], [9], [1]]),
    called("substr_utf8", "substr", strings("héllo"), -4, 3, unit="UTF8_CHAR"),
    called("substr_past_end", "substr", strings("ab"), 3, 1, raises=BAD),
    case("base64", lambda tf, x: [tf.encode_base64(x), tf.encode_base64(x, True)], LENGTHS),
    case("unbase64", lambda tf, x: tf.decode_base64(x), strings("", "-_8", "YQ==", "YQ")),
    case("base64_alphabet", lambda tf, x: tf.decode_base64(x), strings("a+b/"), raises=BAD),
    called("as_string", "as_string", floats(3)),
    called("as_string_padded", "as_string", ints(4), width=4, fill="0"),
    called("as_string_scientific", "as_string", floats(2), precision=2, scientific=True),
    called("as_string_shortest", "as_string", [1e-7, 2.5, np.inf], shortest=True),
    called("as_string_complex", "as_string", complexes(2), precision=1),
    called("as_string_bool", "as_string", [True, False]),
    called("as_string_int_precision", "as_string", ints(1), precision=1, raises=BAD),
    formatted(
        "format", ints(8, 7), ints(2, 2, 2), np.float32([0.1, 1 / 3, 1e9]), np.float64(1 / 3)
    ),
    formatted("format_all", ints(9), [True], ints(0), summarize=-1),
    formatted("format_strings", TEXT, np.array(b"a'b", object)),
    case("join", lambda tf, x: tf.string_join([x, "-", x], "+"), TEXT),
    called("reduce_join", "reduce_join", GRID),
    called("reduce_join_axes", "reduce_join", GRID, axis=[0, -1], separator=",", keepdims=True),
    called("reduce_join_empty", "reduce_join", GRID[:, :0], axis=1),
    called("segment_join", "unsorted_segment_join", GRID[0], [2, 0, 2], 4, separator="-"),
    called("ngrams", "ngrams", GRID, ngram_width=[1, 2], pad_values=("<", ">")),
    ragged_ngrams("ngrams_short", 0, True),
    ragged_ngrams("ngrams_padded", 1, False),
    ragged_ngrams("ngrams_full", -1, False),
    case("split", lambda tf, x: [tf.string_split(x, sep) for sep in (None, ",;", "")], TEXT),
    case("split_keeping", lambda tf, x: tf.string_split(x, "; ", skip_empty=False), TEXT),
    case("split_v2", lambda tf, x: [tf.strings.split(x, sep) for sep in (None, ";;")], TEXT),
    called("split_v2_once", "split", TEXT, sep=" ", maxsplit=1),
    called("split_nothing", "split", TEXT[:0]),
    called("match", "regex_full_match", TEXT, pattern=r"[\pL ]*"),
    called("match_dynamic", "regex_full_match", TEXT, np.array(b"a.*c", object)),
    called("replace", "regex_replace", TEXT, pattern=r"([[:punct:]])|(ö)", rewrite=r"<\1\\\0>"),
    called("replace_empty", "regex_replace", TEXT, pattern="b*", rewrite="-"),
    called("replace_anchored", "regex_replace", strings("aaa"), pattern="^a", rewrite=""),
    case("replace_first", lambda tf, x: tf.regex_replace(x, tf.constant(" "), "_", False), TEXT),
    called("bad_pattern", "regex_full_match", TEXT, pattern="(", raises=BAD),
    called("hash", "to_hash_bucket", LENGTHS, num_buckets=2**62),
    called("hash_fast", "to_hash_bucket_fast", LENGTHS, num_buckets=2**62),
    called("hash_strong", "to_hash_bucket_strong", LENGTHS, num_buckets=2**62, key=[3, 2**40]),
    case(
        "fingerprint", lambda tf, *x: [tf.fingerprint(each) for each in x], TEXT, GRID, ints(2, 3)
    ),
    case("cross", crossed, strings("a", "b", "c"), ints(3, 2, dtype=np.int64)),
    case("code_points", lambda tf: tf.strings.unicode_decode("é张", "UTF-8")),
    *[
        raw(
            f"offsets_{errors}",
            "UnicodeDecodeWithOffsets",
            input=BROKEN,
            input_encoding="UTF-8",
            errors=errors,
        )
        for errors in ("replace", "ignore")
    ],
    raw("strict", "UnicodeDecode", BAD, input=BROKEN, input_encoding="UTF-8", errors="strict"),
    called(
        "transcode",
        "unicode_transcode",
        BROKEN,
        input_encoding="UTF-8",
        output_encoding="UTF-16-BE",
        replacement_char=63,
        replace_control_characters=True,
    ),
    called(
        "encode",
        "unicode_encode",
        np.int32([[72, 0x1F600], [0xD800, 233]]),
        output_encoding="UTF-8",
    ),
]
