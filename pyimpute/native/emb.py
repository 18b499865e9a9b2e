"""Bootstrap and EM (Honaker and King 2010) on a standardised matrix."""

from pyimpute.arrays import Floats
from pyimpute.imputation.job import Run
from pyimpute.normal_draws import CellPriors, Constraints, NormalDraws, Parameters


def imputations(
    y: Floats,
    ridge: float,
    run: Run,
    bootstrap: bool = True,
    tol: float = 1e-4,
    constraints: Constraints | None = None,
    cell_priors: CellPriors | None = None,
) -> NormalDraws:
    """Draw each imputation from the estimate on its own resample. Raises SingularError.

    `ridge` is Amelia's empri, in rows; 0 is maximum likelihood.
    """
    raise NotImplementedError


def em_path(
    y: Floats,
    start: Parameters,
    ridge: float = 0.0,
    tol: float = 1e-4,
    cell_priors: CellPriors | None = None,
) -> Parameters:
    """Plain EM's means (iterations + 1, p) and covariances (iterations + 1, p, p), start first."""
    raise NotImplementedError
