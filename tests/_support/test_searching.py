import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyimpute._support.searching import places_among


@given(size=st.integers(0, 70), count=st.sampled_from([0, 1, 511, 1100]), seed=st.integers(0, 99))
def test_places_are_those_of_searchsorted(size, count, seed):
    rng = np.random.default_rng(seed)
    ordered, values = np.sort(rng.integers(20, size=size)) * 1.0, rng.integers(-1, 21, count) * 1.0
    np.testing.assert_array_equal(places_among(ordered, values), ordered.searchsorted(values))
