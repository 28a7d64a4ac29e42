"""One row in gives one row out, read as the training table was."""

import csv
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_study import read_new_rows, read_table, recommend
from knn_study.notebook import sections
from knn_study.notebook.table_study import TableStudy
from knn_study.tables.schema import TableNote

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "mass": [f"{kg:.2f} kg" for kg in RANDOM.uniform(3, 6, 60)],
        "rate": RANDOM.uniform(0.01, 0.2, 60).round(3),
        "sex": ["male", "female"] * 30,
        "paid": ["TRUE", "FALSE", "FALSE"] * 20,
        "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun"] * 10,
        "seen": pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y"),
        "y": ["Bär", "Elk", "Elk"] * 20,
    }
)
NEW = TABLE.drop(columns="y")[:4]


@pytest.fixture
def like(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    return read_table(tmp_path / "table.csv")[0]


@pytest.fixture
def read(like, tmp_path):
    def write_and_read(options=None, **changes):
        NEW.assign(**changes).to_csv(tmp_path / "new.csv", index=False)
        return read_new_rows(tmp_path / "new.csv", like, **options or {})

    return write_and_read


def predictions(folder, table, new, monkeypatch):
    """The rows of predictions.csv."""
    monkeypatch.chdir(folder)
    choices = {"measure": None, "duplicates": "auto", "seed": 0, "ks": [1], "repeats": 2}
    sections.predictions(TableStudy(table, None, new, {}, {}, {}, None, **choices))
    with open("predictions.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_the_table_as_new_rows_reads_the_same(like, read):
    assert read().to_numpy().tolist() == like[:4].to_numpy().tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mass": "3500 g"}, "'mass' is in g, where the table's is in kg"),
        ({"rate": "5.0%"}, "'rate' is in %, where the table's is plain numbers"),
        ({"mass": [3500, 4000, 4200, 5000]}, "'mass' is around 4,100"),
        ({"mass": [0.0035, 0.004, 0.0042, 0.005]}, "'mass' is around 0.0041"),
        ({"sex": ["M", "F", "F", "M"]}, "'sex' has only values that were never seen"),
        ({"sex": "M"}, "'sex' has only values that were never seen"),
        ({"sex": [0, 1, 1, 0]}, "'sex' has only values that were never seen"),
    ],
)
def test_a_column_that_does_not_fit_stops_a_file_and_warns_for_a_frame(like, read, change, cause):
    with pytest.raises(ValueError, match=f"new.csv: .*{cause}.*--accept"):
        read(**change)
    best = recommend(like, TABLE["y"], ks=[1])
    accepted = read({"accept": list(change)}, **change)
    assert cause in " ".join(accepted.attrs["notes"])
    with pytest.warns(TableNote, match=cause):
        together = best.predict(NEW.assign(**change))
    with warnings.catch_warnings(action="ignore"):
        assert best.predict(NEW.assign(**change)[2:3]).item() == together[2]


@pytest.mark.parametrize(
    ("change", "remark"),
    [
        ({"seen": "03/04/2025"}, "'seen' is later than any date in the table in 4 rows"),
        ({"month": "Jul"}, "'month' has a new value in 4 rows"),
        ({"month": ["Jul", "Jul", "Aug", "Aug"]}, "'month' has a new value in 4 rows"),
        ({"mass": [4, 5, 4000, 4.5]}, "'mass' lies outside the table's .* in 1 row"),
    ],
)
def test_what_is_new_but_ordinary_is_said(read, change, remark):
    assert pd.Series(read(**change).attrs["notes"]).str.contains(remark).sum() == 1


def test_what_only_python_takes_for_a_number_is_refused(read):
    with pytest.raises(ValueError, match="row 3, column 'rate': '0_1' is not a number"):
        read(rate=["0.1", "0_1", "0.1", "0.1"])


def test_dates_booleans_and_gaps_follow_the_table(read):
    rows = read(seen="03/01/2024", paid=[1, 0, "yes", "false"], mass=[4, 5, -9999, "-"])
    assert set(rows["seen"].dt.month) == {1}
    assert rows["paid"].tolist() == ["TRUE", "FALSE", "TRUE", "FALSE"]
    assert rows["mass"].isna().tolist() == [False, False, False, True]


@pytest.mark.parametrize("last", ["Average,4.5,red", "Sum,4.5,red", "Ed Ng,,"])
def test_no_row_is_lost_and_no_cell_rewritten(tmp_path, monkeypatch, last):
    table = pd.DataFrame({"x": np.arange(30) / 7, "colour": ["red", "tan"] * 15})
    table.assign(y=["Bär", "Elk"] * 15).to_csv(tmp_path / "table.csv", index=False)
    lines = ["who,x,colour", "NA,1.50,red", ",,", "02134,2e0,TAN", "03/01/2024,?,red", last]
    (tmp_path / "new.csv").write_text("\n".join(lines) + "\n\n")
    rows = predictions(tmp_path, "table.csv", "new.csv", monkeypatch)
    assert [",".join(row[:3]) for row in rows] == lines
    assert [row[3] for row in rows[:5]] == ["predicted y", "Bär", "", "Elk", "Bär"]
    assert rows[0][4:] == ["probability", "unusual", "neighbours"]
    assert rows[1][6].startswith("12; ")  # the file's row with x = 10/7
    assert bool(rows[5][3]) == ("red" in last)
    assert (tmp_path / "predictions.csv").read_bytes().startswith("\ufeff".encode())


