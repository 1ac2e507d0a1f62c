import struct

import numpy as np
from flatbuffers.flexbuffers import Dumps

from tests.converters.tflite.cases.values import given
from tests.converters.tflite.writing import fed, made, op, stored
from tests.ops.harness import floats

IMAGE = fed(floats(1, 4, 4, 2))
POOL = struct.pack("<10i", 2, 2, 2, 2, 2, 0, 0, 0, 0, 0)
ANCHORS = floats(12, 4, low=0.3, high=0.7)


def detect(dtype, anchors, **settings):
    settings |= {f"{axis}_scale": 5.0 + i for i, axis in enumerate("yxhw")}
    settings |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.5, "num_classes": 2}
    settings |= {"max_detections": 3, "max_classes_per_detection": 1}
    inputs = given(dtype, 1, 12, 4), given(dtype, 1, 12, 3, reach=1.0), anchors
    outputs = [made() for _ in range(4)]
    return op("TFLite_Detection_PostProcess", *inputs, out=outputs, how=Dumps(settings))


def spectrogram():
    settings = {"window_size": 64, "stride": 32, "magnitude_squared": True}
    return op("AudioSpectrogram", fed(floats(128, 1)), how=Dumps(settings))


def unpooled():
    halves = [made(shape=(1, 2, 2, 2)) for _ in range(2)]
    pooled = op("MaxPoolingWithArgmax2D", IMAGE, out=halves, how=POOL)
    return op("MaxUnpooling2D", *pooled, out=made(shape=IMAGE.shape), how=POOL)


BANDS = {
    "upper_frequency_limit": 4000,
    "lower_frequency_limit": 20,
    "filterbank_channel_count": 6,
    "dct_coefficient_count": 4,
}
CASES = {
    "detection": detect("float32", ANCHORS),
    "detection by class": detect("float32", ANCHORS, use_regular_nms=True, detections_per_class=2),
    "uint8 detection": detect("uint8", stored(np.uint8(ANCHORS * 255), 1 / 255)),
    "audio": op("Mfcc", spectrogram(), [8000], how=Dumps(BANDS)),
    "Convolution2DTransposeBias": op(
        "Convolution2DTransposeBias",
        *[IMAGE, floats(3, 2, 2, 2), floats(3)],
        out=made(shape=(1, 8, 8, 3)),
        how=struct.pack("<3i", 1, 2, 2),
    ),
    "unpooling": unpooled(),
}
