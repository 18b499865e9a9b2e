import numpy as np

from pyimpute._support.exponential import exponential


def test_the_exponential_has_the_digits_that_it_claims():
    for reach, error in ((500, 1e-12), (700, 1e-9)):
        x = np.linspace(-reach, reach, 2001)
        np.testing.assert_allclose([exponential(each) for each in x], np.exp(x), rtol=error)
    assert [exponential(x) for x in (-np.inf, -701.0, 701.0, np.inf)] == [0, 0, np.inf, np.inf]
