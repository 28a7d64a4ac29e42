"""Tables that are easy to misread, each with its right reading."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from knn_helpers import classical_knn
from knn_study import KNNClassifier, accuracy_tensor, load_dataset, read_table, recommend
from knn_study.model.dataset import read_targets
from knn_study.tables import files
from knn_study.tables.schema import Schema, TableNote

X = np.random.default_rng(0).normal(size=120).round(3)
AB = ["a", "b"] * 60


def notes(table):
    return " ".join(table.attrs["notes"])


def test_hours_that_start_again_are_kept(read_columns):
    assert "hr" in read_columns(hr=np.arange(120) % 24, x=X, y=AB)[0]


def test_a_sorted_measurement_is_kept_as_when_shuffled(read_columns):
    area = np.sort(np.random.default_rng(0).choice(np.arange(500, 3500), 50, replace=False))
    assert "floor_area" in read_columns(floor_area=area, x=X[:50], price=area * 100 + X[:50])[0]
    assert "floor_area" in read_columns(floor_area=area, x=X[:50], kind=AB[:50])[0]


def test_rising_ids_in_a_file_sorted_by_class_are_left_out_with_the_way_back(tmp_path):
    ids = np.cumsum(np.random.default_rng(0).integers(1, 900, 120))
    pd.DataFrame({"a": ids, "x": X, "y": sorted(AB)}).to_csv(
        tmp_path / "t.data", header=False, index=False
    )
    table, _ = read_table(tmp_path / "t.data")
    assert list(table) == ["column 1"] and "set it to 'number' with columns=" in notes(table)


def test_consecutive_years_are_no_row_numbers(read_columns):
    assert "Year" in read_columns(Year=np.arange(1900, 2020), x=X, y=AB)[0]


@pytest.mark.parametrize(
    "labels",
    [
        ["1.1", "1.10", "1.2"],
        ["01", "02", "07"],
        ["+1", "-1"],
        [f"{code:03}" for code in range(5, 125, 5)],
        ["EU", "NA", "AS"],
        ["2", "3", "4", "5more"],
    ],
)
def test_labels_are_classes_as_spelled(read_columns, labels):
    given = labels * (120 // len(labels))
    table, y = read_columns(x=X, y=given)
    assert y.tolist() == given
    assert recommend(table, y, ks=[1]).model.classes_.tolist() == sorted(labels)


def test_missing_sets_the_list_of_gaps(read_columns):
    assert len(read_columns(x=X, y=["male", "NA", "female"] * 40)[1]) == 80
    table, y = read_columns({"missing": ["unknown"]}, x=X, y=["low", "NA", "unknown"] * 40)
    assert set(y) == set(recommend(table, y).model.classes_) == {"low", "NA"}
    assert set(read_columns({"missing": ["NA"]}, x=X, y=["EU", "NA", "AS"] * 40)[1]) == {"EU", "AS"}


def test_a_count_that_trails_off_is_a_number_and_even_codes_are_classes():
    counts = np.repeat(np.arange(30), np.maximum(200 * 0.85 ** np.arange(30), 2).astype(int))
    codes = np.random.default_rng(0).integers(30, size=600)
    assert [read_targets(y, None)[2].name for y in (counts, counts + 2, codes)] == [
        "mae",
        "mae",
        "accuracy",
    ]


def test_grades_with_a_word_are_categories_but_a_stray_word_stops(read_columns):
    doors = read_columns(doors=["2", "3", "4", "5more"] * 30, y=AB)[0]["doors"]
    assert list(doors.cat.categories) == ["2", "3", "4", "5more"]
    for column in ([*X[1:], "5.1cm"], [*np.arange(119) % 4, "three"]):
        with pytest.raises(ValueError, match=r"table\.csv: row 121, column 'x'"):
            read_columns(x=column, y=AB)


def test_a_code_of_nines_is_a_gap_and_is_said(read_columns):
    coded = np.where(np.arange(120) % 30, 20 + X, -9999)
    table, _ = read_columns(t=coded, price=np.where(np.arange(120), 300 + 50 * X, 999), y=AB)
    assert table.isna().sum().tolist() == [4, 0] and "-9999 in 4 cells" in notes(table)
    assert read_columns({"missing": []}, t=coded, y=AB)[0]["t"].min() == -9999


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$47.54", "-$12.50", "($12.50)", "$-3", "$1,200.00"], [47.54, -12.5, -12.5, -3, 1200]),
        (
            ["08:30", "17:05", "5:15 PM", "12:00 am", "23:59:24"],
            [8.5, 17 + 1 / 12, 17.25, 0, 23.99],
        ),
        (["1.5", "#DIV/0!", "inf", "-Inf", "2"], [1.5, np.nan, np.nan, np.nan, 2]),
    ],
)
@pytest.mark.parametrize("options", [{}, {"columns": {"x": "number"}}])
def test_quantities_as_people_write_them(read_columns, cells, values, options):
    table, _ = read_columns(options, x=cells, y=AB[:5])
    np.testing.assert_allclose(table["x"], values)
    assert ("errors or infinities in 3 cells" in notes(table)) == ("inf" in cells)


@pytest.mark.parametrize("units", ["degC,hPa,", "[°C],(hPa),-"])
def test_a_row_of_units(tmp_path, units):
    rows = "".join(f"{20 + x:.2f},{1000 + x:.2f},{label}\n" for x, label in zip(X, AB))
    (tmp_path / "t.csv").write_text(f"temp,pressure,sky\n{units}\n{rows}", "utf-8")
    table, y = read_table(tmp_path / "t.csv")
    assert (list(table), y.name, len(y)) == (["temp", "pressure"], "sky", 120)
    assert Schema.on(table).columns[1].unit == "hPa"


def test_a_first_row_of_gaps_is_no_header(tmp_path):
    (tmp_path / "t.csv").write_text("u,v,y\nNA,NA,a\n1.5,2.5,b\n2.5,3.5,a\n")
    table, y = read_table(tmp_path / "t.csv")
    assert (list(table), y.tolist()) == (["u", "v"], ["a", "b", "a"])


def test_escaped_quotes(tmp_path):
    said = ['"say \\"hi\\", ok"', "plain"] * 60
    rows = "".join(f"{x},{words},{label}\n" for x, words, label in zip(X, said, AB))
    (tmp_path / "t.csv").write_text(f"x,said,y\n{rows}")
    table, y = read_table(tmp_path / "t.csv")
    assert table["said"].tolist() == ['say "hi", ok', "plain"] * 60 and y.tolist() == AB


def test_a_very_long_cell(read_columns):
    table, y = read_columns(x=X, essay=["word, " * 25_000, *AB[1:]], y=AB)
    assert y.tolist() == AB and len(table["essay"][0]) == 149_999


def test_a_leading_space_is_merged_and_said(read_columns):
    table, y = read_columns(x=X, y=[*AB[:-1], " b"])
    assert y.tolist() == AB and "only in the spaces around them" in notes(table)


def test_the_rows_are_counted_before_any_are_left_out(read_columns):
    table, _ = read_columns(x=X, y=[None] * 11 + AB[11:])
    assert (Schema.on(table).source.rows, len(table)) == (120, 109)


def test_hidden_sheets_merged_cells_errors_and_times(tmp_path):
    book = openpyxl.Workbook()
    page, hidden = book.active, book.create_sheet("old")
    hidden.sheet_state = "hidden"
    page.append(["x", "at", "kind"])
    for row, x in enumerate(X[:9]):
        page.append([x if row else "#DIV/0!", datetime.time(row, 30), "abc"[row // 3]])
    for _ in range(50):
        hidden.append([1, 2, 3, 4])
    for first in (2, 5, 8):
        page.merge_cells(f"C{first}:C{first + 2}")
    book.save(tmp_path / "t.xlsx")
    table, y = read_table(tmp_path / "t.xlsx")
    assert "".join(y) == "aaabbbccc" and table["at"].tolist() == list(np.arange(9) + 0.5)
    assert table["x"][1:].tolist() == list(X[1:9]) and "errors or infinities in 1" in notes(table)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_and_arrow_give_what_pandas_gives(convert):
    flowers, y = load_dataset("iris")
    table = flowers.assign(id=range(150), side=["n", "s"] * 75)
    with pytest.warns(TableNote, match="'id' is left out"):
        assert accuracy_tensor(convert(table), pl.Series(y), [0.7]).identical(
            accuracy_tensor(table, y, [0.7])
        )
        best = recommend(convert(table), y, ks=[5])
    assert best.predict(convert(table.iloc[:, ::-1])).equals(best.predict(table))
    known, backwards = convert(flowers), convert(flowers.iloc[:, ::-1])
    assert np.array_equal(classical_knn(known, y, backwards, 1), y)
    assert np.array_equal(KNNClassifier(1).fit(known, y).predict(backwards), y)


def test_hopeless_jobs_are_refused(read_columns, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"the last column, 'note'.*--target.*'x', 'y', 'note'"):
        read_columns(x=X, y=AB, note=[f"remark {row}" for row in range(120)])
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["AT1048576"] = "stray"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="stray cell at AT1048576"):
        read_table(tmp_path / "t.xlsx")
    monkeypatch.setattr(files, "LONGEST_LINE", 100)
    with pytest.raises(ValueError, match="a line is longer than the limit"):
        read_columns(x=["1" * 300, "2"], y=AB[:2])


def test_the_answer_says_how_the_target_was_taken(read_columns):
    assert "is the last column, 'y', and is taken as 2 classes ('a', 'b')." in str(
        recommend(*read_columns(x=X, y=AB))
    )
