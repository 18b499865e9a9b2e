"""Survival outcomes: the hazards' draws against theory, and what their imputations keep."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import pyimpute
from pyimpute.chained.stretches import Stretches

pytestmark = pytest.mark.filterwarnings(
    "ignore::pyimpute.ConvergenceWarning", "ignore::pyimpute.ImputationWarning"
)
COX = "Surv(time, died) ~ x * z"


def constant_hazards(rates, count=4000, end=20.0):
    """The causes take turns along a fine grid of times, as Breslow's steps do."""
    times, turns = np.linspace(0, end, count + 1)[1:], np.arange(count) % len(rates)
    steps = (turns == np.arange(len(rates))[:, None]) * np.c_[rates] * end / count * len(rates)
    return Stretches(1j * times, np.ones(count), steps, np.zeros(steps.shape, bool))


@pytest.mark.parametrize("causes", [[1, 0], [0, 1], [1, 1]])
@pytest.mark.parametrize("entry", [0, 2.0])
def test_with_constant_hazards_an_exit_is_exponential_whatever_its_cause(causes, entry):
    stretches, risks = constant_hazards([0.3, 0.1]), np.tile([[2.0], [3.0]], 4000)
    span = stretches.between(np.zeros(4000), entry, np.inf)
    rng, cases = np.random.default_rng(1), np.arange(2000).repeat(2)
    exits = stretches.draw(span, risks, np.tile(np.c_[causes], 4000), cases, rng)
    assert stats.kstest(exits - entry, "expon", (0, 1 / 0.9)).pvalue > 0.001
    assert len(np.unique(exits)) == len(exits)


def test_a_cause_s_odds_at_any_time_are_its_share_of_the_hazard():
    stretches, risks = constant_hazards([0.3, 0.1]), np.tile([[2.0], [3.0]], 3)
    edges = stretches.edges(stretches.around(1j * np.array([0.1, 7, 15])))
    chances = stretches.chances(edges, risks).sum(axis=1)
    assert_allclose(chances[0] / chances.sum(axis=0), 2 / 3, atol=0.01)


def test_at_a_shared_time_the_event_comes_first_and_the_last_leaves_no_one():
    steps, certain = np.array([[0.5, 0.5], [0.2, 0]]), np.array([[0, 0], [0, 1]], bool)
    stretches = Stretches(np.array([1j, 2j]), np.full(2, 50.0), steps, certain)
    chances = stretches.chances(np.c_[[0, 1, 2]], np.ones((2, 1)))[..., 0]
    lives, stays = np.exp([-0.5, -0.2])
    first = np.array([1 - lives, lives * (1 - stays)])
    assert_allclose(chances.T, [first, lives * stays * np.array([1 - lives, lives])])


def cohort(rows=6000):
    """The generator, the predictors, and latent times to the event and to censoring."""
    rng = np.random.default_rng(1)
    x, z = rng.standard_normal((2, rows))
    deaths = rng.exponential(size=rows) / np.exp(0.7 * x + 0.5 * z + 0.4 * x * z)
    return rng, pd.DataFrame({"x": x, "z": z}), deaths, rng.uniform(0, 4, rows)


def followed(data, deaths, ends):
    return data.assign(time=np.minimum(deaths, ends), died=1.0 * (deaths <= ends))


def hidden(complete, columns, rng):
    gone = rng.random(len(complete)) < expit(complete.z - 0.5)
    return complete.assign(**{name: complete[name].mask(gone) for name in columns})


def impute(data, **options):
    return pyimpute.impute(data, **{"m": 4, "seed": 1, "iterations": 4} | options)


def error(imps, complete, formula=COX):
    ours, wanted = (pyimpute.analyze(each, formula).table["estimate"] for each in (imps, complete))
    return (ours - wanted).abs().max()


def drawn_by_hazards(imps):
    return set(imps.diagnostics["models"].table.query("model == 'cox'").index)


