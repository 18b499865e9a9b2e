"""Method A of Ahmed (2007), as published.

Each predictor is cut where its G² against "never or ever" on the target is largest. A cumulative
logit of the target on those dichotomies gives every row's probabilities; these are averaged, and
each gap is drawn from the average.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute._support.display import Part, Printable
from pyimpute._support.engine import Engine
from pyimpute._support.errors import FitError, InputError, col, listed, option
from pyimpute.cumulative_link.engine import POLR
from pyimpute.cumulative_link.fit import polr
from pyimpute.cumulative_link.result import PolrResult
from pyimpute.cumulative_link.separation import SeparationError
from pyimpute.data.codes import categorical
from pyimpute.data.columns import Names
from pyimpute.data.table import Table
from pyimpute.dichotomies.best_cut import best_cut, running_totals
from pyimpute.dichotomies.engine import MAXSEL
from pyimpute.dichotomies.method_options import MethodAOptions
from pyimpute.formulas import Formula
from pyimpute.sampling.job import Draws, Job
from pyimpute.sampling.streams import DRAWING

_CAUTION = (
    "Method A preserves one margin only: it draws from averaged probabilities, ignoring the row's "
    "own answers, and draws no parameters. Associations shrink and intervals are too narrow; "
    f"{option('method', 'chained')} is the remedy."
)


@dataclass(frozen=True, eq=False, repr=False)
class TargetModel(Printable):
    """How one column was imputed.

    Attributes:
        cutpoints: For each predictor, the highest value on the lower side of its dichotomy.
        statistics: For each predictor, the G² of that cut.
        fit: The cumulative logit on the dichotomies.
        probabilities: The averaged probability of each level, from which every gap is drawn.
    """

    target: Hashable
    cutpoints: pd.Series
    statistics: pd.Series
    fit: PolrResult
    probabilities: pd.Series

    def _parts(self) -> Iterator[Part]:
        yield f"Method A for {self.target}"
        if len(self.cutpoints):
            yield pd.DataFrame({"cutpoint": self.cutpoints, "G²": self.statistics})
        yield from self.fit._parts()
        yield self.probabilities.to_frame("averaged probability").T


def sample(job: Job, options: MethodAOptions) -> Draws:
    table, run = job.table, job.run
    targets, predictors = _targets(table, options.target), _predictors(table, options.predictors)
    cells = np.full((run.m, table.gap_count), np.nan)
    models, notes = {}, [_CAUTION]
    for target in targets:
        others = [position for position in predictors if position != target]
        model = _model(table, target, others, job.engine)
        shares, count = model.probabilities.to_numpy(), len(table.gap_rows[target])
        drawn = job.engine[POLR].draw_levels(shares, count, run.streams(DRAWING + target))
        cells[:, table.gap_slices[target]] = drawn
        models[model.target] = model
        notes += _model_notes(model, [table.names[position] for position in others])

    left = [
        name
        for position, name in enumerate(table.names)
        if position not in targets and len(table.gap_rows[position])
    ]
    if left:
        notes.append(f"Not imputed, so their gaps remain: {listed(left)}.")
    unordered = [column.name for column in table.columns if not column.has_order]
    if unordered and options.predictors is None:
        notes.append(f"Not used as predictors, having no order to cut: {listed(unordered)}.")
    if job.design is not None:
        notes.append("As published, Method A ignores the survey design.")
    settings = {"target": list(models), "predictors": [table.names[each] for each in predictors]}
    return Draws(cells, settings, notes, diagnostics=models, left=left)


def _targets(table: Table, names: Names) -> list[int]:
    remedy = (
        f"Give {option('cutpoints')} or {option('ordinal')} to make a column ordinal, or use "
        f"{option('method', 'chained')}."
    )
    ordinal = [at for at, each in enumerate(table.columns) if each.categorical and each.has_order]
    if names is None:
        targets = [position for position in ordinal if len(table.gap_rows[position])]
    else:
        targets = list(dict.fromkeys(table.positions("target", names)))
    if others := [table.names[position] for position in targets if position not in ordinal]:
        raise InputError(f"Method A imputes ordinal columns, and {listed(others)} is not. {remedy}")
    if not targets:
        raise InputError(f"Method A imputes ordinal columns, and none has a gap. {remedy}")
    return targets


def _predictors(table: Table, names: Names) -> list[int]:
    ordered = [position for position, column in enumerate(table.columns) if column.has_order]
    predictors = ordered if names is None else table.positions("predictors", names)
    if others := [table.names[position] for position in predictors if position not in ordered]:
        raise InputError(
            f"Method A cuts each predictor, but {listed(others)} has no order. Give one in "
            f"{option('ordinal')}, or leave it out of {option('predictors')}."
        )
    return list(dict.fromkeys(predictors))


def _model(table: Table, target: int, predictors: Sequence[int], engine: Engine) -> TargetModel:
    column, codes = table.columns[target], table.values[:, target]
    cutpoints, statistics = {}, {}
    dichotomies: dict[Hashable, Floats] = {}
    for position in predictors:
        predictor, values = table.columns[position], table.values[:, position]
        if found := _best_cut(values, codes, engine):
            cut, statistics[predictor.name] = found
            label = predictor.levels.tolist()[int(cut)] if predictor.categorical else cut
            cutpoints[predictor.name] = label
            above = np.where(np.isnan(values), np.nan, values > cut)
            dichotomies[f"{predictor.name} > {label}"] = above

    fitted_levels = np.unique(codes[~np.isnan(sum(dichotomies.values(), codes))]).astype(int)
    if len(fitted_levels) < 2:
        raise FitError(
            f"Fewer than two levels of {col(column.name)} occur among the rows that have every "
            f"predictor. Name fewer in {option('predictors')}, or use "
            f"{option('method', 'chained')}."
        )
    response = categorical(codes, column.levels, ordered=True)
    rows = pd.DataFrame({column.name: response} | dichotomies)
    formula = Formula.additive(column.name, list(dichotomies))
    try:
        fit = polr(formula, rows, engine=engine)
    except SeparationError:
        fit = polr(formula, rows, augment=True, engine=engine)
    # Every row with all its predictors has probabilities, whether or not it has the target.
    averaged = np.zeros(len(column.levels))
    averaged[fitted_levels] = np.nanmean(fit.predict(rows).to_numpy(), axis=0)
    return TargetModel(
        column.name,
        pd.Series(cutpoints, dtype=object, name="cutpoint"),
        pd.Series(statistics, dtype=float, name="g2"),
        fit,
        pd.Series(averaged, column.levels, name="probability"),
    )


def _best_cut(values: Floats, target: Floats, engine: Engine) -> tuple[float, float] | None:
    """The cut and its G², on the rows that have both; None if either is constant there."""
    both = ~np.isnan(values + target)
    codes, levels = pd.factorize(values[both], sort=True)
    if len(levels) < 2 or np.ptp(target[both]) == 0:
        return None
    events, sizes = running_totals(codes, target[both] > target[both].min())
    statistics = engine[MAXSEL].statistics(events, sizes, False)
    best = best_cut(statistics)
    return float(levels[best]), float(statistics[best])


def _model_notes(model: TargetModel, predictors: Sequence[Hashable]) -> list[str]:
    notes = []
    if uncut := [name for name in predictors if name not in model.cutpoints]:
        notes.append(f"{listed(uncut)} left out, as no cut can be tested on the rows they share")
    if model.fit.augmented:
        notes.append("separation by the dichotomies, so the fit is weakly penalised")
    if unseen := model.probabilities.index[model.probabilities == 0].tolist():
        notes.append(f"no fitted row has {listed(unseen)}, which is never imputed")
    return [f"{model.target}: {note}." for note in notes]
