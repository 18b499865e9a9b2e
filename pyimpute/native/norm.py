"""The multivariate normal model on a standardised matrix; see `pyimpute.normal_draws`."""

from pyimpute.arrays import Floats
from pyimpute.imputation.job import Run
from pyimpute.normal_draws import Constraints, NormalDraws
from pyimpute.normal_prior import NormalInverseWishart


def imputations(
    y: Floats,
    prior: NormalInverseWishart,
    run: Run,
    steps: int | None = None,
    constraints: Constraints | None = None,
) -> NormalDraws:
    """One chain for each imputation, from the posterior mode; monotone data need none.

    `prior` is on y's scale: NONINFORMATIVE, or `Ridge(df).standardised()`. By default `steps`
    follows EM's rate of convergence. Raises SingularError.
    """
    raise NotImplementedError
