"""Which products and codes a column's regression needs, by quick working models.

Gaps among the predictors are filled from a normal model, but a term is tested only on the rows
where its factors were observed: elsewhere that filling has left it out.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pyimpute._support.arrays import Bools, Floats, Ints, Singles
from pyimpute.chained.coding import OPTIONAL, Layout
from pyimpute.chained.count_fit import count_residuals
from pyimpute.chained.extras import Codes, Extra, Product, View
from pyimpute.chained.factors import code_columns, product_factors
from pyimpute.chained.kernels.features import take_cells
from pyimpute.chained.roots import inverse_root
from pyimpute.chained.working import RIDGE, WorkingFit, filled, forward_squares, logistic_residuals
from pyimpute.data.table import Table

_MOST_CELLS, _SAMPLED_ROWS = 600_000, (5_000, 20_000)
_MOST_ADJUSTED, _MOST_MAINS, _MOST_FACTORS, _ROWS_A_MAIN = 100, 30, 64, 5
_SHORTLIST, _EXTENSIONS, _MOST_ADMITTED, _MOST_FEATURES = 12, 2, 10, 36
_FEWEST_ROWS, _BEFORE_BENT, _MOST_BENT = 30, 6, 3
# What a term's chi-square must reach, beyond twice the log of its rank by main effects.
LEAST_EVIDENCE = 3.0
# A main effect of so many standard errors is taken to be real.
FIRM_MAIN = 2.5
MOST_UNTESTED = 15
# A weight matters to an analysis whether or not it predicts.
_WEIGHT_STRENGTH = 10.0
# A level's scores may vary so many times more than its weight says.
_ODD_SPREAD = 2.0
# Beyond so many, a main effect is adjusted for only if its chi-square is telling.
_FEWEST_MAINS, _TELLING, _ROWS_TO_JUDGE = 10, 3.0, 25


@dataclass(frozen=True, eq=False)
class Needs:
    """What a working model found.

    Attributes:
        evidence: For each term admitted, its chi-square, and that less the price of its rank;
            or 0, if it may come only from which rows were observed.
        likely: The other products, by the size of their main effects.
        strengths: Each source's main effect, in standard errors.
        design: (features, rows) of the model with the terms admitted.
        rows, residuals: The sampled rows that it was fitted to, and what it left of them.
        merged: Several models' findings, if these are those together.
    """

    strengths: Floats
    design: Floats
    rows: Ints
    residuals: Floats
    evidence: dict[Extra, tuple[float, float]] = field(default_factory=dict)
    likely: list[Extra] = field(default_factory=list)
    merged: Sequence["Needs"] = ()


class Screen:
    """`x` is (features, sampled rows), completed, and `values` the table's in those `rows`."""

    def __init__(
        self, table: Table, layout: Layout, features: Singles, rng: np.random.Generator
    ) -> None:
        ordered = [j for j, column in enumerate(table.columns) if column.categorical]
        kept = (layout.roles != OPTIONAL) | ~np.isin(layout.sources, ordered)
        count, most = len(table.values), np.clip(_MOST_CELLS // kept.sum(), *_SAMPLED_ROWS)
        self.rows = np.sort(rng.choice(count, most, False)) if count > most else np.arange(count)
        self.sources, self.values = layout.sources[kept], table.values[self.rows]
        self.seen = np.ones((len(layout.codings), len(self.rows)), dtype=bool)
        self.seen[: len(table.columns)] = ~np.isnan(self.values.T)
        whole = features.take(self.rows, axis=1)
        gaps = ~self.seen if table.wanted is None else table.wanted[self.rows].T
        whole[kept] = self.x = filled(whole[kept], self.sources, gaps, rng)
        self.gram = (self.x @ self.x.T).astype(float)
        self._codes = {
            each: each.levels(whole[each.feature]) for each in code_columns(table, layout)
        }
        self._factors = product_factors(table, layout, features)
        view = View(whole, slice(None), self.rows, self.values.T.__getitem__)
        self._sides = np.vstack([whole[:0], *(factor.at(view) for factor in self._factors)])
        self._owners = np.repeat(
            np.arange(len(self._factors)), [len(factor.basis) for factor in self._factors]
        )
        self._side_sources = np.array([f.source for f in self._factors], int)[self._owners]
        self._sides_seen = self.seen[self._side_sources]
        self._incomplete = ~self._sides_seen.all(axis=1)
        self._tame = np.array([f.tame for f in self._factors], bool)[self._owners]
        self.levels = np.array([len(c.levels) for c in table.columns] + [0] * len(self.seen))
        for j in (j for j, column in enumerate(table.columns) if column.reason == "derived"):
            # A derived flag is typed as a number.
            self.levels[j] = 2 * (len(np.unique(self.values[self.seen[j], j])) == 2)
        self._nominal = [j for j in ordered if not table.columns[j].has_order]
        self._weights = [f.source for f in self._factors if f.source >= len(table.columns)]

    def counted_from(self, column: int, origin: int) -> "Screen":
        """With that column's values less those of another."""
        counted = copy.copy(self)
        counted.values, counted.seen = self.values.copy(), self.seen.copy()
        counted.values[:, column] -= self.values[:, origin]
        counted.seen[column] &= self.seen[origin]
        return counted

    def needs(
        self,
        response: Floats,
        predictors: Bools,
        shares: bool,
        *,
        with_gaps: bool = False,
        counts: bool = False,
    ) -> Needs:
        """`response` is NaN in rows to leave out. One of `shares` is fitted on the logit scale.

        One of `counts` is fitted with a log link.
        `with_gaps` gives up unless a product with an incomplete factor shows some promise.
        """
        rows = np.flatnonzero(~np.isnan(response))
        y = response[rows]
        if len(rows) < _FEWEST_ROWS or not np.ptp(y):
            return Needs(np.zeros(len(predictors)), np.ones((1, len(rows))), rows, 0 * y)
        mains, strengths = self.main_effects(response, predictors)
        x = take_cells(self.x, mains, rows).astype(float)
        roots, residuals = logistic_residuals(x, y) if shares else (np.ones(len(y)), y / y.std())
        if counts:
            roots, residuals = count_residuals(x, y)
        x *= roots
        basis = inverse_root(x @ x.T + 1e-2 * np.eye(len(x))).T @ x
        residuals = residuals - (basis @ residuals) @ basis
        found = Needs(strengths, x, rows, residuals)
        sides, sizes = self._strongest(strengths, predictors)
        seen = self._sides_seen[sides].take(rows, axis=1)
        fit = WorkingFit(basis, roots, residuals, take_cells(self._sides, sides, rows), seen)
        admitted = self._products(found, fit, sides, sizes, with_gaps)
        self._unordered(found, fit, [each for each in self._codes if predictors[each.source]])
        return replace(found, design=np.vstack([basis, *admitted]), residuals=fit.residuals)

    def main_effects(self, response: Floats, predictors: Bools) -> tuple[Ints, Floats]:
        """The constant and the features that matter most, and each source's strength."""
        used, seen = np.flatnonzero(np.append(predictors, True)[self.sources]), ~np.isnan(response)
        y, count = np.where(seen, response, 0), int(np.count_nonzero(seen))
        y -= seen * (y.sum() / count)
        cross = self.x @ (y / ((y @ y / count) ** 0.5 or 1)).astype(np.float32)
        if len(used) > _MOST_ADJUSTED:
            alone = (cross**2 / (self.gram.diagonal() + RIDGE))[used[1:]]
            used = np.append(0, used[1:][np.argsort(-alone, kind="stable")[:_MOST_ADJUSTED]])
        mostly, cross = 2 * count > len(seen), cross[used]
        fewer = take_cells(self.x, used, (seen != mostly).nonzero()[0])
        gram = (fewer @ fewer.T).astype(float)
        gram = self.gram.take(used, axis=0).take(used, axis=1) - gram if mostly else gram
        # This ridge shares an effect among close predictors, which would otherwise hide each other.
        gram.flat[:: len(used) + 1] += (
            RIDGE + max(0.02, (len(used) / len(seen)) ** 2) * gram.diagonal()
        )
        # In a fit of them all, many features for the rows would hide the few that matter.
        crowded = len(used) > max(count / _ROWS_TO_JUDGE, _FEWEST_MAINS)
        entering = forward_squares(gram, cross.astype(float), count) if crowded else 0
        root = inverse_root(gram.T)
        slopes = root @ (cross @ root)
        variance = max(1 - slopes @ cross / count, 1e-6)
        squares = np.maximum(slopes**2 / np.einsum("ij,ij->i", root, root) / variance, entering)
        squares[0] = np.inf
        most = min(_MOST_MAINS, max(_FEWEST_MAINS, int((squares > _TELLING).sum())))
        most = min(most, count // _ROWS_A_MAIN)
        totals = np.bincount(self.sources[used[1:]], squares[1:], len(predictors))
        return used[np.argsort(-squares, kind="stable")[:most]], np.sqrt(totals)

    def _strongest(self, strengths: Floats, predictors: Bools) -> tuple[Ints, Floats]:
        """The sides that may enter products, by the size of their main effects, and those sizes."""
        strengths = strengths + 1
        strengths[self._weights] = strengths[self._weights].clip(_WEIGHT_STRENGTH)
        sizes = strengths[self._side_sources] * np.where(self._tame, 1, 0.7)
        sides = np.flatnonzero(predictors[self._side_sources])
        sides = sides[np.argsort(-sizes[sides], kind="stable")[:_MOST_FACTORS]]
        return sides, sizes[sides]

    def _products(
        self, found: Needs, fit: WorkingFit, sides: Ints, sizes: Floats, with_gaps: bool
    ) -> list[Floats]:
        """Forward selection, in which a product that enters offers its own products too."""
        combines = self._combines[sides][:, sides]
        first, second = np.triu(combines).nonzero()
        order = np.argsort(-sizes[first] * sizes[second], kind="stable")
        first, second, prices = first[order], second[order], 2 * np.log(np.arange(len(order)) + 1)
        a, b = sides[first], sides[second]
        if with_gaps and (incomplete := self._incomplete[sides]).sum() < len(sides) / 2:
            rough = np.zeros(combines.shape)
            rough[incomplete] = fit.rough(incomplete.nonzero()[0])
            if (np.maximum(rough, rough.T)[first, second] < prices + LEAST_EVIDENCE).all():
                return []
        # An ordered column's levels have their own departures from a line.
        untested = (
            self._tame[a] & self._tame[b] & ((a != b) | (self.levels[self._side_sources[a]] == 0))
        )
        likely = [
            self._product(pair) for pair in np.column_stack([a, b])[untested][: 2 * MOST_UNTESTED]
        ]
        rough = fit.rough(np.arange(len(sides)))[first, second] - prices
        listed: dict[tuple[int, ...], float] = {
            (int(first[i]), int(second[i])): prices[i] for i in np.argsort(-rough)[:_SHORTLIST]
        }
        terms = fit.terms(list(listed))
        admitted: list[Floats] = []
        while listed and len(admitted) < _MOST_ADMITTED:
            squares = fit.chi_squares(terms)
            best = int((excess := squares - [*listed.values()]).argmax())
            if excess[best] < LEAST_EVIDENCE:
                break
            key = list(listed)[best]
            real = fit.survives_filling(key, terms[best], squares[best])
            before = found.evidence.get(term := self._product(sides[list(key)]), (0.0, 0.0))
            found.evidence[term] = before[0] + squares[best], before[1] + excess[best] * real
            admitted.append(fit.admit(terms, best))
            if len(key) == 2:
                rough = fit.rough_with(key) * combines[key[0]] * combines[key[1]]
                more: dict[tuple[int, ...], float] = {
                    (*key, int(i)): 2 * np.log(2 * (i + 1))
                    for i in np.argsort(-rough)[:_EXTENSIONS]
                    if rough[i] and self._product(sides[[*key, i]]).size <= _MOST_FEATURES
                }
                listed |= more
                terms = np.vstack([terms, fit.terms(list(more))])
        # A product that is there may well bend, which matters where gaps are uneven.
        bent = [
            Product(tuple(sorted((*term.factors, factor), key=self._factors.index)))
            for term in found.evidence
            if isinstance(term, Product) and len(term.factors) == 2
            for factor in term.factors
            if factor.tame and not self.levels[factor.source]
        ]
        bent = list(dict.fromkeys(bent))
        ranked = dict.fromkeys([*bent[:1], *likely[:_BEFORE_BENT], *bent[:_MOST_BENT], *likely])
        found.likely.extend(term for term in ranked if term not in found.evidence)
        return admitted

    @cached_property
    def _combines(self) -> Bools:
        """Which sides may be multiplied: those of two sources, or one that has a square."""
        sources, widths = self._side_sources, np.bincount(self._owners)[self._owners]
        squares = np.diag((self.levels[sources] != 2) & ~np.isin(sources, self._nominal))
        apart = sources[:, None] != sources
        return (apart | squares) & (np.outer(widths, widths) <= _MOST_FEATURES)

    def product_of(self, *sources: int) -> Product | None:
        """That of the sources' tame factors, if each has one and it is not too large."""
        sides = [np.flatnonzero((self._side_sources == each) & self._tame)[:1] for each in sources]
        term = self._product(np.concatenate(sides))
        return term if len(term.factors) == len(sources) and term.size <= _MOST_FEATURES else None

    def _product(self, sides: Ints) -> Product:
        return Product(tuple(self._factors[i] for i in sorted(self._owners[sides].tolist())))

    def _unordered(self, found: Needs, fit: WorkingFit, candidates: list[Codes]) -> None:
        """An analysis of variance, made one degree of freedom by Wilson and Hilferty's root."""
        for codes in candidates:
            seen = self.seen[codes.source, found.rows]
            levels = self._codes[codes][found.rows[seen]]
            scores = (fit.residuals * fit.roots)[seen]
            weights = np.bincount(levels, fit.roots[seen] ** 2)
            if not 2 < (df := np.count_nonzero(weights)) <= len(levels) / 2:
                continue
            sums = np.bincount(levels, scores) - weights * scores.sum() / weights.sum()
            # A level whose rows are all but certain has too little weight for one odd answer.
            squares = np.bincount(levels, scores**2) / np.mean(fit.residuals[seen] ** 2)
            between = (sums**2 / np.maximum(weights, squares / _ODD_SPREAD).clip(1e-9)).sum()
            within = max(fit.residuals[seen] @ fit.residuals[seen] - between, 1e-9)
            root = np.cbrt(between / (df - 1) / (within / (len(levels) - df)))
            z = (root - 1) / np.sqrt(2 / 9 * (1 / (df - 1) + 1 / (len(levels) - df)))
            if (excess := max(z, 0) ** 2 - 2 * np.log(len(candidates))) > LEAST_EVIDENCE:
                found.evidence[codes] = z**2, excess
