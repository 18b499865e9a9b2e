import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyimpute
from pyimpute import InputError
from pyimpute.formulas import model_frame, read_formula


def expand(formula, frame):
    model = model_frame(read_formula(formula, frame.columns), frame)
    return pd.DataFrame(model.matrix(), model.index, model.names)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ 1", []),
        ("y ~ . - z", ["x", "g[T.b]", "g[T.c]"]),
        ("y ~ x * g", ["x", "g[T.b]", "g[T.c]", "x:g[T.b]", "x:g[T.c]"]),
        ("y ~ x:g", ["x:g[a]", "x:g[b]", "x:g[c]"]),
        ("y ~ g / x", ["g[T.b]", "g[T.c]", "g[a]:x", "g[b]:x", "g[c]:x"]),
        ("y ~ 0 + g + I(x > 0)", ["g[a]", "g[b]", "g[c]", "I(x > 0)[T.True]"]),
        ("y ~ (x + z)^2", ["x", "z", "x:z"]),
        ("I(y > 1) ~ . - g", ["x", "z"]),
        ("x ~ as.factor(y)", [f"as.factor(y)[T.{level}]" for level in (2, 3, 4)]),
        ("y ~ relevel(g, ref='c')", [f"relevel(g, ref='c')[T.{level}]" for level in "ab"]),
        ("y ~ C(g, contr.poly)", ["C(g, contr.poly)[.L]", "C(g, contr.poly)[.Q]"]),
    ],
)
def test_column_names(data, formula, names):
    assert list(expand(formula, data)) == names


def test_values_match_their_names(data):
    found = expand("y ~ g * factor(y > 2) * x", data)
    assert found.shape[1] == 11
    assert_allclose(
        found["g[T.c]:factor(y > 2)[T.True]:x"], (data.g == "c") * (data.y > 2) * data.x
    )


@pytest.mark.parametrize("dtype", ["int8", "Int8", "uint8", "float64"])
def test_a_caret_is_a_power_whatever_the_type(dtype):
    frame = pd.DataFrame({"y": [0, 1], "age": pd.array([3, 90], dtype)})
    assert list(expand("y ~ I(age^2)", frame).iloc[:, 0]) == [9, 8100]


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(x > 0 & z < 1)", lambda d: (d.x > 0) & (d.z < 1)),
        ("I(y == 1 | y == 3 & g != 'a')", lambda d: (d.y == 1) | ((d.y == 3) & (d.g != "a"))),
        ("I(y & y > 1)", lambda d: d.y > 1),
        ("I(!x > 0)", lambda d: d.x <= 0),
        ("I(g %in% c('a', 'c', ' and &'))", lambda d: d.g != "b"),
        ("I((x > 0) + (z > 0))", lambda d: np.add(d.x > 0, d.z > 0, dtype=float)),
        ("log(y, 2)", lambda d: np.log2(d.y)),
        ("cut(y, c(-Inf, 2, Inf))", lambda d: d.y > 2),
        ("cut(y, c(1, 2, 4), include.lowest=TRUE)", lambda d: d.y > 2),
        ("cut(y, c(1, 2, 4), right=FALSE, include.lowest=TRUE)", lambda d: d.y >= 2),
    ],
)
def test_expressions_mean_what_they_do_in_r(data, term, expected):
    found = expand(f"z ~ {term}", data)
    (name,) = found
    assert name.replace("(", "").replace(")", "").startswith(term.replace("(", "").replace(")", ""))
    assert_allclose(found.iloc[:, 0], expected(data))


def test_a_third_argument_is_not_written_over(data):
    found = expand("g ~ pmax(x, y - 2, z) + z", data)
    assert_allclose(found, np.column_stack([np.max([data.x, data.y - 2, data.z], axis=0), data.z]))


def test_a_gap_is_dropped_before_a_comparison_can_hide_it(data):
    data.loc[:4, "x"] = np.nan
    assert list(expand("y ~ I(x > 0)", data).index) == list(range(5, 300))


