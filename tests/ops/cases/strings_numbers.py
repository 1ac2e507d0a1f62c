from tests.ops.harness import case, strings

FLOATS = strings(
    *(" 1 ", "\t+2\n", "-0", ".5", "5.", "1e3", "0.1", "-0x1.8p1", "0X10", "0x1p9999"),
    *("inf", "-Infinity", "NaN", "nan(1)", "1e99", "1e999", "1e-99", "007"),
).reshape(3, 6)
REFUSED = {
    "float32": ("", "fig", "1_0", "1e", "0x", "1\0", "- 1", "1f"),
    "int32": ("1.0", "0x10", "2147483648", "1_0"),
    "int64": ("-9223372036854775809",),
    "uint32": ("-0", "4294967296"),
}


def parsed(name, dtype, texts, raises=None):
    return case(name, lambda tf, x: tf.string_to_number(x, dtype), texts, raises=raises)


CASES = [
    *(parsed(dtype, dtype, FLOATS) for dtype in ("float32", "float64")),
    parsed("int32", "int32", strings(" -2147483648", "+2147483647 ", "007")),
    parsed("int64", "int64", strings("-9223372036854775808", "9007199254740993")),
    parsed("uint32", "uint32", strings("4294967295")),
    parsed("uint64", "uint64", strings("18446744073709551615")),
    parsed("empty", "float32", strings()),
    case("scalar", lambda tf: tf.string_to_number(input="2.5")),
    case("not_a_string", lambda tf: tf.string_to_number(tf.constant(1.0)), raises="TypeError"),
    *(
        parsed(f"bad_{dtype}_{index}", dtype, strings("1", text), "InvalidArgumentError")
        for dtype, texts in REFUSED.items()
        for index, text in enumerate(texts)
    ),
]
