"""A formula's variables on the complete rows, and the model matrix that they expand to."""

import copy
import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.errors import InputError, listed
from pyimpute._support.limits import MAX_COLUMNS, require_storage
from pyimpute.formulas.expression import State
from pyimpute.formulas.formula import Formula, RandomEffects, Term, Variable, term_name
from pyimpute.formulas.variables import Coding, Value, as_numbers, compute, learn, undefined

# Rows are not worth merging when a variable's first values are mostly distinct.
_SAMPLES, _MOST_DISTINCT = (72, 256), 64


class NoCompleteRowError(InputError):
    """The formula is sound, but each row has a gap in one of its columns."""


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The rows that a model can use.

    Attributes:
        rows, index: Their positions and labels in the data.
        response: Its values as the formula gives them; None for new rows.
        values: For each predictor, level codes (rows,) or numbers (columns, rows).
        offset: The sum of the formula's offsets.
        specials: The values of the formula's `specials`; only its strata for new rows.
    """

    formula: Formula
    rows: Ints
    index: pd.Index
    response: pd.Series | None
    codings: Mapping[Variable, Coding]
    values: Mapping[Variable, NDArray]
    offset: Floats
    state: State
    specials: Mapping[Variable, Value] = field(default_factory=dict)

    @functools.cached_property
    def terms(self) -> dict[str, list[str]]:
        """Each term's column names. In an interaction the first variable moves fastest, as in R."""
        terms = {}
        for term, blocks in self._blocks.items():
            names = blocks[0][0]
            for later, _ in blocks[1:]:
                names = [f"{first}:{second}" for second in later for first in names]
            terms[term_name(term)] = names
        return terms

    @functools.cached_property
    def names(self) -> list[str]:
        """The matrix's column names. The intercept is left to the model."""
        return [name for names in self.terms.values() for name in names]

    def matrix(self, rows: Ints | None = None) -> Floats:
        """A new (rows, names) array in Fortran order, for all of this frame's rows or for some."""
        count, width = len(self.rows if rows is None else rows), len(self.names)
        require_storage(count * width, "the model matrix", "Use fewer terms, or merge levels.")
        matrix, at = np.empty((width, count)), 0
        for term, blocks in self._blocks.items():
            product = None
            for variable, (_, table) in zip(term, blocks, strict=True):
                values = self.values[variable]
                block = values if rows is None else values.take(rows, axis=-1)
                block = block if table is None else table.take(block, axis=1)
                if product is not None:
                    block = (block[:, None] * product).reshape(len(block) * len(product), count)
                product = block
            assert product is not None
            matrix[at : at + len(product)] = product
            at += len(product)
        return matrix.T

    def identical_rows(self, *others: NDArray) -> tuple[Ints, Ints] | None:
        """Each row's group and one row from each group, where rows agree on `others` too.

        None if the rows are too varied for merging them to pay.
        """
        parts = []
        for values in (*self.values.values(), *others):
            for part in values.reshape(-1, len(self.rows)):
                distinct = (len(set(part[:size].tolist())) for size in _SAMPLES)
                if part.dtype.kind == "f" and any(count > _MOST_DISTINCT for count in distinct):
                    return None
                parts.append(part)
        key, span = np.zeros(len(self.rows), np.int64), 1
        for part in parts:
            codes = pd.factorize(part)[0] if part.dtype.kind == "f" else part
            count = int(codes.max()) + 1
            if span * count >= 2**62:
                key, span = pd.factorize(key)[0], len(key)
            key *= count
            key += codes
            span *= count
        groups, keys = pd.factorize(key)
        members = np.empty(len(keys), np.int64)
        members[groups] = np.arange(len(groups))
        return groups, members

    def for_new_rows(self, frame: pd.DataFrame, usable: Bools | None = None) -> "ModelFrame":
        """Other data's complete rows under the same levels and transforms, with no response."""
        formula, state = self.formula, copy.deepcopy(self.state)
        variables = [*formula.predictors, *formula.offsets, *formula.strata]
        computed, rows = _complete_rows(variables, frame, usable, state)
        index = frame.index[rows]
        values = {
            each: coding.encode(computed[each], index) for each, coding in self.codings.items()
        }
        offset = _offset(formula, computed, index)
        strata = {each: computed[each] for each in formula.strata}
        return ModelFrame(
            formula, rows, index, None, self.codings, values, offset, self.state, strata
        )

    def groups(self, variables: Iterable[Variable]) -> Ints:
        """Codes from 0 for the combinations of those specials, such as the formula's `strata`."""
        codes = np.zeros(len(self.rows), np.int64)
        for variable in variables:
            codes = pd.factorize(codes * len(codes) + pd.factorize(self.specials[variable])[0])[0]
        return codes

    def varying(self, part: RandomEffects) -> "ModelFrame":
        """The same rows under the terms of one random effect."""
        formula = Formula(self.formula.text, self.formula.response, part.terms, (), part.intercept)
        codings, values = _learned(formula, self.specials, self.index)
        return replace(self, formula=formula, codings=codings, values=values)

    def events(self) -> Bools:
        """Which rows of `Surv()` end in the event: TRUE, 1 of 0 and 1, or as in R 2 of 1 and 2."""
        assert self.formula.event is not None
        name, values = self.formula.event.name, self.specials[self.formula.event]
        found = set(pd.unique(np.ravel(values)))
        if not (found <= {0, 1} or found <= {1, 2}):
            shown = sorted(found, key=str)
            raise InputError(
                f"The event {name} holds {listed(shown, 5)}, and must be 0 or 1. Say which value "
                f"is the event, as in Surv(time, {name} == {listed(shown[-1:])})."
            )
        return np.asarray(values == (2 if 2 in found else 1), dtype=bool)

    @functools.cached_property
    def _blocks(self) -> dict[Term, list[tuple[list[str], Floats | None]]]:
        """R's rule: a factor loses a column if an earlier term holds the rest of its term."""
        spans_constant, terms = self.formula.intercept, self.formula.terms
        blocks, width = {}, 0
        for place, term in enumerate(terms):
            parts, size = [], 1
            for variable in term:
                coding = self.codings[variable]
                reduced = len(term) == 1 or any(
                    map((set(term) - {variable}).issubset, terms[:place])
                )
                if coding.levels is not None and not spans_constant:
                    # With no intercept, the first factor keeps all its levels.
                    reduced, spans_constant = False, True
                parts.append(coding.columns(reduced))
                size *= len(parts[-1][0])
            blocks[term], width = parts, width + size
        if width > MAX_COLUMNS:
            raise InputError(
                f"The formula gives {width:,} columns, past the limit of {MAX_COLUMNS:,}. Use "
                "fewer interactions, or merge levels."
            )
        return blocks


