"""Whether the port imputes as R does: both draw more imputations, until that can be decided.

Both sets go through the port's own analyses, which the exact checks have shown to be R's.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import PyimputeError, option
from pyimpute.imputation.result import Imputations
from validation.agreement.case import Margin, Measure, mean_of, measure
from validation.agreement.verdict import Check, judge
from validation.migration.calls.fits import estimates_of
from validation.migration.port import Port, Source, check_name, checked, with_cells
from validation.migration.program import Values
from validation.migration.rscript import Session

# A quarter of a standard error takes a 95% interval's coverage to 94.3%.
ESTIMATES, ERRORS = Margin(1e-10, units=0.25), Margin(1e-10, units=0.1)
_FIRST_DRAWS = 60
# Python's draws are the cheaper.
_PYTHON_TIMES = 2
# Stopping early takes an interval this much wider, 98% for 90%, to pay for the repeated looks.
_EARLY = 1.42


@dataclass
class Draws:
    """One side's (imputations, terms) estimates and variances of one subject, a batch at a time."""

    batches: list[tuple[Floats, Floats]] = field(default_factory=list)

    def pooled(self) -> tuple[Measure, Measure]:
        """The pooled estimate and its standard error, as m grows without limit."""
        values, variances = (np.concatenate(parts) for parts in zip(*self.batches, strict=True))
        count, mean = len(values), mean_of(values)
        total = mean_of(variances + (values - mean.value) ** 2 * count / (count - 1))
        error = np.sqrt(total.value)
        noise = np.divide(total.error, 2 * error, out=np.zeros_like(error), where=error > 0)
        return measure(mean.value, mean.error, error), measure(error, noise)


@dataclass(frozen=True, eq=False)
class Evidence:
    """`sizes` are R's imputations and Python's. `pooled` has R's draws and Python's, by subject."""

    checks: list[Check]
    sizes: tuple[int, int] = (0, 0)
    pooled: dict[str, tuple[Draws, Draws]] = field(default_factory=dict)


def compare_draws(port: Port, origin: Source, session: Session, most: int) -> Evidence:
    own: Imputations = port.program.evaluate(origin.name, port.own)
    subjects: dict[str, tuple[Draws, Draws]] = {}
    seeds = np.random.default_rng([port.seed, origin.call.id])
    count, about = 0, f"{origin.call.name}'s imputations"
    while True:
        times = math.ceil(max(min(max(count * 0.7, _FIRST_DRAWS), most - count), 3) / own.m)
        r_seed, seed = seeds.integers(1, 2**30, 2).tolist()
        drawn = session.draw(origin.drawn_by, times, r_seed)
        try:
            if "failure" in drawn:
                raise PyimputeError(f"R could not draw more imputations: {drawn['failure']}")
            sides: tuple[Values, Values] = {origin.name.text: with_cells(own, drawn)}, {}
            port.program.evaluate(origin.name, sides[1], redraw=(_PYTHON_TIMES * times, seed))
            for side, values in enumerate(sides):
                for subject, found in _estimates(port, origin, values):
                    subjects.setdefault(subject, (Draws(), Draws()))[side].batches.append(found)
        except PyimputeError as error:
            name = check_name(origin.call, about)
            return Evidence(
                [Check(name, origin.call.package, "live", "inconclusive", failure=str(error))]
            )
        count += drawn["m"]
        measures = list(_measures(subjects))
        early = {judge(_wider(ours), _wider(r), margin).verdict for _, ours, r, margin in measures}
        if "inconclusive" not in early or count >= most:
            break
    checks = [checked(origin.call, *each) for each in measures]
    undecided = f"Undecided at {count:,} imputations. Raise {option('most_imputations')}."
    checks = [replace(c, failure=undecided) if c.verdict == "inconclusive" else c for c in checks]
    return Evidence(checks, (count, _PYTHON_TIMES * count), subjects)


def subject_of(title: str, line: int, name: str) -> str:
    return f"{title} as {name} of line {line}"


def _wider(side: Measure) -> Measure:
    return replace(side, error=side.error * _EARLY)


def _measures(
    subjects: dict[str, tuple[Draws, Draws]],
) -> Iterator[tuple[str, Measure, Measure, Margin]]:
    for subject, (r, python) in subjects.items():
        (estimates, errors), (r_estimates, r_errors) = python.pooled(), r.pooled()
        yield f"{subject}: pooled estimates", estimates, r_estimates, ESTIMATES
        if subject != _SPREADS:
            yield f"{subject}: pooled standard errors", errors, r_errors, ERRORS


_SPREADS = "completed columns' variances"


def _estimates(
    port: Port, origin: Source, values: Values
) -> Iterator[tuple[str, tuple[Floats, Floats]]]:
    imps = values[origin.name.text]
    either = {*port.own[origin.name.text].fills, *port.with_r[origin.name.text].fills}
    columns = [name for name in imps.data if name in either]
    means, spreads = (
        zip(*(_moments(imps, name) for name in columns), strict=True) if columns else ((), ())
    )
    for subject, parts in (("completed columns' means and shares", means), (_SPREADS, spreads)):
        if parts := tuple(part for part in parts if part is not None):
            yield subject, tuple(np.concatenate(parts, axis=2))
    for analysis in port.analyses:
        if analysis.source and analysis.source.origin is origin:
            _, estimates, variances = estimates_of(port.program.evaluate(analysis.name, values))
            subject = subject_of(analysis.title, analysis.calls[0].line, analysis.name.text)
            yield subject, (estimates[:, analysis.order], variances[:, analysis.order])


def _moments(imps: Imputations, name: str) -> tuple[Floats, Floats | None]:
    """(2, m, terms) estimates and variances: of its mean or shares, and of its variance."""
    column, fill = imps.data[name], imps.fills.get(name)
    leveled = column.dtype == "category"

    def numbers(values: pd.Series) -> Floats:
        if leveled:
            return np.where(values.isna(), np.nan, values.astype(column.dtype).cat.codes)
        return values.to_numpy(float, na_value=np.nan)

    completed, found = numbers(column).copy(), []
    cells = numbers(pd.Series(fill.values(slice(None)))).reshape(imps.m, -1) if fill else None
    for i in range(imps.m):
        if fill and cells is not None:
            completed[fill.rows] = cells[i]
        x = completed[~np.isnan(completed), None]
        x = (
            x == np.arange(len(column.cat.categories))
            if leveled
            else np.hstack([x, (x - x.mean()) ** 2])
        )
        found.append([x.mean(axis=0), x.var(axis=0) / len(x)])
    both = np.array(found).swapaxes(0, 1)
    return (both, None) if leveled else (both[..., :1], both[..., 1:])
