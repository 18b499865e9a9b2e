"""What an engine computes for EM with a bootstrap. `native` documents each function."""

from typing import NamedTuple, Protocol

from pyimpute._support.arrays import Floats
from pyimpute._support.engine import Seam
from pyimpute.norm.draws import CellPriors, Constraints, NormalDraws, Parameters
from pyimpute.sampling.job import Run


class EmbProblem(NamedTuple):
    """`y` is as in `norm.draws`. `ridge` is Amelia's empri, in rows; 0 is maximum likelihood."""

    y: Floats
    ridge: float = 0.0
    tol: float = 1e-4
    cell_priors: CellPriors | None = None
    constraints: Constraints | None = None
    bootstrap: bool = True


class EmbArithmetic(Protocol):
    def imputations(self, problem: EmbProblem, run: Run) -> NormalDraws: ...
    def em_path(self, problem: EmbProblem, start: Parameters) -> Parameters: ...


def _native() -> EmbArithmetic:
    from pyimpute.emb import native

    return native


EMB = Seam("emb", _native)
