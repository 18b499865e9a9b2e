"""Every result survives pickling, and holds nothing that its caller can change."""

import gc
import pickle
import threading
import types

import numpy as np
import pandas as pd
import pytest

import pyimpute

pytestmark = pytest.mark.filterwarnings("ignore::pyimpute.ConvergenceWarning")


def given_inputs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=80)
    data = pd.DataFrame({"x": x, "y": x + rng.normal(size=80), "a": rng.integers(1, 4, 80)})
    data["b"] = rng.integers(0, 2, 80)
    holes = data.mask(rng.random(data.shape) < 0.15)
    return types.SimpleNamespace(
        data=data,
        numbers=holes[["x", "y"]].to_numpy().copy(),
        items=holes[["a", "b"]],
        imps=pyimpute.impute(holes, "emb", m=3, seed=1),
        weights=rng.integers(1, 4, 80).astype(float),
        offset=rng.normal(size=80),
        where=x > -1,
        values=rng.normal(size=(3, 2)),
        spreads=np.array([np.eye(2)] * 3),
        mean=np.zeros(2),
        cov=np.eye(2),
        counts=np.array([[5.0, 3], [2, 7]]),
        start=np.full((3, 2), 1 / 6),
        margins=[["a"], ["b"]],
        terms=["x"],
        deltas=[-1.0, 1.0],
    )


def prior(g):
    return pyimpute.norm.NormalInverseWishart(1, 4, g.mean, g.cov)


CALLS = {
    "linear": lambda pi, g: pi.analyze(g.imps, "y ~ poly(x, 2) + factor(a)", weights=g.weights),
    "logistic": lambda pi, g: pi.analyze(g.imps, "b ~ scale(x)"),
    "shares": lambda pi, g: pi.shares(g.imps, "a", by="b"),
    "means": lambda pi, g: pi.means(g.imps, "y", weights=g.weights),
    "pool_estimates": lambda pi, g: pi.pool_estimates(g.values, g.spreads),
    "d1": lambda pi, g: pi.d1(pi.analyze(g.imps, "y ~ x"), terms=g.terms, df_complete=np.inf),
    "tipping numbers": lambda pi, g: pi.tipping_point(
        g.imps, "y", "y ~ x", g.deltas, where=g.where
    ),
    "tipping levels": lambda pi, g: pi.tipping_point(g.imps, "a", "y ~ x + a", [0.1], term="x"),
    "g2_distance": lambda pi, g: pi.g2_distance(g.imps, "a"),
    "polr": lambda pi, g: pi.polr("a ~ log(x + 9)", g.data, weights=g.weights, offset=g.offset),
    "summary": lambda pi, g: pi.polr("a ~ C(b, contr.sum) + bs(x, df=4)", g.data).summary(),
    "lr_test": lambda pi, g: pi.lr_test(pi.polr("a ~ 1", g.data), pi.polr("a ~ x", g.data)),
    "maxsel": lambda pi, g: pi.maxsel(g.offset, g.where, weights=g.weights),
    "norm.em": lambda pi, g: pi.norm.em(g.numbers, prior=prior(g), start=(g.mean, g.cov)),
    "norm.da": lambda pi, g: pi.norm.da(g.numbers, steps=5, start=(g.mean, g.cov)),
    "norm.draw": lambda pi, g: pi.norm.draw_parameters(prior(g), size=2),
    "cat.em": lambda pi, g: pi.cat.em(g.items, margins=g.margins, start=g.start),
    "cat.ipf": lambda pi, g: pi.cat.ipf(g.counts, [(0,), (1,)]),
    "cat.da": lambda pi, g: pi.cat.da(g.items, steps=5, margins=g.margins, prior=g.start),
    "overimpute": lambda pi, g: pi.emb.overimpute(g.imps, "y"),
    "disperse": lambda pi, g: pi.emb.disperse(g.imps, chains=2),
    "patterns": lambda pi, g: pi.diagnostics.patterns(g.items),
    "little_mcar": lambda pi, g: pi.diagnostics.little_mcar(g.numbers),
    **{
        method: lambda pi, g, method=method: pi.impute(g.items, method, m=2)
        for method in pyimpute.METHODS
    },
}


def held_by(result):
    """Every object that the result reaches, short of code."""
    found, waiting = {}, [result]
    while waiting:
        item = waiting.pop()
        if id(item) not in found and not isinstance(
            item, type | types.ModuleType | types.FunctionType
        ):
            found[id(item)] = item
            waiting += gc.get_referents(item)
    return found.values()


@pytest.fixture(scope="module")
def given():
    return given_inputs()


