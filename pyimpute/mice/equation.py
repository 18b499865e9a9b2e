"""A model's visit: which rows and predictors it sees, and its draws."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import FitError, InputError, col, cols, option
from pyimpute.conditionals import Block, Conditional, JointConditional, Rows
from pyimpute.conditionals.conditional import Moments
from pyimpute.mice import kernels
from pyimpute.mice.models import as_modelled
from pyimpute.mice.problem import MiceProblem
from pyimpute.mice.sheet import Sheet
from pyimpute.mice.terms import Predictors, Terms

Log = Callable[[str], None]

# Loadings that differ by less are a tie, which goes to the first predictor on any machine.
_TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Split:
    """The rows to `fit` on, and all the `others`, of which the `rest` have every predictor.

    `fill` are the rows to impute that have every predictor, and `fillable` says which those are.
    """

    fit: Ints
    others: Ints
    rest: Ints
    y: Floats
    fill: Ints
    fillable: Bools | None


class Equation:
    """One column's model. The chains share it, so it keeps nothing of theirs."""

    def __init__(
        self, problem: MiceProblem, sheet: Sheet, place: int, column: int, model: Conditional
    ) -> None:
        self._table = table = problem.table
        self.column, self._model, self._eps = column, model, problem.eps
        self._target = as_modelled(table, column, model)
        self._predictors = Predictors(problem, sheet, place, (column,))
        self._watched = np.array([0, *self._predictors.terms.used, sheet.score(column)])
        self._teaches = ~np.isnan(table.values[:, column]) & ~problem.holdout
        self._whole = self._split(np.ones(len(table.values), dtype=bool))

    def draw(
        self, sheet: Sheet, rng: np.random.Generator, memory: dict[str, Any], log: Log
    ) -> Floats:
        """A value for each cell to impute; NaN where a predictor is blank."""
        features, terms, complete = self._predictors.current(sheet)
        split, model = self._whole if complete is None else self._split(complete), self._model
        if not len(split.fill):
            return np.full(len(self._whole.fill), np.nan)
        if not len(split.fit):
            raise FitError(
                f"No row can teach the model of column {col(self._target.name)}: each lacks it or "
                f"a predictor, or is held out. Check {option('predictors')}."
            )
        if len(split.fit) <= len(terms.used) + 1:
            log(f"only {len(split.fit)} observed cases for {len(terms.used)} predictors")
        moments = None
        if self._eps and len(terms.used) and model.uses_predictors:
            terms, moments = self._independent(sheet, features, terms, split, log)
        clusters = self._predictors.clusters(sheet)

        def rows(which: Ints, y: Floats | None = None, rest: Rows | None = None) -> Rows:
            x = kernels.gather(features, which, terms.used)
            own = None if clusters is None else clusters[which]
            about = terms.roles, terms.labels, which
            known = Moments(x, *moments) if moments and y is not None else None
            return Rows(self._target, x, terms.sources, y, own, *about, rest, memory, known)

        wanted = rows(split.fill)
        rest = wanted if split.rest is split.fill else rows(split.rest)
        parameters = model.draw_parameters(model.fit(rows(split.fit, split.y, rest)), rng)
        draws = np.asarray(model.draw_values(parameters, wanted, rng), dtype=float)
        if split.fillable is None or draws.shape != split.fill.shape:
            return draws
        padded = np.full(len(split.fillable), np.nan)
        padded[split.fillable] = draws
        return padded

    def _split(self, complete: Bools) -> Split:
        teaches, wanted = self._teaches & complete, self._table.gap_rows[self.column]
        fit, fillable = np.flatnonzero(teaches), complete[wanted]
        fill, rest = wanted[fillable], np.flatnonzero(complete & ~teaches)
        y = self._table.values[fit, self.column]
        rest = fill if np.array_equal(rest, fill) else rest
        return Split(
            fit, np.flatnonzero(~teaches), rest, y, fill, None if fillable.all() else fillable
        )

    def _independent(
        self, sheet: Sheet, features: Floats, terms: Terms, split: Split, log: Log
    ) -> tuple[Terms, tuple[Any, ...] | None]:
        """Without the predictors that are constant, repeat the target or depend on others.

        Their moments are a by-product, which spares a linear model its pass over the rows.
        """
        watched = self._watched
        if features is not sheet.features:
            z = np.column_stack([split.y, features[split.fit], split.y])
            z -= z.mean(axis=0)
            z[:, 0] = 1
            products = z.T @ z
            scale = products.diagonal().copy()
        else:
            # Whichever rows are fewer are multiplied out, so a visit costs its gaps and not n.
            direct = len(split.fit) < len(split.others)
            rows = split.fit if direct else split.others
            z = kernels.gather_centred(features, sheet.centre, rows, watched)
            products = z.T.dot(z)
            scale = kernels.of_fitted_rows(sheet.products, watched, products, not direct)
        keep, correlations, clear = kernels.usable(products, scale, self._eps)
        if not clear:
            keep[keep] = _full_rank(correlations, self._eps)
        if len(correlations) < len(keep) or not (clear or keep.all()):
            log(", ".join(terms.only(~keep).labels))
            kept = np.flatnonzero(np.r_[True, keep, True])
            terms, products, scale = terms.only(keep), products[np.ix_(kept, kept)], scale[kept]
        if features is not sheet.features:
            return terms, None
        found = kernels.moments(products, scale, sheet.centre, terms.used, watched[-1])
        return terms, (*found[1:3], split.y, *found[3:]) if found[0] else None


class JointEquation:
    """A block's joint model. As in mice, it drops no predictor and holds out no row."""

    def __init__(
        self, problem: MiceProblem, sheet: Sheet, place: int, model: JointConditional
    ) -> None:
        self.columns, self._model = problem.blocks[place].columns, model
        self._predictors = Predictors(problem, sheet, place, self.columns)
        self._table = table = problem.table
        self._y = table.values[:, self.columns]
        for at, j in enumerate(self.columns):
            self._y[table.gap_rows[j], at] = np.nan
        if problem.holdout.any():
            raise InputError(f"The model {model!r} cannot honour {option('holdout')}. Drop one.")

    def draw(
        self, sheet: Sheet, rng: np.random.Generator, memory: dict[str, Any]
    ) -> dict[int, Floats]:
        table = self._table
        columns = tuple(table.columns[j] for j in self.columns)
        features, terms, complete = self._predictors.current(sheet)
        if complete is not None and not complete.all():
            raise FitError(
                f"The joint model of {cols(column.name for column in columns)} needs its "
                f"predictors in every row. Impute them, or take them out of {option('predictors')}."
            )
        x, clusters = features[:, terms.used], self._predictors.clusters(sheet)
        block = Block(columns, self._y.copy(), x, clusters, terms.roles, memory)
        filled = self._model.draw_block(block, rng)
        return {j: filled[table.gap_rows[j], at] for at, j in enumerate(self.columns)}


def _full_rank(correlations: Floats, eps: float) -> Bools:
    """Drop the predictor that weighs most in the flattest direction, until none is flat."""
    keep = np.ones(len(correlations), dtype=bool)
    while keep.sum() > 1:
        values, vectors = np.linalg.eigh(correlations[keep][:, keep])
        if values[0] >= eps * values[-1]:
            break
        loadings = np.abs(vectors[:, 0])
        keep[np.flatnonzero(keep)[(loadings > loadings.max() - _TIE).argmax()]] = False
    return keep