@pytest.mark.parametrize("columns", [["time"], ["time", "died"]])
def test_gaps_in_a_stratified_time_keep_its_slopes(columns):
    rng, data, deaths, ends = cohort()
    complete = followed(data, deaths, ends).assign(site=rng.integers(3, size=len(data)))
    complete["time"] = complete.time ** (1 + complete.site) * (1 + 2 * complete.site)
    data, formula = hidden(complete, columns, rng), f"{COX} + strata(site)"
    imps = impute(data, formula=formula)
    assert drawn_by_hazards(imps) == set(columns)
    plain = impute(data, formula=formula, models={"time": "pmm"})
    assert error(imps, complete, formula) < 0.06 < error(plain, complete, formula)


def test_gaps_in_the_stratum_follow_its_baseline():
    rng, data, deaths, ends = cohort()
    complete = followed(data, deaths, ends).assign(site=rng.choice(list("abc"), len(data)))
    complete["time"] *= complete.site.map({"a": 1, "b": 4, "c": 16})
    formula = f"{COX} + strata(site)"
    imps = impute(hidden(complete, ["site"], rng), formula=formula)
    assert error(imps, complete, formula) < 0.03


def test_a_stratum_with_one_known_time_borrows_a_baseline():
    _, data, deaths, ends = cohort(1500)
    complete = followed(data, deaths, ends).assign(site=np.tile(list("abc"), 500))
    gone = (complete.site == "c") & (complete.index > 2)
    data, formula = complete.assign(time=complete.time.mask(gone)), f"{COX} + strata(site)"
    imps = impute(data, formula=formula, find_rules=False, find_terms=False)
    assert all(
        abs(each.time[gone].corr(each.x) - complete.time.corr(complete.x)) < 0.15 for each in imps
    )


@pytest.mark.parametrize("step", [0.01, 0.25])
def test_times_keep_their_step_and_a_trial_s_last_day(step):
    rng, data, deaths, ends = cohort()
    days = (np.ceil(np.array([deaths, ends.clip(max=2)]) / step) * step).round(2)
    complete = followed(data, *days)
    imps = impute(hidden(complete, ["time", "died"], rng), formula=COX)
    assert error(imps, complete) < 0.06
    for each in imps:
        assert each.time.isin((step * np.arange(1, 2 / step + 1)).round(2)).all()
        last = [((x.time == 2) & (x.died == 0)).mean() for x in (each, complete)]
        assert abs(last[0] - last[1]) < 0.015


def aged():
    rng, data, deaths, ends = cohort()
    complete = followed(data, deaths, ends)
    entered = (50 + 6 * data.x + 8 * rng.standard_normal(len(data))).round(1)
    left = (entered + np.ceil(50 * complete.pop("time")) / 10).round(1)
    return rng, complete.assign(entered=entered, left=left)


def test_a_time_that_is_a_difference_is_drawn_through_its_end():
    (rng, complete), formula = aged(), "Surv(left - entered, died) ~ x * z"
    imps = impute(hidden(complete, ["left"], rng), formula=formula)
    assert error(imps, complete, formula) < 0.05
    assert (imps[0].left > imps[0].entered).all() and (imps[0].left == imps[0].left.round(1)).all()


@pytest.mark.parametrize("columns", [["entered"], ["entered", "left"]])
def test_what_a_time_is_counted_from_keeps_the_slopes_and_the_mean_time(columns):
    (rng, complete), formula = aged(), "Surv(left - entered, died) ~ x * z"
    imps = impute(hidden(complete, columns, rng), formula=formula)
    assert (imps[0].left >= imps[0].entered).all() and error(imps, complete, formula) < 0.05
    means = [(each.left - each.entered).mean() for each in (complete, *imps)]
    assert abs(np.mean(means[1:]) / means[0] - 1) < 0.02


@pytest.mark.parametrize("ignored", [[], ["left", "entered"]])
@pytest.mark.parametrize("formula", [COX, None])
def test_a_time_that_a_rule_derives_still_weighs_its_predictors(formula, ignored):
    rng, complete = aged()
    complete["time"] = (complete.left - complete.entered).round(1)
    options = {"formula": formula, "derived": {"time": "left - entered"}, "ignore": ignored}
    imps = impute(hidden(complete, ["x"], rng), **options)
    assert error(imps, complete) < 0.05


