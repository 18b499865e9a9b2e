"""What an engine computes for the normal model. `native` documents each function."""

from typing import Protocol

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import Seam
from pyimpute.norm.draws import Mode, NormalDraws, NormProblem, Parameters
from pyimpute.norm.prior import NormalInverseWishart
from pyimpute.sampling.job import ChainRun, Run


class NormArithmetic(Protocol):
    def em(
        self, problem: NormProblem, start: Parameters | None, tol: float, max_iter: int
    ) -> Mode: ...
    def rate(self, problem: NormProblem, mode: Parameters) -> float: ...
    def log_densities(self, problem: NormProblem, at: Parameters) -> tuple[float, float]: ...
    def da(self, problem: NormProblem, start: Parameters | None, chain: ChainRun) -> Parameters: ...
    def impute(self, y: Floats, at: Parameters, stream: np.random.Generator) -> Floats: ...
    def draw_parameters(
        self, prior: NormalInverseWishart, columns: int, size: int, stream: np.random.Generator
    ) -> Parameters: ...
    def imputations(self, problem: NormProblem, run: Run, steps: int | None) -> NormalDraws: ...


def _native() -> NormArithmetic:
    from pyimpute.norm import native

    return native


NORM = Seam("norm", _native)
