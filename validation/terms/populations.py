"""The complete data of the tuned scenarios: simulated, or columns of a real survey."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from pyimpute._support.arrays import Floats


def normals(rng: Generator, rows: int) -> tuple[Floats, Floats, Floats]:
    """x and z, which correlate at 0.3, and noise."""
    z, own, noise = rng.standard_normal((3, rows))
    return 0.3 * z + np.sqrt(0.91) * own, z, noise


def coin(rng: Generator, chances: Floats) -> Floats:
    return (rng.random(len(chances)) < chances).astype(float)


def additive(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    return pd.DataFrame({"y": 0.5 * x + 0.5 * z + noise, "x": x, "z": z})


def additive_logistic(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    return pd.DataFrame({"y": coin(rng, expit(0.7 * x + 0.5 * z - 0.5)), "x": x, "z": z})


def by_sex(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    male = 1.0 * (z > 0)
    return pd.DataFrame({"y": 0.3 * x + 0.3 * male + 0.6 * x * male + noise, "x": x, "z": male})


def product(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    return pd.DataFrame({"y": 0.5 * (x + z + x * z) + noise, "x": x, "z": z})


def u_shape(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    return pd.DataFrame({"y": 0.5 * x**2 + 0.5 * z + noise, "x": x, "z": z})


def two_items(rng: Generator, rows: int) -> pd.DataFrame:
    x, z = (1.0 * (each > 0) for each in normals(rng, rows)[:2])
    return pd.DataFrame({"y": coin(rng, expit(0.3 * (x + z) + 1.2 * x * z - 1)), "x": x, "z": z})


def oversampled(rng: Generator, rows: int) -> pd.DataFrame:
    """Half the sample stands for a fifth of the population, whose mean slope is 0.5."""
    x, noise = rng.standard_normal((2, rows))
    rare = rng.random(rows) < 0.5
    y = np.where(rare, -0.3, 0.7) * x + noise
    return pd.DataFrame({"y": y, "x": x, "weight": np.where(rare, 1.0, 4.0)})


def survival(rng: Generator, log_hazards: Floats) -> dict[str, Floats]:
    """Under names that give nothing away."""
    times = (rng.exponential(size=len(log_hazards)) / np.exp(log_hazards)) ** (1 / 1.5)
    ends = rng.uniform(0, 2.5, len(times))
    return {"t": np.minimum(times, ends), "d": 1.0 * (times < ends)}


def cox(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    return pd.DataFrame({**survival(rng, x + 0.5 * z), "x": x, "z": z})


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


def counts(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    z = (z > 0).astype(float)
    return pd.DataFrame({"y": rng.poisson(np.exp(1 + 0.3 * (x + z + x * z))), "x": x, "z": z})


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


def pressure(frame: pd.DataFrame) -> pd.DataFrame:
    return adults(frame, "BPSysAve", "BMI", "Pulse")


def cholesterol(frame: pd.DataFrame) -> pd.DataFrame:
    return adults(frame, "TotChol", "BMI", "Poverty")


def pupils(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The YRBS's complete rows, with whether a pupil is male and has smoked."""
    kept = frame[["age", "sex", "Q28", *columns]].dropna()
    return kept.assign(male=kept.pop("sex") - 1, smoked=2 - kept.pop("Q28"))


def drinking(frame: pd.DataFrame) -> pd.DataFrame:
    kept = pupils(frame, "Q41", "Q44")
    return kept.assign(drinks=1.0 * (kept.pop("Q41") > 1))


def logistic_curve(rng: Generator, rows: int) -> pd.DataFrame:
    x, z = rng.uniform(-2, 2, rows), rng.standard_normal(rows)
    return pd.DataFrame(
        {"y": coin(rng, expit(0.5 * z + 0.4 * x - 0.7 * x**2 + 0.5)), "x": x, "z": z}
    )


def ordinal_product(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    latent = 0.7 * x + 0.4 * z - 0.6 * x * z + rng.logistic(size=rows)
    y = pd.Categorical.from_codes(np.searchsorted([-1, 0, 1.5], latent), [*"abcd"], ordered=True)
    return pd.DataFrame({"y": y, "x": x, "z": z, "high": 1.0 * (z + rng.standard_normal(rows) > 0)})


def diabetes(frame: pd.DataFrame) -> pd.DataFrame:
    known = frame.assign(diabetes=frame["Diabetes"].map({"No": 0, "Yes": 1}).astype(float))
    return adults(known, "diabetes", "BMI", "DirectChol")


def urine(frame: pd.DataFrame) -> pd.DataFrame:
    kept = adults(frame, "UrineFlow1", "UrineVol1", "Weight")
    return kept[(kept["UrineFlow1"] > 0) & (kept["UrineVol1"] > 0)]


def bodies(frame: pd.DataFrame) -> pd.DataFrame:
    return pupils(frame, "height_m", "weight_kg")


def threshold(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    return pd.DataFrame({"y": 0.8 * x.clip(0) + 0.4 * z + noise, "x": x, "z": z})


def treated(rng: Generator, rows: int) -> pd.DataFrame:
    x = rng.standard_normal(rows)
    z = coin(rng, expit(x / 2))
    spells = survival(rng, 0.6 * x - 0.6 * z + 0.4 * x * z)
    return pd.DataFrame({"months": 12 * spells["t"], "relapsed": spells["d"], "x": x, "z": z})


def curved_counts(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    y = rng.poisson(np.exp(1.5 + 0.2 * x - 0.2 * x**2 + 0.2 * z))
    return pd.DataFrame({"y": y, "x": x, "z": z})


def lipids(frame: pd.DataFrame) -> pd.DataFrame:
    return adults(frame, "DirectChol", "BMI")


def diastolic(frame: pd.DataFrame) -> pd.DataFrame:
    kept = adults(frame, "BPDiaAve", "BPSysAve", "Height")
    return kept[kept["BPDiaAve"] > 0]


def three_way(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    b = coin(rng, np.full(rows, 0.4))
    return pd.DataFrame({"y": 0.4 * (x + z + b) + 0.5 * x * z * b + noise, "x": x, "z": z, "b": b})


def heights(frame: pd.DataFrame) -> pd.DataFrame:
    return adults(frame, "Height", "Weight")