@pytest.mark.parametrize("column", ["x", "time", "entry"])
def test_a_late_entry_precedes_its_exit_and_keeps_its_correlations(column):
    rng, data, deaths, ends = cohort(10_000)
    entry = np.exp(0.4 * data.x + 0.5 * rng.standard_normal(len(data)) - 1.5)
    complete = followed(data, deaths, ends).assign(entry=entry).query("entry < time")
    # A time needs no rule. An entry's few proposals may all be too late without one.
    formula, rules = "Surv(entry, time, died) ~ x * z", column == "entry"
    imps = impute(hidden(complete, [column], rng), formula=[COX, formula], find_rules=rules)
    assert all((each.entry < each.time).all() for each in imps)
    assert error(imps, complete, formula) < 0.05
    assert_allclose(imps[0].corr(), complete.corr(), atol=0.04)


@pytest.mark.parametrize("told", ["one", "both", "flags", "years", "nothing"])
def test_competing_causes_each_keep_their_slopes(told):
    rng, data, deaths, ends = cohort()
    times = np.array([ends, deaths, rng.exponential(size=len(data)) * np.exp(0.8 * data.x + 0.5)])
    complete, events = data.assign(time=times.min(axis=0)), ["status == 1", "status == 2"]
    if told in ("flags", "years"):
        events = ["died", "cured"]
        complete[events] = 1.0 * (times.argmin(axis=0)[:, None] == [1, 2])
    else:
        complete["status"] = times.argmin(axis=0)
    formulas = [f"Surv(time, {each}) ~ x * z" for each in events]
    if told == "years":
        formulas[1] = formulas[1].replace("time", "time / 365")
    given = {"one": formulas[0], "nothing": None}.get(told, formulas)
    imps = impute(hidden(complete, ["x"], rng), formula=given)
    assert max(error(imps, complete, each) for each in formulas) < 0.06


def test_an_event_s_follow_up_tells_of_its_time():
    rng, data, deaths, ends = cohort(3000)
    complete = followed(data, deaths, ends)
    complete["cost"] = (complete.time + 0.3 * rng.standard_normal(3000)).where(complete.died == 1)
    imps = impute(hidden(complete, ["time"], rng), formula=COX)
    assert abs(imps[0].time.corr(imps[0].cost) - complete.time.corr(complete.cost)) < 0.03


def test_a_measurement_is_not_drawn_by_hazards_for_its_name_alone():
    rng, data, deaths, ends = cohort(3000)
    real = followed(data, deaths, ends)
    measured = real.assign(time=30 + 4 * data.x + 3 * data.z + 4 * rng.standard_normal(3000))
    found = [
        drawn_by_hazards(impute(hidden(each, ["time"], rng), m=1)) for each in (real, measured)
    ]
    assert found == [{"time"}, set()]


def test_a_few_periods_are_a_survival_time_but_a_panel_s_waves_are_not():
    rng, data, deaths, ends = cohort()
    complete = followed(data, np.ceil(4 * deaths), np.ceil(4 * ends).clip(max=6))
    complete = complete.rename(columns={"time": "year"})
    imps = impute(hidden(complete, ["x"], rng))
    assert imps.settings["outcomes"] == {"x": ["year", "died"]}
    assert error(imps, complete, COX.replace("time", "year")) < 0.04
    panel = complete.assign(year=rng.integers(1, 7, len(data)))
    assert not any("Cox" in note for note in impute(hidden(panel, ["x"], rng), m=1).notes)


def test_many_idle_columns_barely_weaken_a_hazard_s_slope():
    ratios = []
    for rng in map(np.random.default_rng, range(8)):
        data = pd.DataFrame(
            rng.standard_normal((300, 42)), columns=["x", "z", *map(str, range(40))]
        )
        complete = followed(data, rng.exponential(size=300) / np.exp(data.x), np.full(300, 3.0))
        formula = "Surv(time, died) ~ x"
        imps = impute(hidden(complete, ["time", "died"], rng), formula=formula, find_rules=False)
        ours, wanted = (pyimpute.analyze(each, formula).table for each in (imps, complete))
        ratios.append(ours["estimate"]["x"] / wanted["estimate"]["x"])
    assert np.mean(ratios) > 0.9