def test_a_workbook_of_new_rows_names_its_sheet(like, tmp_path):
    with pd.ExcelWriter(tmp_path / "new.xlsx") as book:
        NEW.assign(id=1001).to_excel(book, sheet_name="May", index=False)
        NEW[:2].to_excel(book, sheet_name="June", index=False)
    rows = read_new_rows(tmp_path / "new.xlsx", like)
    assert set(rows["id"]) == {"1001"} and "'May', is read; sheet= (--new-sheet)" in str(rows.attrs)
    assert len(read_new_rows(tmp_path / "new.xlsx", like, sheet="June")) == 2


def test_the_new_rows_are_never_overwritten(like, tmp_path, monkeypatch):
    NEW.to_csv(tmp_path / "new.csv", index=False)
    first = predictions(tmp_path, "table.csv", "new.csv", monkeypatch)
    assert predictions(tmp_path, "table.csv", "predictions.csv", monkeypatch) == first
    again = pd.read_csv(tmp_path / "predictions (2).csv")
    assert again["predicted y (given)"].equals(again["predicted y"])


def write_arff(table, path):
    kinds = {name: "REAL" if table[name].dtype == float else "STRING" for name in table}
    head = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    rows = table.to_csv(header=False, index=False, quotechar="'", na_rep="?")
    path.write_text(f"@relation r\n{head}@data\n{rows}", "utf-8")


WRITERS = {
    "commas.csv": lambda t, p: t.to_csv(p, index=False),
    "european.csv": lambda t, p: t.to_csv(p, index=False, sep=";", decimal=",", encoding="cp1252"),
    "tabs.txt": lambda t, p: t.to_csv(p, index=False, sep="\t", encoding="utf-16"),
    "bars.txt": lambda t, p: t.to_csv(p, index=False, sep="|", lineterminator="\r\n"),
    "quoted.csv": lambda t, p: t.to_csv(p, index=False, quoting=csv.QUOTE_ALL),
    "escaped.csv": lambda t, p: t.to_csv(
        p, index=False, doublequote=False, escapechar="\\", quoting=csv.QUOTE_NONNUMERIC
    ),
    "book.xlsx": lambda t, p: t.to_excel(p, index=False),
    "table.parquet": lambda t, p: t.to_parquet(p),
    "table.arff": write_arff,
    "table.dta": lambda t, p: t.to_stata(p, write_index=False, version=118),
    "table.csv.gz": lambda t, p: t.to_csv(p, index=False),
    "table.zip": lambda t, p: t.to_csv(p, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_random_tables_come_back_and_their_cells_are_repeated(tmp_path, monkeypatch, name, seed):
    random, path = np.random.default_rng(seed), tmp_path / name
    rows = random.integers(30, 60)
    table = pd.DataFrame(
        {
            "size": (random.normal(size=rows) * 10.0 ** random.integers(4)).round(2) + 0.25,
            "said": random.choice(['say "hi", ok', "a;b", "Bär", "x|y z"], rows),
            "depth": np.where(
                random.random(rows) < 0.1, np.nan, random.integers(9, size=rows) + 0.5
            ),
            "code": random.choice(["007", "010", "1"], rows),
        }
    ).round(2)
    WRITERS[name](table, path)
    X, y = read_table(path)
    assert X.astype(object).equals(table.iloc[:, :3].astype(object))
    assert y.tolist() == table["code"].tolist()

    header, *found = predictions(tmp_path, path, path, monkeypatch)
    assert header[:4] == list(table)
    for row, (size, said, depth, code) in zip(found, table.itertuples(index=False), strict=True):
        assert (row[1], row[3]) == (said, code) and row[4] in ("007", "010", "1")
        numbers = [float(cell.replace(",", ".") or "nan") for cell in (row[0], row[2])]
        np.testing.assert_array_equal(numbers, [size, depth])
        assert ("," in row[0]) == (name == "european.csv")


@pytest.mark.parametrize(
    ("target", "truth", "said"),
    [
        (
            "y",
            ["bär", "Elk", "Yak", ""],
            "3 of them hold the target. On those the accuracy is 66.7%",
        ),
        ("rate", [*TABLE["rate"][:2] + 0.01, "NA", "NA"], "absolute error is 0.0100, where"),
    ],
)
def test_new_rows_that_hold_the_target_are_scored(like, tmp_path, target, truth, said):
    TABLE[:4].assign(**{target: truth}).to_csv(tmp_path / "new.csv", index=False)
    choices = {
        "measure": None,
        "duplicates": "auto",
        "seed": 0,
        "ks": [1],
        "algorithms": "weighted",
    }
    files = tmp_path / "table.csv", target, tmp_path / "new.csv"
    assert said in str(sections.about_new_rows(TableStudy(*files, {}, {}, {}, None, **choices)))
