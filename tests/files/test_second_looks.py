import pandas as pd
import pytest

import pyimpute
from pyimpute import files

ROWS = "1,yes,20.5,03\n2,no,31.5,01\n3,yes,,03\n4,no,25.0,02\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ROWS, "Row 1 is read as names"),
        ("id,a,b,c\nYour id,Do you?,How much?,Which?\n" + ROWS, "Row 2 holds words"),
        ("id,a,b,c\n" + ROWS, "'c' is read as text, to keep its leading zeros"),
    ],
)
def test_a_likely_misreading_gets_a_note(tmp_path, text, said):
    (path := tmp_path / "survey.csv").write_text(text)
    assert said in files.load(path).notes[0]


def test_years_as_names_and_padded_identifiers_get_none(tmp_path):
    (path := tmp_path / "survey.csv").write_text("id,1990,1991\n001,1.5,2\n002,2.5,3\n")
    assert not files.load(path).notes


def test_statas_marks_are_pointed_out_and_made_gaps(tmp_path):
    (path := tmp_path / "survey.csv").write_text("x,word\n1.5,u\n.,.a\n.a,v\n2,u\n")
    assert "'word': '.a'" in " ".join(files.load(path).notes)
    data = files.read(path, na=[".", ".a"])
    assert data["x"].dtype == float
    assert data.isna().sum().tolist() == [2, 1]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_nested_names_and_arrow_dictionaries_come_back(tmp_path, ending):
    arrow = pytest.importorskip("pyarrow")
    pytest.importorskip("openpyxl")
    words = pd.arrays.ArrowExtensionArray(arrow.array(["u", "v", None] * 8).dictionary_encode())
    data = pd.DataFrame({("q", "a"): words, ("q", "b"): [1, 2, 3, 4] * 6})
    imps = pyimpute.impute(data, "norm", 2, seed=1)
    again = files.read_imputations(files.write(imps, tmp_path / f"long.{ending}"))
    assert again[1].to_numpy().tolist() == imps[1].to_numpy().tolist()
