"""What an engine computes for the multinomial model. `native` documents each function."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.engine import Seam
from pyimpute.cat.model import CellModel, Counts, Mode
from pyimpute.sampling.job import ChainRun, Run


class CatArithmetic(Protocol):
    def em(
        self, counts: Counts, model: CellModel, start: Floats, tol: float, max_iter: int
    ) -> Mode: ...
    def logpost(self, counts: Counts, model: CellModel, theta: Floats) -> float: ...
    def da(self, counts: Counts, model: CellModel, start: Floats, chain: ChainRun) -> Floats: ...
    def impute(self, counts: Counts, theta: Floats, stream: np.random.Generator) -> Ints: ...
    def sample_chains(
        self,
        counts: Counts,
        model: CellModel,
        start: Floats,
        steps: int,
        borrowed: Sequence[Ints],
        run: Run,
    ) -> tuple[Ints, Floats]: ...
    def sample_monotone(self, codes: Ints, model: CellModel, run: Run) -> Ints: ...


def _native() -> CatArithmetic:
    from pyimpute.cat import native

    return native


CAT = Seam("cat", _native)
