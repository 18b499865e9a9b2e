"""A pooled result as a journal prints it, with its analysis of complete cases beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.errors import FitError, InputError
from pyimpute.analysis.contrasts import term_name
from pyimpute.analysis.descriptives.tables import Crosstab
from pyimpute.analysis.foreign import as_fit
from pyimpute.analysis.margins import Margins
from pyimpute.analysis.pooling.joint_tests import JointTest
from pyimpute.analysis.pooling.pooled import Pooled
from pyimpute.analysis.sensitivity import TippingPoint
from pyimpute.reports.blocks import JournalTable, Row
from pyimpute.reports.terms import TermLabels
from pyimpute.reports.wording import NOTHING, Labels, decimals, number, p_value


@dataclass(frozen=True, eq=False)
class Beside:
    """A result, and the same analysis of complete cases or else `why_not`."""

    pooled: Pooled
    complete: Pooled | None = None
    why_not: str | None = None


def with_complete_cases(pooled: Pooled) -> Beside:
    if pooled.m == 1:
        return Beside(pooled)
    if pooled.call is None:
        return Beside(pooled, None, "it was pooled from separate fits, which cannot be repeated.")
    try:
        same = {"at": pooled.grid} if isinstance(pooled, Margins) else {}
        complete = pooled.call.on_complete_cases(**same)
        # Without one of its levels, a term might be set against another reference.
        if pooled.call.first.model and not pooled.table.index.equals(complete.table.index):
            return Beside(pooled, None, "they lack a level or a term that the model has.")
    except (FitError, InputError) as error:
        return Beside(pooled, None, str(error))
    return Beside(pooled, complete)


def result_table(result: Beside, caption: str, label: Labels) -> JournalTable:
    pooled = result.pooled
    name, table, null = _shown(pooled)
    tested = null is not None
    interval = f"{name} ({100 * pooled.level:g}%\u00a0CI)"
    heads = [interval, *["p-value"] * tested]
    sides = [(pooled, table)]
    if result.complete is not None:
        sides.append((result.complete, _shown(result.complete)[1].reindex(table.index)))
    columns = [(_spanner(each), head) for each, _ in sides for head in heads]
    if pooled.m > 1:
        columns.insert(len(heads), (columns[0][0], "FMI"))

    rows: list[Row] = []
    for term, heading, level in TermLabels(pooled, label).rows(table.index):
        if term is None:
            rows.append((heading, level, ["Reference" * (h == interval) for _, h in columns]))
            continue
        own = table.iloc[term]
        # A model's terms have their own units, while other results' rows share one.
        places = _places(table.iloc[[term]] if pooled.fits or tested else table, name, null)
        cells = [cell for _, side in sides for cell in _cells(side.iloc[term], places, tested)]
        if pooled.m > 1:
            cells.insert(len(heads), number(own["fmi"], 2))
        rows.append((heading, level, cells))
    stub = (
        "Term" if pooled.fits else ", ".join(label(n) for n in table.index.names if n is not None)
    )
    return JournalTable(caption, stub, columns, rows, list(_notes(result)))


def _places(table: pd.DataFrame, name: str, null: float | None) -> int:
    """Enough decimals for two figures of the interval's half-width, or one for a ratio."""
    reach = (table["ci_high"] - table["ci_low"]).median() / 2
    return 1 if name == "Per cent" else decimals(reach, 1, 2) if null == 1 else decimals(reach)


def _shown(pooled: Pooled) -> tuple[str, pd.DataFrame, float | None]:
    """What the estimates are called, their table, and the value that is tested, if any."""
    table, limits = pooled.table, ["estimate", "ci_low", "ci_high"]
    made_by = pooled.call.function.__name__ if pooled.call else ""
    if isinstance(pooled, Margins):
        null = {"margin": None, "ratio": 1}.get(pooled.kind, 0)
        return pooled.kind.capitalize(), table, null
    if made_by in ("shares", "crosstab"):
        return "Per cent", table.assign(**{name: 100 * table[name] for name in limits}), None
    if made_by in ("means", "totals", "quantiles", "predict"):
        return {"means": "Mean", "totals": "Total"}.get(made_by, "Estimate"), table, None
    scale = pooled.estimates.scale or ""
    # Raw numbers pass for log odds, so only a result that is known to come from a model counts.
    if scale.startswith("log ") and pooled.call and pooled.estimates.ancillary is not None:
        table = table.loc[pooled.estimates.slopes or table.index]
        if pooled.estimates.slopes:
            with np.errstate(over="ignore"):
                table = table.assign(**{name: np.exp(table[name]) for name in limits})
            return f"{scale.removeprefix('log ').capitalize()} ratio", table, 1
    return "Coefficient" if pooled.fits else "Estimate", table, 0


