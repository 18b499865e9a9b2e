"""Scenarios that no constant or rule was tuned on. One that is tuned on moves to `tuned`."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from pyimpute._support.arrays import Floats
from validation.terms.populations import (
    adults,
    binary_z,
    coin,
    normals,
    pupils,
    regression,
    survival,
)
from validation.terms.scenario import Gaps, Population, Scenario
from validation.terms.tuned import IN_BOTH, IN_X, IN_Y


def _additive_amount(rng: Generator, rows: int) -> pd.DataFrame:
    z, noise = rng.standard_normal((2, rows))
    x = rng.gamma(4, 0.5, rows) + 0.3 * z
    return pd.DataFrame({"y": 0.4 * x + 0.6 * z + noise, "x": x, "z": z})


def _by_item(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    item = np.searchsorted([-1, -0.3, 0.4, 1.1], z) - 2.0
    return pd.DataFrame({"y": 0.5 * x + 0.2 * item + 0.25 * x * item + noise, "x": x, "z": item})


def _second_outcome(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    v = 0.5 * x - 0.4 * x * z + rng.standard_normal(rows)
    return pd.DataFrame({"y": 0.3 * (x - x**2) + 0.3 * z + noise, "v": v, "x": x, "z": z})


def _by_region(rng: Generator, rows: int) -> pd.DataFrame:
    x, noise = rng.standard_normal((2, rows))
    region = rng.integers(4, size=rows)
    y = np.array([0.2, 0.7, 0.4, -0.2])[region] * x + 0.2 * region + noise
    return pd.DataFrame({"y": y, "x": x, "z": np.array([*"nesw"])[region]})


def _dose(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, noise = normals(rng, rows)
    return pd.DataFrame({"y": 0.6 * x + 0.4 * z + noise, "x": np.exp(x), "z": z})


def _hazard_curve(rng: Generator, rows: int) -> pd.DataFrame:
    x, z, _ = normals(rng, rows)
    spells = survival(rng, 0.4 * x + 0.25 * x**2 + 0.4 * z)
    return pd.DataFrame({"time": spells["t"], "died": spells["d"], "x": x, "z": z})


def _peaked_errors(rng: Generator, rows: int) -> tuple[Floats, Floats, Floats]:
    return *normals(rng, rows)[:2], rng.laplace(0, 0.5**0.5, rows)


def _two_humped_errors(rng: Generator, rows: int) -> tuple[Floats, Floats, Floats]:
    """As when a strong cause was never measured."""
    x, z, noise = normals(rng, rows)
    return x, z, 0.6 * noise + 1.75 * (coin(rng, np.full(rows, 0.3)) - 0.3)


def _hazard_by_arm(rng: Generator, rows: int) -> pd.DataFrame:
    x, z = rng.standard_normal(rows), coin(rng, np.full(rows, 0.5))
    return pd.DataFrame({**survival(rng, 0.7 * x - 0.5 * z), "x": np.exp(x / 2), "z": z})


def _trial(rng: Generator, rows: int) -> pd.DataFrame:
    """Three years in whole weeks, with some who drop out."""
    x, z = rng.standard_normal(rows), coin(rng, np.full(rows, 0.5))
    weeks = np.ceil(150 * rng.weibull(0.8, rows) / np.exp(0.5 * x - 0.4 * z + 0.3 * x * z) ** 1.25)
    ends = np.ceil(rng.exponential(400, rows)).clip(max=156)
    spells = {"time": np.minimum(weeks, ends), "relapse": 1.0 * (weeks <= ends)}
    return pd.DataFrame({**spells, "x": x, "z": z})


def _progression(rng: Generator, rows: int) -> pd.DataFrame:
    """Five years in days. Progression hastens death, which otherwise censors it."""
    x, z = rng.standard_normal(rows), coin(rng, np.full(rows, 0.5))
    worse = 700 * (rng.exponential(size=rows) / np.exp(0.6 * x - 0.5 * z - 0.3 * x * z)) ** (
        1 / 1.3
    )
    deaths, after = rng.exponential(4000, rows), rng.gamma(2, 250, rows) * np.exp(-0.2 * x)
    deaths, ends = np.where(worse < deaths, worse + after, deaths), rng.uniform(700, 1826, rows)
    last = np.minimum(deaths, ends)
    first = {"pfs_time": np.ceil(np.minimum(worse, last)), "progressed": 1.0 * (worse < last)}
    second = {"os_time": np.ceil(last), "dead": 1.0 * (deaths < ends)}
    return pd.DataFrame({**first, **second, "x": x, "z": z})


def _leave(rng: Generator, rows: int) -> pd.DataFrame:
    """Days of leave, of which a quarter take all that they may."""
    z, allowed = rng.standard_normal(rows), rng.integers(15, 36, rows)
    x = np.minimum(allowed, rng.poisson(np.exp(2.9 + 0.2 * z) * rng.gamma(12, 1 / 12, rows)))
    y = 0.06 * x - 0.5 * z + 0.04 * x * z + rng.standard_normal(rows)
    return pd.DataFrame({"y": y, "x": 1.0 * x, "z": z, "allowed": allowed})


def _counts_by_arm(rng: Generator, rows: int) -> pd.DataFrame:
    x, z = rng.standard_normal(rows), coin(rng, np.full(rows, 0.5))
    return pd.DataFrame({"y": rng.poisson(np.exp(2 + 0.1 * x + 0.2 * x * z)), "x": x, "z": z})


_logistic_product = regression(
    lambda x, z: x - 0.8 * x * z + 0.4 * z - 0.7, "logistic", partial(binary_z, cut=0.3)
)
_hump = regression(lambda x, z: 0.4 * x - 0.35 * x**2 + 0.3 * z)
_logistic_dip = regression(lambda x, z: 0.5 * x**2 + 0.5 * z - 1, "logistic")
_plateau = regression(lambda x, z: 0.7 * np.minimum(x, 0.5) + 0.3 * z)
_peaked = regression(lambda x, z: 0.5 * x + 0.3 * x**2 - 0.4 * z, given=_peaked_errors)
_two_humped = regression(lambda x, z: 0.3 * x + 0.4 * z - 0.5 * x * z, given=_two_humped_errors)

_pulse = Population("nhanes", adults, "Pulse", "BMI", "Poverty")
_sleep = Population("nhanes", adults, "SleepHrsNight", "Poverty", "BMI")
_stature = Population("nhanes", adults, "Height", "Poverty", "Pulse")
_systolic = Population("nhanes", adults, "BPSysAve", "Pulse")
_weights = Population("yrbs", pupils, "weight_kg", "Q44")
_smoking = Population("yrbs", pupils, "Q39", "Q44")

HELD_OUT = {
    "additive, skewed x; gaps in both": Scenario(
        _additive_amount, "y ~ x + z", {"x": 0.4, "z": 0.6}, IN_BOTH, additive=True
    ),
    "slope by an ordered item": Scenario(
        _by_item, "y ~ x * z", {"z": 0.2, "x:z": 0.25}, {"z": Gaps("y")}
    ),
    "logistic product; gaps in both": Scenario(
        _logistic_product, "y ~ x * z", {"x": 1, "x:z": -0.8}, IN_BOTH
    ),
    "curve beside a second outcome": Scenario(
        _second_outcome, "y ~ x + I(x^2) + z", {"x": 0.3, "I(x^2)": -0.3}, IN_X
    ),
    "YRBS weight by age and sex": Scenario(
        _weights,
        "weight_kg ~ age * male",
        ["age:male"],
        {"weight_kg": Gaps("age", 0.3), "male": Gaps("smoked", 0.2)},
    ),
    "hump; gaps in both": Scenario(
        _hump, "y ~ x + I(x^2) + z", {"x": 0.4, "I(x^2)": -0.35}, IN_BOTH
    ),
    "slopes by region; gaps in region": Scenario(
        _by_region, "y ~ x * z", {"x": 0.7, "x:z[T.w]": -0.9}, {"z": Gaps("y")}
    ),
    "logistic dip; gaps in y": Scenario(_logistic_dip, "y ~ x + I(x^2) + z", {"I(x^2)": 0.5}, IN_Y),
    "logarithm of a dose": Scenario(_dose, "y ~ log(x) + z", {"log(x)": 0.6}, IN_X),
    "Cox curve": Scenario(
        _hazard_curve,
        "Surv(time, died) ~ x + I(x^2) + z",
        {"x": 0.4, "I(x^2)": 0.25},
        {"x": Gaps("z")},
    ),
    "NHANES pulse by weight and sex": Scenario(
        _pulse, "Pulse ~ BMI * male + age", ["BMI", "BMI:male"], {"Pulse": Gaps("Poverty")}
    ),
    "YRBS smoking by age and sex": Scenario(
        _smoking, "smoked ~ age * male", ["age", "age:male"], {"smoked": Gaps("Q39")}
    ),
    "Cox with a skewed marker": Scenario(
        _hazard_by_arm, "Surv(t, d) ~ log(x) + z", {"log(x)": 1.4}, {"x": Gaps("z", 0.25)}
    ),
    "plateau; gaps in y": Scenario(_plateau, "y ~ pmin(x, 0.5) + z", {"pmin(x, 0.5)": 0.7}, IN_Y),
    "counts by arm; gaps in y": Scenario(
        _counts_by_arm, "y ~ x * z", {"x:z": 0.2}, IN_Y, "poisson"
    ),
    "NHANES sleep curve": Scenario(
        _sleep,
        "SleepHrsNight ~ age + I(age^2)",
        ["I(age^2)"],
        {"SleepHrsNight": Gaps("Poverty")},
        "linear",
    ),
    "NHANES height by income and sex": Scenario(
        _stature,
        "Height ~ Poverty * male + age",
        ["Poverty", "Poverty:male"],
        {"Poverty": Gaps("age")},
    ),
    "curve with peaked errors": Scenario(
        _peaked, "y ~ x + I(x^2) + z", {"x": 0.5, "I(x^2)": 0.3}, IN_X
    ),
    "product with two-humped errors": Scenario(
        _two_humped, "y ~ x * z", {"x": 0.3, "x:z": -0.5}, IN_X
    ),
    "NHANES systolic by pulse and age": Scenario(
        _systolic, "BPSysAve ~ Pulse * age", ["Pulse", "Pulse:age"], {"Pulse": Gaps("BPSysAve")}
    ),
    "trial in weeks; gaps in time and event": Scenario(
        _trial,
        "Surv(time, relapse) ~ x * z",
        {"x": 0.5, "x:z": 0.3},
        {"time": Gaps("x", 0.25), "relapse": Gaps("z", 0.2)},
    ),
    "progression before death": Scenario(
        _progression,
        "Surv(pfs_time, progressed) ~ x * z",
        {"x": 0.6, "x:z": -0.3},
        {"x": Gaps("dead")},
    ),
    "product of a capped amount": Scenario(_leave, "y ~ x * z", {"x": 0.06, "x:z": 0.04}, IN_X),
}
