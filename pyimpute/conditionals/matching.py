"""Methods that copy a donor's value: predictive mean matching (Little 1988), and a hot deck."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute._support.errors import FitError, col, option, require_choice, require_count
from pyimpute.conditionals.conditional import Conditional, Rows
from pyimpute.conditionals.donors import in_order, matched
from pyimpute.conditionals.least_squares import LeastSquares, Line, first_canonical
from pyimpute.conditionals.linear import Linear


class Pool(NamedTuple):
    """Donors' predictions in order, their values, and the line that predicts for recipients."""

    offered: Floats
    values: Floats
    line: Line
    donors: int

    def match(self, x: Floats, rng: np.random.Generator) -> Floats:
        return matched(self.offered, self.values, self.line.at(x), self.donors, rng.random(len(x)))


@dataclass(frozen=True, kw_only=True, repr=False)
class Matching(Linear):
    """Type 1 matches the donors' fitted predictions to the recipients' drawn ones."""

    donors: int = 5
    matchtype: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("donors", self.donors)
        require_choice("matchtype", self.matchtype, (0, 1, 2))

    def fit(self, rows: Rows) -> tuple[LeastSquares, Floats, Floats]:
        return self.regress(rows.x, rows.observed, rows.moments), rows.x, rows.observed

    def pool(self, x: Floats, scores: Floats, values: Floats, rng: np.random.Generator) -> Pool:
        """Donors of `values`, matched on their predicted `scores`."""
        return self.draw_parameters((self.regress(x, scores), x, values), rng)

    def draw_parameters(
        self, fit: tuple[LeastSquares, Floats, Floats], rng: np.random.Generator
    ) -> Pool:
        regression, x, values = fit
        drawn = regression.draw(rng) if self.matchtype else regression.line
        offered = (drawn if self.matchtype == 2 else regression.line).at(x)
        return Pool(*in_order(offered, values, rng), drawn, int(self.donors))

    def draw_values(self, parameters: Pool, rows: Rows, rng: np.random.Generator) -> Floats:
        return parameters.match(rows.x, rng)


@dataclass(frozen=True, kw_only=True, repr=False)
class Pmm(Matching):
    """Levels are scored by their first canonical variate, unless `quantify` is off."""

    name = "pmm"

    exclude: Any = None
    quantify: bool = True
    trim: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("trim", self.trim, 0)

    def fit(self, rows: Rows) -> tuple[LeastSquares, Floats, Floats]:
        if self.exclude is not None or (self.trim > 1 and rows.column.categorical):
            rows = rows.take(self._donors(rows))
        scores = y = rows.observed
        if self.quantify and len(rows.column.levels) > 2:
            dummies = (y[:, None] == np.unique(y)[1:]).astype(float)
            scores = dummies @ first_canonical(dummies, rows.x)
        return self.regress(rows.x, scores, rows.moments), rows.x, y

    def _donors(self, rows: Rows) -> Ints:
        y, column = rows.observed, rows.column
        excluded = [] if self.exclude is None else np.atleast_1d(self.exclude).tolist()
        if column.categorical:
            rare = np.bincount(y.astype(np.int64), minlength=len(column.levels)) < self.trim
            excluded = np.flatnonzero(rare | column.levels.isin(excluded)).tolist()
        kept = np.flatnonzero(~np.isin(y, excluded))
        if not len(kept):
            raise FitError(
                f"Column {col(column.name)} has no donor left. Shorten {option('exclude')}, or "
                f"lower {option('trim')}."
            )
        return kept


@dataclass(frozen=True, repr=False)
class Sample(Conditional):
    name = "sample"
    caveat = (
        "is improper, and is there for comparison: it ignores the other columns, so it weakens "
        "every association."
    )
    uses_predictors = False

    def fit(self, rows: Rows) -> Floats:
        return rows.observed

    def draw_values(self, parameters: Floats, rows: Rows, rng: np.random.Generator) -> Floats:
        return parameters[rng.integers(len(parameters), size=len(rows.x))]
