"""How far from missing at random the data must be for a conclusion to change."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.display import Part, Printable
from pyimpute._support.engine import NATIVE, Engine
from pyimpute._support.errors import InputError, option, require_choice
from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.analysis.regression import analyze
from pyimpute.analysis.shifting import Shifter, make_shifter
from pyimpute.imputation.result import Imputations

_BISECTIONS = 7


@dataclass(frozen=True, eq=False, repr=False)
class TippingPoint(Printable):
    """A term's conclusion is whether its interval lies above `null`, includes it, or lies below.

    Attributes:
        table: The term's pooled row and its conclusion, at each delta.
        results: The whole pooled analysis at each delta.
        below, above: The negative and positive deltas nearest 0 at which the conclusion changes,
            or None if it holds as far as was tried. `delta` is the nearer.
        shifted: Gives the imputations at any delta.
    """

    term: Hashable
    null: float
    table: pd.DataFrame
    results: Mapping[float, Pooled]
    below: float | None
    above: float | None
    shifted: Shifter

    @property
    def delta(self) -> float | None:
        found = [delta for delta in (self.below, self.above) if delta is not None]
        return min(found, key=abs) if found else None

    def _parts(self) -> Iterator[Part]:
        column, unit = self.shifted.column.name, self.shifted.unit
        yield (
            f"{self.results[0.0].title}\n"
            f"Row {self.term}, as the imputed values of {column} shift by delta ({unit})"
        )
        yield self.table[["estimate", "std_error", "ci_low", "ci_high", "p_value", "conclusion"]]
        changes = " and ".join(f"{at:.3g}" for at in (self.below, self.above) if at is not None)
        start, end = self.table.index[[0, -1]]
        yield (
            f"Under missing at random, the interval is {self.table['conclusion'].loc[0.0]}. That "
            + (f"changes at delta {changes}." if changes else f"holds from {start:g} to {end:g}.")
        )


def tipping_point(
    imps: Imputations,
    column: Hashable,
    analysis: str | Callable[[Imputations], Pooled],
    deltas: Iterable[float] | None = None,
    *,
    term: Hashable | None = None,
    null: float = 0.0,
    where: Any = None,
    seed: int | None = None,
    engine: Engine = NATIVE,
) -> TippingPoint:
    """Repeat an analysis with one column's imputed values shifted. Observed cells never change.

    Args:
        analysis: A formula for `analyze`, or a function from imputations to a pooled result.
        deltas: Amounts to add to a continuous column, or to the log odds of a higher level of an
            ordinal or binary one; 0 is always tried. By default up to 3 SDs or log odds each way.
        term: The row to judge; by default the column's own, or else the first slope.
        null: The value that the term's interval is compared with.
        where: True for the rows to shift, such as one arm of a trial; by default all.
        seed: For the choice of which cells change level; by default the imputations' seed.

    Returns:
        A `table` with a row for each delta; `below` and `above` are where the conclusion turns.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> len(pi.tipping_point(imps, "Q39", "Q39 ~ Q30", deltas=[-1, 1]).table)
    3
    """
    shifted = make_shifter(imps, column, where, seed)
    grid = _grid(deltas, shifted.scale)
    run = (
        partial(analyze, formula=analysis, engine=engine) if isinstance(analysis, str) else analysis
    )
    at_random = run(imps) if callable(run) else None
    if not isinstance(at_random, Pooled):
        raise InputError(
            f"{option('analysis')} is a formula, or a function from imputations to a pooled "
            "result, as in lambda imps: pool(polr(formula, d) for d in imps)."
        )
    terms = list(at_random.table.index)
    if term is None:
        term = column if column in terms else [*at_random.estimates.slopes, *terms][0]
    require_choice("term", term, terms)

    def conclusion(pooled: Pooled) -> str:
        row = pooled.table.loc[term]
        side = "above" if row["ci_low"] > null else "below" if row["ci_high"] < null else "around"
        return f"{side} {null:g}"

    results = {delta: run(shifted(delta)) if delta else at_random for delta in grid}
    table = pd.DataFrame([each.table.loc[term] for each in results.values()], index=grid)
    table = table.rename_axis("delta").assign(conclusion=[*map(conclusion, results.values())])
    conclusions = table["conclusion"]
    below, above = (
        _first_change(outward, lambda delta: conclusion(run(shifted(delta))))
        for outward in (conclusions[table.index <= 0].iloc[::-1], conclusions[table.index >= 0])
    )
    return TippingPoint(term, null, table, results, below, above, shifted)


def _grid(deltas: Iterable[float] | None, scale: float) -> list[float]:
    if deltas is None:
        return (np.arange(-6, 7) * float(f"{scale / 2:.2g}")).round(12).tolist()
    given = list(deltas) if isinstance(deltas, Iterable) else [deltas]
    numbers = pd.to_numeric(pd.Series([0.0, *given]), errors="coerce").to_numpy(dtype=float)
    if not np.isfinite(numbers).all():
        raise InputError(f"deltas must be finite numbers, not {given!r}.")
    return np.unique(numbers).tolist()


def _first_change(outward: pd.Series, conclude: Callable[[float], str]) -> float | None:
    """Bisect the first step away from 0 over which the conclusion changes."""
    changed = (outward != outward.iloc[0]).to_numpy()
    if not changed.any():
        return None
    near, far = outward.index[changed.argmax() - 1], outward.index[changed.argmax()]
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        near, far = (middle, far) if conclude(middle) == outward.iloc[0] else (near, middle)
    return float(far)
