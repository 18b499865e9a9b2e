"""Each elementary method against `mice.impute.*`, and chained's own matching against theory."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Floats
from pyimpute.conditionals.clustered import cluster_means
from pyimpute.conditionals.conditional import Rows
from validation import column_problems as problems
from validation.agreement.case import (
    Case,
    Margin,
    Values,
    correlations_of,
    independent_mean,
    is_native,
    variance_of,
)
from validation.column_problems import ColumnProblem

# Native draws cost less, so more of them take that side's noise out of the comparison.
_NATIVE_FACTOR = 4
_MANY = 10

_EXACT = {"values": Margin(absolute=1e-8)}
_CORRELATIONS = {"correlations": Margin(absolute=0.05)}
_NUMBERS = {"mean": Margin(units=0.1), "variance of a cell": Margin(units=0.15), **_CORRELATIONS}
_LEVELS = {"shares": Margin(absolute=0.02), "correlations": Margin(absolute=0.04)}
# These three are wider, since one draw's own SD is about as large and R makes few in the time.
_NOISY_LEVELS = _LEVELS | {"shares": Margin(absolute=0.03)}
_ESTIMATED = {"mean": Margin(units=0.2)}
_REDRAWN = _CORRELATIONS | dict.fromkeys(
    ["shares", "share of variance between clusters"], Margin(absolute=0.07)
)
# Wide, since a variance of means is noisy; without drawn parameters it falls by 75% or more.
_BETWEEN = {"variance between imputations": Margin(units=0.55)}
_CLUSTERED = {"share of variance between clusters": Margin(absolute=0.05)}
_IDLE = {"variance explained by idle predictors": Margin(absolute=0.02)}
_HALVES = {"variance in quiet and noisy clusters": Margin(units=0.15)}
_SQUARES = {"correlations of the square": Margin(absolute=0.04)}
_PAIR = {"mean": Margin(units=0.1), "variances": Margin(units=0.15), **_CORRELATIONS}


def _draws(
    name: str,
    make: Callable[[], ColumnProblem],
    m: int,
    arguments: Mapping,
    pi: ModuleType,
    seed: int,
) -> Values:
    problem = make()
    given, m = problem.given, m * _NATIVE_FACTOR if is_native(pi) and m > 1 else m
    draws = pi.conditionals.draw(name, given, m, seed=seed, **arguments)
    if m == 1:
        return {"values": draws}
    if not isinstance(given, Rows):
        return _of_pair(draws.reshape(m, 2, -1), problem.probes, np.nanstd(given.y, axis=0))
    levels = range(len(given.column.levels))
    series = [1.0 * (draws == level) for level in levels[len(levels) == 2 :]] or [draws]
    squares = (draws - draws.mean(axis=0)) ** 2 * m / (m - 1)
    halves = np.column_stack([half.mean(axis=1) for half in np.array_split(squares, 2, axis=1)])
    found = {
        "mean": independent_mean(draws.mean(axis=1), unit=given.observed.std()),
        "shares": independent_mean(np.stack([each.mean(axis=1) for each in series], axis=1)),
        "variance of a cell": independent_mean(squares.mean(axis=1)),
        "correlations": independent_mean(
            np.hstack([correlations_of(each, problem.probes) for each in series])
        ),
        "correlations of the square": independent_mean(correlations_of(draws**2, problem.probes)),
        "variance between imputations": variance_of(draws.mean(axis=1)),
        "variance in quiet and noisy clusters": independent_mean(halves),
    }
    if given.x.shape[1] > _MANY:
        idle = correlations_of(draws, given.others.x[:, 2:])
        found["variance explained by idle predictors"] = independent_mean((idle**2).sum(axis=1))
    if problem.clusters is not None:
        between = cluster_means(draws.T, problem.clusters)[problem.clusters].var(axis=0)
        found["share of variance between clusters"] = independent_mean(between / draws.var(axis=1))
    return found


def _of_pair(draws: Floats, probes: Floats, spreads: Floats) -> Values:
    together = [[np.corrcoef(each)[0, 1]] for each in draws]
    with_probes = [correlations_of(draws[:, column], probes) for column in (0, 1)]
    return {
        "mean": independent_mean(draws.mean(axis=2), unit=spreads),
        "variances": independent_mean(draws.var(axis=2)),
        "correlations": independent_mean(np.hstack([together, *with_probes])),
    }


def _case(
    title: str,
    make: Callable[[], ColumnProblem],
    m: int,
    margins: Mapping[str, Margin],
    needs: tuple[str, ...] = (),
    **arguments: Any,
) -> Case:
    """The method's name is the title, up to any comma."""
    compute = partial(_draws, title.partition(",")[0], make, m, arguments)
    return Case(f"conditional {title}", "mice", compute, margins, needs=needs)


