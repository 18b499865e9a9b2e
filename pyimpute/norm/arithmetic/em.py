"""EM on condensed rows (Schafer 1997, section 5.3), with SQUAREM (Varadhan and Roland 2008).

`theta` is the mean above the covariance, (p + 1, p).
"""

import sys
from typing import NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute.norm.arithmetic.patterns import Patterns, require_regular
from pyimpute.norm.convergence import settled
from pyimpute.norm.draws import SingularError
from pyimpute.norm.kernels import gaps as normal_gaps
from pyimpute.norm.kernels import parameters as normal_parameters
from pyimpute.norm.kernels.patterns import Condensed
from pyimpute.norm.prior import NormalInverseWishart

# Two deviances closer than this share of their size differ by rounding alone.
_ROUNDING = 1e-12


class Step(NamedTuple):
    """One iteration's result, with its input's deviances and each column's residual precision."""

    theta: Floats
    deviance: float
    prior_deviance: float
    precisions: Floats


class Fit(NamedTuple):
    theta: Floats
    iterations: int
    converged: bool


def invert(theta: Floats, width: int) -> tuple[Floats, Floats]:
    """The regressions and the padded precision; see `kernels.normal_parameters`."""
    regressions, precision = np.zeros(theta.shape[::-1]), np.zeros((width, width))
    require_regular(normal_parameters.invert(theta, regressions, precision))
    return regressions, precision


def cross_products(rows: Floats, p: int) -> Floats:
    """Those of the zero-filled [1, data]."""
    return (rows.T @ rows)[: p + 1, : p + 1].copy()


class Posterior:
    """The observed-data posterior of one sample."""

    def __init__(self, patterns: Patterns, data: Condensed, prior: NormalInverseWishart) -> None:
        self.patterns, self.data, self.prior = patterns, data, prior
        self.rows = float(data.counts.sum())
        self.observed = cross_products(data.rows, patterns.p)
        self.believed = prior.cross_products(patterns.p)
        self.known = self.observed + self.believed
        self.prior_rows = float(prior.df + patterns.p + 2)

    def step(self, theta: Floats) -> Step:
        patterns = self.patterns
        regressions, precision = invert(theta, patterns.width)
        deviance = normal_parameters.deviance(regressions, precision, self.observed, self.rows)
        filled = np.zeros(precision.shape)
        for run in patterns.runs(patterns.count):
            status, deviance = normal_gaps.expect(
                self.data, patterns.gaps, precision, filled, deviance, run
            )
            require_regular(status)
        following = np.empty(theta.shape)
        extra_df = float(self.prior_rows - self.prior.tau)
        normal_parameters.maximise(self.known, filled, extra_df, following)
        prior_deviance = normal_parameters.deviance(
            regressions, precision, self.believed, self.prior_rows
        )
        return Step(following, deviance, prior_deviance, precision.diagonal()[1 : patterns.p + 1])

    def log_densities(self, theta: Floats) -> tuple[float, float]:
        """The log-likelihood with its constant, and the log-prior without."""
        step = self.step(theta)
        values = self.data.counts @ (self.patterns.p - self.patterns.sizes)
        return -float(step.deviance + values * np.log(2 * np.pi)) / 2, -step.prior_deviance / 2

    def maximise(self, theta: Floats, tol: float, max_iter: int) -> Fit:
        """Stop when a plain EM step moves no parameter by more than `tol`."""
        first, iterations, longest = self.step(theta), 1, 4.0
        while iterations < max_iter:
            second = self.step(first.theta)
            iterations += 1
            move, next_move = first.theta - theta, second.theta - first.theta
            if np.abs(next_move).max() <= tol and settled(first.precisions, second.precisions, tol):
                return Fit(second.theta, iterations, True)
            if iterations + 2 > max_iter:
                theta, first = first.theta, second
                continue

            bend = next_move - move
            ratio = np.vdot(move, move) / max(float(np.vdot(bend, bend)), sys.float_info.min)
            length = min(max(float(ratio) ** 0.5, 1.0), longest)
            theta = theta + 2 * length * move + length**2 * bend
            leap = self._step_if_better(theta, second)
            iterations += 1
            if leap is None:
                theta, longest = second.theta, max(length / 4, 1.0)
                first = self.step(theta)
                iterations += 1
            else:
                first, longest = leap, longest * 4 if length == longest else longest
        return Fit(first.theta, iterations, False)

    def _step_if_better(self, theta: Floats, rival: Step) -> Step | None:
        try:
            step = self.step(theta)
        except SingularError:
            return None
        to_beat = rival.deviance + rival.prior_deviance
        slack = _ROUNDING * (abs(to_beat) + self.rows)
        return step if step.deviance + step.prior_deviance <= to_beat + slack else None
