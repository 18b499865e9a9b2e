"""The multinomial model for incomplete categorical data: saturated, or log-linear with `margins`.

These functions keep the default priors of R's cat. `pyimpute.impute(method="cat")` chooses its own.
"""

from pyimpute.cat.estimation import em, ipf, loglik, logpost
from pyimpute.cat.results import Estimate, Posterior
from pyimpute.cat.simulation import bipf, da, impute, mda

__all__ = ["Estimate", "Posterior", "bipf", "da", "em", "impute", "ipf", "loglik", "logpost", "mda"]