def with_echo(kind):
    rng, data, deaths, ends = cohort()
    complete, noise = followed(data, deaths, ends), rng.standard_normal(len(data))
    age = 60 + 5 * data.x + 8 * noise
    echoes = {
        "copy": {"years": (complete.time + 0.02 * noise).round(2)},
        "recalled": {"recalled": complete.time + 0.25 * noise},
        "ages": {"entered": age.round(), "left": (age + 5 * complete.time).round()},
        "report": {"reported": complete.time + rng.exponential(size=len(data))},
        "visit": {"seen": complete.time * rng.random(len(data))},
    }
    return rng, complete.assign(**echoes[kind])


@pytest.mark.parametrize("kind", ["copy", "recalled", "ages", "report", "visit"])
@pytest.mark.parametrize(("column", "formula"), [("x", COX), ("x", None), ("time", COX)])
def test_a_column_that_echoes_the_time_weakens_no_slope(kind, column, formula):
    rng, complete = with_echo(kind)
    imps = impute(hidden(complete, [column], rng), formula=formula)
    assert error(imps, complete) < 0.04
    assert_allclose(imps[0].corr(), complete.corr(), atol=0.04)


def test_a_strong_protective_factor_is_no_echo():
    rng, data, deaths, ends = cohort()
    fitness = rng.standard_normal(len(data))
    complete = followed(data, deaths * np.exp(1.5 * fitness), ends).assign(fitness=fitness)
    imps = impute(hidden(complete, ["x"], rng), m=1, formula=COX)
    assert imps.settings["outcomes"] == {"x": ["time", "died"]}


@pytest.mark.parametrize("scale", [np.positive, np.log])
def test_a_time_that_another_column_nearly_gives_follows_that_closely(scale):
    rng, data, deaths, ends = cohort(1000)
    complete = followed(data, deaths, ends)
    complete["recalled"] = scale(complete.time) + 0.05 * rng.standard_normal(1000)
    imps = impute(hidden(complete, ["time"], rng), formula=COX)
    assert imps[0].time.corr(complete.time, "spearman") > 0.98


@pytest.mark.parametrize("columns", [["time"], ["time", "died"], ["time", "end"], ["end"]])
@pytest.mark.parametrize("dropouts", [False, True])
def test_follow_up_that_ends_at_another_column_still_does(columns, dropouts):
    rng, data, deaths, ends = cohort()
    lost = rng.exponential(4, len(data)) if dropouts else np.inf
    complete = followed(data, deaths, np.minimum(ends, lost)).assign(end=ends)
    imps = impute(hidden(complete, columns, rng), formula=COX)
    assert error(imps, complete) < 0.06
    assert abs(np.mean([each.time.mean() for each in imps]) / complete.time.mean() - 1) < 0.03
    for each in imps:
        lasted = each.time == each.end
        assert (each.time <= each.end).all() and not (lasted & (each.died == 1)).any()
        assert abs(lasted.mean() - (complete.time == complete.end).mean()) < 0.015


@pytest.mark.parametrize("columns", [["x"], ["rtime"], ["dtime"], ["rtime", "dtime"]])
@pytest.mark.parametrize("told", [True, False])
def test_a_relapse_and_a_death_both_keep_their_slopes(columns, told):
    rng, data, relapses, ends = cohort(12_000)
    deaths, after = rng.exponential(size=(2, len(data))) / np.exp([0.3 * data.z - 2, 0.3 * data.x])
    deaths = np.where(relapses < deaths, relapses + after, deaths)
    last = np.minimum(deaths, ends)
    complete = data.assign(
        rtime=np.ceil(365 * np.minimum(relapses, last)),
        relapse=1.0 * (relapses < last),
        dtime=np.ceil(365 * last),
        death=1.0 * (deaths < ends),
    )
    formulas = ["Surv(dtime, death) ~ x * z", "Surv(rtime, relapse) ~ x * z"]
    imps = impute(hidden(complete, columns, rng), formula=formulas if told else None)
    assert max(error(imps, complete, each) for each in formulas) < 0.06
    for each in imps:
        assert (each.rtime <= each.dtime).all() and (each.dtime % 1 == 0).all()
        assert (each.rtime == each.dtime)[each.relapse == 0].all()


def test_sites_keep_their_own_closing_dates():
    rng, data, deaths, _ = cohort(600)
    site = np.arange(600) % 30
    ends = rng.integers(200, 900, 30)[site]
    complete = followed(data, np.ceil(365 * deaths), ends).assign(site=site, end=ends)
    imps = impute(hidden(complete, ["end"], rng), formula=COX, bounds={"time": (None, "end")})
    assert all(each.end.isin(ends).all() for each in imps)


