"""The multinomial model against R's cat: modes exactly, draws and imputations by equivalence."""

import functools
import itertools
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

import pyimpute
from pyimpute._support.arrays import Floats
from rbridge import session
from validation.agreement.case import (
    Case,
    Data,
    Margin,
    Margins,
    Values,
    is_native,
    mean_of,
    measure,
    quick,
    variance_of,
)
from validation.r_data import r_data
from validation.synthetic import Mechanism, ordinal_data, with_gaps

Summary = Callable[[Floats], Floats]

EXACT = Margin(absolute=1e-8)
TIGHT = 1e-13
POSTERIOR = {"means": Margin(units=0.1), "variances": Margin(units=0.15)}
_MEANS = {"shares": Margin(absolute=0.02), "correlations": Margin(absolute=0.02)}
BETWEEN = {"between-imputation variance": Margin(units=0.15)}
_IMPUTED = _MEANS | BETWEEN
AS_IN_R: dict[str, Any] = {"margins": "saturated", "prior": 0.5}

tyrbs = pyimpute.datasets.tyrbs
crimes, belt, older, housing = (
    functools.partial(r_data, name) for name in ("crimes", "belt", "older", "housing")
)


def pairs(*names: str) -> list[tuple[str, ...]]:
    return list(itertools.combinations(names, 2))


def terms(text: str) -> list[tuple[str, ...]]:
    return [tuple(term.split(":")) for term in text.split()]


TYRBS_PAIRS, PAIRS = pairs("Q12", "Q30", "Q39", "Q44", "Q59"), pairs("x1", "x2", "x3")
# The models in the examples of cat's help pages.
BELT = terms("I1:I2:S:B1 I1:I2:B2:D B2:D:S:B1 I1:B2:S I1:D:B1 I2:D:B1")
OLDER_ECM = terms("M:P:D:A:S M:P:G:A:S D:G")
OLDER_DABIPF = terms("M:P:D:G:A M:P:D:A:S D:G")
HOUSING = terms("Sat:Infl Sat:Type Infl:Type:Cont")
ZEROS = [{"x1": 1, "x3": 4}]
_RULED: dict[str, Any] = {"margins": PAIRS, "structural_zeros": ZEROS}
CELL_PRIOR = np.arange(24).reshape(3, 2, 4) / 8


def three_items() -> pd.DataFrame:
    return tyrbs()[["Q44", "Q30", "Q39"]]


def older_four() -> pd.DataFrame:
    return older()[["M", "P", "D", "G", "Freq"]]


def simulated(rows: int, mechanism: Mechanism, *, monotone: bool = False) -> Data:
    """Unequal numbers of levels, so that transposed cells cannot pass."""
    return lambda: with_gaps(ordinal_data(rows, [3, 2, 4]), 0.25, mechanism, monotone=monotone)


_monotone = functools.partial(simulated, mechanism="mar", monotone=True)


def with_zeros() -> pd.DataFrame:
    data = simulated(150, "mcar")()
    return data[(data["x1"] != 1) | (data["x3"] != 4)]


def margins_of(tables: Floats, order: int) -> Floats:
    """Every margin of that order of each table along the first axis, side by side."""
    axes = range(1, tables.ndim)
    kept = itertools.combinations(axes, len(axes) - order)
    return np.hstack([tables.sum(axis=others).reshape(len(tables), -1) for others in kept])


one_way, two_way = (functools.partial(margins_of, order=order) for order in (1, 2))


def mode(name: str, data: Data, **options: Any) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        frame = data()
        fit = pi.cat.em(frame, tol=TIGHT, **options)
        table, density = fit.probabilities, {k: v for k, v in options.items() if k != "margins"}
        # Of a large table, a spread of cells and every two-way margin keep the recording small.
        cells = table if table.size < 500 else np.append(table.flat[::41], two_way(table[None]))
        return {
            "probabilities": cells,
            "log-likelihood": fit.loglik,
            "log-posterior": pi.cat.logpost(frame, table, **density),
        }

    margins = dict.fromkeys(("probabilities", "log-likelihood", "log-posterior"), EXACT)
    method = "ECM" if "margins" in options else "EM"
    return Case(f"cat {method}: {name}", "cat", compute, margins)


