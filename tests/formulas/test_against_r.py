"""Seeded random expressions and formulas give what live R gives, or are refused."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyimpute import InputError
from pyimpute.formulas import model_frame, parse_expression, read_formula
from pyimpute.formulas.nodes import to_text

pytestmark = pytest.mark.r("splines")

# Each capital stands for a part of that kind: Number, Logical, Text or Factor. Parts are mostly
# pasted with no brackets, so the two parsers must agree on precedence.
LEAVES = {
    "N": ["a", "b", "k", "a", "b", "k", "2", "0.5", "3", "1e1", ".25"],
    "L": ["p", "q", "p", "q", "TRUE", "FALSE", "NA", "a > 0", "k == 2"],
    "T": ["s", "s", "'ash'", '"Elm"', "as.character(f)", "as.character(k)"],
    "F": ["f", "o", "factor(k)", "factor(s)", "as.factor(p)"],
}
RULES = {
    "N": """N + N; N - N; N * N; N / 4; N / b; -N; +N; N^2; -N^2; 2^-k; b^N; N %% 2; N %/% 2
        N %% -1.5; (L) + (L); N * (L); N - !L; -(L) + k; ifelse(q | L, N, N); pmin(N, N)
        pmax(N, N, N)
        pmax(N, N, na.rm = TRUE); abs(N); sqrt(abs(N)); log(b + abs(N)); log(b, 2); exp(-abs(N))
        floor(N); ceiling(N); trunc(N); sign(N); round(N); round(N, 1); round(a / 10, 2)
        as.numeric(L); as.integer(N); as.numeric(o); as.integer(f); plogis(N); N - sd(b, na.rm = T)
        N - mean(a, na.rm = TRUE); N * max(k, na.rm = TRUE); rowSums(cbind(a, k, p))
        rowMeans(cbind(b, k + N), na.rm = TRUE); as.numeric(as.character(factor(k)))
        cut(a + N, c(-Inf, 0, 1, Inf), labels = FALSE); as.numeric(cut(b, 3))""",
    "L": """N > N; N <= N; N == N; N != N; L & L; L | L; L & L | L; !L; !N; N & L; (L) == (L)
        is.na(N); is.na(F); !is.na(T); xor(L, L); N %in% c(1, 2, NA); k %in% -1:2; k %in% 1:2^2
        !k %in% c('1', '3'); T == T; T != 'oak'; T < T; T %in% c('ash', 'Elm', NA); F == 'c'; F != 2
        F %in% c('m', 'low', 'TRUE', 1); o > 'low'; 'mid' >= o; k == '2'; p == 'TRUE'
        ifelse(p & L, L, L); as.logical(N); is.finite(N); a > median(a, na.rm = TRUE)""",
    "T": "ifelse(a > N, T, T); as.character(F); ifelse(p, T, k)",
    "F": """factor(T); factor(p | L); factor(k + round(N)); relevel(f, ref = 2); relevel(f, 't')
        relevel(factor(k), ref = '2'); relevel(factor(k), 3); factor(f, levels = c('t', 'm', 'c'))
        factor(k, 0:3, c('u', 'u', 'v', 'w')); ordered(k); cut(a + N, c(-Inf, 0, 1, Inf))
        cut(k, c(0, 1, 3), include.lowest = TRUE); cut(k, 0:4, right = FALSE)
        cut(b, quantile(b, 0:2 / 2), c('lo', 'hi'), TRUE); cut(k, seq(-1, 3, by = 2))""",
}
VARIABLES = """a; b; k; f; o; s; p; a; b; f; s; p; I(a + N); I(xor(p, L)); factor(k); log(b)
    relevel(f, ref = 2); scale(a); scale(b, center = FALSE); poly(b, 3); poly(a, 2, raw = TRUE)
    ns(a, 3); ns(b, df = 1); ns(b, knots = c(1, 2), intercept = TRUE); bs(a, df = 5)
    ns(a, 4, Boundary.knots = c(-2, 2)); bs(b, knots = 2, degree = 1); C(f, contr.sum)
    C(o, contr.poly); C(f, contr.helmert); is.na(a); (a > 0); ifelse(is.na(k), 0, k)
    cut(a, c(-Inf, 0, Inf)); cbind(a, b)"""
SHAPES = """X + X; X + X; X + X; X * X; (X):(X); V:V; (X) / V; V %in% V; (X) %in% (V + V)
    (X + V)^2; (V + V + V)^3; X - V"""


def choices(text):
    return [each.strip() for each in text.replace("\n", ";").split(";")]


def filled(template, part):
    return re.sub(r"(?<!rm = )\b[NLTFXV]\b", lambda found: part(found[0]), template)


def expression(stream, kind, depth):
    if depth == 0 or stream.random() < 0.15:
        return stream.choice(LEAVES[kind])
    template = stream.choice(choices(RULES[kind]))
    text = filled(template, lambda each: expression(stream, each, depth - 1))
    return f"({text})" if stream.random() < 0.3 else text


def right_side(stream, kind, depth):
    if kind in "NL":
        return expression(stream, kind, 1)
    if kind == "V" or depth == 0:
        return filled(stream.choice(choices(VARIABLES)), lambda each: right_side(stream, each, 0))
    return filled(stream.choice(choices(SHAPES)), lambda each: right_side(stream, each, depth - 1))


def table(seed, rows):
    stream = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "a": stream.integers(-12, 13, rows) / 4,
            "k": stream.integers(0, 4, rows).astype(float),
            "p": pd.array(stream.random(rows) < 0.5),
            "q": pd.array(stream.random(rows) < 0.5),
            "s": stream.choice(["ash", "Elm", "oak"], rows),
            "f": pd.Categorical.from_codes(stream.integers(0, 3, rows), ["m", "c", "t"]),
            "o": pd.Categorical.from_codes(
                stream.integers(0, 3, rows), ["low", "mid", "high"], True
            ),
        }
    )
    frame = frame.mask(stream.random(frame.shape) < 0.07)
    frame = frame.assign(b=stream.integers(1, 33, rows) / 8, y=stream.integers(0, 9, rows))
    return frame.set_axis(frame.index + 1)


DATA = table(1, 80)
NEW = table(2, 30).eval("a = a * 1.25").eval("b = b * 1.25")


def ask_r(cases, folder):
    for name, frame in {"data": DATA, "new": NEW}.items():
        logicals = {each: frame[each].astype("string").str.upper() for each in "pq"}
        frame.assign(**logicals).to_csv(folder / f"{name}.csv", index=False, na_rep="NA")
    (folder / "cases.txt").write_text("\n".join(cases) + "\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = Path(__file__).with_name("model_matrices.R")
    subprocess.run([shutil.which("Rscript", path=path), script, folder], check=True)
    answers = map(json.loads, (folder / "answers.jsonl").read_text().splitlines())
    return [pair for pair in zip(cases, answers, strict=True) if isinstance(pair[1], dict)]


def floats(values):
    known = {None: "nan", "NA": "nan", "TRUE": 1, "FALSE": 0}
    return np.array([float(known.get(value, value)) for value in values])


def check_value(text, answer):
    parsed = parse_expression(text)
    found = parsed.evaluate(DATA)
    assert parse_expression(to_text(parsed.tree)).tree == parsed.tree
    expected = answer["values"] * (len(DATA) // len(answer["values"]))
    if answer["kind"] in (["factor"], ["character"]) or found.dtype.kind == "O":
        spell = {"True": "TRUE", "False": "FALSE"}
        words = [None if pd.isna(each) else str(each).removesuffix(".0") for each in found]
        assert [spell.get(word, word) for word in words] == [
            word and word.replace(" ", "") for word in expected
        ]
        if answer["kind"] == ["factor"]:
            assert len(found.cat.categories) == len(answer["levels"])
            codes = [-1 if word is None else answer["levels"].index(word) for word in expected]
            assert found.cat.codes.tolist() == codes
    else:
        assert_allclose(found.to_numpy(float, na_value=np.nan), floats(expected), 1e-12, 1e-12)
        # R's ifelse() is logical when every row happens to take a logical or NA.
        assert "ifelse" in text or (found.dtype.kind == "b") == (answer["kind"] == ["logical"])


def check_matrix(model, answer):
    assert model.index.astype(str).tolist() == answer["rows"]
    expected = floats(answer["values"]).reshape(-1, len(model.index)).T
    assert (answer["names"][:1] == ["(Intercept)"]) == model.formula.intercept
    assert_allclose(model.matrix(), expected[:, int(model.formula.intercept) :], 1e-9, 1e-9)


def check_formula(text, answer):
    model = model_frame(read_formula(text, DATA.columns), DATA)
    check_matrix(model, answer["fitted"])
    assert_allclose(model.offset, floats(answer["offset"]) if answer["offset"] else 0)
    # For new rows, R learns these afresh, where the fit's own values are the right ones.
    relearnt = any(name in text for name in ("mean(", "max(k", "sd(", "median(", "cut(b"))
    if isinstance(answer["new"], dict) and not relearnt:
        check_matrix(model.for_new_rows(NEW), answer["new"])


def compare(cases, check, folder):
    answered, refused, wrong = ask_r(cases, folder), [], []
    for text, answer in answered:
        try:
            check(text, answer)
        except InputError as error:
            refused.append(f"{text}: {error}")
        except AssertionError as error:
            wrong.append(f"{text}: {str(error)[:300]}")
    print(f"{len(cases)} cases, {len(answered)} answered by R, {len(refused)} refused")
    assert not wrong, "\n".join([f"{len(wrong)} differ", *sorted(wrong, key=len)[:12]])
    assert len(answered) > 0.8 * len(cases)
    assert len(refused) < 0.02 * len(answered), "\n".join(refused[:12])


def test_random_expressions(tmp_path):
    stream = random.Random(1)
    cases = [expression(stream, stream.choice("NNNLLLTF"), 1 + at % 3) for at in range(1500)]
    compare(cases, check_value, tmp_path)


def test_random_formulas(tmp_path):
    stream = random.Random(2)
    endings = ["", "", "", " - 1", " + 0", " + offset(b / 2)", " - (b - 1)"]
    cases = [f"y ~ {right_side(stream, 'X', at % 3)}{stream.choice(endings)}" for at in range(300)]
    cases += ["y ~ .", "log(y + b) ~ . - s", "y ~ (. - s - o)^2", "y / b ~ -1 + a + a:f"]
    cases += [f"y ~ b + {name} - {name}" for name in DATA if name not in "yb"]
    compare(cases, check_formula, tmp_path)
