"""A method and a column's model can be added from outside the package."""

import ast
import inspect
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyimpute as pi
import rbridge
import validation


@dataclass(frozen=True, kw_only=True)
class DeckOptions(pi.MethodOptions):
    lowest: bool = False


def hot_deck(job, options):
    def one(rng):
        observed = (values[~np.isnan(values)] for values in job.table.values.T)
        pools = (values.min(keepdims=True) if options.lowest else values for values in observed)
        return np.concatenate([*map(rng.choice, pools, map(len, job.table.gap_rows))])

    return pi.Draws(np.array([one(job.run.stream(each)) for each in range(job.run.m)]))


def test_a_method_from_outside(tyrbs, monkeypatch, tmp_path):
    monkeypatch.setitem(pi.METHODS, "deck", pi.Method(hot_deck, DeckOptions))
    imps = pi.impute(tyrbs, "deck", 3, seed=1, lowest=True)
    assert (imps.extend(1).imputed("Q39") == 1).all(axis=None)
    assert pi.files.read_imputations(pi.files.write(imps, tmp_path / "a.csv")).settings["lowest"]
    here = validation.Execution(workers=1)
    ranked = validation.compare(tyrbs, methods=["deck", "norm"], replicates=4, execution=here)
    assert list(ranked.table.index) == ["norm", "deck"]
    with pytest.raises(pi.InputError, match="Did you mean 'lowest'"):
        pi.impute(tyrbs, "deck", lowst=True)
    with pytest.raises(pi.InputError, match="R has no twin"):
        rbridge.impute(tyrbs, "deck")


class Line(pi.Conditional):
    def fit(self, rows):
        return np.column_stack([np.ones(len(rows.x)), rows.x]), rows.y

    def draw_parameters(self, fit, rng):
        x, y = (
            part[resample]
            for resample in [rng.integers(len(fit[1]), size=len(fit[1]))]
            for part in fit
        )
        slopes = np.linalg.lstsq(x, y)[0]
        return slopes, (y - x @ slopes).std()

    def draw_values(self, parameters, rows, rng):
        slopes, sd = parameters
        return rng.normal(slopes[0] + rows.x @ slopes[1:], sd)


@pytest.fixture
def pair():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    return pd.DataFrame({"x": x, "y": 3 + 2 * x + rng.normal(size=2000)}).mask(
        rng.random((2000, 2)) < 0.3
    )


def test_a_conditional_from_outside(pair):
    imps = pi.impute(pair, m=5, seed=1, models={"y": Line()})
    assert imps.diagnostics["models"].table["model"].to_dict() == {"x": "matching", "y": "Line"}
    np.testing.assert_allclose(pi.analyze(imps, "y ~ x").table["estimate"], [3, 2], atol=0.1)
    filled = pi.Imputer(models={"y": Line()}, iterations=4, random_state=1).fit(pair[:1000])
    assert filled.transform(pair[1000:]).corr().iloc[0, 1] == pytest.approx(0.894, abs=0.03)


class Coin(pi.Conditional):
    def fit(self, rows):
        return len(rows.column.levels)

    def draw_values(self, parameters, rows, rng):
        return rng.integers(parameters or 1, size=len(rows.x)) if parameters else [np.nan]


def test_a_conditional_obeys_skip_rules_and_is_checked(tyrbs, pair):
    rule = [({"Q30": 1}, {"Q39": [1, 2]})]
    imps = pi.impute(tyrbs, m=2, seed=1, models={"Q39": Coin()}, skips=rule)
    gaps = tyrbs["Q39"].isna()
    assert set(imps[0].loc[gaps & (imps[0]["Q30"] == 1), "Q39"]) == {1, 2}
    with pytest.raises(pi.FitError, match="Coin of column 'y'"):
        pi.impute(pair, m=2, models={"y": Coin()})


@pytest.mark.parametrize("method", pi.METHODS)
def test_impute_shows_every_option_of_every_method(method):
    own = {each.name for each in fields(pi.METHODS[method].options)}
    assert own <= set(inspect.signature(pi.impute).parameters)


def test_reports_and_analyze_follow_an_outside_methods_entry(pair, monkeypatch, tmp_path):
    data = pair.assign(z=np.arange(2000.0) % 37, w=1.0 + np.arange(2000) % 5)

    def paper(**entry):
        monkeypatch.setitem(pi.METHODS, "deck", pi.Method(hot_deck, DeckOptions, **entry))
        imps = pi.impute(data, "deck", 3, seed=1, weights="w")
        return imps, pi.report(imps, pi.analyze(imps, "y ~ x * z"))

    unsaid = str(paper()[1])
    assert "by the method deck" in unsaid and "allow for" not in unsaid
    assert "Say how categorical" in unsaid and "Say whether the analyses' interactions" in unsaid

    said = {"types": "Any type is copied.", "assumption": "MCAR was assumed.", "caveat": "A toy."}
    with pytest.warns(pi.ImputationWarning, match="lacked x:z.*method='chained'"):
        imps, report = paper(words="a hot deck", terms="main effects", design=(), **said)
    text = " ".join(str(report).split())
    assert "by a hot deck" in text and all(each in text for each in said.values())
    assert "did not allow for the sampling weights" in text
    assert "did not allow for the analysed interaction x × z" in text
    assert "Say how categorical" not in text and "missing at random." not in text

    saved = pi.files.write(imps, tmp_path / "deck.csv")
    monkeypatch.delitem(pi.METHODS, "deck")
    assert "by the method deck" in str(pi.report(pi.files.read_imputations(saved)))


def test_no_code_asks_for_a_method_by_name():
    def asks(node):
        inside = list(ast.walk(node))
        named = any(isinstance(n, ast.Constant) and n.value in pi.METHODS for n in inside)
        return named and any(getattr(n, "attr", getattr(n, "id", "")) == "method" for n in inside)

    found = [
        f"{path.name}:{node.lineno}"
        for path in Path(pi.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare) and asks(node)
    ]
    assert not found
