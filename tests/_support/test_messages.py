import ast
import importlib
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyimpute
import validation
from pyimpute._support.errors import InputError, Worded, col, cols, option
from pyimpute._support.messages import Message
from pyimpute._support.records import to_json
from validation.synthetic import normal_data, ordinal_data, with_gaps

ROOT = Path(__file__).parents[2]
# migrate's advice is about the Python that it writes, so its options must never turn into flags.
ABOUT_A_SCRIPT = [ROOT / "validation" / "migration" / part for part in ("calls", "porting.py")]
MARKER = re.compile("[\ufff9-\ufffb]")
BY_HAND = re.compile(r"(?<![\w-])([a-z][a-z_]*|\{\})=([\s,.;:)]|$|True|False|'\w+')")


def test_an_error_carries_its_options_and_columns_and_pickles():
    with pytest.raises(InputError) as raised:
        pyimpute.impute(normal_data(20, 2).assign(blank=np.nan))
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.column, error.option) == ("blank", "ignore")
        assert re.match(r"Column 'blank' has no observed value.*list it in ignore=\.$", str(error))
        assert not MARKER.search(f"{error} {error.args[0]}")
        assert type(error.args[0]) is str and str(error).named("option") == ("ignore",)


def test_a_warning_is_plain_text_and_can_still_be_reworded():
    warning = pyimpute.ConvergenceWarning(f"Raise {option('m')}.")
    assert type(str(warning)) is type(warning.args[0]) is str
    assert Message(warning).worded(lambda name, _: f"--{name}") == "Raise --m."


def test_an_error_names_each_once_in_order():
    error = InputError(f"{cols(['b', np.int64(3), 'b'])}: {option('m')}, {option('method', 'x')}")
    assert str(error) == "'b', 3, 'b': m=, method='x'"
    assert (error.columns, error.options) == (("b", 3), ("m", "method"))
    assert (InputError("Plain.").option, InputError("Plain.").column) == (None, None)


def test_a_label_cannot_pass_for_an_option():
    error = InputError(f"Column {col(label := option('force'))} holds {label!r}.")
    assert (error.options, error.columns) == ((), (label,))


def sentences(tree):
    """Each string in the code, with {} for what is filled in. Docstrings are left out."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.JoinedStr):
            yield "".join(
                part.value if isinstance(part, ast.Constant) else "{}" for part in node.values
            )
        elif isinstance(node, ast.Constant):
            if isinstance(node.value, str) and not isinstance(tree, ast.Expr):
                yield node.value
        elif getattr(node, "arg", None) != "spelled":
            yield from sentences(node)


@pytest.mark.parametrize("package", ["pyimpute", "rbridge", "validation", "pyimpute_cli"])
def test_no_message_spells_an_option_by_hand(package):
    by_hand = [
        f"{path.relative_to(ROOT)}: {text}"
        for path in (ROOT / package).rglob("*.py")
        if not any(map(path.is_relative_to, ABOUT_A_SCRIPT))
        for text in sentences(ast.parse(path.read_text(encoding="utf-8")))
        # order= is NumPy's.
        if text != "{}=" and BY_HAND.search(text.replace("order='F'", ""))
    ]
    assert by_hand == [], "Name these options with errors.option."


def from_a_file(folder):
    pd.DataFrame({"age": [*range(20, 70), -99, -99, -99]}).to_csv(folder / "a.csv", index=False)
    pyimpute.files.read(folder / "a.csv")
    return pyimpute.files.load(folder / "a.csv")


ITEMS = with_gaps(ordinal_data(100, [3, 3]), 0.3)
NUMBERS = with_gaps(normal_data(100, 2), 0.3)
UNDESCRIBED = pd.DataFrame({".imp": [1, 1, 1, 2, 2, 2], "x": [1.5, 2.5, 4, 1.5, 3.5, 4]})


@pytest.mark.parametrize(
    "make",
    [
        from_a_file,
        lambda _: pyimpute.impute(pyimpute.datasets.tyrbs(), m=2, seed=1, iterations=1),
        lambda _: pyimpute.impute(ITEMS, "method_a", m=2, seed=1),
        lambda _: pyimpute.impute(NUMBERS**4, "norm", m=2, seed=1, steps=1),
        lambda _: pyimpute.polr("x2 ~ x1", ITEMS, weights=np.full(100, 1.5)),
        lambda _: pyimpute.polr("x2 ~ x1", ITEMS, weights=np.full(100, 1.5)).summary(),
        lambda _: pyimpute.means(pyimpute.files.from_long(UNDESCRIBED), "x"),
        lambda _: validation.compare(NUMBERS, methods=["norm", "cat"], m=2, replicates=4),
    ],
)
def test_no_marker_reaches_a_user(make, tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = make(tmp_path)
    notes = result.notes if hasattr(result, "notes") else result.failures.values()
    assert any(note.named("option") for note in notes)
    shown = [*notes, repr(result), to_json(list(notes)), *(str(each.message) for each in caught)]
    if hasattr(result, "_repr_html_"):
        shown.append(result._repr_html_())
    if hasattr(result, "save"):
        shown.append(result.save(tmp_path).read_text(encoding="utf-8"))
    assert not MARKER.search("".join(shown))


def test_every_warning_of_ours_with_a_message_has_a_category_that_reads_it():
    calls = [
        (path, node)
        for path in (ROOT / "pyimpute").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("warn", "warnings.warn")
    ]
    direct = [path.name for path, call in calls if ast.unparse(call.func) != "warn"]
    assert direct == ["errors.py"]
    for path, call in (each for each in calls if each[0].name not in direct):
        module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
        assert all(issubclass(getattr(module, each.id), Worded) for each in call.args[1:2])
