"""The table that finds a value's bucket, against a plain search."""

import numpy as np
import pytest

from dfgraph_writer.histograms import _tensorflow_limits, histogram


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_and_beside_every_limit_fall_in_the_right_bucket(dtype):
    limits = _tensorflow_limits()
    inner = limits[1:-1].astype(dtype)
    values = np.r_[inner, np.nextafter(inner, -np.inf), np.nextafter(inner, np.inf), -0.0]
    expected = np.bincount(limits.searchsorted(values, "right"), minlength=len(limits))
    assert values.dtype == dtype
    found = histogram(values)
    assert (found.bucket_limit, found.bucket) == (limits.tolist(), expected.tolist())
