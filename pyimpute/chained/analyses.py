"""The analyses that `formula=` names, and their variables as features."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import InputError, col, option
from pyimpute.chained.extras import View
from pyimpute.chained.logic import Logic
from pyimpute.data.rules import as_operand
from pyimpute.data.table import Table
from pyimpute.formulas import Formula, model_frame, read_formula
from pyimpute.formulas.expression import State
from pyimpute.formulas.formula import Term, Variable
from pyimpute.formulas.frame import NoCompleteRowError
from pyimpute.formulas.vectors import from_column

# Directions with less of their variance left are ones that the main effects already span.
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True, eq=False)
class Analysis:
    """A formula on a table. `fixed` holds its columns that are not modelled, and have no gaps."""

    formula: Formula
    table: Table
    fixed: Mapping[Hashable, Any]

    def positions(self, variables: Iterable[Variable | None]) -> list[int]:
        names = dict.fromkeys(name for each in variables if each for name in each.columns)
        return [self.table.names.index(name) for name in names if name not in self.fixed]

    @property
    def responses(self) -> list[int]:
        return self.positions([self.formula.response, self.formula.event, self.formula.entry])

    @property
    def predictors(self) -> list[int]:
        formula = self.formula
        slopes = [each for part in formula.random for term in part.terms for each in term]
        found = self.positions([*formula.predictors, *formula.offsets, *formula.strata, *slopes])
        return [each for each in found if each not in self.responses]

    def clusters(self) -> Ints | None:
        """The groups of the first random effect."""
        return self.groups(self.formula.random[0].group) if self.formula.random else None

    def groups_are(self, group: Sequence[Variable], clusters: Ints | None) -> bool:
        """Whether those variables part the rows as the clusters do."""
        if clusters is None or not len(clusters) or (groups := self.groups(group)) is None:
            return False
        return len({len(np.unique(x)) for x in (groups, clusters, groups + 1j * clusters)}) == 1

    def groups(self, group: Sequence[Variable]) -> Ints | None:
        """Each row's combination of those, if every row's is known."""
        if any(np.isnan(self.table.values[:, j]).any() for j in self.positions(group)):
            return None
        levels = Reader(self, {}).levels(group, View.of(self.table.values.T.__getitem__, {}))
        return np.unique(levels, axis=1, return_inverse=True)[1].ravel()


def read_analyses(texts: Sequence[str], logic: Logic) -> list[Analysis]:
    """Those whose response varies in these rows."""
    table, frame, analyses = logic.table, logic.frame, []
    unmodelled = [name for name in frame.columns if name not in table.names]
    for text in texts:
        formula = read_formula(text, list(frame.columns), unmodelled)
        with suppress(NoCompleteRowError):
            model_frame(formula, frame)  # A term that cannot be computed is refused here.
        fixed = {}
        for name in {name for each in formula.variables for name in each.columns} - {*table.names}:
            series = frame[name]
            if series.hasnans and series.nunique() > 1:
                raise InputError(
                    f"{option('formula')} needs {col(name)}, which has gaps but is not modelled. "
                    f"Take it out of {option('ignore')}, or give its type."
                )
            fixed[name] = series.ffill().bfill().array[logic.rows]
            if series.dtype.kind not in "iufb":
                fixed[name] = pd.Categorical(fixed[name])
        if (analysis := Analysis(formula, table, fixed)).positions([formula.response]):
            analyses.append(analysis)
    return analyses


@dataclass(frozen=True, eq=False)
class Reader:
    """Evaluates variables. The first call settles their `state`: levels, knots and the like."""

    analysis: Analysis
    state: State

    def block(self, variable: Variable, view: View) -> Floats:
        """(columns, cases): its numbers, or an indicator of each level."""
        data, levels = self._read(variable, view)
        return 1.0 * (data == np.arange(levels)[:, None]) if levels else data

    def term(self, term: Term, view: View) -> Floats:
        product = self.block(term[0], view)
        for variable in term[1:]:
            block = self.block(variable, view)
            product = (product[:, None] * block).reshape(len(product) * len(block), -1)
        return product

    def levels(self, variables: Iterable[Variable], view: View) -> Floats:
        """(variables, cases): numbers, or levels' codes."""
        return np.vstack([self._read(variable, view)[0] for variable in variables])

    def _read(self, variable: Variable, view: View) -> tuple[Floats, int]:
        operands = {str(name): self._operand(name, view) for name in variable.columns}
        if variable.code is None:
            value = from_column(variable.name, *operands.values())
        else:
            value = variable.code.vector(operands, self.state)
        return value.data.T, len(value.levels) * value.labelled

    def _operand(self, name: Hashable, view: View) -> Any:
        table = self.analysis.table
        if name in self.analysis.fixed:
            return self.analysis.fixed[name][view.rows]
        values, column = view.values(at := table.names.index(name)), table.columns[at]
        if (blank := np.isnan(values)).any():
            # A cell that does not apply stands at one answer, and its presence takes up the rest.
            values = np.where(blank, np.nanmax(table.values[:, at]), values)
        if column.kind == "nominal" and column.levels.dtype.kind != "b" and len(column.levels) > 2:
            return pd.Categorical.from_codes(values.astype(np.int64), column.levels)
        return as_operand(values, column)


