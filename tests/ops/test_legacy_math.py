"""Op types that TensorFlow has retired, so that it cannot record them, against their successors."""

import numpy as np
import pytest

import dfgraph as tf
from dfgraph.core.building import apply_op
from tests.ops.harness import complexes, floats

ROOTS = floats(2, 3, 3, dtype=np.float64) + 4 * np.eye(3)
POSITIVE = ROOTS @ ROOTS.swapaxes(1, 2)
SPECTRA = complexes(2, 3, 4)
RENAMED = {
    "BatchCholesky": [POSITIVE],
    "BatchCholeskyGrad": [ROOTS, POSITIVE],
    "BatchMatrixBandPart": [ROOTS, 1, 0],
    "BatchMatrixDeterminant": [ROOTS],
    "BatchMatrixDiag": [ROOTS],
    "BatchMatrixDiagPart": [ROOTS],
    "BatchMatrixInverse": [ROOTS],
    "BatchMatrixSetDiag": [ROOTS, POSITIVE[:, 0]],
    "BatchMatrixSolve": [ROOTS, POSITIVE],
    "BatchMatrixSolveLs": [ROOTS, POSITIVE, 0.5],
    "BatchMatrixTriangularSolve": [ROOTS, POSITIVE],
    "BatchSelfAdjointEig": [POSITIVE],
    "BatchSelfAdjointEigV2": [POSITIVE],
    "BatchSvd": [ROOTS],
    "BatchFFT": [SPECTRA],
    "BatchFFT2D": [SPECTRA],
    "BatchFFT3D": [SPECTRA],
    "BatchIFFT": [SPECTRA],
    "BatchIFFT2D": [SPECTRA],
    "BatchIFFT3D": [SPECTRA],
}


@pytest.fixture
def run():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session.run


@pytest.mark.parametrize("op_type", RENAMED)
def test_a_batch_op_does_what_its_successor_does(run, op_type):
    old, new = (
        apply_op(each, *RENAMED[op_type]) for each in (op_type, op_type.removeprefix("Batch"))
    )
    assert old.node_def.op == op_type
    np.testing.assert_equal(run(old.outputs), run(new.outputs))


def test_the_first_eigensolver_stacks_values_on_vectors(run):
    stacked, (values, vectors) = run(
        [tf.raw_ops.SelfAdjointEig(input=POSITIVE), tf.self_adjoint_eig(POSITIVE)]
    )
    np.testing.assert_equal(stacked[:, 0], values)
    np.testing.assert_equal(stacked[:, 1:], vectors.swapaxes(1, 2))


def test_the_exponential_op_agrees_with_expm(run):
    old, new = run([tf.raw_ops.MatrixExponential(input=ROOTS), tf.linalg.expm(ROOTS)])
    np.testing.assert_allclose(old, new, rtol=1e-10)


def test_top_k_takes_its_count_as_an_attribute(run):
    values, indices = run(tf.raw_ops.TopK(input=[3, 9, 1, 9], k=3))
    assert (values.tolist(), indices.tolist()) == ([9, 9, 3], [1, 3, 0])


def test_the_first_poisson_op_draws_in_the_type_of_its_rate(run):
    old = tf.raw_ops.RandomPoisson(shape=[9], rate=4.0, seed=1, seed2=2)
    new = tf.raw_ops.RandomPoissonV2(shape=[9], rate=4.0, dtype=tf.float32, seed=1, seed2=2)
    np.testing.assert_array_equal(*run([old, new]), strict=True)


@pytest.mark.parametrize(
    ("op_type", "first"),
    [("SegmentSumV2", 5), ("SegmentProdV2", 6), ("SegmentMaxV2", 3), ("SegmentMinV2", 2)],
)
def test_sorted_segments_may_be_counted_beforehand(op_type, first):
    y = getattr(tf.raw_ops, op_type)(data=[2.0, 3, 7], segment_ids=[0, 0, 1], num_segments=3)
    assert y.shape == [3]
    assert tf.Session().run(y)[:2].tolist() == [first, 7]


@pytest.mark.parametrize("op_type", ["TensorScatterMax", "TensorScatterMin"])
def test_scattering_an_extreme_passes_over_a_nan_among_the_updates(op_type):
    scatter = getattr(tf.raw_ops, op_type)
    y = scatter(tensor=[np.nan, 1.0, 2.0], indices=[[0], [1]], updates=[3.0, np.nan])
    np.testing.assert_array_equal(tf.Session().run(y), [np.nan, 1, 2])
