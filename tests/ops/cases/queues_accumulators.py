"""Accumulators block and keep state between runs, so no recorded case can run them."""

CASES = []

TESTED_IN = dict.fromkeys(
    [
        *("AccumulatorNumAccumulated", "AccumulatorSetGlobalStep"),
        *("ConditionalAccumulator", "AccumulatorApplyGradient", "AccumulatorTakeGradient"),
        *("SparseConditionalAccumulator", "SparseAccumulatorApplyGradient"),
        "SparseAccumulatorTakeGradient",
    ],
    "cluster/test_names.py",
)
TESTED_IN |= dict.fromkeys(
    ["Stage", "StageClear", "StagePeek", "StageSize", "Unstage"], "api/answers/test_answers.py"
)