def posterior(
    function: str, name: str, data: Data, summary: Summary = np.asarray, **options: Any
) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        draws = summary(getattr(pi.cat, function)(data(), seed=seed, **options).probabilities)
        return {"means": mean_of(draws), "variances": variance_of(draws)}

    return Case(f"cat {function}: {name}", "cat", compute, POSTERIOR)


def slow_posterior(name: str, data: Data, **options: Any) -> Case:
    """Where R cannot take enough steps to judge each share on the scale of its own SD."""

    def compute(pi: ModuleType, seed: int) -> Values:
        draws = two_way(pi.cat.da(data(), seed=seed, **options).probabilities)
        return {"two-way shares": mean_of(draws), "variance": variance_of(draws, averaged=True)}

    margins = {"two-way shares": Margin(absolute=0.01), "variance": Margin(units=0.2)}
    return Case(f"cat da: {name}", "cat", compute, margins)


def imputation(name: str, data: Data, checked: Margins = _IMPUTED, **options: Any) -> Case:
    def compute(pi: ModuleType, seed: int) -> Values:
        frame = data()
        imputations = pi.impute(frame, "cat", seed=seed, **options)
        codes = np.tile([frame[column].cat.codes for column in frame], (len(imputations), 1, 1))
        shares = []
        for column, fill in imputations.fills.items():
            levels = fill.levels.codes[fill.draws]
            codes[:, frame.columns.get_loc(column), fill.rows] = levels
            if len(fill.rows) >= 0.1 * len(frame):
                shares += [(levels == level).mean(axis=1) for level in fill.levels.codes]
        upper = np.triu_indices(frame.shape[1], 1)
        return {
            "shares": mean_of(np.transpose(shares)),
            "correlations": mean_of([np.corrcoef(each)[upper] for each in codes]),
            "between-imputation variance": variance_of(np.transpose(shares), averaged=True),
        }

    return Case(f"cat imputation: {name}", "cat", compute, checked)


def fitted_housing(pi: ModuleType, seed: int) -> Values:
    margins = [*HOUSING, ("Sat", "Cont")]
    return {"fitted counts": pi.cat.ipf(housing(), margins, counts="Freq", tol=TIGHT).fitted}


def belt_steps(pi: ModuleType, seed: int) -> Values:
    """This chain is too slow for R to cover its posterior, so the size of its steps is compared."""
    draws = pi.cat.da(belt(), counts="Freq", margins=BELT, steps=1200, seed=seed).probabilities
    return {"variance of a step": variance_of(np.diff(two_way(draws), axis=0), averaged=True)}


def imputed_crimes(pi: ModuleType, seed: int) -> Values:
    data = crimes().assign(N=lambda frame: frame["N"] * 100)
    table = [[0.1, 0.2], [0.65, 0.05]]
    completed = pi.cat.impute(data, table, counts="N", seed=seed)["N"].to_numpy()
    gaps = data["N"][data.isna().any(axis=1)].sum()
    # Each incomplete row adds at most 1/4 to the variance of a cell's count.
    return {"shares": measure(completed / completed.sum(), np.sqrt(gaps / 4) / completed.sum())}


def related_seeds(pi: ModuleType, seed: int) -> Values:
    """The bridge hashes seeds, so R is called beneath it to show what a script in R gets."""
    rows, table = 20_000, np.full((1, 4), 0.25)
    if is_native(pi):
        data = pd.DataFrame({"a": 1, "b": pd.Categorical([np.nan] * rows, [1, 2, 3, 4])})
        draws = [pi.cat.impute(data, table, seed=small)["b"].to_numpy(float) for small in (1, 2)]
    else:
        gaps = np.tile([1, np.nan], (rows, 1))
        draws = [
            session.call("cat_impute", incomplete=gaps, theta=table, seed=small)[:, 1]
            for small in (1, 2)
        ]
    return {"correlation": measure(np.corrcoef(draws)[0, 1], rows**-0.5)}


