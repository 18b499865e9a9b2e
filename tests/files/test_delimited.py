import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pyimpute import InputError, files
from pyimpute.data.columns import decide_columns

CLEAN = "id,town,score,weight\n1,Köln,3,61.5\n2,Bonn,,70.25\n3,,1,\n4,Bonn,2,1080.5\n"
EXPECTED = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "town": ["Köln", "Bonn", None, "Bonn"],
        "score": [3, np.nan, 1, 2],
        "weight": [61.5, 70.25, np.nan, 1080.5],
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def rows_of(path, sep=","):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, delimiter=sep))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n3", "\n,,,\n3") + ",,,\n",
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("Bonn", '"Bonn\u00a0"'),
        CLEAN.replace("Bonn,,", "Bonn,NA,").replace("1,\n", "1,NaN\n"),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(saved, content):
    assert_frame_equal(files.load(saved(content)).data, EXPECTED)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("Health survey\n" + CLEAN, {"skip_rows": 1}),
        ("Health survey,,,\n,,,\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.replace(",", "~").replace("id~", "id ~"), {"sep": "~"}),
        (CLEAN + "Total,,6,1212.25\n", {"drop_rows": [6]}),
        (CLEAN + "Source: our office\n", {"drop_rows": [6]}),
        (CLEAN + "id,town,score,weight\n", {"drop_rows": [6]}),
        (CLEAN + "5,Ulm,1,2,3\n", {"drop_rows": [6]}),
        (SEMICOLONS.replace(";", "\t"), {"decimal": ","}),
        (CLEAN.replace("1080.5", '"1,080.5"'), {"thousands": ","}),
        (SEMICOLONS.replace("1080,5", "1.080,5"), {"thousands": "."}),
        (CLEAN.replace("Bonn,,", "Bonn,refused,"), {"na": "refused"}),
        (CLEAN.replace("Bonn,,", "Bonn,.a,"), {"na": [".", ".a"]}),
    ],
)
def test_a_message_names_the_option_that_mends_the_file(saved, content, options):
    path = saved(content)
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        decide_columns(files.load(path).data)
    assert_frame_equal(files.read(path, **options), EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b,a\n1,2,3\n", "named 'a'"),
        ("a,b\n1,2\n3\n", "Row 3 has 1 cells"),
        ('a,b\n1,"x\n2,y\n', "Row 2 .* quotes"),
        ("1.5,2\n3,4\n", "Add a header"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        files.read(saved(content))


def test_bad_options_and_paths_are_refused(saved):
    path = saved(CLEAN)
    for options, cause in [
        ({"skiprows": 1}, "Did you mean 'skip_rows'"),
        ({"sheet": "one"}, "does not apply"),
        ({"encoding": "klingon"}, "no text encoding"),
        ({"encoding": 1252}, "such as 'cp1252'"),
        ({"na": {"scores": 9}}, "Did you mean 'score'"),
        ({"thousands": "."}, "both"),
    ]:
        with pytest.raises(InputError, match=cause):
            files.read(path, **options)
    with pytest.raises(InputError, match="no file"):
        files.read(path.with_stem("absent"))
    with pytest.raises(InputError, match="must end in"):
        files.read(saved(CLEAN, "survey.pdf"))


def test_grouped_digits_are_read_only_when_asked_for(saved):
    path = saved("a;b\n1.250;−12\u00a0500\n2.000;1 000\n")
    assert files.read(path, thousands=".")["a"].tolist() == [1250, 2000]
    assert files.read(path, thousands=" ")["b"].tolist() == [-12500, 1000]
    with pytest.raises(InputError, match="thousands="):
        decide_columns(files.read(path))


@pytest.mark.parametrize(
    ("content", "note"), [("1,2,3\n4,5,6\n", "add a header"), ("q\nyes\nYes\n", "'yes', 'Yes'")]
)
def test_what_may_be_a_slip_gets_a_note(saved, content, note):
    with pytest.warns(files.FileWarning, match=note):
        files.read(saved(content))


def test_someone_who_answered_nothing_is_kept_and_reported(saved):
    path = saved("a,b\n1,2\n,\n1,\n")
    with pytest.warns(files.FileWarning, match="empty_rows="):
        assert len(files.read(path)) == 3
    assert len(files.read(path, empty_rows="drop")) == 2
    assert files.load(saved("a\n1\n\n1\n")).data["a"].isna().tolist() == [False, True, False]


def test_codes_apply_to_all_columns_or_to_one_and_spare_identifiers(saved):
    path = saved("id,a,b,c\n8,-99,9,x\n9,1,-99.0,-99\n10,9,2,y\n")
    data = files.read(path, na=[-99, {"b": 9}])
    assert data.isna().sum().tolist() == [0, 1, 2, 1]
    assert files.load(path, na=9).data["id"].tolist() == [8, 9, 10]


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 2, 3, 4, 5, -99], "-99"),
        ([1, 2, 3, 4, 5, 8, 9], "8, 9"),
        ([1, 2, 9], "9"),
        ([1, 2, 3, -1], "-1"),
        ([*range(18, 80), 999], "999"),
        (["yes", "no", "N/A"], "'N/A'"),
        ([*range(1, 10)], None),
        ([-2, -1, 0, 1, 2], None),
        ([*range(60, 100)], None),
    ],
)
def test_likely_codes_get_a_note(saved, values, codes):
    notes = files.load(saved("q\n" + "\n".join(map(str, values)))).notes
    assert [f"'q': {codes}. " in note for note in notes] == ([True] if codes else [])


