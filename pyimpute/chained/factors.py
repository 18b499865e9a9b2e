"""The columns that can enter a product, and those that may be codes."""

import numpy as np

from pyimpute._support.arrays import Bools, Singles
from pyimpute.chained.coding import MOST_SHAPES, Layout, nominal_basis
from pyimpute.chained.curves import Curves
from pyimpute.chained.extras import Bends, Codes, Factor
from pyimpute.chained.reach import common_step
from pyimpute.data.table import Table

_MOST_CODES, _ROWS_A_CODE = 120, 3
_KNOT_SHARES, _FEWEST_KNOTS = (0, 0.02, 0.1, 0.27, 0.5, 0.73, 0.9, 0.98, 1), 5
_LONG_TAIL, _ANCHORING_ROWS, _ANCHORING_SHARE = 4.8, 30, 100
_MARGIN, _MARGIN_A_GAP = 0.5, 3.0


def product_factors(table: Table, layout: Layout, features: Singles) -> list[Factor]:
    """A skewed column gives two: its normal score, and its own values."""
    factors = []
    count = len(table.columns)
    weights = [j for j, name in enumerate(layout.names) if j >= count and name.endswith("weights")]
    for source in [*range(count), *weights]:
        coding, name = layout.codings[source], layout.names[source]
        first = layout.places[source].start
        bases, margin = {}, _MARGIN
        if source < count and coding.basis is None:
            # Gaps may have emptied the tails.
            margin += _MARGIN_A_GAP * min(len(table.gap_rows[source]) / len(table.values), 0.5)
        if coding.basis is None:
            tame = coding.curves is None and source not in weights[:-1]
            bases[tame] = np.ones((1, 1))
            if coding.curves is not None:
                bases[True] = np.array([[coding.curves.slopes[0], 1]])
        elif table.columns[source].has_order:
            # A rare answer's score is scaled up only so far, or its few rows would rule a product.
            bases[True] = np.full((1, 1), 1 / np.clip(coding.spread, 0.3, 1))
        elif len(coding.basis) <= MOST_SHAPES:
            bases[True] = np.eye(len(coding.basis)) * np.sqrt(len(coding.basis) + 1)
        for tame, basis in bases.items():
            place = slice(first, first + basis.shape[1])
            seen = basis @ features[place]
            limits = float(seen.min() - margin), float(seen.max() + margin)
            if coding.basis is None and np.abs(seen).max() > _LONG_TAIL:
                limits = _anchored(seen[0], limits, None if margin > _MARGIN else _whole(table))
            factors.append(Factor(name, source, place, basis.astype(np.float32), tame, limits))
    return factors


def _whole(table: Table) -> Bools:
    whole = np.ones(len(table.values), dtype=bool)
    for rows in table.gap_rows:
        whole[rows] = False
    return whole


def _anchored(
    values: Singles, limits: tuple[float, float], whole: Bools | None
) -> tuple[float, float]:
    """Far out in a long tail, a curve would be fitted to the draws that it attracts.

    A complete column attracts none, so its curves are followed as far as the `whole` rows go.
    """
    depth, ordered = min(_ANCHORING_ROWS, len(values) // _ANCHORING_SHARE), np.sort(values)
    low, high = ordered[depth], ordered[-1 - depth]
    if whole is not None:
        low, high = values[whole].min(initial=low), values[whole].max(initial=high)
    return (
        float(low) if ordered[0] < -_LONG_TAIL else limits[0],
        float(high) if ordered[-1] > _LONG_TAIL else limits[1],
    )


def broken_line(layout: Layout, source: int, line: Singles) -> Bends | None:
    """A peak at each inner knot of a continuous column, given its standardised values."""
    knots = np.unique(np.quantile(line.astype(float), _KNOT_SHARES))
    if layout.codings[source].basis is not None or len(knots) < _FEWEST_KNOTS:
        return None
    curves = Curves(knots, np.eye(len(knots))[1:-1], np.zeros(len(knots) - 2))
    return Bends(f"bends in {layout.names[source]}", source, layout.places[source].start, curves)


def code_columns(table: Table, layout: Layout) -> list[Codes]:
    """Continuous columns with few values, at whole steps from one another."""
    found = []
    for source, (column, values) in enumerate(zip(table.columns, table.values.T, strict=True)):
        if column.categorical or len(np.unique(values[: 10 * _MOST_CODES])) > _MOST_CODES + 1:
            continue
        answers, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        most = min(_MOST_CODES, counts.sum() / _ROWS_A_CODE)
        if 2 < len(answers) <= most and common_step(answers):
            line = layout.codings[source].standardise(answers)
            order = line.argsort()
            edges = (line[order][1:] + line[order][:-1]) / 2
            name, feature = f"factor({column.name})", layout.places[source].start
            found.append(Codes(name, source, feature, edges, nominal_basis(counts[order])))
    return found
