"""EM's rate of convergence, and the chain length that follows from it, for either engine."""

from collections.abc import Callable

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import option, warn
from pyimpute.sampling.mixing import steps_for_rate

# The EM that only starts the chains.
START_TOL = 1e-4
START_MAX_ITER = 1_000
# The EM on each bootstrap sample.
BOOTSTRAP_MAX_ITER = 5_000
# When this many resamples in a row fail, the few that pass are no sample of the uncertainty.
MOST_REDRAWS = 50

_REMEMBERED = 1e-3
_FEWEST_STEPS = 10
_NUDGE = 1e-6
_LANCZOS_STEPS = range(5, 40)


def settled(precisions: Floats, next_precisions: Floats, tol: float) -> bool:
    """False while residual variances keep falling: EM takes tiny steps towards a singularity."""
    return bool((next_precisions / precisions).max() - 1 <= max(tol, 1e-3))


def worst_rate(steps: Callable[[Floats], Floats], theta: Floats, *, at_once: bool = False) -> float:
    """The largest eigenvalue of the EM map at its fixed point (Fraley 1999).

    `theta` is the mean above the covariance, and `steps` maps a stack of them. The map's Jacobian
    is symmetric in the metric of the complete-data information, so Lanczos' method finds the
    eigenvalue in a few steps. `at_once` takes the whole Jacobian first, where calls are dear.
    """
    root = np.linalg.cholesky(theta[1:])
    inverse = np.linalg.inv(root)

    def nudged(vectors: Floats) -> Floats:
        nudges = vectors @ root.T
        nudges[:, 1:] = root @ nudges[:, 1:] * 2**0.5
        return steps(theta + _NUDGE * nudges)

    # The first is no nudge at all.
    basis = np.eye(1 + theta.size * at_once, theta.size, -1).reshape(-1, *theta.shape)
    basis[:, 1:] = (basis[:, 1:] + basis[:, 1:].mT) / 2
    centre, images = np.split(nudged(basis), [1])

    def jacobian(vector: Floats) -> Floats:
        if at_once:
            change = np.tensordot(vector.ravel(), images - centre, 1)
        else:
            change = (nudged(vector[None]) - centre)[0]
        change = change @ inverse.T / _NUDGE
        change[1:] = inverse @ change[1:] / 2**0.5
        return change

    # Any fixed direction will do, if no symmetry of the data can hide an eigenvector from it.
    vector = np.random.default_rng(0).standard_normal(theta.shape)
    vector[1:] = vector[1:] + vector[1:].T
    vector /= np.linalg.norm(vector)
    previous, length, rate = np.zeros(theta.shape), 0.0, 0.0
    tridiagonal = np.zeros((_LANCZOS_STEPS.stop + 1,) * 2)
    for taken in range(_LANCZOS_STEPS.stop):
        image = jacobian(vector) - length * previous
        tridiagonal[taken, taken] = np.vdot(image, vector)
        image -= tridiagonal[taken, taken] * vector
        tridiagonal[taken + 1, taken] = length = float(np.linalg.norm(image))
        values, vectors = np.linalg.eigh(tridiagonal[: taken + 1, : taken + 1])
        rate, error_bound = values[-1], length * abs(vectors[-1, -1])
        if length < 1e-4 or (taken in _LANCZOS_STEPS and error_bound < 0.02 * abs(1 - rate)):
            break
        previous, vector = vector, image / length
    return float(min(max(rate, 0.0), 1.0))


def chain_length(rate: float, asked: int | None = None) -> tuple[int, bool]:
    """The steps to take, and whether at most a thousandth of the start is then remembered."""
    steps, enough = steps_for_rate(rate, asked, _REMEMBERED, _FEWEST_STEPS)
    if not enough:
        message = (
            f"EM converges at rate {rate:.4f}, so after {option('steps', asked)} the chains still "
            f"remember {rate**steps:.1%} of their start. Raise {option('steps')}, or leave it out."
            if asked
            else "The data say almost nothing about some parameter (its fraction of missing "
            f"information is {rate:.4f}), so the chains were cut short at {steps:,} steps. Use a "
            f"stronger ridge prior, drop the columns with most gaps, or set {option('steps')}."
        )
        warn(message)
    return steps, enough


def warn_unfinished(where: str) -> None:
    warn(
        f"EM had not converged after {BOOTSTRAP_MAX_ITER:,} iterations {where}. Use a ridge "
        "prior, or drop the columns with most gaps."
    )
