"""A survey's design as every imputation model reads it."""

from typing import NamedTuple

from pyimpute._support.arrays import Floats, Ints
from pyimpute.survey.design import DesignArrays


class DesignPredictors(NamedTuple):
    """The parts that vary between rows: named functions of the weights, and codes from 0."""

    weights: dict[str, Floats]
    strata: Ints | None = None
    clusters: Ints | None = None


def design_predictors(design: DesignArrays | None) -> DesignPredictors:
    design = design or DesignArrays()
    groupings = design.strata, design.clusters
    strata, clusters = (codes if codes is not None and codes.any() else None for codes in groupings)
    return DesignPredictors(design.weight_predictors, strata, clusters)
