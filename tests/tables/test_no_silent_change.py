"""A value changes only on the training table's evidence, and what is merely odd is named."""

import datetime
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from knn_study import load_model, read_table, recommend
from knn_study.model.dataset import Dataset
from knn_study.model.model import TableClassifier, TableRegressor
from knn_study.publish.predictions import predict_file
from knn_study.tables import gaps
from knn_study.tables.columns import tidy
from knn_study.tables.schema import TableNote

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=120).round(3)
PRICES = RANDOM.uniform(1, 9, 120).round(2)
AB = ["a", "b"] * 60


def notes(table):
    return " ".join(table.attrs["notes"])


def test_a_new_value_of_nines_is_kept_unless_the_table_used_it_as_a_code(read_columns, tmp_path):
    depth = np.where(np.arange(120) % 30, 20 + X, -9999)
    table, y = read_columns(price=PRICES, depth=depth, y=np.where(PRICES > 7, "dear", "cheap"))
    recommend(table, y, repeats=2).save(tmp_path / "model")
    new = pd.DataFrame({"price": [99.99, 2, 2], "depth": [20, -9999, -999]})
    details = load_model(tmp_path / "model").predict_details(new)
    assert details["prediction"][0] == "dear"
    assert details["unusual"].tolist() == ["out of range: price", "", "out of range: depth"]


def test_the_target_is_never_taken_for_a_code(read_columns):
    table, y = read_columns(x=X, y=[1, 2, 3, 99] * 30)
    assert y.value_counts().to_dict() == {1: 30, 2: 30, 3: 30, 99: 30}
    table, y = read_columns(x=X, y=[-9999, *PRICES[1:]])
    assert y[0] == -9999 and "The target 'y' has -9999 in row 2, far from" in notes(table)


