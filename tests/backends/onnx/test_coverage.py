"""Each op of the numerical families has a row in the table, or a reason here for having none."""

from dfgraph.backends.onnx import rows, table  # noqa: F401
from dfgraph.core import registry

FAMILIES = ("array", "math", "nn", "image", "linalg", "fourier", "lookup", "quantized", "random")

REASONS = {
    "ONNX cannot read or write the bytes of a string": """DecodeAndCropJpeg DecodeBmp DecodeGif
        DecodeImage DecodeJpeg DecodePng EncodeJpeg EncodeJpegVariableQuality EncodePng
        ExtractJpegShape""",
    "ONNX cannot read the bits of a float": "NextAfter",
    "ONNX has no such function, and no short formula is accurate over its whole range": """BesselI0
        BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e
        BesselY0 BesselY1 Betainc Erfinv Igamma Igammac Ndtri Polygamma Zeta""",
    "ONNX has no such factorization, nor the functions of matrices that build on one": """BatchSvd
        BatchSelfAdjointEig BatchSelfAdjointEigV2 Lu MatrixExponential MatrixLogarithm
        MatrixSquareRoot Qr SelfAdjointEig SelfAdjointEigV2 Svd TridiagonalSolve""",
    "ONNX has nothing to hold the changing set of prefixes in": "CTCBeamSearchDecoder",
    "an ONNX model has no state that a run could change": """InitializeTable
        InitializeTableFromTextFile InitializeTableFromTextFileV2 InitializeTableV2
        LookupTableImport LookupTableImportV2 LookupTableInsert LookupTableInsertV2
        LookupTableRemoveV2 RngReadAndSkip RngSkip""",
    "it serves checkpoints, which ONNX does not have": "LookupTableExport LookupTableExportV2",
    "a seed decides the result, and ONNX does not say which generator it uses": """FractionalAvgPool
        FractionalMaxPool StatelessMultinomial StatelessRandomGetAlg StatelessRandomGetKeyCounter
        StatelessRandomGetKeyCounterAlg StatelessRandomNormal StatelessRandomNormalV2
        StatelessRandomUniform StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2
        StatelessRandomUniformInt StatelessRandomUniformIntV2 StatelessRandomUniformV2
        StatelessShuffle StatelessTruncatedNormal StatelessTruncatedNormalV2""",
    "ONNX has no such distribution": """FixedUnigramCandidateSampler LearnedUnigramCandidateSampler
        LogUniformCandidateSampler ParameterizedTruncatedNormal RandomGamma RandomPoisson
        RandomPoissonV2 SampleDistortedBoundingBox SampleDistortedBoundingBoxV2
        UniformCandidateSampler""",
    "it only lays weights out, so it is folded once they are constant": """CudnnRNNCanonicalToParams
        CudnnRNNCanonicalToParamsV2 CudnnRNNParamsSize CudnnRNNParamsToCanonical
        CudnnRNNParamsToCanonicalV2""",
    "it serves training or its summaries, for which ONNX has no ops": """AllCandidateSampler
        AvgPool3DGrad AvgPoolGrad BatchCholeskyGrad BatchNormWithGlobalNormalizationGrad
        BlockLSTMGrad BlockLSTMGradV2 CTCLoss CholeskyGrad ComputeAccidentalHits
        Conv2DBackpropFilter Conv3DBackpropFilter Conv3DBackpropFilterV2 Conv3DBackpropInput
        CropAndResizeGradBoxes CropAndResizeGradImage DepthwiseConv2dNativeBackpropFilter
        Dilation2DBackpropFilter Dilation2DBackpropInput DrawBoundingBoxes DrawBoundingBoxesV2
        FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient
        FakeQuantWithMinMaxVarsPerChannelGradient FractionalAvgPoolGrad FractionalMaxPoolGrad
        FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 GRUBlockCellGrad IgammaGradA
        LRNGrad LSTMBlockCellGrad MaxPool3DGrad MaxPool3DGradGrad MaxPoolGrad MaxPoolGradGrad
        MaxPoolGradGradV2 MaxPoolGradV2 MaxPoolGradWithArgmax QuantizeAndDequantizeV4Grad
        RandomGammaGrad ResizeBicubicGrad ResizeBilinearGrad ResizeNearestNeighborGrad
        ScaleAndTranslateGrad""",
}
EXCUSED = {op_type for names in REASONS.values() for op_type in names.split()}


def test_every_op_has_a_row_or_a_reason():
    packages = tuple(f"dfgraph.ops.{family}." for family in FAMILIES)
    ops = {name for name, cls in registry.op_types().items() if cls.__module__.startswith(packages)}
    assert ops - table.ROWS.keys() == EXCUSED


def test_every_row_has_an_op():
    assert table.ROWS.keys() <= registry.op_types().keys()
