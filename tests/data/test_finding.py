import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pyimpute.data.columns import decide_columns
from pyimpute.data.finding import find_rules
from pyimpute.data.rules import Rules, operands
from pyimpute.formulas import parse_expression
from validation.rules.nhanes import DESIGN, who_is_asked
from validation.rules.rates import false_rules, recovered_rules

N = 2000


def find(data, design=(), clusters=None, unasked=None, typed=(), **declared):
    columns, rules = decide_columns(data, ignore=design), Rules(**declared)
    found = find_rules(
        data,
        columns,
        declared=rules,
        clusters=clusters,
        unasked=unasked or {},
        typed=typed,
        context=design,
    )
    rules.with_found(found).order(list(data))
    return found


def values(found, option):
    return {each.column: each.value for each in found if each.option == option}


def skips(found):
    return [each.value for each in found if each.option == "skips"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def people(rng):
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, N),
            "sex": rng.choice(["female", "male"], N),
            "married": rng.choice(["no", "yes"], N),
            "y": rng.normal(size=N),
        }
    )


def holes(series, rng, share=0.1):
    return pd.Series(series).mask(rng.random(len(series)) < share)


def test_false_rules_are_rare():
    assert false_rules([50, 300, 2000], tables=12).to_numpy().sum() <= 2  # 1% of 216


def test_planted_rules_are_recovered():
    assert (recovered_rules([3000], tables=2) == 2).all(axis=None)


def test_conditions_combine(people, rng):
    people["y"] = holes(people.y.where((people.sex == "female") & people.age.between(50, 74)), rng)
    assert set(values(find(people), "applies")["y"].split(" & ")) == {
        "sex == 'female'",
        "age >= 50",
        "age <= 74",
    }


def test_a_gate_may_have_gaps_and_a_few_strays_are_counted(people, rng):
    strays = people.index.isin(people.index[people.married == "no"][:3])
    people["y"] = people.y.where((people.married == "yes") | strays)
    people["married"] = holes(people.married, rng).mask(strays, "no")
    (found,) = find(people)
    assert found.value == "married == 'yes'"
    assert "but for 3" in found.evidence


def test_a_gate_that_is_blank_by_rule(people, rng):
    people["pregnant"] = pd.Series(rng.choice(["no", "yes"], N)).where(people.sex == "female")
    people["weeks"] = people.y.where(people.pregnant == "yes")
    people["y"] = pd.Series(rng.normal(size=N)).where(people.pregnant != "yes")
    expected = {"weeks": "pregnant == 'yes'", "y": "pregnant == 'no' | is.na(pregnant)"}
    assert values(find(people), "applies") == expected | {"pregnant": "sex == 'female'"}
    assert values(find(people, applies={"pregnant": "sex == 'female'"}), "applies") == expected


def test_a_steep_fade_and_shared_gaps_are_no_rules(people, rng):
    people["y"] = people.y.mask(rng.random(N) < expit((people.age - 60) / 3))
    people["z"] = people.y + rng.normal(size=N)
    assert not find(people)


def test_blank_clusters_are_gaps(people, rng):
    school = np.arange(N) // 50
    people["size"] = np.where(school < 4, np.nan, rng.integers(100, 900, 40)[school])
    people["district"], people["school"] = [f"d{each // 2}" for each in school], school
    (found,) = find(people, design=["school"], clusters=school)
    assert (found.option, found.column) == ("cluster_level", "size")


def test_what_is_declared_is_left_alone(people):
    people["y"] = people.y.where(people.married == "yes")
    people["twice"] = people.age * 2
    assert len(find(people)) == 2
    assert not find(people, applies={"y": True}, derived={"twice": "age * 2"})
    assert not values(find(people, censored={"y": (None, 0)}), "applies")
    assert not values(find(people, applies={"married": "is.na(y) | y > -9"}), "applies")


def test_a_tick_box_stays_blank_and_may_be_a_gate(people):
    people["other"] = pd.Series("Checked", people.index).where(people.y > 0.5)
    people["y"] = (people.age % 7 + people.y).where(people.other.notna())
    assert values(find(people), "applies") == {"other": False, "y": "!is.na(other)"}
    coded = {"other": people.other.isna().to_numpy()}
    assert "other" not in values(find(people, unasked=coded), "applies")


@pytest.mark.parametrize("count", [3, 6, 25])
def test_a_score_is_the_sum_or_mean_of_its_items(rng, count):
    trait = rng.normal(size=(N, 1))
    items = pd.DataFrame(np.digitize(trait + rng.normal(size=(N, count + 5)), [-1, 0, 1]))
    items = items.add_prefix("q").mask(rng.random(items.shape) < 0.03)
    used = items.iloc[:, :count]
    total, text = used.sum(axis=1, skipna=False), " + ".join(used)
    assert values(find(items.assign(s=total)), "derived") == {"s": text}
    found = find(items.assign(s=(total / count).round(2)))
    assert values(found, "derived") == {"s": f"({text}) / {count}"}


def test_a_known_total_is_the_result(rng):
    counts = pd.DataFrame(rng.poisson(6, (200, 3)), columns=list("abc"))
    data = counts.mask(rng.random(counts.shape) < 0.2).assign(n=counts.sum(axis=1))
    assert values(find(data[["n", "a", "b", "c"]]), "derived") == {"n": "a + b + c"}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_ratio_of_unrounded_parts(rng, dtype):
    kg, m = rng.normal(75, 12, N), rng.normal(1.7, 0.09, N)
    data = pd.DataFrame({"bmi": (kg / m**2).round(1), "kg": kg.round(1), "m": m.round(2)})
    found = find(data.apply(holes, rng=rng).astype(dtype))
    assert values(found, "derived") == {"bmi": "kg / m^2"}