def test_nullable_and_ordered_columns(pi, data):
    typed = data.assign(
        y=data.y.astype("Int64").mask(data.index == 0),
        z=(data.z > 0).astype("boolean").mask(data.index == 1),
        x=data.x.astype("Float64").mask(data.index == 2),
        g=pd.Categorical(data.g, ["unused", "c", "b", "a"], ordered=True),
    )
    fit = pi.polr("y ~ .", typed)
    assert list(fit.slopes.index) == ["x", "z[T.True]", "g[T.b]", "g[T.a]"]
    assert fit.llf == pytest.approx(pyimpute.polr("y ~ x + I(z > 0) + g", data[3:]).llf)
    assert_allclose(fit.predict(typed)[3:], fit.predict())


@pytest.mark.parametrize(
    "name",
    [
        "gdp.pc",
        "a b",
        "âge",
        "it's",
        'say "hi"',
        "a`b",
        "x:z",
        "1/0",
        "class",
        "log",
        "C",
        "a^b",
        7,
    ],
)
def test_any_column_name_is_only_a_name(pi, data, name):
    renamed = data[["y", "x"]].rename(columns={"x": name})
    quoted = "`" + str(name).replace("`", "\\`") + "`"
    slope = pyimpute.polr("y ~ x", data).params["x"]
    for formula in ("y ~ .", f"y ~ {quoted}"):
        assert pi.polr(formula, renamed).params[str(name)] == pytest.approx(slope)
    assert pi.polr(f"y ~ log(exp({quoted}))", renamed).params.iloc[0] == pytest.approx(slope)


def test_dotted_names_need_no_backticks(data):
    renamed = data.rename(columns={"x": "gdp.pc", "z": "as.is"})
    assert_allclose(expand("y ~ I(gdp.pc * 2) + as.is", renamed), data[["x", "z"]] * [2, 1])


def test_names_and_labels_are_never_run(pi, data, tmp_path):
    target = tmp_path / "made"
    python, r = f"open({str(target)!r}, 'w')", f"file.create({str(target)!r})"
    frame = pd.DataFrame(
        {"y": data.y, python: data.x, r: data.g.map({"a": python, "b": r, "c": "<b>{0}</b>"})}
    )
    assert len(pi.polr("y ~ .", frame).slopes) == 3
    assert len(pi.polr(f"y ~ C(`{r}`, contr.sum) + exp(`{python}`)", frame).slopes) == 3
    assert not target.exists()
    assert "<b>" not in pi.polr(f"`{r}` ~ 1", frame[data.g != "a"])._repr_html_()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ xx", "Did you mean 'x'"),
        ("y ~ x +", "cannot be read"),
        ("y ~ (x", "cannot be read"),
        ("y ~ log(x +)", "cannot be read"),
        ("y ~ `x", "cannot be read"),
        ("", "one response"),
        ("x + z", "one response"),
        ("y + z ~ x", "one response"),
        ("y ~ x * (1 | g)", "cannot be read"),
        ("y ~ (x || g)", "uncorrelated random effects"),
        ("y ~ x + cluster(g)", "not as a term"),
        ("y ~ nothing(x)", "which formulas lack"),
        ("y ~ cut(x, c(1, 1))", "different numbers"),
        ("y ~ cut(x, c(0, 1))", "undefined in row"),
        ("y ~ x | z", "cannot be read"),
        ("y ~ log(x)", "undefined in row"),
        ("y ~ I(1 / (y - 1))", "not finite in row"),
        ("y ~ x:offset(z)", "offset cannot"),
        ("y ~ 2:x", "one value for each row"),
        ("y ~ factor(x)", "300 levels"),
        ("y ~ relevel(g, ref='q')", "one of the levels"),
        ("y ~ C(g, contr.treatment(base='q'))", "contrasts of"),
        ("y ~ code", "identifier"),
        ("y ~ day", "dates"),
        ("y ~ typo", "mostly numbers, but also 'n/a'"),
        ("y ~ x + blank", "'blank' has the most gaps"),
    ],
)
def test_bad_formulas(data, formula, message):
    data = data.assign(
        code="r" + data.index.astype(str),
        day=pd.Timestamp("2005-01-01"),
        typo=["n/a", *data.y[1:].astype(str)],
        blank=np.nan,
    )
    with pytest.raises(InputError, match=message):
        expand(formula, data)


def test_too_many_columns_are_refused_before_they_are_made():
    frame = pd.DataFrame({name: np.arange(400) % 200 for name in "yabcd"}).astype("category")
    with pytest.raises(InputError, match="past the limit"):
        expand("y ~ a:b:c:d", frame)
