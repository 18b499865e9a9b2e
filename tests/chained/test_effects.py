"""Random effects in every family: the sampler against theory, and what its imputations keep."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logsumexp

import pyimpute
from pyimpute.chained import effect_steps
from pyimpute.chained.cases import Cases
from pyimpute.chained.causes import Cause
from pyimpute.chained.effect_steps import Answers
from pyimpute.chained.effects import Effects
from pyimpute.chained.families import make_family
from pyimpute.chained.groupings import Grouping
from pyimpute.chained.posterior import Likelihood
from pyimpute.chained.risk_sets import RiskSets
from pyimpute.chained.terms import Terms
from validation.missingness import gap_chances

pytestmark = pytest.mark.filterwarnings(
    "ignore::pyimpute.ConvergenceWarning", "ignore::pyimpute.ImputationWarning"
)


def intercept_model(model, y, size):
    clusters, response = np.arange(len(y)) // size, y.astype(np.float32)
    family, terms = make_family(model, response), Terms.where(np.ones((1, 1), bool))
    likelihood = Likelihood(family, terms, clusters, (0, 0))
    effects = Effects(likelihood, np.full(1, 1e-4), [Grouping(len(y) // size)], 1, np.zeros(1))
    return effects, Answers(Cases(np.ones((1, len(y)), np.float32), clusters), response)


@pytest.mark.parametrize("size", [3, 60])
def test_logistic_draws_follow_the_posterior_found_by_quadrature(size):
    rng = np.random.default_rng(1)
    y = rng.random((1800 // size, size)) < expit(1.2 * rng.standard_normal((1800 // size, 1)) - 0.5)
    effects, answers = intercept_model("logistic", y.ravel(), size)
    effects.tune(answers, last=True)
    draws = [effects.draw(answers, rng) for _ in range(400)]
    draws = np.array([[each.slopes[0], each.variances[0].item() ** 0.5] for each in draws])

    grid = np.array(np.meshgrid(np.linspace(-1.3, 0.6, 60), np.linspace(0.3, 1.8, 60))).reshape(
        2, -1
    )
    nodes, counts = np.linspace(-5, 5, 201), np.bincount(y.sum(axis=1), minlength=size + 1)
    odds = np.diff(effects.likelihood.family.contrasts[:, 0]) * (grid.T @ [1 + 0 * nodes, nodes])
    logs = -(grid[1] ** 2) / 8
    for ones in counts.nonzero()[0]:
        each = ones * odds - size * np.logaddexp(0, odds) - nodes**2 / 2
        logs += counts[ones] * logsumexp(each, axis=1)
    weights = np.exp(logs - logsumexp(logs))
    mean = grid @ weights
    sd = np.sqrt(grid**2 @ weights - mean**2)
    assert_allclose((draws.mean(axis=0) - mean) / sd, 0, atol=0.25)
    assert_allclose(draws.std(axis=0) / sd, 1, atol=0.15)


def test_rows_taken_in_blocks_give_the_same_draw(monkeypatch):
    effects, answers = intercept_model("poisson", np.random.default_rng(1).poisson(3, 500), 10)
    whole = effects.draw(answers, np.random.default_rng(2), 1)
    monkeypatch.setattr(effect_steps, "_MOST_CELLS", 70)
    assert_allclose(effects.draw(answers, np.random.default_rng(2), 1).effects, whole.effects, 1e-4)


def test_times_in_whole_steps_give_the_slope_that_breslow_weakens():
    rng = np.random.default_rng(1)
    x = rng.standard_normal((20_000, 1))
    times = np.ceil(2 * rng.exponential(size=len(x)) / np.exp(x[:, 0]))
    sets, ended, flat = RiskSets.plain(times.clip(max=5)), 1.0 * (times <= 5), np.zeros(1)
    cause, slopes = Cause(sets, ended, np.zeros(len(x), bool)), flat
    for _ in range(8):
        slopes = cause.sets(x @ slopes).fit(x, cause.events, flat, slopes)[0]
    assert sets.fit(x, ended, flat, flat)[0] < 0.8
    assert abs(slopes - 1) < 0.03


def schools(kind, rows=6000, size=30):
    """The slope of x is 0.5 on average, and varies between schools with an SD of 0.7."""
    rng = np.random.default_rng(1)
    school, x = np.arange(rows) // size, rng.standard_normal(rows)
    level, slope = 0.7 * rng.standard_normal((2, rows // size))[:, school]
    linear = level + (0.5 + slope) * x
    latent, time = linear + rng.logistic(size=rows), rng.exponential(size=rows) / np.exp(linear)
    labels = pd.cut(latent, [-np.inf, -1.5, 0, 1.5, np.inf], labels=list("abcd"))
    responses = {
        "normal": {"y": latent},
        "binary": {"y": 1.0 * (latent > 0)},
        "ordered": {"y": labels},
        "nominal": {"y": labels.as_unordered()},
        "counts": {"y": 1.0 * rng.poisson(np.exp(1 + linear / 2))},
        "survival": {"y": time.clip(max=3), "died": 1.0 * (time < 3)},
    }
    return rng, pd.DataFrame({"school": school, "x": x, **responses[kind]})


def spread_of_slopes(frame):
    """The variance of the schools' covariances of x with y's ranks, less its sampling error."""
    y = frame.y.cat.codes if frame.y.dtype == "category" else frame.y
    both = pd.DataFrame({"x": frame.x, "y": y.rank(pct=True)})
    products = (both - both.groupby(frame.school).transform("mean")).prod(axis=1)
    by_school = products.groupby(frame.school)
    return by_school.mean().var() - (by_school.sem() ** 2).mean()


def kept_share(imps, complete):
    return np.mean([spread_of_slopes(each) for each in imps]) / spread_of_slopes(complete)


@pytest.mark.parametrize(
    ("kind", "column"),
    [
        ("binary", "x"),
        ("binary", "y"),
        ("ordered", "x"),
        ("nominal", "y"),
        ("counts", "x"),
        ("survival", "x"),
        ("survival", "y"),
    ],
)
def test_a_told_slope_keeps_its_variance_in_every_family(kind, column):
    rng, complete = schools(kind)
    data = complete.assign(**{column: complete[column].mask(rng.random(len(complete)) < 0.4)})
    response = "Surv(y, died)" if kind == "survival" else "y"
    options = {"m": 4, "seed": 1, "iterations": 4, "cluster": "school", "find_terms": False}
    options["models"] = {"y": "poisson"} if kind == "counts" else {}
    varying, pooled = (
        kept_share(pyimpute.impute(data, formula=f"{response} ~ x{more}", **options), complete)
        for more in (" + (1 + x | school)", "")
    )
    assert abs(varying - 1) < 0.2 and pooled < 0.6


@pytest.mark.parametrize("kind", ["binary", "ordered", "nominal"])
def test_a_varying_slope_is_found_beside_levels(kind):
    rng, complete = schools(kind)
    data = complete.assign(y=complete.y.mask(rng.random(len(complete)) < 0.4))
    imps = pyimpute.impute(data, m=4, seed=1, iterations=4, cluster="school")
    assert "x | clusters" in imps.settings["terms"]["y"]
    assert abs(kept_share(imps, complete) - 1) < 0.2


def test_slopes_that_vary_are_found_for_two_outcomes_and_two_predictors():
    rng, school = np.random.default_rng(1), np.arange(4000) // 25
    x, z, *noise = rng.standard_normal((4, 4000))
    slopes = 0.5 + 0.6 * rng.standard_normal((3, 160))[:, school]
    outcomes = {"y": slopes[0] * x + slopes[1] * z + noise[0], "v": slopes[2] * x + noise[1]}
    complete = pd.DataFrame({"school": school, "x": x, "z": z, **outcomes})
    data = complete.assign(**{j: complete[j].mask(rng.random(4000) < 0.35) for j in outcomes})
    imps = pyimpute.impute(data, m=3, seed=1, cluster="school")
    for pair in ({}, {"x": "z", "z": "x"}, {"y": "v", "v": "y"}):
        renamed = [each.rename(columns=pair) for each in imps]
        assert abs(kept_share(renamed, complete.rename(columns=pair)) - 1) < 0.2


@pytest.mark.parametrize("column", ["y", "group"])
def test_a_nominal_predictor_s_effects_are_found_to_vary(column, recwarn):
    rng, school = np.random.default_rng(1), np.arange(6000) // 40
    group, effects = rng.integers(3, size=6000), 0.7 * rng.standard_normal((150, 3))
    y = 0.5 * group + effects[school, group] + rng.standard_normal(6000)
    complete = pd.DataFrame({"school": school, "group": np.array([*"abc"])[group], "y": y})
    data = complete.assign(**{column: complete[column].mask(rng.random(6000) < 0.4)})

    def spread(frame):
        cells = frame.groupby(["school", "group"]).y
        return cells.mean().unstack().var(axis=1).mean() - (cells.sem() ** 2).mean()

    imps = pyimpute.impute(data, m=3, seed=1, cluster="school")
    assert abs(np.mean([spread(each) for each in imps]) / spread(complete) - 1) < 0.1
    pyimpute.analyze(imps, "y ~ group + (1 + group | school)")
    assert not any("lacked" in str(each.message) for each in recwarn)


@pytest.mark.parametrize(
    "formula",
    [
        None,
        "b ~ x + (1 | school)",
        "y ~ x + (1 | school)",
        ["y ~ x + (1 + x | school)", "y ~ x + (1 | school)"],
    ],
)
def test_a_slope_is_kept_beside_other_formulas_and_analyze_knows_it(formula, recwarn):
    rng, complete = schools("normal")
    complete["b"] = rng.random(len(complete)) < 0.5
    data = complete.assign(y=complete.y.mask(rng.random(len(complete)) < 0.4))
    imps = pyimpute.impute(data, m=2, seed=1, formula=formula, cluster="school")
    assert abs(kept_share(imps, complete) - 1) < 0.2
    pyimpute.analyze(imps, "y ~ x + (1 + x | school)")
    assert not any("lacked" in str(each.message) for each in recwarn)
    with pytest.warns(pyimpute.ImputationWarning, match="random slope for b"):
        pyimpute.analyze(imps, "y ~ x + (1 + b | school)")


@pytest.mark.parametrize("kind", ["normal", "binary"])
def test_a_column_that_also_groups_keeps_its_fixed_terms(kind):
    rng, school = np.random.default_rng(1), np.arange(4000) // 40
    x, arm = rng.standard_normal(4000), rng.integers(2, size=4000)
    y = rng.standard_normal(100)[school] / 2 + x * arm + rng.logistic(size=4000)
    y = y if kind == "normal" else 1.0 * (y > 0)
    complete = pd.DataFrame({"school": school, "x": x, "arm": arm, "y": y})
    data = complete.assign(y=complete.y.mask(rng.random(4000) < 0.4))
    imps = pyimpute.impute(data, m=5, seed=1, formula="y ~ x * arm + (1 | school / arm)")
    ours, wanted = (pyimpute.analyze(d, "y ~ x * arm").table["estimate"] for d in (imps, complete))
    assert abs(ours["x:arm"] - wanted["x:arm"]) < 0.2


def test_a_response_of_many_levels_has_intercepts_beside_the_clusters():
    rng, rows = np.random.default_rng(1), 4000
    doctor = rng.integers(200, size=rows)
    drug = (1.2 * rng.standard_normal((200, 15))[doctor] + rng.gumbel(size=(rows, 15))).argmax(1)
    complete = pd.DataFrame({"doctor": doctor, "town": np.arange(rows) // 40})
    complete = complete.assign(x=rng.standard_normal(rows), drug=pd.Categorical(drug))
    data = complete.assign(drug=complete.drug.mask(rng.random(rows) < 0.4))

    def agreement(frame):
        counts = pd.crosstab(frame.doctor, frame.drug).to_numpy()
        return (counts * (counts - 1)).sum() / (counts.sum(1) * (counts.sum(1) - 1)).sum() - 1 / 15

    options = {"formula": "drug ~ x + (1 | doctor)", "cluster": "town", "ignore": ["doctor"]}
    imps = pyimpute.impute(data, m=2, seed=1, **options)
    assert abs(np.mean([agreement(each) for each in imps]) / agreement(complete) - 1) < 0.12


@pytest.mark.parametrize("context", [0, 0.7])
def test_a_hazard_in_families_keeps_its_slope_and_its_predictor_s_mean(context):
    rng, family = np.random.default_rng(1), np.arange(6000) // 4
    shared, frailty = 0.6 * rng.standard_normal((2, 1500))[:, family]
    x = pd.Series(shared + rng.standard_normal(6000))
    linear = frailty + 0.5 * x + context * x.groupby(family).transform("mean")
    time = rng.exponential(size=6000) / np.exp(linear)
    complete = pd.DataFrame({"family": family, "x": x, "t": time.clip(upper=3), "d": time < 3})
    data = complete.assign(x=x.mask(rng.random(6000) < gap_chances(complete.t.to_numpy(), 0.4, 1)))
    formula = "Surv(t, d) ~ x"
    imps = pyimpute.impute(data, m=3, seed=1, iterations=4, formula=formula, cluster="family")
    ours, wanted = (pyimpute.analyze(each, formula).table["estimate"] for each in (imps, complete))
    assert_allclose(ours, wanted, atol=0.04)
    assert abs(np.mean([each.x.mean() for each in imps]) - x.mean()) < 0.035


@pytest.mark.parametrize("size", [1, 20, 60])
@pytest.mark.parametrize("kind", ["binary", "nominal", "counts", "survival"])
def test_too_few_groups_or_rows_for_the_effects_still_give_sane_draws(kind, size):
    rng, complete = schools(kind, 60, size)
    complete["arm"] = pd.Categorical(rng.choice(list("pqrs"), 60))
    data = complete.assign(x=complete.x.mask(rng.random(60) < 0.3))
    formula = f"{'Surv(y, died)' if kind == 'survival' else 'y'} ~ x + (1 + x + arm | school)"
    imps = pyimpute.impute(data, m=1, seed=1, iterations=4, formula=formula, cluster="school")
    assert 0.6 < imps[0].x.std() < 1.6
