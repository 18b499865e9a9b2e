"""A follow-up's response rate is drawn from its posterior, however many rows there are."""

import numpy as np
import pytest
from scipy import special, stats

from pyimpute.chained.gates import _drawn_log_odds


@pytest.mark.parametrize(("spoke", "silent"), [(7, 3), (900, 100), (900_000, 100_000), (50_000, 9)])
def test_a_response_rate_has_its_beta_posterior(spoke, silent):
    def log_likelihood(log_odds):
        return spoke * special.log_expit(log_odds) + silent * special.log_expit(-log_odds)

    rng, exact = np.random.default_rng(1), stats.beta(spoke + 1, silent + 1)
    rates = special.expit([_drawn_log_odds(log_likelihood, rng) for _ in range(2000)])
    assert rates.mean() == pytest.approx(exact.mean(), abs=0.1 * exact.std())
    assert rates.std() == pytest.approx(exact.std(), rel=0.07)