def _cells(row: pd.Series, places: int, tested: bool) -> list[str]:
    value, low, high = (number(row[name], places) for name in ("estimate", "ci_low", "ci_high"))
    text = NOTHING if np.isnan(row["estimate"]) else f"{value} ({low} to {high})"
    return [text, *[p_value(row["p_value"])] * tested]


def _spanner(pooled: Pooled) -> str:
    source = "Multiple imputation" if pooled.m > 1 else "Complete cases"
    return f"{source} (n\u00a0=\u00a0{cases_of(pooled):,.0f})" if pooled.samples else source


def cases_of(pooled: Pooled) -> float:
    """The rows that a model was fitted to, averaged over the imputations."""
    fits = zip(pooled.fits, pooled.samples, strict=True)
    parts = (as_fit(fit).parts or [own] for fit, own in fits)
    return sum(len(each.cases.rows) for own in parts for each in own) / pooled.m


def _notes(result: Beside) -> Iterator[str]:
    pooled = result.pooled
    fmi = "; FMI, fraction of missing information" * (pooled.m > 1)
    yield f"CI, confidence interval{fmi}."
    if isinstance(pooled, Crosstab) and len(pooled.tests) == 1:
        f, df, p = _f_test(*pooled.tests.iloc[0][["statistic", "df1", "df2", "p_value"]])
        yield f"Rao and Scott's test of independence: F({df}) = {f}, p {'= ' * (p[0] != '<')}{p}."
    if pooled.fits and (outcome := as_fit(pooled.fits[0]).outcome):
        yield f"The outcome is {outcome}."
    if pooled.model == "polr" and pooled.estimates.scale:
        yield "The odds are those of a higher level."
    yield from pooled.notes
    if result.why_not:
        yield f"Complete cases are not shown: {result.why_not}"
    members = pooled.call.imps.members if pooled.call else None
    if result.complete and members is not None and (members != members[0]).any():
        yield "Complete cases count as in the subpopulation if every imputation puts them there."


def joint_tests_table(tests: Sequence[JointTest]) -> JournalTable:
    rows: list[Row] = []
    for test in tests:
        terms = ", ".join(map(term_name, test.terms)) or f"{test.df1} parameters"
        cells = _f_test(test.statistic, test.df1, test.df2, test.p_value)
        rows.append((terms, "", [test.method, *cells]))
    heads = [("", name) for name in ("Method", "F", "df", "p-value")]
    return JournalTable("Joint tests", "Terms", heads, rows)


def _f_test(statistic: float, df1: float, df2: float, p: float) -> list[str]:
    df = ", ".join(number(each, 1).removesuffix(".0") for each in (df1, df2))
    return [number(statistic, 2), df, p_value(p)]


def tipping_table(result: TippingPoint, label: Labels) -> JournalTable:
    table, column = result.table, label(result.shifted.column.name)
    places = decimals((table["ci_high"] - table["ci_low"]).min() / 2)
    rows = [(f"{delta:g}", "", _cells(row, places, True)) for delta, row in table.iterrows()]
    changes = [f"{at:.3g}" for at in (result.below, result.above) if at is not None]
    tipped = f"The conclusion changes at a shift of {' or '.join(changes)}."
    unshifted = result.results[0.0]
    heads = [("", f"Estimate ({100 * unshifted.level:g}%\u00a0CI)"), ("", "p-value")]
    caption = f"Sensitivity of {term_name(result.term)} to shifts in the imputed values of {column}"
    notes = [f"{unshifted.title}.", tipped if changes else "No shift changes the conclusion."]
    return JournalTable(caption, f"Shift ({result.shifted.unit})", heads, rows, notes)
