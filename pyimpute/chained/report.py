"""Saying what was fitted, and where a penalty had to hold a model together."""

from collections.abc import Hashable, Iterator

import numpy as np

from pyimpute._support.arrays import Floats
from pyimpute._support.errors import listed, option
from pyimpute.chained.cases import Cases
from pyimpute.chained.equation import Equation
from pyimpute.chained.extras import Codes, Product
from pyimpute.chained.gated import ungated
from pyimpute.chained.limits import Limit
from pyimpute.chained.links import Link
from pyimpute.chained.mixed import Mixed
from pyimpute.chained.system import System
from pyimpute.chained.terms import CLUSTERS
from pyimpute.chained.timed import Timed

_COMPOSITES: dict[type, str] = {Timed: "cox", Limit: "limit"}
_RARE = 5
# An empty cell is taken for separation when independence would put this much in it.
_EXPECTED_ROWS, _EXPECTED_SHARE = 3, 0.02
_STRONGEST = 4
# Each of two collinear slopes loses half of its prior variance to the data.
_UNDETERMINED = 0.6
_EXACT_FIT = 1e-5
# By chance about 2 / donors of the gaps lie beyond every donor.
_BEYOND_SHARE, _BEYOND_TIMES_CHANCE = 0.05, 4


def describe(system: System, cases: Cases) -> tuple[list[dict[str, object]], list[str]]:
    """A record of each modelled column's model, and notes, given one chain's `cases`."""
    names = system.sheet.layout.names
    fullest = {
        visit.target: ungated(link)
        for visit, link in reversed(list(system.links.items()))
        if not visit.outcome
    }
    links = [fullest[column] for column in sorted(fullest)]
    problem, first_extra = system.problem, system.sheet.layout.first_extra
    derived = [
        j for j in problem.logic.identities if system.every_column or j in problem.incomplete
    ]
    records = {link.target: _record(link, first_extra) for link in links}
    records |= {j: {"model": "derived"} for j in derived}
    equations = [link for link in links if isinstance(link, Equation) and link.regressions]
    notes = [
        f"{names[equation.target]}: {note}"
        for equation in equations
        for note in _notes(system, equation, cases)
    ]
    notes += [
        f"{listed(names[column] for column in members)} are closely tied, so rows that lack them "
        "draw them together."
        for members in dict.fromkeys(block.members for block in system.blocks)
        if any(
            visit.without and visit.target in members
            for visit in system.sheet.visits
            if visit in system.links
        )
    ]
    if selective := [names[e.target] for e in equations if e.regressions[0].groups.waiting.any()]:
        notes.append(
            f"{listed(selective)}: too many possible terms to fit them all, so non-linear and "
            "non-parallel terms entered only where a score test supported them."
        )
    notes += _outcome_notes(system)
    return [dict(records[column]) for column in sorted(records)], notes


def held_terms(system: System) -> dict[str, dict[Hashable, list]]:
    """By column: its models' `terms` by name, their `products` by factor, and its `outcomes`.

    A square names its column twice, and codes name theirs once.
    """
    layout, table = system.sheet.layout, system.problem.table
    labels = [*table.names, *layout.names[len(table.names) :]]
    terms: dict[Hashable, list] = {}
    products: dict[Hashable, list] = {}
    for link in system.links.values():
        used = layout.first_extra + np.flatnonzero(link.predictors[layout.first_extra :])
        for source in [*system.problem.structure.random.get(link.target, ()), *used.tolist()]:
            extra, own = layout.extra(source), terms.setdefault(labels[link.target], [])
            if extra.name and extra.name not in own:
                own.append(extra.name)
                if isinstance(extra, Product | Codes):
                    sides = extra.factors if isinstance(extra, Product) else [extra]
                    factors = tuple(labels[each.source] for each in sides)
                    products.setdefault(labels[link.target], []).append(factors)
    along = system.problem.structure.along
    outcomes = {
        labels[column]: [*dict.fromkeys(labels[j] for each in own for j in sorted(along[each]))]
        for column, own in system.problem.structure.outcomes.items()
    }
    return {"terms": terms, "products": products, "outcomes": outcomes}


def _outcome_notes(system: System) -> Iterator[str]:
    structure, names = system.problem.structure, system.sheet.layout.names
    timed: dict[int, dict[int, None]] = {}
    for link in map(ungated, system.used.values()):
        if isinstance(link, Timed):
            timed.setdefault(link.hazards.target, {})[link.target] = None
    for outcome, along in structure.along.items():
        weighed = structure.weighed_by(outcome)
        if weighed := [names[j] for j in (*weighed, *timed.get(outcome, ()))]:
            model = f"the model of {listed([names[outcome]])}"
            if outcome in structure.hazards:
                model = f"a Cox model of {listed(names[j] for j in sorted(along))}"
                if strata := structure.hazards[outcome].carried.grouping:
                    model += f" in strata of {listed(each.name for each in strata)}"
                model += " with random effects" * (outcome in structure.random)
            elif outcome in structure.random:
                model = f"a mixed model of {listed([names[outcome]])}"
            yield f"{listed(weighed)}: drawn to agree with {model}."