@pytest.mark.parametrize("time", ["left - entered", "entered, left", "(left - entered + 1) / 12"])
@pytest.mark.parametrize("column", ["left", "entered"])
def test_a_formula_keeps_an_entry_before_its_exit_however_few_the_rows(time, column):
    (rng, complete), formula = aged(), f"Surv({time}, died) ~ x"
    imps = impute(hidden(complete[:45], [column], rng), formula=formula, find_rules=False, m=20)
    assert all((each.entered <= each.left).all() for each in imps)


def test_an_age_at_exit_is_kept_where_the_age_and_the_time_are_both_missing():
    rng, complete = aged()
    complete = complete[:800].assign(time=(complete.left - complete.entered).round(1))
    data, formula = hidden(complete, ["entered", "time"], rng), "Surv(time, died) ~ entered + z"
    for each in impute(data, formula=formula, derived={"left": "entered + time"}, m=2):
        assert_allclose(each.entered + each.time, complete.left)


def test_an_event_that_is_a_condition_holds_a_time_at_its_limit():
    rng, data, deaths, ends = cohort(800)
    complete = followed(data, deaths, ends).assign(end=ends)
    imps = impute(hidden(complete, ["time"], rng), derived={"died": "time < end"}, m=2)
    assert all(((each.time == each.end) == (each.died == 0)).all() for each in imps)


def test_a_time_solved_from_rounded_months_keeps_its_limit():
    rng, data, deaths, ends = cohort(800)
    days = np.ceil(365 * np.array([deaths, ends]))
    complete = followed(data, *days).assign(end=days[1])
    complete["months"] = (complete.time / 30.4).round(1)
    rules = {"derived": {"months": "0.0329 * time"}, "bounds": {"end": ("time", None)}}
    imps = impute(hidden(complete, ["time"], rng), m=2, find_rules=False, **rules)
    assert all((each.time <= each.end).all() for each in imps)


def test_several_times_of_day_are_no_survival_time():
    rng, data, *_ = cohort(600)
    data["screen_time"] = np.exp(3 + 0.3 * data.x + 0.6 * rng.standard_normal(600)).round()
    data["commute_time"] = np.exp(3 + 0.3 * data.z + 0.6 * rng.standard_normal(600)).round()
    data["life_event"] = 1.0 * (rng.random(600) < expit(0.7 * data.x - 1))
    assert not any("Cox" in note for note in impute(hidden(data, ["x"], rng), m=1).notes)


def closing(step=None):
    """Follow-up stops at `end`, which bears on the hazard too. Some drop out sooner."""
    rng, data, deaths, ends = cohort()
    times = np.array([deaths * np.exp(1 - 0.4 * ends), rng.exponential(4, len(data)), ends + 0.2])
    deaths, lost, ends = np.ceil(times / step) if step else times
    return rng, followed(data, deaths, np.minimum(ends, lost)).assign(end=ends)


def assert_keeps_the_spells(imps, complete, formula):
    assert error(imps, complete, formula) < 0.06
    assert abs(np.mean([each.time.mean() for each in imps]) / complete.time.mean() - 1) < 0.03
    for each in imps:
        assert abs((each.time == each.end).mean() - (complete.time == complete.end).mean()) < 0.015


@pytest.mark.parametrize("columns", [["time", "died"], ["time", "end"], ["end"], ["died"]])
@pytest.mark.parametrize("step", [None, 0.1, 0.5])
def test_a_time_that_a_predictor_caps_keeps_every_slope(columns, step):
    rng, complete = closing(step)
    data, formula = hidden(complete, columns, rng), COX + " + end"
    imps = impute(data, formula=formula, bounds={"time": (None, "end")})
    assert_keeps_the_spells(imps, complete, formula)
    assert all((each.time <= each.end).all() for each in imps)
    assert step or not any(each.died[each.time == each.end].any() for each in imps)