def _matched(pi: ModuleType, seed: int, data: pd.DataFrame, m: int) -> Floats:
    imputations = pi.impute(data, m=m if is_native(pi) else 25, seed=seed, find_rules=False)
    return imputations.imputed("y").to_numpy(float).T


def _two_groups() -> pd.DataFrame:
    """In each, 20 answers and 180 gaps."""
    group, noise = np.arange(400) % 2, np.random.default_rng(20).standard_normal(400)
    return pd.DataFrame({"x": group, "y": np.where(np.arange(400) < 40, 6 * group + noise, np.nan)})


def _tied(pi: ModuleType, seed: int) -> Values:
    means = _matched(pi, seed, _two_groups(), 3000).mean(axis=1)
    return {"variance between imputations": variance_of(means)}


def _tied_truth() -> Values:
    """The Bayesian bootstrap's variance (Rubin 1981), of the average of two groups."""
    spread = _two_groups().groupby("x")["y"].var(ddof=0).mean()
    return {"variance between imputations": spread * (20 + 180) / (180 * 21) / 2}


def _beyond_data() -> pd.DataFrame:
    """The gaps are at the top of x, past every donor, though not past the donors' values."""
    rng = np.random.default_rng(21)
    x = np.append(rng.uniform(-1, 1, 4000), rng.uniform(1, 1.5, 1000))
    return pd.DataFrame({"x": x, "y": np.where(x < 1, 0.8 * x + rng.standard_normal(5000), np.nan)})


def _beyond(pi: ModuleType, seed: int) -> Values:
    data = _beyond_data()
    draws, x = _matched(pi, seed, data, 200), data["x"][data["y"].isna()].to_numpy()
    return {"slope among the gaps": independent_mean(np.polyfit(x, draws.T, 1)[0])}


def _beyond_truth() -> Values:
    """Imputations that follow the regression have its slope."""
    known = _beyond_data().dropna()
    return {"slope among the gaps": np.polyfit(known["x"], known["y"], 1)[0]}


_SMALL, _LARGE = partial(problems.regression, 60), partial(problems.regression, 300)
_BINARY = partial(problems.regression, 150, levels=2)
_WIDE = partial(problems.regression, 240, 50)
_WIDE_BINARY = partial(problems.regression, 400, 30, levels=2, gaps=2000)
_SLOPES = partial(problems.nested, 10, 36)
_SEPARATED = partial(problems.separated, 3)
_LASSO: dict[str, Any] = {"needs": ("glmnet",), "nfolds": 3}
_SHIFT = "-0.5 + 0.4*x2"