def test_na_among_words_is_settled_by_the_file_or_by_an_option(saved):
    ambiguous = saved("region,x\nNA,1\nEU,NA\n")
    with pytest.raises(InputError, match=r"'region'.*row 2.*na=.*keep_na="):
        files.read(ambiguous)
    assert files.read(ambiguous, na="NA")["region"].isna().tolist() == [True, False]
    assert files.read(ambiguous, keep_na=True)["region"].tolist() == ["NA", "EU"]

    assert files.read(saved("ok,x\nNA,1\nTRUE,NA\n"))["ok"].isna().tolist() == [True, False]
    from_r = saved('"","region","x"\n"1",NA,1\n"2","EU",NA\n')
    assert files.read(from_r).isna().sum().to_dict() == {"row": 0, "region": 1, "x": 1}
    with pytest.warns(files.FileWarning, match="'NA' is read as an answer"):
        assert files.read(saved("region,x\nNA,1\nEU,\n"))["region"].tolist() == ["NA", "EU"]


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ",")])
def test_observed_cells_are_written_as_they_were_read(saved, tmp_path, hot_deck, sep, decimal):
    text = (
        "id|long|region|drug|price|exact|count|flag\n"
        "007|12345678901234567891|NA|None|1.50|0.12345678901234567|1|TRUE\n"
        "008|12345678901234567892|EU||1.5|1e-3||false\n"
        '009||=1+1|"a ""b""| c"||2.0|+3|TRUE\n'
    )
    path = saved(text.replace("|", sep).replace(".", decimal))
    source = files.load(path)
    imps = hot_deck(source.data, ignore=["long"])
    (out,) = files.write(imps, tmp_path / "long.csv", source=source)
    header, *given_rows = rows_of(path, sep)
    written_header, *written = rows_of(out, sep)
    assert written_header == [".imp", ".id", *header]
    assert len(written) == 12
    for imp, row, *cells in written:
        for name, before, after in zip(header, given_rows[int(row) - 1], cells, strict=True):
            if before or name == "long":
                assert after == before
            else:
                assert (after in ("", "NA")) == (imp == "0")
    assert {row[-2] for row in written if row[1] == "2"} <= {"", "1", "3"}
    assert_frame_equal(files.read_imputations(out).long(), imps.long())


def test_a_column_edited_after_reading_is_not_given_its_old_spelling(saved, tmp_path, hot_deck):
    source = files.load(saved("a,b\n1.50,1\n2.50,\n"))
    edited = source.data.assign(a=source.data["a"] * 2)
    (out,) = files.write(hot_deck(edited), tmp_path / "long.tsv", source=source)
    assert rows_of(out, "\t")[-1] == ["3", "2", "5", "1"]


@given(
    numbers=st.lists(st.floats(-1e15, 1e15), min_size=3, max_size=3),
    words=st.lists(st.text(',;"\n\t =éx', max_size=6), min_size=3, max_size=3),
)
def test_any_numbers_and_words_survive_the_round_trip(tmp_path_factory, numbers, words):
    data = pd.DataFrame({"number": numbers, 'a,"b': [f"<{word}>" for word in words]})
    imps = files.from_long(data.assign(imp=1))
    (out,) = files.write(imps, tmp_path_factory.mktemp("trip") / "long.csv")
    assert_frame_equal(files.read_imputations(out)[0], data, check_dtype=False, check_exact=True)


def test_drop_rows_takes_one_number_and_refuses_text(tmp_path):
    (path := tmp_path / "survey.csv").write_text(CLEAN, encoding="utf-8")
    assert files.read(path, drop_rows=2)["id"].tolist() == [2, 3, 4]
    with pytest.raises(InputError, match="drop_rows must be a whole number"):
        files.read(path, drop_rows=["2"])