CASES = [
    quick(mode("TYRBS, prior 1.05", tyrbs, prior=1.05)),
    mode("TYRBS, three items", three_items),
    mode("TYRBS, two-way margins", tyrbs, margins=TYRBS_PAIRS),
    mode("40 rows, MCAR, a prior for each cell", simulated(40, "mcar"), prior=1 + CELL_PRIOR),
    mode("500 rows, MAR, monotone", _monotone(500)),
    quick(mode("20,000 rows, MAR", simulated(20_000, "mar"), margins=PAIRS)),
    mode("structural zeros", with_zeros, structural_zeros=ZEROS, prior=1.5),
    mode("structural zeros", with_zeros, prior=1.5, **_RULED),
    quick(mode("crimes", crimes, counts="N")),
    mode("belt", belt, counts="Freq", margins=BELT),
    mode("older, four items", older_four, counts="Freq", margins=terms("M:P D:G")),
    mode("older, two blocks", older, counts="Freq", margins=terms("M:P:A:S D:G"), prior=1.1),
    mode("older, with D:G", older, counts="Freq", margins=OLDER_ECM, prior=1.1),
    mode("older, without D:G", older, counts="Freq", margins=OLDER_ECM[:2], prior=1.1),
    quick(Case("cat IPF: housing", "cat", fitted_housing, {"fitted counts": EXACT})),
    posterior("da", "crimes", crimes, counts="N", steps=14_000),
    quick(posterior("da", "30 rows, MCAR", simulated(30, "mcar"), steps=50_000)),
    posterior("da", "5,000 rows, MAR", simulated(5000, "mar"), one_way, steps=19_000),
    posterior(
        "da",
        "40 rows, MAR, monotone, two-way margins, a prior for each cell",
        _monotone(40),
        two_way,
        margins=PAIRS,
        prior=0.1 + CELL_PRIOR / 4,
        steps=40_000,
    ),
    posterior(
        "da", "structural zeros, two-way margins", with_zeros, one_way, steps=20_000, **_RULED
    ),
    posterior("da", "TYRBS, three items", three_items, one_way, steps=12_000),
    posterior(
        "da",
        "older, prior 0.1",
        older,
        lambda tables: tables.sum(axis=(3, 4, 5, 6)),
        counts="Freq",
        margins=OLDER_DABIPF,
        prior=0.1,
        steps=20_000,
    ),
    slow_posterior("TYRBS", tyrbs, steps=250),
    slow_posterior("TYRBS, two-way margins", tyrbs, margins=TYRBS_PAIRS, prior=0.002, steps=400),
    posterior("mda", "older", lambda: older_four()[:80], counts="Freq", steps=24_000),
    posterior("mda", "60 rows, MAR", simulated(60, "mar"), two_way, steps=36_000),
    posterior("bipf", "housing", housing, one_way, margins=HOUSING, counts="Freq", steps=12_000),
    Case("cat da: belt", "cat", belt_steps, {"variance of a step": Margin(units=0.15)}),
    Case("cat impute: crimes", "cat", imputed_crimes, {"shares": Margin(absolute=0.01)}),
    imputation("TYRBS, default model and prior", tyrbs, _MEANS, m=300, steps=8),
    imputation("TYRBS, three items", three_items, m=1500, steps=5, **AS_IN_R),
    quick(imputation("60 rows, MAR, monotone", _monotone(60), m=4000, **AS_IN_R)),
    imputation("100 rows, MCAR, default model and prior", simulated(100, "mcar"), m=2500, steps=12),
    imputation(
        "2,000 rows, MAR, default model and prior", simulated(2000, "mar"), m=1700, steps=12
    ),
    Case(
        "cat seeds: imputations under seeds 1 and 2 are independent",
        "cat",
        related_seeds,
        {"correlation": Margin(absolute=0.05)},
        truth=lambda: {"correlation": 0.0},
    ),
]