CASES = [
    _case("pmm, 60 rows", _SMALL, 400, _NUMBERS | _BETWEEN),
    replace(_case("pmm, levels", problems.unordered, 110, _LEVELS), newer="quantified"),
    _case("midastouch, 150 rows", partial(problems.regression, 150, gaps=300), 100, _NUMBERS),
    _case("sample, counts", problems.counts, 300, _NUMBERS),
    _case("norm, 60 rows", _SMALL, 500, _NUMBERS | _BETWEEN),
    _case("norm.boot, 60 rows", _SMALL, 500, _NUMBERS | _BETWEEN),
    _case("norm.nob, 60 rows", _SMALL, 500, _NUMBERS | _BETWEEN),
    _case("norm.predict, 60 rows", _SMALL, 1, _EXACT),
    _case("mean, counts", problems.counts, 1, _EXACT),
    _case("logreg, 150 rows", _BINARY, 350, _LEVELS | _BETWEEN),
    _case("logreg.boot, 150 rows", _BINARY, 350, _LEVELS | _BETWEEN),
    _case("polr, 300 rows", problems.unordered, 40, _LEVELS),
    _case("polr, separated", _SEPARATED, 45, _LEVELS),
    _case("polyreg, 300 rows", problems.unordered, 40, _LEVELS),
    _case("polyreg, separated", _SEPARATED, 45, _LEVELS),
    _case("lda, 300 rows", problems.unordered, 40, _LEVELS),
    _case("cart, numbers", _LARGE, 30, _NUMBERS, ("rpart",)),
    _case("cart, levels", problems.unordered, 30, _LEVELS, ("rpart",)),
    _case("rf, numbers", partial(problems.regression, 300, 4), 25, _NUMBERS, ("ranger",)),
    _case("rf, levels", problems.unordered, 25, _NOISY_LEVELS, ("ranger",)),
    _case("lasso.norm, 50 predictors", _WIDE, 55, _NUMBERS, **_LASSO),
    _case("lasso.select.norm, 50 predictors", _WIDE, 55, _NUMBERS, **_LASSO),
    _case("lasso.logreg, 30 predictors", _WIDE_BINARY, 65, _NOISY_LEVELS | _IDLE, **_LASSO),
    _case("lasso.select.logreg, 30 predictors", _WIDE_BINARY, 65, _NOISY_LEVELS | _IDLE, **_LASSO),
    _case("quadratic, 300 rows", problems.parabola, 80, _NUMBERS | _SQUARES, quad_outcome="x1"),
    _case("mnar.norm, 300 rows", _LARGE, 200, _NUMBERS, ums=_SHIFT),
    _case("mnar.logreg, 150 rows", _BINARY, 220, _LEVELS, ums=_SHIFT),
    _case(
        "ri, selective answers",
        problems.selective,
        220,
        _NUMBERS | _ESTIMATED | _BETWEEN,
        ri_maxit=5,
    ),
    _case("2l.norm, random slopes", _SLOPES, 45, _NUMBERS | _HALVES),
    _case("2l.pan, random slopes", _SLOPES, 60, _NUMBERS, ("pan",)),
    _case("2l.lmer, random slopes", _SLOPES, 36, _NUMBERS, ("lme4",)),
    _case(
        "2l.bin, 100 clusters", partial(problems.nested, 100, 6, 2, False), 40, _REDRAWN, ("lme4",)
    ),
    _case("2lonly.mean, 10 clusters", _SLOPES, 1, _EXACT),
    _case("2lonly.norm, 250 clusters", problems.whole_clusters, 150, _NUMBERS | _CLUSTERED),
    _case("2lonly.pmm, 250 clusters", problems.whole_clusters, 150, _NUMBERS | _CLUSTERED),
    _case("mpmm, two columns", partial(problems.pair, False), 60, _PAIR),
    _case("panImpute, two columns", partial(problems.pair, True), 45, _PAIR, ("pan",), n_burn=50),
    _case("jomoImpute, two columns", partial(problems.pair, True), 36, _PAIR, ("jomo",), n_burn=50),
    Case(
        "matching: tied donors are weighed afresh, where mice's pmm keeps five",
        "mice",
        _tied,
        {"variance between imputations": Margin(units=0.2)},
        truth=_tied_truth,
    ),
    Case(
        "matching: gaps beyond every donor follow the regression, where mice's pmm is flat",
        "mice",
        _beyond,
        {"slope among the gaps": Margin(units=0.2)},
        truth=_beyond_truth,
    ),
]
