"""The complete data of the tuned scenarios: simulated, or columns of a real survey."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from pyimpute._support.arrays import Floats
from validation.terms.scenario import Population


def normals(rng: Generator, rows: int) -> tuple[Floats, Floats, Floats]:
    """x and z, which correlate at 0.3, and noise."""
    z, own, noise = rng.standard_normal((3, rows))
    return 0.3 * z + np.sqrt(0.91) * own, z, noise


def coin(rng: Generator, chances: Floats) -> Floats:
    return (rng.random(len(chances)) < chances).astype(float)


def survival(rng: Generator, log_hazards: Floats) -> dict[str, Floats]:
    """Under names that give nothing away."""
    times = (rng.exponential(size=len(log_hazards)) / np.exp(log_hazards)) ** (1 / 1.5)
    ends = rng.uniform(0, 2.5, len(times))
    return {"t": np.minimum(times, ends), "d": 1.0 * (times < ends)}


_OUTCOMES: dict[str, Callable[[Generator, Floats, Floats], dict]] = {
    "linear": lambda rng, predictor, noise: {"y": predictor + noise},
    "logistic": lambda rng, predictor, _: {"y": coin(rng, expit(predictor))},
    "poisson": lambda rng, predictor, _: {"y": rng.poisson(np.exp(predictor))},
    "cox": lambda rng, predictor, _: survival(rng, predictor),
}


def binary_z(rng: Generator, rows: int, cut: float = 0.0) -> tuple[Floats, Floats, Floats]:
    x, z, noise = normals(rng, rows)
    return x, (z > cut).astype(float), noise


def skewed(rng: Generator, rows: int, shape: float, way: int = 1) -> tuple[Floats, Floats, Floats]:
    """With gamma noise of that `shape`, whose long tail points that `way`."""
    return *normals(rng, rows)[:2], way * (rng.gamma(shape, size=rows) - shape) / shape**0.5


def regression(
    predictor: Callable[[Floats, Floats], Floats], model: str = "linear", given: Callable = normals
) -> Callable[[Generator, int], pd.DataFrame]:
    """An outcome of that `model` on x and z, which are `given` with its noise, as by `normals`."""

    def make(rng: Generator, rows: int) -> pd.DataFrame:
        x, z, noise = given(rng, rows)
        return pd.DataFrame({**_OUTCOMES[model](rng, predictor(x, z), noise), "x": x, "z": z})

    return make


def two_items(rng: Generator, rows: int) -> pd.DataFrame:
    x, z = (1.0 * (each > 0) for each in normals(rng, rows)[:2])
    return pd.DataFrame({"y": coin(rng, expit(0.3 * (x + z) + 1.2 * x * z - 1)), "x": x, "z": z})


def oversampled(rng: Generator, rows: int) -> pd.DataFrame:
    """Half the sample stands for a fifth of the population, whose mean slope is 0.5."""
    x, noise = rng.standard_normal((2, rows))
    rare = rng.random(rows) < 0.5
    y = np.where(rare, -0.3, 0.7) * x + noise
    return pd.DataFrame({"y": y, "x": x, "weight": np.where(rare, 1.0, 4.0)})


COUNTY_EFFECTS = np.array([1.0, -1, 0, -1, 1] * 4) * 0.7


def counties(rng: Generator, rows: int) -> pd.DataFrame:
    _, z, noise = normals(rng, rows)
    county = rng.integers(20, size=rows)
    return pd.DataFrame({"y": COUNTY_EFFECTS[county] + z / 2 + noise, "x": county + 101, "z": z})


def amounts(rng: Generator, rows: int) -> pd.DataFrame:
    x, noise = rng.standard_normal((2, rows))
    return pd.DataFrame({"y": np.exp(1.7 * x + noise), "x": np.exp(1.7 * x)})


def strong(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    return pd.DataFrame({"y": x + 0.3 * z + 0.6 * noise, "x": x, "z": z})


def schools(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    school = np.arange(rows) // 10
    level, slope = rng.standard_normal((2, school[-1] + 1))[:, school]
    y = 0.6 * level + (0.5 + 0.4 * slope) * x + 0.5 * z + noise
    return pd.DataFrame({"y": y, "x": x, "z": z, "school": school})


def adults(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """NHANES's complete adults, with age in decades from 50."""
    grown = frame[frame["Age"] >= 20]
    basics = {"age": (grown["Age"] - 50) / 10, "male": grown["Sex"] == "male"}
    return grown[list(columns)].assign(**basics).dropna().astype(float)