def _record(equation: Link, first_extra: int) -> dict[str, object]:
    answers = int((~np.isnan(equation.known)).sum())
    if not equation.regressions:
        model = _COMPOSITES.get(type(equation), repr(equation.model))
        return {"model": model, "rows": answers}
    regression, groups = equation.regressions[0], equation.regressions[0].groups
    sources = np.unique(groups.sources[groups.active])
    record: dict[str, object] = {
        "model": "mixed" if isinstance(equation, Mixed) else equation.model,
        "rows": answers if equation.learns_from_all else regression.rows,
        "predictors": int(np.count_nonzero((sources >= 0) & (sources < first_extra))),
        "terms": len(regression.mode),
        "effective_terms": float(regression.root.determined().sum()),
    }
    if len(regression.likelihood.clusters) and not isinstance(equation, Mixed):
        record["cluster_sd"] = float(np.sqrt(groups.variances[CLUSTERS]))
    return record


def _notes(system: System, equation: Equation, cases: Cases) -> Iterator[str]:
    table, names = system.problem.table, system.sheet.layout.names
    regression, groups = equation.regressions[0], equation.regressions[0].groups
    column, sources = table.columns[equation.target], groups.sources[regression.group_of]
    if column.categorical:
        values = table.values[:, equation.target]
        counts = np.bincount(values[~np.isnan(values)].astype(int))
        if (counts < _RARE).any():
            rare = listed(column.levels[counts < _RARE])
            yield f"fewer than {_RARE} rows chose {rare}; a penalty steadies such rare levels."
    if (spike := equation.spike) is not None:
        yield f"many rows hold {spike:g}, so a logistic model first decides which gaps do."
    if equation.scale.power != 1:
        yield f"its {'square root' if equation.scale.power else 'logarithm'} is what is modelled."
    if share := _share_beyond_donors(system, equation, cases):
        how = "so their values rest on the regression's line"
        if equation.model == "pmm":
            how = "but 'pmm' gives only observed values, so it may fall short there"
        yield f"{share:.0%} of the gaps are predicted beyond every observed row, {how}."
    sizes = np.bincount(sources + 1, regression.mode**2, len(names) + 1)[1 : len(table.names) + 1]
    strongest = sorted(int(j) for j in np.argsort(-sizes)[:_STRONGEST] if sizes[j])
    # A rule makes its columns collinear by design.
    ruled = [*system.problem.logic.tracked, *system.sheet.layout.presences]
    loose = regression.root.determined() < _UNDETERMINED
    if separating := [names[j] for j in strongest if _separates(system, equation, j)]:
        yield f"separation by {listed(separating)}; a penalty keeps the fit finite."
    elif len(collinear := np.setdiff1d(sources[loose & groups.main[regression.group_of]], ruled)):
        yield (
            f"the data barely fix the effects of {listed(names[j] for j in collinear)} (collinear, "
            "or too few rows), so a penalty does."
        )
    if len(omitted := np.setdiff1d(groups.sources[groups.waiting], groups.sources[groups.active])):
        yield (
            "too many terms to fit them all, so a score test left out "
            f"{listed(names[j] for j in omitted.tolist())}. Use {option('predictors')} to choose."
        )
    if regression.dispersion < _EXACT_FIT:
        yield "its predictors determine it almost exactly."
    if not regression.converged:
        yield f"the {equation.model} fit stopped short of its mode; no other model was tried."


def _share_beyond_donors(system: System, equation: Equation, cases: Cases) -> float:
    """0 unless it is large enough to matter."""
    if equation.model not in ("matching", "pmm") or equation.spike is not None or equation.lends:
        return 0.0
    fitted = equation.predict(cases, equation.regressions[0].mode)[0]
    offered = fitted[~np.isnan(system.problem.table.values[:, equation.target])]
    wanted = fitted[system.problem.table.gap_rows[equation.target]]
    beyond = (wanted < offered.min()) | (wanted > offered.max())
    share = np.count_nonzero(beyond) / max(len(wanted), 1)
    return share if share > _BEYOND_SHARE + _BEYOND_TIMES_CHANCE * 2 / len(offered) else 0.0


def _separates(system: System, equation: Equation, predictor: int) -> bool:
    """Whether, in the observed rows, the predictor rules out a level of the target."""
    table = system.problem.table
    values = table.values[:, predictor]
    both = ~(np.isnan(values) | np.isnan(equation.known))
    if not equation.column.categorical or equation.model == "pmm" or not both.any():
        return False
    levels, values = equation.known[both].astype(int), values[both]
    count = levels.max() + 1
    if table.columns[predictor].categorical:
        cells = values.astype(int) * count + levels
        counts = np.bincount(cells, minlength=(int(values.max()) + 1) * count).reshape(-1, count)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(cells)
        least = max(_EXPECTED_ROWS, _EXPECTED_SHARE * len(cells))
        return bool((expected[counts == 0] > least).any())
    return any(_apart(values[levels == level], values[levels != level]) for level in range(count))


def _apart(first: Floats, second: Floats) -> bool:
    if min(len(first), len(second)) < 2:
        return False
    return bool(first.max() <= second.min() or second.max() <= first.min())
