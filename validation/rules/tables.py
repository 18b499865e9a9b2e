"""Random tables that have no rule, and the same with one planted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from pyimpute._support.arrays import Bools, Floats

Random = np.random.Generator

# mechanism: (link, slope for a standard deviation of the cause)
MECHANISMS = {
    "MCAR": (expit, 0.0),
    "logistic 1": (expit, 1.0),
    "logistic 3": (expit, 3.0),
    "logistic 6": (expit, 6.0),
    "probit 1": (ndtr, 1.0),
    "probit 3": (ndtr, 3.0),
}


def _cut(z: Floats, levels: int, rng: Random) -> Floats:
    edges = np.linspace(-1.5, 1.5, levels + 1)[1:-1] + rng.uniform(-0.6, 0.6)
    return np.digitize(z, edges).astype(float) + 1


_MARGINS: list[Callable[[Floats, Random], Floats]] = [
    lambda z, rng: z,
    lambda z, rng: np.exp(z * rng.uniform(0.5, 1.5)).round(2),
    lambda z, rng: (18 + 62 * ndtr(z)).round(),
    lambda z, rng: rng.poisson(np.exp(1 + 0.7 * z)).astype(float),
    lambda z, rng: _cut(z, 5, rng),
    lambda z, rng: _cut(z, 7, rng),
    lambda z, rng: _cut(z, 2, rng),
]


def complete_table(rows: int, rng: Random) -> pd.DataFrame:
    """4 to 12 columns, correlated up to 0.9: normal, skewed, ages, counts, Likert and yes/no."""
    width = int(rng.integers(4, 13))
    loadings = np.sqrt(rng.uniform(0, 0.9)) * rng.choice([1, 1, 1, -1, 0.5], width)
    noise = rng.normal(size=(rows, width)) * np.sqrt(1 - loadings**2)
    latent = rng.normal(size=(rows, 1)) * loadings + noise
    # The first column, which causes gaps, has over two values: between two there is no "smooth".
    kinds = [rng.integers(len(_MARGINS) - 1), *rng.integers(len(_MARGINS), size=width - 1)]
    return pd.DataFrame({f"x{j}": _MARGINS[k](latent[:, j], rng) for j, k in enumerate(kinds)})


def without_rules(rows: int, mechanism: str, rng: Random) -> pd.DataFrame:
    """Gaps in all but two columns, caused by the first or by a sum of both. Some become text."""
    data, (link, slope) = complete_table(rows, rng), MECHANISMS[mechanism]
    causes = ((data - data.mean()) / data.std().clip(lower=1e-9)).to_numpy()[:, :2]
    for name in data.columns[2:]:
        cause = causes @ [[1, 0], [-1, 0], [0.7, 0.7]][rng.integers(3)]
        centre = np.quantile(cause, rng.uniform(0.4, 0.9))
        chance = link(slope * (cause - centre)) if slope else rng.uniform(0.05, 0.6)
        data[name] = data[name].mask(rng.random(rows) < chance * rng.choice([1, 1, 1, 0.8]))
    for name in data.columns:
        if data[name].nunique() <= 7 and rng.random() < 0.3:
            data[name] = data[name].map(lambda code: f"level {code * 3 % 7}", na_action="ignore")
    return data


@dataclass(frozen=True, eq=False)
class Planted:
    """`y` has the rule. `truth` is where it applies, or its values, in the `complete` table."""

    data: pd.DataFrame
    complete: pd.DataFrame
    option: str
    truth: Bools | Floats


def _people(rows: int, rng: Random) -> pd.DataFrame:
    return complete_table(rows, rng).assign(
        age=rng.integers(0, 90, rows).astype(float),
        sex=rng.choice(["f", "m"], rows),
        region=rng.choice(list("abcde"), rows),
        rating=rng.integers(1, 6, rows).astype(float),
        kg=rng.normal(75, 12, rows).round(1),
        cm=rng.normal(170, 9, rows).round(1),
    )


_CONDITIONS: dict[str, Callable[[pd.DataFrame, Random], pd.Series]] = {
    "level": lambda d, rng: d.sex == rng.choice(["f", "m"]),
    "levels": lambda d, rng: d.region.isin(rng.choice(list("abcde"), 2, replace=False)),
    "codes": lambda d, rng: d.rating.isin(rng.choice(range(1, 6), 2, replace=False)),
    "edge": lambda d, rng: d.age >= rng.integers(16, 65),
    "band": lambda d, rng: d.age.between(low := rng.integers(15, 40), low + rng.integers(20, 35)),
    "and": lambda d, rng: (d.sex == "f") & (d.age >= rng.integers(25, 50)),
    "or": lambda d, rng: (d.sex == "f") | (d.age >= rng.integers(35, 65)),
    "two ranges": lambda d, rng: (d.kg > rng.integers(72, 82)) | (d.age >= rng.integers(45, 65)),
}
_FORMULAS: dict[str, Callable[[pd.DataFrame, Random], pd.Series]] = {
    "sum": lambda d, rng: d[["rating", "x0", *d.columns[1 : rng.integers(2, 5)]]].sum(axis=1),
    "mean": lambda d, rng: d[["rating", "age", "kg"]].mean(axis=1).round(rng.integers(1, 3)),
    "difference": lambda d, rng: d.cm - d.kg,
    "ratio": lambda d, rng: (d.kg / (d.cm / 100) ** 2).round(rng.integers(1, 3)),
    "product": lambda d, rng: (d.kg * d.rating).round(1),
    "units": lambda d, rng: (d.kg * 2.20462).round(1),
    "bands": lambda d, rng: d.age // rng.integers(15, 30) + 1,
    "recode": lambda d, rng: d.region.isin(["a", "d"]) * 1.0,
}
PLANTS = [*_CONDITIONS, *_FORMULAS]


def with_rule(rows: int, plant: str, rng: Random) -> Planted:
    """Every column also has gaps, of up to 15%, completely at random."""
    complete = _people(rows, rng)
    data = complete.mask(rng.random(complete.shape) < rng.uniform(0, 0.15, complete.shape[1]))
    gaps = rng.random(rows) < rng.uniform(0, 0.15)
    if plant in _CONDITIONS:
        asked = _CONDITIONS[plant](complete, rng).to_numpy()
        answers = np.where(asked & ~gaps, rng.normal(size=rows), np.nan)
        return Planted(data.assign(y=answers), complete, "applies", asked)
    truth = _FORMULAS[plant](complete, rng).to_numpy()
    blank = gaps | (data.region.isna() & (plant == "recode"))
    return Planted(data.assign(y=np.where(blank, np.nan, truth)), complete, "derived", truth)