@pytest.mark.parametrize("kind", ["ignored", "derived", "of a site", "deciding the event"])
@pytest.mark.parametrize("formula", [COX, None])
def test_so_does_one_whose_cap_has_no_model(kind, formula):
    rng, data, deaths, ends = cohort()
    site, options = np.arange(len(data)) % 40, {"bounds": {"time": (None, "end")}}
    ends = np.ceil(365 * (ends[site] if kind == "of a site" else ends))
    complete = followed(data, np.ceil(365 * deaths) - 0.5, ends).assign(end=ends)
    if kind == "derived":
        complete["closed"] = 1500.0 + rng.integers(400, size=len(data))
        complete["entered"] = complete.closed - complete.end
    complete = complete.assign(site=site) if kind == "of a site" else complete
    options |= {
        "ignored": {"ignore": ["end"]},
        "derived": {"derived": {"end": "closed - entered"}},
        "of a site": {"cluster": "site"},
        "deciding the event": {"derived": {"died": "time < end"}},
    }[kind]
    imps = impute(hidden(complete, ["time", "died"], rng), formula=formula, **options)
    assert_keeps_the_spells(imps, complete, COX)


def test_an_event_may_be_written_as_ending_before_the_cap():
    rng, data, deaths, ends = cohort()
    complete, formula = (
        data.assign(time=np.minimum(deaths, ends), end=ends),
        "Surv(time, time < end) ~ x * z",
    )
    imps = impute(hidden(complete, ["time"], rng), formula=formula)
    assert_keeps_the_spells(imps, complete, formula)


def test_every_spell_may_end_in_its_event():
    rng, data, deaths, _ = cohort(1000)
    complete = followed(data, deaths, np.inf)
    assert error(impute(hidden(complete, ["x"], rng), formula=COX), complete) < 0.1


def test_the_imputer_reads_a_cap_that_it_ignores_from_the_new_rows():
    rng, complete = closing()
    imputer = pyimpute.Imputer(ignore=["end"], bounds={"time": (None, "end")}, random_state=1)
    imputer.set_params(iterations=3).fit(hidden(complete[:2500], ["time"], rng))
    new = complete[2500:]
    filled = imputer.transform(hidden(new, ["time"], rng))
    assert (filled.time <= new.end).all()
    assert abs((filled.time == new.end).mean() - (new.time == new.end).mean()) < 0.015


@pytest.mark.parametrize("columns", [["time", "died"], ["start"], ["x"]])
def test_a_predictor_that_precedes_the_time_is_its_entry(columns):
    rng, data, deaths, ends = cohort()
    start = np.exp(0.3 * data.x + 0.5 * rng.standard_normal(len(data)) - 0.5)
    complete = followed(data, start + deaths * np.exp(0.5 - 0.5 * start), start + ends)
    complete["start"], formula = start, COX + " + start"
    imps = impute(hidden(complete, columns, rng), formula=formula)
    assert error(imps, complete, formula) < 0.04
    assert_allclose(imps[0][["time", "start"]].mean(), complete[["time", "start"]].mean(), 0.02)


@pytest.mark.parametrize("columns", [["time"], ["time", "died"]])
def test_a_time_that_is_known_to_the_year_keeps_the_slopes(columns):
    rng, data, deaths, ends = cohort()
    complete = followed(data, deaths, ends)
    data = hidden(complete, columns, rng)
    data["after"] = np.floor(complete.time).where(data.time.isna())
    data["before"] = data.after + 1
    imps = impute(data, formula=COX, censored={"time": ("after", "before")})
    assert error(imps, complete) < 0.05
    assert imps[0].time.between(np.floor(complete.time), np.floor(complete.time) + 1).all()


@pytest.mark.parametrize("derived", [{}, {"end": "closed - entered"}])
def test_a_missing_cap_leaves_room_for_the_bracket_of_its_time(derived):
    rng, complete = closing()
    complete["closed"] = rng.uniform(5, 6, len(complete))
    complete["entered"] = complete.closed - complete.end
    data = hidden(complete if derived else complete.drop(columns="entered"), ["time"], rng)
    data.loc[data.time.isna(), data.columns.intersection(["end", "entered"])] = np.nan
    data["after"] = np.floor(complete.time).where(data.time.isna())
    data["before"] = data.after + 1
    rules = {"bounds": {"time": (None, "end")}, "censored": {"time": ("after", "before")}}
    for each in impute(data, formula=COX + " + end", derived=derived, **rules):
        assert each.time.between(data.after.fillna(0), each.end + 1e-9).all()
        assert abs(each.end.mean() / complete.end.mean() - 1) < 0.03


