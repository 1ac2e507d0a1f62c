import pytest

from dfgraph.core import dims


def test_an_axis_counts_from_either_end():
    assert [dims.normalize_axis(axis, 2) for axis in (-2, -1, 0, 1)] == [0, 1, 0, 1]


@pytest.mark.parametrize(("axis", "rank"), [(2, 2), (-3, 2), (0, 0)])
def test_an_axis_does_not_wrap_around(axis, rank):
    with pytest.raises(ValueError, match="out of range"):
        dims.normalize_axis(axis, rank)