def model_frame(formula: Formula, frame: pd.DataFrame, usable: Bools | None = None) -> ModelFrame:
    """As in R, compute the variables on every row, then keep the `usable` rows where none is NA."""
    state: State = {}
    variables = [*formula.variables, *formula.removed]
    computed, rows = _complete_rows(variables, frame, usable, state)
    if not len(rows):
        raise _no_complete_row(variables, frame)
    index = frame.index.view() if len(rows) == len(frame) else frame.index[rows]
    response = computed[formula.response]
    if not isinstance(response, pd.Series):
        raise InputError(f"The response {formula.response.name} must be a single column.")
    codings, values = _learned(formula, computed, index)
    offset = _offset(formula, computed, index)
    specials = {variable: computed[variable] for variable in formula.specials}
    return ModelFrame(formula, rows, index, response, codings, values, offset, state, specials)


def labelled(values: Floats, names: Sequence[str]) -> pd.Series:
    """A fit's numbers under its terms' names."""
    return pd.Series(values, _index(*names).view(), copy=False)


@functools.lru_cache(maxsize=64)
def _index(*names: str) -> pd.Index:
    """Every imputation has the same terms, and an index of text costs a small fit much time."""
    return pd.Index(names)


def _learned(
    formula: Formula, computed: Mapping[Variable, Value], index: pd.Index
) -> tuple[dict[Variable, Coding], dict[Variable, NDArray]]:
    codings, values = {}, {}
    for variable in formula.predictors:
        codings[variable], values[variable] = learn(variable.name, computed[variable], index)
    return codings, values


def _no_complete_row(variables: Iterable[Variable], frame: pd.DataFrame) -> NoCompleteRowError:
    names = dict.fromkeys(name for variable in variables for name in variable.columns)
    emptiest = min(names, key=lambda name: frame[name].count())
    return NoCompleteRowError(
        f"No row is complete on {listed(names)}; {emptiest!r} has the most gaps. Leave it "
        "out of the formula, or impute first."
    )


def _complete_rows(
    variables: Sequence[Variable], frame: pd.DataFrame, usable: Bools | None, state: State
) -> tuple[dict[Variable, Value], Ints]:
    held = frame.columns
    if absent := [name for variable in variables for name in variable.columns if name not in held]:
        raise InputError(
            f"The formula needs {listed(dict.fromkeys(absent))}, which these rows lack."
        )
    lacking = np.zeros(len(frame), bool) if usable is None else ~usable
    values, faults = {}, {}
    for variable in variables:
        values[variable], gaps = compute(variable, frame, state)
        if variable.code is not None:
            faults[variable] = undefined(variable, frame, gaps)
            gaps = gaps & ~faults[variable]
        lacking |= gaps
    complete = ~lacking
    for variable, fault in faults.items():
        if (fault := fault & complete).any():
            at = fault.argmax()
            there = ", ".join(f"{n} is {listed([frame[n].iloc[at]])}" for n in variable.columns)
            raise InputError(
                f"The formula's {variable.name} is undefined in row {frame.index[at]}. There, "
                f"{there}. Change the transform, or drop such rows."
            )
    rows = complete.nonzero()[0]
    if len(rows) < len(frame):
        values = {variable: value.take(rows, axis=0) for variable, value in values.items()}
    return values, rows


def _offset(formula: Formula, computed: Mapping[Variable, Value], index: pd.Index) -> Floats:
    total = np.zeros(len(index))
    for variable in formula.offsets:
        columns = as_numbers(variable.name, computed[variable], index)
        if len(columns) > 1:
            raise InputError(f"The formula's {variable.name} must be a single column.")
        total += columns[0]
    return total
