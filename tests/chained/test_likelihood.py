"""The models' likelihoods, derivatives and posteriors against theory."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_softmax
from scipy.stats import gamma

import pyimpute
from pyimpute.chained.cases import Cases, Variants
from pyimpute.chained.coding import nominal_basis, ordinal_basis
from pyimpute.chained.families import BARE, make_family
from pyimpute.chained.kernels.descent import descend
from pyimpute.chained.kernels.donors import match_donors, match_in_plane
from pyimpute.chained.leverage import robust_noise
from pyimpute.chained.posterior import Likelihood, Root
from pyimpute.chained.regression import DRAW_TOLERANCES
from pyimpute.chained.residuals import Shape, pass_for_normal
from pyimpute.chained.terms import Terms
from validation.synthetic import normal_data

ROWS, CLUSTERS = 1100, 3


def example(model, levels=4):
    rng = np.random.default_rng(1)
    features = np.vstack([np.ones(ROWS), rng.standard_normal((5, ROWS))]).astype(np.float32)
    response = rng.integers(levels, size=ROWS).astype(np.float32)
    response[::7] = np.nan
    family = make_family(model, response)
    chosen = np.repeat((family.roles != BARE)[:, None], 6, axis=1)
    chosen[:, 0] = ~np.isnan(family.intercepts)
    terms, shifted = Terms.where(chosen), 3 if model == "multinomial" else 1
    likelihood = Likelihood(family, terms, rng.integers(CLUSTERS, size=ROWS), (CLUSTERS, shifted))
    start = np.where(terms.features == 0, family.intercepts[terms.channels], 0)
    start = np.append(start, np.zeros(CLUSTERS * shifted))
    return likelihood, features, response, start + 0.2 * rng.standard_normal(len(start))


def differences(function, point, step=1e-5):
    moves = step * np.eye(len(point))
    return np.array([(function(point + d) - function(point - d)) / (2 * step) for d in moves])


def textbook_loss(model, likelihood, features, response, coefficients):
    slopes, effects = likelihood.split(coefficients)
    dense = np.zeros((len(likelihood.family.roles), len(features)))
    dense[likelihood.terms.channels, likelihood.terms.features] = slopes
    linear = dense @ features
    linear[: effects.shape[1]] += effects[likelihood.clusters].T
    rows = np.flatnonzero(~np.isnan(response))
    levels = response[rows].astype(int)
    if model == "norm":
        expected = ((linear[0, rows] - levels) ** 2).sum() / 2
    elif model == "polr":
        shares = np.diff(expit(linear[1:] - linear[0]), axis=0, prepend=0, append=1)
        expected = -np.log(shares[levels, rows]).sum()
    else:
        expected = -log_softmax(likelihood.family.contrasts @ linear, axis=0)[levels, rows].sum()
    return expected


@pytest.mark.parametrize("model", ["norm", "ordinal", "multinomial", "polr"])
def test_loss_and_derivatives_are_the_textbook_likelihoods(model):
    """To single precision, in which blocks of rows are summed."""
    likelihood, features, response, point = example(model)
    loss = functools.partial(textbook_loss, model, likelihood, features, response)
    found, gradient = likelihood.score(features, response, point)
    assert found == pytest.approx(loss(point), 1e-6)
    assert gradient == pytest.approx(differences(loss, point), abs=1e-3)

    hessian = differences(lambda b: differences(loss, b, 1e-3), point, 1e-3)
    precisions = np.linspace(1, 3, len(point))
    covariance = np.linalg.inv(hessian / 2 + np.diag(precisions))
    root = Root(likelihood.information(features, response, point), precisions, dispersion=2.0)
    rebuilt = np.array([root.times(root.transpose_times(unit)) for unit in np.eye(len(point))])
    assert rebuilt == pytest.approx(covariance, abs=1e-5)
    assert root.variances == pytest.approx(covariance.diagonal(), abs=1e-5)


def test_many_levels_have_a_channel_each_and_the_same_derivatives():
    clustered, features, response, point = example("multinomial", levels=14)
    likelihood = Likelihood(clustered.family, clustered.terms, np.empty(0, int), (0, 0))
    count, loss = 14 * 6, functools.partial(textbook_loss, "multinomial", clustered)
    point[count:] = 0
    gradient = differences(lambda b: loss(features, response, b), point)[:count]
    assert likelihood.score(features, response, point[:count])[1] == pytest.approx(
        gradient, abs=1e-3
    )

    x = features[:, ~np.isnan(response)]
    p = np.exp(log_softmax(point[:count].reshape(14, 6) @ x, axis=0))
    weights = np.eye(14)[:, :, None] * p - p[:, None] * p
    hessian = np.einsum("kln,an,bn->kalb", weights, x, x, optimize=True).reshape(count, count)
    for each, at in ((likelihood, point[:count]), (clustered, point)):
        found = each.information(features, response, at).slopes
        assert np.tril(found) == pytest.approx(np.tril(hessian), abs=1e-3)


@pytest.mark.parametrize("model", ["ordinal", "multinomial", "polr"])
def test_a_last_step_on_trust_ends_within_a_tenth_of_a_standard_deviation(model):
    likelihood, features, response, start = example(model)
    precisions, rng = np.ones(len(start)), np.random.default_rng(3)
    posterior = features, response, likelihood.model, precisions, 1.0
    for _ in range(2):
        root = Root(likelihood.information(features, response, start), precisions, 1.0)
        start = descend(posterior, root.parts, start, 0 * start, np.full(40, 1e-6), 1e9)[0]
    for target in rng.standard_normal((20, len(start))):
        drawn, loss, _ = descend(posterior, root.parts, start, target, DRAW_TOLERANCES, 4.0)
        exact, gradient = likelihood.score(features, response, drawn)
        assert np.mean((root.transpose_times(gradient + drawn) - target) ** 2) < 0.1**2
        assert loss == pytest.approx(exact, abs=0.5)


def test_variants_are_read_as_the_rows_themselves():
    likelihood, features, _, point = example("multinomial")
    at, values = np.tile(np.arange(ROWS), 2), np.ones((2, 2 * ROWS), np.float32)
    variants = Variants(Cases(features, likelihood.clusters), at, np.array([1, 4]), values)
    written = Cases(variants.features, variants.clusters).linear(likelihood, point)
    assert (variants.features[[1, 4]] == 1).all()
    assert variants.linear(likelihood, point) == pytest.approx(written, abs=1e-5)


def test_runs_of_rows_that_take_no_part_are_skipped():
    likelihood, features, response, point = example("multinomial")
    response[:30] = response[200:900] = response[-1] = np.nan
    loss = textbook_loss("multinomial", likelihood, features, response, point)
    assert likelihood.score(features, response, point)[0] == pytest.approx(loss, 1e-6)


def test_a_sample_of_a_long_table_s_donors_keeps_the_mean_and_the_slope():
    complete = normal_data(24_000, 2)
    data = complete.assign(x2=complete.x2.mask(np.arange(24_000) % 12 == 0))
    gaps, imputations = data.x2.isna(), pyimpute.impute(data, m=5, seed=1, find_terms=False)
    drawn = imputations.fills["x2"].draws
    assert np.isin(drawn, data.x2).all()
    slopes, intercepts = np.polyfit(data.x1[gaps], drawn.T, 1)
    # x2 is 1 + x1 and an error with a variance of 3, so each mean has a standard error of 0.02.
    assert (slopes.mean(), intercepts.mean()) == pytest.approx((1, 1), abs=0.07)
    assert (drawn - data.x1[gaps].to_numpy()).var() == pytest.approx(3, rel=0.06)


def test_bases_span_the_levels_without_a_baseline():
    counts = np.array([50, 3, 20, 9, 1])
    ordinal, nominal = ordinal_basis(counts), nominal_basis(counts)
    for basis in (ordinal, nominal):
        assert np.linalg.matrix_rank(basis) == 4
        assert basis @ counts == pytest.approx(0, abs=1e-10)
    assert np.diff(ordinal[0], 2) == pytest.approx(0, abs=1e-12)
    assert ordinal[1:] @ (counts * ordinal[0]) == pytest.approx(0, abs=1e-10)
    distances = np.linalg.norm(nominal[:, :, None] - nominal[:, None], axis=0)
    assert distances[np.triu_indices(5, 1)] == pytest.approx(np.sqrt(2))


def test_donors_are_the_nearest():
    rng = np.random.default_rng(2)
    offered, wanted = np.sort(rng.standard_normal(30)), 2 * rng.standard_normal(200)
    shares = [np.full(200, (rank + 0.5) / 5) for rank in range(5)]
    picked = [match_donors(offered, np.arange(31.0), wanted, 5, each) for each in shares]
    nearest = np.abs(wanted[:, None] - offered).argsort(axis=1)[:, :5]
    assert np.transpose(picked).tolist() == np.sort(nearest).tolist()


def test_a_lone_donor_in_the_plane_is_the_nearest_there():
    rng = np.random.default_rng(2)
    (offered, given), (wanted, asked) = np.sort(rng.random((2, 10))), rng.random((2, 50))
    given = rng.permutation(given)
    picked = match_in_plane(offered, np.arange(11.0), wanted, 1, rng.random(50), (given, asked))
    distances = np.hypot(wanted[:, None] - offered, asked[:, None] - given)
    assert picked.tolist() == distances.argmin(axis=1).tolist()


def test_skewed_errors_get_their_own_density_and_normal_ones_none():
    rng = np.random.default_rng(1)
    skewed = (rng.gamma(4, size=20_000) - 4) / 2
    assert pass_for_normal(rng.standard_normal(5000)) and not pass_for_normal(skewed)
    shape = Shape.of(skewed, None)
    points = np.array([-1.0, 0, 1, 2, 3])
    exact = gamma(4, -2, 0.5).logpdf(points)
    assert shape.log_density(points) == pytest.approx(exact, abs=0.2)


def test_a_drawn_shape_varies_as_a_tail_s_share_does_between_samples():
    rng = np.random.default_rng(1)
    errors, tail = rng.gamma(3, size=500) - 3, np.arange(1.5, 8, 0.01)
    fitted = Shape.of(errors, None)
    drawn = (Shape.of(errors, fitted, rng) for _ in range(200))
    shares = np.array([np.exp(each.log_density(tail)).sum() / 100 for each in drawn])
    binomial = np.sqrt(shares.mean() * (1 - shares.mean()) / len(errors))
    assert shares.std() == pytest.approx(binomial, rel=0.3)


def test_a_pile_of_outliers_does_not_make_the_worst_fits_the_likeliest():
    errors = np.append(np.random.default_rng(1).normal(0, 0.1, 60_000), np.full(500, 30))
    assert (np.diff(Shape.of(errors, None).log_density(np.array([8.0, 12, 50]))) < 0).all()


def test_bayesian_regression_draws_from_the_predictive_t():
    data = normal_data(21, 3, seed=4)
    design = np.column_stack([np.ones(21), data[["x1", "x2"]]])
    slopes, residual = np.linalg.lstsq(design[:20], data.x3[:20])[:2]
    leverage = design[20] @ np.linalg.solve(design[:20].T @ design[:20], design[20])
    variance = residual[0] * (1 + leverage) / (17 - 2)
    data.loc[20, "x3"] = np.nan
    draws = pyimpute.impute(data, m=4000, seed=1, models={"x3": "norm"}).fills["x3"].draws
    assert draws.mean() == pytest.approx(design[20] @ slopes, abs=0.07 * np.sqrt(variance))
    assert draws.var() == pytest.approx(variance, rel=0.1)


def test_rare_levels_are_not_inflated_by_drawing_many_slopes():
    data = normal_data(3600, 12, correlation=0)
    data["y"] = pd.Series(np.repeat([1, 2, 3], [500, 80, 20]))
    shares = (pyimpute.impute(data, m=200, seed=1).fills["y"].draws == 2).mean()
    assert shares == pytest.approx(20 / 600, rel=0.25)


def test_tied_donors_all_serve_and_their_weights_are_drawn():
    data = pd.DataFrame({"y": np.append(np.arange(40) + 0.5, np.full(360, np.nan))})
    draws = pyimpute.impute(data, m=600, seed=1).fills["y"].draws
    assert len(np.unique(draws[0])) > 25
    expected = np.var(np.arange(40)) * (40 + 360) / (360 * 41)
    assert draws.mean(axis=1).var() == pytest.approx(expected, rel=0.2)


def test_robust_noise_has_the_sandwich_variance():
    """Errors grow with one feature, and a prior holds another's slope."""
    rng, rows = np.random.default_rng(1), 400
    x = np.vstack([np.ones(rows), rng.standard_normal((2, rows))]).astype(np.float32)
    y = (x[1] + x[1] ** 2 * rng.standard_normal(rows)).astype(np.float32)
    terms, precisions = Terms.where(np.ones((1, 3), bool)), np.array([0.01, 0.01, 200])
    likelihood = Likelihood(make_family("norm", y), terms, np.empty(0, np.int64), (0, 0))
    bread = np.linalg.inv(x @ x.T / 3 + np.diag(precisions))
    mode = bread @ x @ y / 3
    root = Root(likelihood.information(x, y, mode), precisions, 3.0)
    draws = [root.times(robust_noise(likelihood, x, y, mode, root, rng)) for _ in range(4000)]
    squares = (y - mode @ x) ** 2 + np.einsum("ir,ij,jr->r", x, bread, x)
    sandwich = bread @ ((x * squares) @ x.T / 9 + np.diag(precisions)) @ bread
    assert sandwich[1, 1] > 2 * bread[1, 1]
    np.testing.assert_allclose(np.mean(np.square(draws), axis=0), sandwich.diagonal(), rtol=0.07)
