"""The multivariate normal model for incomplete data (Schafer 1997, chapters 5 and 6)."""

from pyimpute.gaussian.prior import NormalInverseWishart, Ridge
from pyimpute.norm.model import da, draw_parameters, em, impute, loglik, logpost, mda
from pyimpute.norm.results import Estimate, ParameterDraws

__all__ = [
    "Estimate",
    "NormalInverseWishart",
    "ParameterDraws",
    "Ridge",
    "da",
    "draw_parameters",
    "em",
    "impute",
    "loglik",
    "logpost",
    "mda",
]
