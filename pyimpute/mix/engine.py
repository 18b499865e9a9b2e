"""What an engine computes for the general location model. `native` documents each function."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.engine import Seam
from pyimpute.mix.kernels.theta import Theta
from pyimpute.mix.model import Chains, MixModel, Sample
from pyimpute.sampling.job import ChainRun, Run


class MixArithmetic(Protocol):
    def maximiser(self, sample: Sample, model: MixModel) -> Callable[[Theta, int], Theta]: ...
    def loglik(self, sample: Sample, model: MixModel, theta: Theta) -> float: ...
    def da(self, sample: Sample, model: MixModel, start: Theta, chain: ChainRun) -> Theta: ...
    def impute(
        self, sample: Sample, model: MixModel, theta: Theta, stream: np.random.Generator
    ) -> tuple[Ints, Floats]: ...
    def sample_chains(
        self, sample: Sample, model: MixModel, start: Theta, steps: int, run: Run
    ) -> Chains: ...


def _native() -> MixArithmetic:
    from pyimpute.mix import native

    return native


MIX = Seam("mix", _native)