def test_days_are_not_derived_from_rounded_years(rng):
    days = pd.Series(rng.integers(30, 4000, N))
    data = pd.DataFrame({"days": holes(days, rng), "years": (days / 365.25).round(1)})
    assert "days" not in values(find(data), "derived")


def test_close_relations_are_no_identities(rng):
    a = rng.integers(1, 8, N)
    data = pd.DataFrame({"a": a, "b": a + rng.integers(-1, 2, N), "x": rng.normal(50, 9, N)})
    assert not values(find(data.assign(y=data.x + rng.normal(0, 0.1, N)).round(2)), "derived")


@pytest.mark.parametrize("labels", [None, ["young", "it's \\ middle", "old"]])
def test_bands_give_back_their_labels(people, rng, labels):
    people["age band"] = holes(pd.cut(people.age, [0, 29, 64, 99], labels=labels), rng)
    text = values(find(people), "derived")["age band"]
    computed = parse_expression(text).evaluate(operands(people, decide_columns(people)))
    seen = people["age band"].notna()
    assert computed[seen].tolist() == people["age band"][seen].map(str).tolist()


def test_an_order_is_found_only_where_draws_would_break_it(people, rng):
    people["first_job"] = holes(np.minimum(rng.integers(14, 35, N), people.age), rng)
    people["hours"] = holes(rng.normal(7, 1, N), rng)
    assert values(find(people), "bounds") == {"first_job": (None, "age")}


def test_a_repeated_identifier_groups_rows(people, rng):
    people["person_id"] = np.arange(N) // 5
    people["sex"] = holes(rng.choice(["f", "m"], N)[people.person_id], rng)
    found = find(people)
    assert values(found, "groups") == {"person_id": "person_id"}
    assert values(found, "cluster_level") == {"sex": True}
    assert not find(people, groups=False)
    assert not find(people.assign(person_id=np.arange(N).clip(3)))


def test_weights_are_told_from_body_weights(people, rng):
    base = rng.lognormal(5, 0.7, N)
    replicates = {f"v{j}": base * rng.choice([0.3, 1.7], N) for j in range(1, 17)}
    kg = rng.normal(75, 12, N)
    visits = {f"weight{j}": (kg + rng.normal(0, 2, N)).round(1) for j in range(1, 21)}
    data = people.assign(**replicates, **visits, wt=base, weight=kg, finalwgt=rng.gamma(2, 9, N))
    assert set(values(find(data), "ignore")) == {*replicates, "wt", "finalwgt"}
    assert "finalwgt" not in values(find(data, typed=["finalwgt"]), "ignore")


def test_the_national_surveys_logic(national):
    clusters = national.groupby(["stratum", "psu"]).ngroup().to_numpy()
    found = find(national, design=["weight", "stratum", "psu"], clusters=clusters)
    assert {each.option for each in found} == {"skips"}
    for given, level, follower in [
        ("Q57", 2, "Q59"),
        ("Q28", 2, "Q30"),
        ("Q40", 1, "Q39"),
        ("Q39", 1, "Q40"),
        ("Q39", 1, "Q41"),
        ("Q41", 1, "Q42"),
        ("Q45", 1, "Q44"),
        ("Q44", 1, "Q45"),
        ("Q44", 1, "Q46"),
    ]:
        assert ({given: level}, {follower: 1}) in skips(found)


def test_nhanes_has_the_rules_of_its_documentation(nhanes):
    clusters = nhanes.groupby(["SDMVSTRA", "SDMVPSU"]).ngroup().to_numpy()
    found = find(nhanes, design=list(DESIGN.values()), clusters=clusters)
    applies = values(found, "applies")
    for name, asked in who_is_asked(nhanes).items():
        holds = parse_expression(applies.get(name, "TRUE")).holds(nhanes)
        assert (holds == asked)[nhanes[name].isna()].all(), name
    derived = {"BMI", "BMI_WHO", "BPSysAve", "BPDiaAve", "HHIncomeMid", "Gender"}
    assert set(values(found, "derived")) == derived
    assert set(values(found, "ignore")) == {"WTINT2YR"}


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"a": [1.0], "b": [np.nan]}),
        pd.DataFrame({"a": [1.0, 2.0, np.nan], "b": [0.0, np.nan, 0.5]}),
        pd.DataFrame({"id": range(99)}),
        pd.DataFrame({0: [True, None, False] * 33, 1: [1e300, -1e300, 0.5] * 33}),
        pd.DataFrame({"psu": [1.5, None, 2.5] * 33}),
    ],
)
def test_degenerate_tables_pass_quietly(data):
    assert not values(find(data), "bounds")


def test_a_few_calendar_years_are_no_product_of_huge_powers(rng):
    start, years = 2000 + rng.integers(5, size=70), rng.integers(1, 4, 70)
    data = pd.DataFrame({"start": start, "stop": start + years, "years": years})
    data["stop"] = data["stop"].mask(np.arange(70) < 25)
    assert not values(find(data), "derived")


@pytest.mark.parametrize(("name", "bounds"), [("stop", {"stop": ("start", None)}), ("b", {})])
def test_an_entry_and_an_exit_are_ordered_by_their_names_in_few_rows(rng, name, bounds):
    start = rng.uniform(0, 10, 60)
    stop = np.where(np.arange(60) < 15, np.nan, start + rng.uniform(1, 6, 60))
    assert values(find(pd.DataFrame({"start": start, name: stop})), "bounds") == bounds
