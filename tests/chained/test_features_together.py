"""Imputed cells against the hidden truth, where two features meet."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pyimpute as pi

N = 6000
pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")


@pytest.fixture(params=[1, 2])
def rng(request):
    return np.random.default_rng(request.param)


def normals(rng, count, rho):
    return rho**0.5 * rng.standard_normal(N) + (1 - rho) ** 0.5 * rng.standard_normal((count, N))


def error(truth, hidden, rows, statistic, **options):
    data = truth.assign(**{name: truth[name].mask(mask) for name, mask in hidden.items()})
    imps = pi.impute(data, m=3, seed=1, workers=1, progress=False, **options)
    return abs(np.mean([statistic(each[rows]) for each in imps], axis=0) - statistic(truth[rows]))


def test_a_gate_as_response_keeps_its_follow_up(rng):
    z, w = normals(rng, 2, 0.3)
    g = 1.0 * (rng.random(N) < expit(0.5 * w + 0.5 * z))
    a = np.where(g, w + 0.7 * rng.standard_normal(N), np.nan)
    truth, gaps = pd.DataFrame({"z": z, "g": g, "a": a, "w": w}), rng.random(N) < 0.3
    found = error(truth, {"w": gaps}, gaps, lambda f: f.corr().w.values, formula="g ~ w + z")
    assert np.nanmax(found) < 0.08


def test_a_found_event_keeps_its_follow_up(rng):
    x, z = normals(rng, 2, 0.3)
    time, lost = rng.exponential(np.exp(-0.7 * x)), rng.exponential(1.5, N)
    a = np.where(time < lost, x + rng.standard_normal(N), np.nan)
    truth = pd.DataFrame(
        {"x": x, "z": z, "time": np.minimum(time, lost), "died": 1.0 * (time < lost), "a": a}
    )
    gaps = rng.random(N) < 0.3
    assert error(truth, {"x": gaps}, gaps, lambda f: f.x.corr(f.a)) < 0.08


def test_a_gate_is_not_found_as_an_outcome(rng):
    z, a, e = rng.standard_normal((3, N))
    g = 1.0 * (rng.random(N) < expit(0.3 * z))
    truth = pd.DataFrame({"z": z, "g": g, "a": np.where(g, a, np.nan), "w": g * a + 0.7 * e})
    gaps = rng.random(N) < 0.3
    assert error(truth, {"w": gaps}, gaps, lambda f: f.w.corr(f.a)) < 0.08


def test_follow_ups_of_an_imputed_gate_stay_correlated(rng):
    z = rng.standard_normal(N)
    g = 1.0 * (rng.random(N) < expit(0.3 * z - 1))
    items = np.where(g, np.digitize(normals(rng, 8, 0.6), [-1, -0.3, 0.3, 1]), np.nan)
    truth = pd.DataFrame({"z": z, "g": g, **dict(zip("abcdefhi", items, strict=True))})
    gaps = rng.random(N) < 0.3
    assert error(truth, dict.fromkeys("gabcdefhi", gaps), gaps, lambda f: f.a.corr(f.b)) < 0.12


def test_a_column_tied_to_a_censored_one_heeds_its_bracket(rng):
    a, b = normals(rng, 2, 0.95)
    truth = pd.DataFrame({"z": 0.4 * a + rng.standard_normal(N), "b": b, "a": a})
    low, gaps = a < -0.5, rng.random(N) < 0.3
    hidden, censored = {"a": low, "b": gaps}, {"a": (None, -0.5)}
    assert error(truth, hidden, low & gaps, lambda f: f.b.mean(), censored=censored) < 0.2


def test_tied_parts_of_a_known_total(rng):
    a, b = normals(rng, 2, 0.9).round(2)
    truth = pd.DataFrame({"z": 0.3 * a + rng.standard_normal(N), "a": a, "b": b, "s": a + b})
    gaps = rng.random(N) < 0.3
    hidden = {"a": gaps, "b": gaps}
    assert error(truth, hidden, gaps, lambda f: f.a.corr(f.b), derived={"s": "a + b"}) < 0.03


def test_a_measured_gate_is_weighed_beside_its_follow_up(rng):
    x, a = normals(rng, 2, 0.6)
    y = x + 2 * a * (x > -1) + rng.standard_normal(N)
    truth = pd.DataFrame({"x": x, "a": np.where(x > -1, a, np.nan), "y": y})

    def slope(f):
        return np.linalg.lstsq(np.c_[f.x, f.a, np.ones(len(f))], f.y, rcond=None)[0][0]

    gaps, options = rng.random(N) < 0.3, {"applies": {"a": "x > -1"}, "formula": "y ~ x + a"}
    assert error(truth, {"x": gaps}, gaps & (x > -1), slope, **options) < 0.12


def test_a_gate_leads_its_tie(rng):
    z, e, a = rng.standard_normal((3, N))
    g = 1.0 * (rng.random(N) < expit(z))
    truth = pd.DataFrame({"z": z, "w": 5 * g + e, "g": g, "a": np.where(g, z + a, np.nan)})
    gaps = rng.random(N) < 0.3
    silent = gaps & (rng.random(N) < 0.5)
    hidden, applies = {"w": gaps, "g": gaps, "a": silent}, {"a": "g == 1"}
    assert error(truth, hidden, gaps, lambda f: f.g.mean(), applies=applies) < 0.05


def test_norm_under_a_skip_rule_keeps_its_errors(rng):
    z, w = normals(rng, 2, 0.3)
    g = 1.0 * (rng.random(N) < expit(z - 0.5))
    truth = pd.DataFrame({"z": z, "w": w, "g": g, "a": g * (10 + 2 * w + rng.standard_normal(N))})
    hidden = {"g": rng.random(N) < 0.4, "a": rng.random(N) < 0.3}
    options = {"skips": [({"g": 0}, {"a": 0})], "models": {"a": "norm"}}

    def spread(f):
        return (f.a - 2 * f.w)[f.g == 1].std()

    assert error(truth, hidden, hidden["a"], spread, **options) < 0.08


def test_a_mixed_formula_keeps_a_spike(rng):
    z, x = normals(rng, 2, 0.3)
    y = (rng.random(N) < expit(x)) * np.exp(0.5 * x + 0.6 * rng.standard_normal(N))
    truth = pd.DataFrame({"y": y, "x": x, "z": z, "c": np.arange(N) // 20})
    gaps, formula = rng.random(N) < 0.3, "y ~ x + z + (1 | c)"
    assert error(truth, {"y": gaps}, gaps, lambda f: (f.y == 0).mean(), formula=formula) < 0.05


@pytest.mark.parametrize("formula", [None, "y ~ x + (1 | c)"])
def test_small_clusters_keep_the_association_of_columns_missing_together(rng, formula):
    pair = np.arange(N) // 2
    shared, own = rng.standard_normal(N // 2)[pair], rng.standard_normal((2, N))
    truth = pd.DataFrame({"c": pair, "x": shared + own[0], "y": 2 * shared + own[0] / 2 + own[1]})
    gaps, options = rng.random(N) < 0.3, {"cluster": "c", "formula": formula}
    assert error(truth, {"x": gaps, "y": gaps}, gaps, lambda f: f.x.corr(f.y), **options) < 0.07


def at_random(rng, **shares):
    return {name: rng.random(N) < share for name, share in shares.items()}


def test_a_blank_branch_tells_against_the_levels_that_ask_it(rng):
    z, e, a, b = rng.standard_normal((4, N))
    g = 1.0 * np.digitize(0.5 * z + e, [-1, -0.3, 0.3, 1])
    truth = pd.DataFrame(
        {"z": z, "g": g, "a": np.where(g > 0, a, np.nan), "b": np.where(g > 2, b, np.nan)}
    )
    hidden = at_random(rng, g=0.3, a=0.1, b=0.1)
    assert error(truth, hidden, hidden["g"], lambda f: (f.g > 2).mean()) < 0.04


def test_each_branch_has_its_own_rate_of_answers(rng):
    z, a, b = rng.standard_normal((3, N))
    g = 1.0 * (rng.random(N) < expit(z))
    truth = pd.DataFrame({"z": z, "g": g, "a": np.where(g, a, np.nan), "b": np.where(g, np.nan, b)})
    hidden = at_random(rng, g=0.3, a=0.1, b=0.7)
    assert error(truth, hidden, hidden["g"], lambda f: f.g.mean()) < 0.04


def test_silent_rows_of_a_measured_gate_seldom_pass_it(rng):
    z, e, a = rng.standard_normal((3, N))
    g = (40 + 6 * z + 12 * e).round()
    truth = pd.DataFrame({"z": z, "g": g, "a": np.where(g >= 45, a, np.nan)})
    hidden = at_random(rng, g=0.5, a=0.3)
    assert error(truth, hidden, hidden["g"], lambda f: (f.g >= 45).mean()) < 0.025


def test_a_spike_that_a_skip_rule_explains_only_in_part(rng):
    z, w, v = 0.3 * rng.standard_normal(N) + rng.standard_normal((3, N))
    g = 1.0 * (rng.random(N) < expit(z + 0.5))
    a = g * (rng.random(N) < expit(2 * v)) * (10 + 2 * w + rng.standard_normal(N))
    truth, hidden = (
        pd.DataFrame({"z": z, "w": w, "v": v, "g": g, "a": a}),
        at_random(rng, g=0.2, a=0.3),
    )

    def slope(f):
        return np.polyfit(f.w[f.a > 0], f.a[f.a > 0], 1)[0]

    assert error(truth, hidden, hidden["a"], slope) < 0.13


def test_groups_that_differ_only_in_spread_keep_it(rng):
    k = rng.integers(3, size=N)
    y = (0.5 + 0.75 * k) * rng.standard_normal(N)
    truth, hidden = pd.DataFrame({"k": np.array([*"abc"])[k], "y": y}), at_random(rng, y=0.3)
    assert error(truth, hidden, hidden["y"], lambda f: f.groupby("k").y.std().values).max() < 0.25


def test_amounts_whose_gaps_depend_on_their_band(rng):
    """The rich more often give only a band, and some give neither."""
    z, own, noise = rng.standard_normal((3, N))
    x = np.exp(10 + 0.5 * z + 0.7 * own).round(-1)
    band = 1.0 * np.digitize(x, [1e4, 2e4, 4e4, 8e4])
    truth = pd.DataFrame({"z": z, "x": x, "band": band, "y": np.log(x) + noise})
    neither = rng.random(N) < 0.2
    banded = (rng.random(N) < expit(1.5 * band - 3)) & ~neither
    hidden = {"x": banded | neither, "band": neither}
    assert error(truth, hidden, banded, lambda f: np.log(f.x).mean()) < 0.025
    assert error(truth, hidden, neither, lambda f: np.log(f.x).mean()) < 0.07


@pytest.mark.parametrize("derived", [None, {"decade": "round(age / 10)"}])
def test_a_coarsely_rounded_result_only_bands_its_part(rng, derived):
    z, own = rng.standard_normal((2, N))
    age = (45 + 10 * z + 8 * own).round(2)
    truth, gaps = (
        pd.DataFrame({"z": z, "decade": (age / 10).round(), "age": age}),
        rng.random(N) < 0.3,
    )

    def within(f):
        return (f.age - 10 * f.decade).std()

    assert error(truth, {"age": gaps}, gaps, within, derived=derived) < 0.2
