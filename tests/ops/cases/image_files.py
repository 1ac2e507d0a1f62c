import struct
import zlib

import numpy as np

from tests.ops.harness import case, ints

BAD = "InvalidArgumentError"
RGBA = ints(3, 5, 4, low=0, high=256, dtype=np.uint8)
DEEP = ints(3, 5, 4, low=0, high=65536, dtype=np.uint16)
PHOTO = ints(17, 19, 3, low=0, high=256, dtype=np.uint8)


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


def palette_png(*extra):
    header = b"IHDR" + struct.pack(">2I2B3x", 4, 1, 2, 3)
    pixels = b"IDAT" + zlib.compress(b"\0\x1b")
    bodies = [header, b"PLTE" + bytes(range(7, 247, 20)), *extra, pixels, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, bodies))


def bmp(channels, height=2):
    header = struct.pack("<2s4I2i2H24x", b"BM", 78, 0, 54, 40, 3, height, 1, 8 * channels)
    return header + bytes(range(10, 10 + 2 * ((3 * channels + 3) // 4 * 4)))


def gif(frames):
    screen = b"GIF89a" + struct.pack("<2H3B", 1, 1, 0x80, 0, 0) + bytes([9, 80, 200, 250, 3, 40])
    frame = b"," + struct.pack("<4HB", 0, 0, 1, 1, 0) + b"\2\2%c\1\0"
    return screen + b"".join(frame % code for code in (0x44, 0x4C)[:frames]) + b";"


def through_png(tf, pixels):
    files = [tf.image.encode_png(pixels[..., :depth]) for depth in (1, 2, 3, 4)]
    return [
        tf.image.decode_png(file, channels, dtype)
        for file in files
        for channels in (0, 1, 3, 4)
        for dtype in (tf.uint8, tf.uint16)
    ]


def palettes(tf):
    files = (palette_png(), palette_png(b"tRNS\0\x80"))
    return [tf.image.decode_png(file, channels) for file in files for channels in (0, 1, 3, 4)]


def color_spaces(tf, pixels):
    """The grey of files that state a gamma, and of those with a colour that is transparent."""
    plain, gamma = tf.image.encode_png(pixels), b"gAMA" + struct.pack(">I", 55556)
    primaries = b"cHRM" + struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    clear = b"tRNS" + PHOTO[0, 0].astype(">u2").tobytes()
    extras = [[b"sRGB\0"], [gamma], [primaries, gamma], [b"sBIT\7\7\7", b"sRGB\0"], [clear]]
    head, rest = tf.strings.substr(plain, 0, 33), tf.strings.substr(plain, 33, 1 << 20)
    files = [tf.string_join([head, b"".join(map(chunk, each)), rest]) for each in extras]
    greys = [tf.image.decode_png(x, 1, dtype) for x in files for dtype in (tf.uint8, tf.uint16)]
    return [*greys, tf.image.decode_png(files[-1], 4)]


def through_jpeg(**options):
    def build(tf, pixels):
        file = tf.image.encode_jpeg(pixels, **options)
        return [
            [tf.image.decode_jpeg(file, channels) for channels in (0, 1, 3)],
            tf.image.decode_jpeg(file, dct_method="INTEGER_ACCURATE"),
            tf.image.decode_jpeg(file, fancy_upscaling=False),
            [tf.image.decode_jpeg(file, ratio=ratio) for ratio in (2, 4, 8)],
            tf.image.decode_and_crop_jpeg(file, [2, 0, 5, 19]),
            tf.image.extract_jpeg_shape(file),
        ]

    return build


def any_format(tf, pixels):
    files = [tf.image.encode_png(pixels), bmp(3), gif(2)]
    return [
        [
            tf.image.decode_image(file, dtype=dtype)
            for file in files
            for dtype in (tf.uint8, tf.float32)
        ],
        tf.image.decode_image(gif(2), expand_animations=False),
        tf.image.decode_jpeg(files[0], 3),
        tf.image.decode_png(gif(1)),
        tf.image.decode_gif(gif(2)),
    ]


def bitmaps(tf):
    files = [bmp(1), bmp(3), bmp(3, -2), bmp(4)]
    return [tf.image.decode_bmp(file, channels) for file in files for channels in (0, 3, 4)]


CASES = [
    case("png", through_png, RGBA),
    case("png_deep", through_png, DEEP),
    case("png_color_spaces", color_spaces, PHOTO),
    case("png_deep_color_spaces", color_spaces, DEEP[..., :3]),
    case("png_palette", palettes),
    case("jpeg", through_jpeg(), PHOTO),
    case("jpeg_full_chroma", through_jpeg(chroma_downsampling=False, progressive=True), PHOTO),
    case("jpeg_grey", through_jpeg(quality=60, optimize_size=True), PHOTO[..., :1]),
    case(
        "jpeg_bytes", lambda tf, x: tf.image.encode_jpeg(x, density_unit="cm", x_density=7), PHOTO
    ),
    case(
        "jpeg_quality",
        lambda tf, x: tf.image.decode_jpeg(
            tf.raw_ops.EncodeJpegVariableQuality(images=x, quality=30)
        ),
        PHOTO,
    ),
    case("bmp", bitmaps),
    case("any_format", any_format, RGBA),
    case("not_an_image", lambda tf: tf.image.decode_jpeg(b"text"), raises=BAD),
    case("png_cut_short", lambda tf: tf.image.decode_png(palette_png()[:60]), raises=BAD),
    case("bmp_cut_short", lambda tf: tf.image.decode_bmp(bmp(3)[:60]), raises=BAD),
    case("animation_as_still", lambda tf: tf.image.decode_png(gif(2)), raises=BAD),
]