def test_times_beyond_every_known_one_are_left_to_a_regression():
    _, data, deaths, ends = cohort(800)
    data = followed(data, deaths, ends)
    data["time"] = data.time.mask(data.time > 2)
    imps = impute(data, formula=COX, censored={"time": (2, None)}, m=1)
    assert not drawn_by_hazards(imps) and imps[0].time[data.time.isna()].std() > 0.1


@pytest.mark.parametrize("kind", ["copy", "recalled", "ages", "report", "visit", "end", "entry"])
def test_a_pair_whose_names_say_nothing_is_found_beside_its_echoes(kind):
    rng, complete = closing() if kind in ("end", "entry") else with_echo(kind)
    if kind == "entry":
        complete["joined"] = 5 - complete.pop("end")
    data = hidden(complete, ["x"], rng).rename(columns={"time": "t", "died": "d", "years": "s"})
    imps = impute(data)
    assert {"t", "d"} <= {*imps.settings["outcomes"]["x"]}
    assert any("Cox" in note for note in imps.notes)


@pytest.mark.parametrize("proportional", [True, False])
def test_groups_whose_hazards_are_not_proportional_become_strata(proportional):
    rng, data, deaths, ends = cohort()
    group = rng.integers(3, size=len(data))
    deaths = deaths / (1 + group) if proportional else deaths ** (2.0**group / 2)
    complete = followed(data, deaths, ends).assign(group=np.array([*"abc"])[group])
    imps = impute(hidden(complete, ["x"], rng))
    assert any("in strata of 'group'" in note for note in imps.notes) != proportional
    assert error(imps, complete, COX + " + strata(group)") < 0.04


def dated(window, rows=6000):
    """Years of entry and exit. The last contacts fall in a `window` before the study closes."""
    rng, data, deaths, _ = cohort(rows)
    start, lost = rng.uniform(2000, 2010, len(data)), rng.exponential(12, len(data))
    ends = np.minimum(2011 - window * rng.random(len(data)), start + lost)
    spells = followed(data, start + 6 * deaths**0.5, ends)
    return rng, spells.rename(columns={"time": "stop"}).assign(start=start)


@pytest.mark.parametrize("window", [0, 0.25])
@pytest.mark.parametrize("told", [True, False])
def test_exit_dates_end_where_the_study_closed(window, told):
    (rng, complete), formula = dated(window, 18_000), "Surv(stop - start, died) ~ x * z"
    imps = impute(hidden(complete, ["stop"], rng), formula=formula if told else None)
    assert drawn_by_hazards(imps) == {"stop"} and error(imps, complete, formula) < 0.06
    for each in imps:
        assert each.stop.between(each.start, 2011).all()
        assert abs((each.stop - complete.stop).mean()) < 0.1
        assert abs((each.stop == 2011).mean() - (complete.stop == 2011).mean()) < 0.015


@pytest.mark.parametrize("named", [True, False])
def test_an_entry_and_an_exit_are_found_by_their_names(named):
    (rng, complete), formula = dated(0), "Surv(stop - start, died) ~ x * z"
    data = hidden(complete, ["x"], rng)
    imps = impute(data if named else data.rename(columns={"stop": "b"}))
    assert any("Cox" in note for note in imps.notes) == named
    assert not named or error(imps, complete, formula) < 0.04


def test_an_end_of_follow_up_that_no_formula_names_keeps_its_own_slope():
    rng, data, deaths, ends = cohort()
    complete = followed(data, deaths * np.exp(0.8 - 0.4 * ends), ends).assign(end=ends)
    imps = impute(incomplete := hidden(complete, ["time", "died"], rng))
    assert "end" not in imps.settings["outcomes"].get("time", ())
    assert error(imps, complete, COX + " + end") < 0.06
    rates = np.exp(0.7 * data.x + 0.5 * data.z + 0.4 * data.x * data.z - 0.8 + 0.4 * ends)
    expected = incomplete.time.fillna(-np.expm1(-rates * ends) / rates).mean()
    assert abs(np.mean([each.time.mean() for each in imps]) / expected - 1) < 0.03