@pytest.mark.parametrize(
    ("usual", "odd", "said"),
    [
        (RANDOM.integers(18, 90, 120), [888888, 999999], "888888 and 999999 in 2 cells (first"),
        (np.arange(120) % 5 + 1, [98, 99, 98], "98 and 99 in 3 cells (first in row 7)"),
        (X, [1e6], "1000000 in row 7"),
        (RANDOM.normal(size=30_000), [-4000.5], "-4000.5 in row 7"),
    ],
)
def test_odd_values_are_named_and_left_alone(read_columns, usual, odd, said):
    labels = AB * (len(usual) // 120)
    assert not notes(read_columns(age=usual, y=labels)[0])
    values = np.r_[usual[:5], odd, usual[5 + len(odd) :]]
    table, _ = read_columns(age=values, y=labels)
    assert np.array_equal(table["age"], values) and f"Column 'age' has {said}" in notes(table)


@given(st.lists(st.integers(-20, 20).map(lambda n: n**5), min_size=1, max_size=30))
def test_odd_values_lie_ten_ranges_from_all_the_rest(values):
    odd = gaps.odd_values(np.sort(np.array(values, float)))
    rest = [value for value in values if value not in odd]
    assert len(set(rest)) > len(odd)
    assert all(min(abs(far - x) for x in rest) > 10 * np.ptp(rest) for far in odd)


@pytest.mark.parametrize(
    "y",
    [
        [Decimal(str(price)) for price in PRICES],
        pa.array([Decimal(str(price)) for price in PRICES]),
        pd.Series([Decimal(str(p)) for p in PRICES], dtype=pd.ArrowDtype(pa.decimal128(5, 2))),
        pd.to_timedelta(PRICES, "s"),
        pd.Series([datetime.timedelta(seconds=price) for price in PRICES], dtype=object),
    ],
)
def test_decimals_and_durations_are_numeric_targets(y):
    for table in (X[:, None], pd.DataFrame({"x": X})):
        data = Dataset.of(table, y)
        assert data.classes is None and np.allclose(data.targets, PRICES)


def test_a_number_is_never_parsed_again_as_text(tmp_path):
    table = pd.DataFrame({"price": PRICES, "kind": AB, "y": 2 * PRICES})
    table.to_csv(tmp_path / "table.csv", index=False, sep=";", decimal=",")
    model = TableRegressor().fit(*read_table(tmp_path / "table.csv"))
    forms = [
        pd.DataFrame({"price": [Decimal("3.125")], "kind": "a"}),
        pd.Series({"price": 3.125, "kind": "a"}).to_frame().T,
        pd.DataFrame({"price": [3.125, "3,125"], "kind": "a"}),
        [[3.125, "a"]],
    ]
    assert all((model.rows(rows).values[:, 0] == 3.125).all() for rows in forms)
    mixed, _ = tidy(pd.DataFrame({"x": [1.065, "5,1", Decimal("2.125"), "4,25"]}))
    assert mixed["x"].tolist() == [1.065, 5.1, 2.125, 4.25]


def test_rows_that_name_their_cells_are_matched_by_name():
    model = TableRegressor(1).fit(pd.DataFrame({"a": X, "b": X[::-1]}), PRICES)
    expected = model.predict([[1, 0]])
    assert model.predict([[0, 1]]) != expected
    assert model.predict([pd.Series({"b": 0, "a": 1})]) == expected
    assert model.predict([{"b": 0, "a": 1}]) == model.predict([pd.Series([1, 0])]) == expected


def test_declared_levels_are_neither_merged_nor_missing():
    levels = pd.Series(["NA", "a", "A", "?"] * 30, dtype="category")
    model = TableClassifier(1).fit(pd.DataFrame({"kind": levels}), levels)
    assert model.classes_.tolist() == ["?", "A", "NA", "a"]
    assert model.predict(pd.DataFrame({"kind": levels.astype(str)})).tolist() == levels.tolist()


def test_fractions_of_a_second_are_kept(read_columns):
    table, _ = read_columns(time=["00:00:09.58", "00:00:09.69", "00:00:10.36"], y=AB[:3])
    assert np.allclose(table["time"] * 3600, [9.58, 9.69, 10.36])


def test_a_backslash_escapes_only_what_needs_it(tmp_path):
    rows = ['1.5,"say \\"hi\\", ok",a', "\\N,C:\\temp,b", "2.5,\\N,\\N"] * 20
    (tmp_path / "t.csv").write_text("\n".join(["x,said,y", *rows]))
    table, y = read_table(tmp_path / "t.csv")
    assert y.tolist() == ["a", "b"] * 20 and table["x"].isna().sum() == 20
    assert table["said"][:2].tolist() == ['say "hi", ok', "C:\\temp"]


@pytest.mark.parametrize("layout", ["%m/%d/%y", "%d-%b-%y"])
def test_two_digit_years_avoid_the_far_future(read_columns, read_new_columns, layout):
    year = datetime.date.today().year
    born = pd.to_datetime([f"{year - age}-07-26" for age in (73, 95, 40, 2)])
    table, _ = read_columns(born=born.strftime(layout), y=AB[:4])
    assert table["born"].dt.year.tolist() == born.year.tolist()
    assert f"read as {year - 95} to {year - 2}" in notes(table)
    new = read_new_columns(table, born=born[:1].strftime(layout), other=1)
    assert new["born"].dt.year.item() == year - 73
    due = pd.to_datetime([f"{year + ahead}-07-26" for ahead in (-1, 4)])
    assert read_columns(due=due.strftime(layout), y=AB[:2])[0]["due"].dt.year.max() == year + 4


def test_ticked_boxes_are_a_category_and_decimal_commas_are_not(read_columns):
    for boxes in (["1", "1,2", "2", "2,3"], ["1,2", "3", "1,2,3", "2"]):
        table, _ = read_columns(x=X, boxes=boxes * 30, y=AB)
        assert table["boxes"].tolist() == boxes * 30 and "has lists such as '1,2'" in notes(table)
    assert read_columns(x=X, size=["1,5", "7,25", "4,4"] * 40, y=AB)[0]["size"].max() == 7.25


@pytest.mark.parametrize("share", [0.01, 0.2, 0.7])
def test_limits_among_lab_values_are_numbers_with_a_note(read_columns, read_new_columns, share):
    cells = np.where(np.arange(120) < 120 * share, "<0.1", (PRICES.round() / 10).astype(str))
    table, _ = read_columns(lead=cells, x=X, y=AB)
    assert table["lead"][0] == 0.1 and "limits such as '<0.1' in row 2" in notes(table)
    assert read_new_columns(table, lead=["<0.1"], x=0.5)["lead"].item() == 0.1
    with pytest.raises(ValueError, match=r"row 2, column 'x': '<0.1' is only a limit"):
        read_new_columns(table, lead=[0.5], x="<0.1")
    with pytest.raises(ValueError, match=r"row 2, column 'y': '<0.1' is only a limit"):
        read_columns(x=X, y=cells)


def test_bands_stay_categories_and_a_recurring_word_is_named(read_columns):
    bands, lead = ["<18", "18-40", ">40"] * 40, ["0.5", "ND", "0.7", "1.5"] * 30
    table, y = read_columns(age=bands, lead=lead, cars=["0", "1", ">1"] * 40, y=["<=5", ">5"] * 60)
    assert (table.dtypes == "category").all() and set(y) == {"<=5", ">5"}
    assert "'lead' has 'ND' in row 3 among its numbers" in notes(table)


@pytest.mark.parametrize(
    "extra",
    [
        ['How tall?,"Which, if any?",Happy?', ",".join(['"{""ImportId"":""QID1""}"'] * 3)],
        ["c,d,d", ",,class"],
        ["continuous,x y,discrete", ",,"],
    ],
)
def test_a_header_of_three_rows(tmp_path, extra):
    rows = [f"{x},{'xy'[row % 2]},{label}" for row, (x, label) in enumerate(zip(X, AB))]
    (tmp_path / "t.csv").write_text("\n".join(["Q1,Q2,Q3", *extra, *rows]))
    table, y = read_table(tmp_path / "t.csv")
    assert (list(table), y.name, y.tolist()) == (["Q1", "Q2"], "Q3", AB)
    assert np.array_equal(table["Q1"], X) and "under the header are skipped" in notes(table)


def test_a_code_that_lost_its_zeros_is_matched_where_that_is_clear(read_columns, read_new_columns):
    options = {"columns": {"zip": "category"}}
    table, _ = read_columns(options, zip=["02134", "007", "07", "10001"] * 30, y=AB)
    assert read_new_columns(table, zip=[2134, 7], x=1)["zip"].tolist() == ["02134", "7"]


def test_cells_that_are_filled_in_against_the_tables_habit_are_marked():
    table = pd.DataFrame({name: np.roll(X, shift) for shift, name in enumerate("abcdef")})
    table = table.assign(town=AB).mask(np.random.default_rng(0).random((120, 7)) < 0.1)
    model = TableClassifier().fit(table.assign(a=X), AB)
    whole = table.dropna()[:3]
    with pytest.warns(TableNote, match="'town' is empty"):
        assert set(model.predict_details(whole.assign(town=None))["unusual"]) == {"missing: town"}
    whole.iloc[0, 0] = whole.iloc[1, 1] = np.nan
    whole.iloc[2, 1:] = np.nan
    said = model.predict_details(whole)["unusual"].tolist()
    assert said == ["missing: a", "", "missing: b; missing: c; missing: d; and more"]


@pytest.mark.parametrize("as_text", [False, True])
def test_new_times_without_a_zone_are_in_the_tables(as_text):
    times = pd.Series(pd.date_range("2024-01-01", periods=120, freq="h", tz="Asia/Tokyo"))
    model = TableRegressor(1).fit(pd.DataFrame({"at": times.astype(str) if as_text else times}), X)
    naive = times.dt.tz_localize(None)
    for new in (naive, naive.astype(str), times.dt.tz_convert("UTC")):
        assert np.array_equal(model.predict(pd.DataFrame({"at": new})), X)


@pytest.mark.parametrize(
    ("written", "utc"),
    [
        ("2024-01-05 10:30:00 AM EST", "2024-01-05 15:30"),
        ("1/25/2024 3:04 PM PDT", "2024-01-25 22:04"),
        ("2024-01-05 10:30:00 CET", "2024-01-05 09:30"),
        ("2024/01/25 3:04:05 PM GMT+5:30", "2024-01-25 09:34:05"),
        ("2024-01-05T10:30:00.25-0200", "2024-01-05 12:30:00.25"),
        ("9999-12-31", "9999-12-31"),
        ("12/31/9999 11:59 PM", "9999-12-31 23:59"),
    ],
)
def test_dates_with_zones_and_far_years(read_columns, written, utc):
    table, y = read_columns(at=[written] * 4, x=X[:4], y=AB[:4])
    assert table["at"][0] == pd.Timestamp(utc, tz="UTC")
    assert len(TableClassifier(1).fit(table, y).predict(table)) == 4


def test_a_placeholder_date_is_named_and_an_unknown_zone_refused(read_columns):
    days = [*pd.date_range("2024", periods=119).astype(str), "9999-12-31"]
    assert "'ends' has 9999-12-31 in row 121, far from" in notes(read_columns(ends=days, y=AB)[0])
    with pytest.raises(ValueError, match=r"row 2, column 'at'.* unknown zone"):
        read_columns(at=["2024-01-05 10:30 XYZ"] * 2, y=AB[:2])


def test_a_named_series_names_the_predictions(tmp_path):
    table = pd.DataFrame({"x": X})
    TableClassifier().fit(table, pd.Series(AB, name="Class")).save(tmp_path / "model")
    table.assign(other=1).to_csv(tmp_path / "new.csv", index=False)
    with warnings.catch_warnings(action="error"):
        predict_file(tmp_path / "model", tmp_path / "new.csv", tmp_path, {})
    assert "predicted Class" in pd.read_csv(tmp_path / "predictions.csv")