@dataclass(frozen=True, eq=False)
class _FromFormula:
    name: str
    sources: frozenset[int]
    reader: Reader


@dataclass(frozen=True, eq=False)
class FormulaTerms(_FromFormula):
    """What a formula's `terms` add to the features `mains`, in uncorrelated directions."""

    terms: Sequence[Term]
    mains: Ints
    weights: Floats
    slopes: Floats

    @classmethod
    def learned(cls, analysis: Analysis, view: View, mains: Ints) -> "FormulaTerms":
        formula, reader = analysis.formula, Reader(analysis, {})
        terms = [*formula.terms, *((each,) for each in formula.offsets)]
        x = view.features[mains].astype(float)
        blocks = [reader.term(term, view) for term in terms]
        raw = np.vstack([x[:0], *blocks])
        usable = np.isfinite(raw).all(axis=0)
        raw, x = raw[:, usable], x[:, usable]
        sizes = np.sqrt((raw**2).mean(axis=1, keepdims=True)).clip(1e-300)
        slopes = np.linalg.lstsq(x.T, (raw / sizes).T, rcond=1e-6)[0].T
        left = (raw / sizes - slopes @ x) / np.sqrt(x.shape[1])
        # A term that the main effects span, as most do, need never be computed again.
        owners = np.repeat(np.arange(len(terms)), [len(block) for block in blocks])
        adding = np.bincount(owners, (left**2).sum(axis=1), len(terms)) > _NEGLIGIBLE
        left, sizes, slopes = (each[adding[owners]] for each in (left, sizes, slopes))
        directions, roots, _ = np.linalg.svd(left, full_matrices=False)
        turn = (directions / roots.clip(1e-300))[:, roots**2 > _NEGLIGIBLE].T
        turn *= np.sign(turn @ left[:, :1]) + (turn @ left[:, :1] == 0)
        # A stratum is among the mains, so these features would give it away to its own model.
        named = analysis.positions(each for term in terms for each in term)
        sources = frozenset([*named, *analysis.predictors])
        parts = list(compress(terms, adding)), mains, turn / sizes.T, turn @ slopes
        return cls(formula.text, sources, reader, *parts)

    @property
    def size(self) -> int:
        return len(self.weights)

    def at(self, view: View) -> Floats:
        raw = np.vstack([self.reader.term(term, view) for term in self.terms])
        with np.errstate(invalid="ignore"):
            features = self.weights @ raw - self.slopes @ view.chosen(self.mains)
        return np.where(np.isfinite(features), features, 0)


@dataclass(frozen=True, eq=False)
class Carried(_FromFormula):
    """Features that predict nothing, but tell a likelihood about a row.

    The first is the code of its combination of `grouping`. Then come `terms`, over their `sizes`.
    """

    grouping: Sequence[Variable]
    groups: Floats
    terms: Sequence[Term]
    centres: Floats
    sizes: Floats

    @classmethod
    def learned(
        cls, analysis: Analysis, view: View, grouping: Sequence[Variable], terms: Sequence[Term]
    ) -> "Carried":
        reader = Reader(analysis, {})
        sources = frozenset(analysis.positions([*grouping, *(v for term in terms for v in term)]))
        raw = np.vstack([view.features[:0], *(reader.term(term, view) for term in terms)])
        groups = np.unique(_keys(reader, grouping, view))
        centres, sizes = raw.mean(axis=1, keepdims=True), raw.std(axis=1, keepdims=True)
        return cls("", sources, reader, grouping, groups, terms, centres, sizes + (sizes == 0))

    @property
    def size(self) -> int:
        return 1 + len(self.sizes)

    def at(self, view: View) -> Floats:
        codes = self.groups.searchsorted(_keys(self.reader, self.grouping, view))
        raw = np.vstack([codes[None][:0], *(self.reader.term(term, view) for term in self.terms)])
        scaled = np.nan_to_num((raw - self.centres) / self.sizes)
        return np.vstack([codes.clip(max=len(self.groups) - 1), scaled])


def _keys(reader: Reader, grouping: Sequence[Variable], view: View) -> Floats:
    """A number for each combination, which irrational weights keep apart."""
    if not grouping:
        return np.zeros(view.features[0, view.at].shape)
    levels = reader.levels(grouping, view)
    return sum(np.pi**power * each for power, each in enumerate(levels))
