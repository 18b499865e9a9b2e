"""Fits that hold more than slopes: ancillary parameters, and notes."""

import numpy as np
import pandas as pd
import pytest

import pyimpute as pi

sm = pytest.importorskip("statsmodels.api")


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    group = np.arange(200) // 20
    data = pd.DataFrame({"g": group, "n": rng.negative_binomial(1, 0.2, 200)})
    data["y"] = 3 * (rng.standard_normal(10)[group] + rng.standard_normal(200))
    return [data.assign(x=rng.standard_normal(200)) for _ in range(3)]


@pytest.mark.parametrize("model", ["NegativeBinomial", "ZeroInflatedPoisson"])
def test_a_joint_test_leaves_out_dispersion_and_inflation(frames, model):
    fits = [getattr(sm, model).from_formula("n ~ x", d).fit(disp=0) for d in frames]
    assert len(pi.pool(fits).table) == 3
    assert pi.d1(fits).terms == ["x"]


def test_a_mixed_models_variance_ratio_is_named_as_one(frames):
    fits = [sm.MixedLM.from_formula("y ~ x", d, groups="g").fit() for d in frames]
    ratio = np.mean([fit.cov_re.iloc[0, 0] / fit.scale for fit in fits])
    assert pi.pool(fits).table.estimate["g Var / scale"] == pytest.approx(ratio)
    assert pi.d1(fits).terms == ["x"]


def test_a_multinomial_fit_to_arrays_keeps_its_intercepts_apart(frames):
    fits = [sm.MNLogit(d.n.to_numpy() % 3, sm.add_constant(d.x.to_numpy())).fit() for d in frames]
    assert pi.d1(fits).terms == [(1, "x1"), (2, "x1")]


def test_a_quantile_regression_has_no_likelihood_ratio(frames):
    full, null = ([sm.QuantReg.from_formula(f, d).fit() for d in frames] for f in ("y~x", "y~1"))
    with pytest.raises(pi.InputError, match="quantile"):
        pi.d3(full, null)


def test_pooling_keeps_what_the_fits_noted(frames):
    fits = (pi.polr("g ~ x", d, weights=d.n + 0.5) for d in frames)
    assert pi.pool(fits).notes == ["Fractional weights were taken as frequencies; see survey=True."]
