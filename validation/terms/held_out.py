"""Scenarios that were written after tuning had stopped. Do not tune on them."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from validation.terms.populations import adults, coin, normals, product, pupils, survival, u_shape
from validation.terms.scenario import Gaps, Scenario, among
from validation.terms.tuned import IN_BOTH, IN_X, IN_Y


def _additive_amount(rng: Generator, rows: int) -> pd.DataFrame:
    z, noise = rng.standard_normal((2, rows))
    x = rng.gamma(4, 0.5, rows) + 0.3 * z
    return pd.DataFrame({"y": 0.4 * x + 0.6 * z + noise, "x": x, "z": z})


def _by_item(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    item = np.searchsorted([-1, -0.3, 0.4, 1.1], z) - 2.0
    return pd.DataFrame({"y": 0.5 * x + 0.2 * item + 0.25 * x * item + noise, "x": x, "z": item})


def _threshold(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    return pd.DataFrame({"y": 0.8 * x.clip(0) + 0.4 * z + noise, "x": x, "z": z})


def _logistic_product(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    z = (z > 0.3).astype(float)
    return pd.DataFrame({"y": coin(rng, expit(x - 0.8 * x * z + 0.4 * z - 0.7)), "x": x, "z": z})


def _treated(rng: Generator, rows: int) -> pd.DataFrame:
    x = rng.standard_normal(rows)
    z = coin(rng, expit(x / 2))
    spells = survival(rng, 0.6 * x - 0.6 * z + 0.4 * x * z)
    return pd.DataFrame({"months": 12 * spells["t"], "relapsed": spells["d"], "x": x, "z": z})


def _curved_counts(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    y = rng.poisson(np.exp(1.5 + 0.2 * x - 0.2 * x**2 + 0.2 * z))
    return pd.DataFrame({"y": y, "x": x, "z": z})


def _three_way(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    b = coin(rng, np.full(rows, 0.4))
    return pd.DataFrame({"y": 0.4 * (x + z + b) + 0.5 * x * z * b + noise, "x": x, "z": z, "b": b})


def _second_outcome(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    v = 0.5 * x - 0.4 * x * z + rng.standard_normal(rows)
    return pd.DataFrame({"y": 0.3 * (x - x**2) + 0.3 * z + noise, "v": v, "x": x, "z": z})


def _lipids(frame: pd.DataFrame) -> pd.DataFrame:
    return adults(frame, "DirectChol", "BMI")


def _diastolic(frame: pd.DataFrame) -> pd.DataFrame:
    kept = adults(frame, "BPDiaAve", "BPSysAve", "Height")
    return kept[kept["BPDiaAve"] > 0]


def _weights(frame: pd.DataFrame) -> pd.DataFrame:
    return pupils(frame, "weight_kg", "Q44")


HELD_OUT = {
    "additive, skewed x; gaps in both": Scenario(
        _additive_amount, "y ~ x + z", {"x": 0.4, "z": 0.6}, IN_BOTH, additive=True
    ),
    "product of two gaps": Scenario(
        product, "y ~ x * z", {"x": 0.5, "x:z": 0.5}, {"x": Gaps("y", 0.3), "z": Gaps("y", 0.3, -1)}
    ),
    "slope by an ordered item": Scenario(
        _by_item, "y ~ x * z", {"z": 0.2, "x:z": 0.25}, {"z": Gaps("y")}
    ),
    "threshold; gaps in y": Scenario(
        _threshold, "y ~ x + pmax(x, 0) + z", {"pmax(x, 0)": 0.8}, IN_Y
    ),
    "logistic product; gaps in both": Scenario(
        _logistic_product, "y ~ x * z", {"x": 1, "x:z": -0.8}, IN_BOTH
    ),
    "Cox product; gaps in treatment": Scenario(
        _treated, "Surv(months, relapsed) ~ x * z", {"z": -0.6, "x:z": 0.4}, {"z": Gaps("x")}
    ),
    "curved counts; gaps in y": Scenario(
        _curved_counts,
        "y ~ x + I(x^2) + z",
        {"I(x^2)": -0.2},
        IN_Y,
        "poisson",
        told={"models": {"y": "poisson"}},
    ),
    "U-shape among 20; gaps in y": Scenario(
        among(20, u_shape), "y ~ x + I(x^2) + z", {"I(x^2)": 0.5}, IN_Y
    ),
    "three-way product; gaps in y": Scenario(_three_way, "y ~ x * z * b", {"x:z:b": 0.5}, IN_Y),
    "curve beside a second outcome": Scenario(
        _second_outcome, "y ~ x + I(x^2) + z", {"x": 0.3, "I(x^2)": -0.3}, IN_X
    ),
    "NHANES lipids by weight and sex": Scenario(
        _lipids,
        "DirectChol ~ BMI * male",
        {"BMI": None, "BMI:male": None},
        {"BMI": Gaps("DirectChol")},
        survey="nhanes",
    ),
    "NHANES diastolic curve": Scenario(
        _diastolic,
        "BPDiaAve ~ age + I(age^2)",
        {"I(age^2)": None},
        {"BPDiaAve": Gaps("BPSysAve")},
        survey="nhanes",
    ),
    "YRBS weight by age and sex": Scenario(
        _weights,
        "weight_kg ~ age * male",
        {"age:male": None},
        {"weight_kg": Gaps("age", 0.3), "male": Gaps("smoked", 0.2)},
        survey="yrbs",
    ),
}