def pupils(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The YRBS's complete rows, with whether a pupil is male and has smoked."""
    kept = frame[["age", "sex", "Q28", *columns]].dropna()
    return kept.assign(male=kept.pop("sex") - 1, smoked=2 - kept.pop("Q28"))


def _drinking(frame: pd.DataFrame) -> pd.DataFrame:
    kept = pupils(frame, "Q41", "Q44")
    return kept.assign(drinks=1.0 * (kept.pop("Q41") > 1))


def logistic_curve(rng: Generator, rows: int) -> pd.DataFrame:
    x, z = rng.uniform(-2, 2, rows), rng.standard_normal(rows)
    y = coin(rng, expit(0.5 * z + 0.4 * x - 0.7 * x**2 + 0.5))
    return pd.DataFrame({"y": y, "x": x, "z": z})


def ordinal_product(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    latent = 0.7 * x + 0.4 * z - 0.6 * x * z + rng.logistic(size=rows)
    y = pd.Categorical.from_codes(np.searchsorted([-1, 0, 1.5], latent), [*"abcd"], ordered=True)
    return pd.DataFrame({"y": y, "x": x, "z": z, "high": 1.0 * (z + rng.standard_normal(rows) > 0)})


def _diabetes(frame: pd.DataFrame) -> pd.DataFrame:
    known = frame.assign(diabetes=frame["Diabetes"].map({"No": 0, "Yes": 1}).astype(float))
    return adults(known, "diabetes", "BMI", "DirectChol")


def _urine(frame: pd.DataFrame) -> pd.DataFrame:
    kept = adults(frame, "UrineFlow1", "UrineVol1", "Weight")
    return kept[(kept["UrineFlow1"] > 0) & (kept["UrineVol1"] > 0)]


def treated(rng: Generator, rows: int) -> pd.DataFrame:
    x = rng.standard_normal(rows)
    z = coin(rng, expit(x / 2))
    spells = survival(rng, 0.6 * x - 0.6 * z + 0.4 * x * z)
    return pd.DataFrame({"months": 12 * spells["t"], "relapsed": spells["d"], "x": x, "z": z})


def competing(rng: Generator, rows: int) -> pd.DataFrame:
    """Status 0 is censored. x hastens the first cause and delays the second."""
    x, z, _ = normals(rng, rows)
    risks = np.exp([0.7 * x + 0.4 * z - 0.5, -0.7 * x - 0.5])
    times = np.vstack([rng.uniform(0, 4, rows), rng.exponential(size=risks.shape) / risks])
    return pd.DataFrame({"time": times.min(axis=0), "status": times.argmin(axis=0), "x": x, "z": z})


def staggered(rng: Generator, rows: int, trend: float = 0.0) -> pd.DataFrame:
    """Each subject could be followed until `end`, whose slope is `trend`, but some drop out."""
    x, z, _ = normals(rng, rows)
    deaths = rng.exponential(size=rows) / np.exp(0.7 * x + 0.5 * z + 0.4 * x * z)
    ends = rng.uniform(0.2, 3, rows)
    deaths *= np.exp(trend * (1.6 - ends))
    last = np.minimum(ends, rng.exponential(4, rows))
    spells = {"time": np.minimum(deaths, last), "died": 1.0 * (deaths < last)}
    return pd.DataFrame({**spells, "x": x, "z": z, "end": ends})


def register(rng: Generator, rows: int) -> pd.DataFrame:
    """Adults who join at any age and stay for up to 15 years. Age is the time scale."""
    x, z = rng.gamma(6, 0.4, rows) - 2.4, coin(rng, np.full(rows, 0.45))
    joined, risks = rng.uniform(50, 80, rows), np.exp(0.5 * x + 0.4 * z - 0.3 * x * z)
    deaths = 75 + 11 * np.log(np.exp((joined - 75) / 11) + rng.exponential(2, rows) / risks)
    ends = joined + rng.uniform(3, 15, rows)
    ages = {"entry_age": joined, "exit_age": np.minimum(deaths, ends)}
    return pd.DataFrame({**ages, "dead": 1.0 * (deaths < ends), "x": x, "z": z})


def measured_twice(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    y = 0.5 * (x + z + x * z) + noise
    return pd.DataFrame({"y": y, "x": x, "z": z, "again": y + 0.5 * rng.standard_normal(rows)})


def _diastolic(frame: pd.DataFrame) -> pd.DataFrame:
    kept = adults(frame, "BPDiaAve", "BPSysAve", "Height")
    return kept[kept["BPDiaAve"] > 0]


def three_way(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    b = coin(rng, np.full(rows, 0.4))
    return pd.DataFrame({"y": 0.4 * (x + z + b) + 0.5 * x * z * b + noise, "x": x, "z": z, "b": b})


additive = regression(lambda x, z: 0.5 * x + 0.5 * z)
additive_logistic = regression(lambda x, z: 0.7 * x + 0.5 * z - 0.5, "logistic")
by_sex = regression(lambda x, male: 0.3 * x + 0.3 * male + 0.6 * x * male, given=binary_z)
product = regression(lambda x, z: 0.5 * (x + z + x * z))
u_shape = regression(lambda x, z: 0.5 * x**2 + 0.5 * z)
threshold = regression(lambda x, z: 0.8 * x.clip(0) + 0.4 * z)
cox = regression(lambda x, z: x + 0.5 * z, "cox")
cox_product = regression(lambda x, z: 0.7 * x + 0.5 * z + 0.4 * x * z, "cox")
counts = regression(lambda x, z: 1 + 0.3 * (x + z + x * z), "poisson", binary_z)
curved_counts = regression(lambda x, z: 1.5 + 0.2 * x - 0.2 * x**2 + 0.2 * z, "poisson")
_long_right, _long_left = partial(skewed, shape=3), partial(skewed, shape=3, way=-1)
skewed_line = regression(lambda x, z: 0.6 * x + 0.4 * z, given=_long_right)
skewed_product = regression(
    lambda x, z: 0.4 * x - 0.3 * z + 0.4 * x * z, given=partial(skewed, shape=5)
)
u_skewed_right = regression(lambda x, z: 0.5 * x**2 + 0.5 * z, given=_long_right)
u_skewed_left = regression(lambda x, z: 0.5 * x**2 + 0.5 * z, given=_long_left)

pressure = Population("nhanes", adults, "BPSysAve", "BMI", "Pulse")
cholesterol = Population("nhanes", adults, "TotChol", "BMI", "Poverty")
lipids = Population("nhanes", adults, "DirectChol", "BMI")
heights = Population("nhanes", adults, "Height", "Weight")
diabetes = Population("nhanes", _diabetes)
urine = Population("nhanes", _urine)
diastolic = Population("nhanes", _diastolic)
bodies = Population("yrbs", pupils, "height_m", "weight_kg")
drinking = Population("yrbs", _drinking)
