"""People give a total or a product, and not its parts. Imputed parts must be like the real ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pyimpute

pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")

SHAPES = {
    "skewed": lambda u: (5 + 30 * np.exp(0.8 * u)).round(),
    "often zero, in cents": lambda u: np.where(u < -0.3, 0, (100 * np.exp(0.7 * u)).round(2)),
    "in fives": lambda u: 5 + 5 * (4 * np.exp(0.6 * u)).round(),
    "counts": lambda u: stats.nbinom.ppf(stats.norm.cdf(u), 1.5, 0.2),
    "under a ceiling": lambda u: (100 - 8 * np.exp(-0.8 * u)).clip(1).round(),
}


@pytest.mark.parametrize(
    ("shape", "result"),
    [
        ("skewed", "a + b"),
        ("often zero, in cents", "a + b"),
        ("often zero, in cents", "a - b"),
        ("often zero, in cents", "a / (b + 1)"),
        ("in fives", "a + b"),
        ("counts", "a * b"),
        ("under a ceiling", "a / b"),
    ],
)
def test_the_parts_keep_their_distribution(shape, result):
    rng = np.random.default_rng(0)
    z, *noise = rng.normal(size=(3, 2500))
    a, b = (SHAPES[shape](0.6 * z + 0.8 * each) for each in noise)
    full = pd.DataFrame({"z": z, "a": a, "b": b})
    full["result"] = full.eval(result).round(3)
    lacking, data = rng.random(2500) < 0.4, full.copy()
    data.loc[lacking, ["a", "b"]] = np.nan
    imps = pyimpute.impute(data, m=3, seed=1, iterations=15, derived={"result": result})
    for part in ("a", "b"):
        drawn, true = imps.imputed(part).stack(), full[part][lacking]
        # The 1% point of this distance, for two independent samples of 1,000, is 0.073.
        assert stats.ks_2samp(drawn, true).statistic < 0.073
        assert drawn.mean() == pytest.approx(true.mean(), abs=0.15 * true.std())


@pytest.mark.parametrize("gated", [["a", "b"], ["a", "b", "total"]])
def test_a_known_total_opens_the_gate_of_its_parts_and_binds_them(gated):
    rng = np.random.default_rng(0)
    a, b = np.exp(rng.normal(5, 1, (2, 1500))).round(2)
    full = pd.DataFrame({"a": a, "b": b, "total": (a + b).round(2)})
    full["earns"] = np.where(rng.random(1500) < 0.5, "yes", "no")
    full.loc[full["earns"] == "no", ["a", "b", "total"]] = np.nan
    data = full.mask(rng.random(full.shape) < 0.35)
    applies = dict.fromkeys(gated, "earns == 'yes'")
    options = {"derived": {"total": "a + b"}, "applies": applies, "find_rules": False}
    for done in pyimpute.impute(data, m=2, seed=1, iterations=5, **options):
        np.testing.assert_allclose(done["a"] + done["b"], done["total"], atol=0.006)


def test_a_part_that_must_be_the_maximum_equals_it():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 1000))
    data = pd.DataFrame({"a": a, "b": b, "most": np.maximum(a, b)})
    data.loc[:299, "a"] = np.nan
    done = pyimpute.impute(data, m=2, seed=1, derived={"most": "pmax(a, b)"})[0]
    np.testing.assert_allclose(done[["a", "b"]].max(axis=1), data["most"], atol=1e-5)


def test_a_part_that_a_skip_fixes_leaves_the_total_to_the_other():
    rng = np.random.default_rng(0)
    a, b = SHAPES["skewed"](rng.normal(size=(2, 2000)))
    earns = rng.random(2000) < 0.6
    full = pd.DataFrame({"earns": np.where(earns, "yes", "no"), "a": a * earns, "b": b})
    full["total"] = full["a"] + full["b"]
    options = {"derived": {"total": "a + b"}, "skips": [({"earns": "no"}, {"a": 0})]}
    for done in pyimpute.impute(full.mask(rng.random(full.shape) < 0.35), m=2, seed=1, **options):
        assert done["b"][done["earns"] == "no"].equals(done["total"][done["earns"] == "no"])


def test_a_total_binds_the_parts_of_a_missing_subtotal():
    rng = np.random.default_rng(0)
    full = pd.DataFrame(np.exp(rng.normal(5, 1, (1500, 4))).round(2), columns=[*"abcd"])
    derived = {"first": "a + b", "second": "c + d", "total": "first + second"}
    for name, text in derived.items():
        full[name] = full.eval(text).round(2)
    data = full.mask(rng.random(full.shape) < 0.4)
    for done in pyimpute.impute(data, m=2, seed=1, iterations=4, derived=derived):
        for name, text in derived.items():
            np.testing.assert_allclose(done.eval(text), done[name], atol=0.006)
