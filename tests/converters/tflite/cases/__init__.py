"""The models that `record.py` runs, by name. Each is an output, a list of them or a subgraph."""

from tests.converters.tflite.cases import arrays, custom, elementwise, flow, layers, recurrent

CASES = {
    name: case
    for family in (arrays, custom, elementwise, flow, layers, recurrent)
    for name, case in family.CASES.items()
}
# The reference kernels lack MediaPipe's operators, and cut the window of a normalization short.
DELEGATED = {"Convolution2DTransposeBias", "unpooling", "norms of windows"}