@pytest.mark.parametrize("call", CALLS)
def test_a_result_pickles_and_shares_nothing_with_its_caller(pi, given, call):
    result = CALLS[call](pi, given)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    for item in held_by(result):
        for name, own in vars(given).items():
            if isinstance(own, np.ndarray) and isinstance(item, np.ndarray):
                assert not np.shares_memory(own, item), name
            elif isinstance(own, list):
                assert not any(item is part for part in (own, *own) if isinstance(part, list)), name


def again(result):
    return pickle.loads(pickle.dumps(result))


def test_unpickled_results_still_compute(pi, given):
    fit = pi.polr("a ~ poly(x, 2) + C(b, contr.sum)", given.data)
    pd.testing.assert_frame_equal(again(fit).predict(given.data[:9]), fit.predict(given.data[:9]))
    estimate = pi.norm.em(given.numbers)
    assert again(estimate).rate == estimate.rate
    tipping = CALLS["tipping levels"](pi, given)
    pd.testing.assert_frame_equal(again(tipping).shifted(2)[0], tipping.shifted(2)[0])


@pytest.mark.parametrize(
    "run",
    [
        lambda imps, **given: pyimpute.analyze(imps, "y ~ x", **given),
        lambda imps, **given: pyimpute.margins(pyimpute.analyze(imps, "y ~ x", **given), "x", at=0),
        lambda imps, **given: pyimpute.means(imps, "y", **given),
        lambda imps, **given: pyimpute.quantiles(imps, "y", **given),
    ],
)
def test_a_result_keeps_what_its_functions_gave(given, run):
    # No pickler takes a lock, and a report must not see the limit that is set afterwards.
    held = {"lock": threading.Lock(), "limit": -1}
    result = run(given.imps, subset=lambda d: d["x"] > held["limit"], by=[lambda d: d["x"] > 0])
    held["limit"] = 9
    spelled = run(given.imps, subset="x > -1", by="x > 0")
    np.testing.assert_allclose(again(result).table, spelled.table)
    complete = again(result).call.on_complete_cases()
    np.testing.assert_allclose(complete.table, spelled.call.on_complete_cases().table)


def test_a_function_that_cannot_take_gaps_spoils_only_the_complete_cases(given):
    result = again(pyimpute.means(given.imps, "y", subset=lambda d: d["a"].astype(int) > 1))
    with pytest.raises(pyimpute.InputError, match=r"subset.* fails on gaps"):
        result.call.on_complete_cases()


def test_results_of_functions_still_work_when_unpickled(given):
    imps = given.imps.assign(z=lambda d: d["x"] ** 2).map(lambda d: d.assign(v=d["z"] + 1))
    imps = again(imps.subset(lambda d: d["x"] > -2))
    fit = pyimpute.analyze(imps, "y ~ x + v", subset=lambda d: d["x"] < 2)
    table = pyimpute.table1(imps.assign(high="y > 0"), ["x"], by="high")
    tipping = pyimpute.tipping_point(given.imps, "y", lambda i: pyimpute.means(i, "y"), [1])
    for use in (
        lambda keep: pyimpute.d1(keep(fit), terms=["v"]),
        lambda keep: pyimpute.margins(keep(fit), "x", slope=True),
        lambda keep: keep(pyimpute.contrast(fit, "x / v")).call.on_complete_cases(),
        lambda keep: keep(table),
        lambda keep: keep(tipping).shifted(2),
    ):
        assert repr(use(again)) == repr(use(lambda result: result))


def test_a_local_model_travels_with_its_result(given):
    def average(data):
        y = data.cases.response.to_numpy(float)
        params, influence = pd.Series({"mean": y.mean()}), (y - y.mean())[:, None] / len(y)
        return pyimpute.Fit(params, [[y.var()]], influence=lambda: influence, predict=lambda: 7)

    fit = pyimpute.analyze(given.imps, "y ~ 1", average)
    assert repr(again(fit).call.on_complete_cases()) == repr(fit.call.on_complete_cases())
    assert again(fit).fits[0].predict() == again(fit.fits[0]).predict() == 7


@pytest.mark.parametrize("method", ["chained", "mice"])
def test_a_local_conditional_travels_with_its_imputations(given, method):
    class Resampled(pyimpute.Conditional):
        def fit(self, rows):
            return rows.y

        def draw_parameters(self, fit, rng):
            return fit

        def draw_values(self, parameters, rows, rng):
            return rng.choice(parameters, len(rows.x))

    post = {"post": {"x": lambda d: d["x"].clip(0)}} if method == "mice" else {}
    options = {"m": 2, "seed": 1, "iterations": 2, "models": {"y": Resampled()}, **post}
    imps = pyimpute.impute(given.imps.data, method, **options)
    for more in (lambda each: each.extend(1), lambda each: each.resume(1)):
        pd.testing.assert_frame_equal(more(again(imps)).long(), more(imps).long())
    assert repr(again(pyimpute.means(imps, "y"))) == repr(pyimpute.means(imps, "y"))
