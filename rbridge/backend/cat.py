"""The multinomial model, computed by R's cat. Tables have the shape of `CellModel.prior`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import FitError, InputError
from pyimpute.cat.model import CellModel, Counts, Mode, margin_totals, require_cells
from pyimpute.sampling.job import ChainRun, Run
from rbridge import session

# dabipf rejects a margin cell made wholly of structural zeros. With this prior and start, such
# cells keep about 1e-20 of the probability instead, and are set to zero afterwards.
_VANISHING_PRIOR, _VANISHING_START = 1e-10, 1e-30


def em(counts: Counts, model: CellModel, start: Floats, tol: float, max_iter: int) -> Mode:
    """The posterior mode, by em.cat, ecm.cat or ipf."""
    view = _View(model)
    fit = session.call(
        "cat_em",
        problem=view.problem(counts),
        start=view.spread(start, 0.0),
        rows=counts.total,
        tol=tol,
        max_iter=max_iter,
    )
    scalars = (fit[name].item() for name in ("loglik", "iterations", "converged", "rate"))
    loglik, iterations, converged, rate = scalars
    return Mode(view.gather(fit["theta"]), loglik, int(iterations), converged, rate)


def logpost(counts: Counts, model: CellModel, theta: Floats) -> float:
    """The log-likelihood plus the log prior density, by logpost.cat."""
    return session.call("cat_logpost", problem=_View(model).problem(counts), theta=theta).item()


def da(counts: Counts, model: CellModel, start: Floats, chain: ChainRun) -> Floats:
    """The kept tables of a chain, by da.cat, dabipf, bipf or mda.cat."""
    if chain.monotone and not model.free.any(axis=-1).all():
        raise InputError(
            "R's mda.cat cannot take structural zeros that rule out every level of the last "
            "column. Use cat.da, or the Python engine."
        )
    view = _View(model)
    draws = session.call(
        "cat_da",
        **view.chain(counts, start),
        draws=chain.kept,
        thin=chain.thin,
        monotone=chain.monotone,
        seed=session.r_seed(chain.stream),
    )
    draws = np.where(model.free, np.moveaxis(draws[view.cells], -1, 0), 0.0)
    if chain.monotone and np.isnan(draws).any():
        raise FitError(
            "R's mda.cat gave NaN, since its draws underflow under so weak a prior. Use a larger "
            "prior, cat.da, or the Python engine."
        )
    return draws


def impute(counts: Counts, theta: Floats, stream: np.random.Generator) -> Ints:
    """A flat cell for each incomplete row, one group after another, by imp.cat."""
    incomplete = _r_codes(counts.codes.repeat(counts.counts, axis=0))
    x = session.call("cat_impute", incomplete=incomplete, theta=theta, seed=session.r_seed(stream))
    return _flat_cells(x, theta.shape)


def sample_chains(
    counts: Counts, model: CellModel, start: Floats, steps: int, borrowed: Sequence[Ints], run: Run
) -> tuple[Ints, Floats]:
    """m chains' cells, as `impute` gives them, and (m, steps, later axes) first-level shares."""
    view, later = _View(model), start.ndim - 1
    incomplete = counts.codes.repeat(counts.counts, axis=0)
    chains = session.call(
        "cat_chains",
        **view.chain(counts, start),
        steps=steps,
        incomplete=view.rows(incomplete),
        borrowed=[
            view.rows(np.column_stack(np.unravel_index(each, start.shape))) for each in borrowed
        ],
        seeds=session.r_seeds(run.streams()),
    )
    filled = (np.column_stack([incomplete[:, 0] + 1, each["x"][:, -later:]]) for each in chains)
    cells = np.array([_flat_cells(x, start.shape) for x in filled])
    return cells, np.array([each["shares"][:, -later:] for each in chains])


def sample_monotone(codes: Ints, model: CellModel, run: Run) -> Ints:
    """Exact draws of (m, incomplete rows) flat cells, by da.cat and imp.cat, an axis at a time."""
    shape, seeds = model.prior.shape, session.r_seeds(run.streams())
    completed = session.call(
        "cat_monotone", x=_r_codes(codes), levels=np.array(shape), prior=model.prior, seeds=seeds
    )
    return np.array([_flat_cells(x, shape) for x in completed])


class _View:
    """A model as R needs it. Its margins name columns, so patterns are spread over their own axes.

    `cells` says where each pattern lies among the first axes of R's table.
    """

    def __init__(self, model: CellModel) -> None:
        self.model = model
        # Codes of at least one column come before the later axes, so a matrix is never a vector.
        self.patterns = np.arange(len(model.patterns))[:, None]
        self.shape, self.shift = model.prior.shape, 1
        if model.margins is not None and model.patterns.size:
            self.patterns, self.shape, self.shift = model.patterns, model.levels, 0
            require_cells(self.shape)
        self.cells = tuple(self.patterns.T)

    def spread(self, table: Floats, elsewhere: float) -> Floats:
        spread = np.full(self.shape, elsewhere)
        spread[self.cells] = table
        return spread

    def gather(self, table: Floats) -> Floats:
        return np.ascontiguousarray(table[self.cells])

    def rows(self, codes: Ints) -> Floats:
        return _r_codes(np.column_stack([self.patterns[codes[:, 0]], codes[:, 1:]]))

    def problem(self, counts: Counts) -> dict[str, Any]:
        problem: dict[str, Any] = {
            "levels": np.array(self.shape),
            "prior": self.spread(self.model.prior, np.nan),
        }
        if margins := self.model.margins:
            terms = ([*(column + self.shift + 1 for column in margin), 0] for margin in margins)
            problem["margins"] = np.concatenate(list(terms))[:-1]
            if not len(counts.counts):
                return problem | {"table": self.spread(counts.complete, 0.0)}
        if (counts.complete % 1).any():
            raise InputError("R's cat truncates fractional counts under a saturated model.")
        # Rows that count for nothing make em.cat raise, so only filled cells are sent.
        codes = np.vstack([np.argwhere(counts.complete), counts.codes])
        sizes = np.append(counts.complete[counts.complete > 0], counts.counts)
        return problem | {"x": self.rows(codes), "counts": sizes}

    def chain(self, counts: Counts, start: Floats) -> dict[str, Any]:
        """A problem and a start that R's samplers accept."""
        problem, start = self.problem(counts), self.spread(start, 0.0)
        free = ~np.isnan(problem["prior"])
        # R's EM sets the smallest cells to zero, where a chain cannot start.
        start[free & (start == 0)] = start[start > 0].min()
        vanishing = self._in_empty_margins(free)
        problem["prior"][vanishing], start[vanishing] = _VANISHING_PRIOR, _VANISHING_START
        return {"problem": problem, "start": start}

    def _in_empty_margins(self, free: Bools) -> Bools:
        empty = np.zeros(self.shape, dtype=bool)
        for margin in self.model.margins or ():
            empty |= margin_totals(free, [column + self.shift for column in margin]) == 0
        return empty


def _r_codes(codes: Ints) -> Floats:
    return np.where(codes < 0, np.nan, codes + 1)


def _flat_cells(x: Floats, shape: tuple[int, ...]) -> Ints:
    return np.ravel_multi_index(tuple(x.astype(np.int64).T - 1), shape)
