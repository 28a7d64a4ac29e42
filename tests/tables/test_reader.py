import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_study import read_new_rows, read_table
from knn_study.tables import limits

CLEAN = """length,mass,colour,species
5.1,3750,red,Adélie
4.9,3800,blue,Adélie
6.35,3250,red,Gentoo
7.0,3450,blue,Gentoo
5.5,3650,red,Adélie
6.1,3625,blue,Gentoo
"""
LINES = CLEAN.splitlines()
FRAME = pd.read_csv(io.StringIO(CLEAN))


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, *arguments, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, *arguments, **options)

    return write_and_read


def lines(rows):
    return "\n".join(rows) + "\n"


def assert_clean(X, y):
    assert X.to_numpy().tolist() == FRAME.iloc[:, :3].to_numpy().tolist()
    assert y.tolist() == FRAME["species"].tolist()


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": FRAME.to_string(index=False),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "thousands marks": CLEAN.replace(",", ";").replace(".", ",").replace(";3", ";3."),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "empty rows": "\n" + CLEAN.replace("Gentoo\n", "Gentoo\n,,,\n\n"),
    "empty columns": lines(f",{line.replace(',', ',,', 1)}," for line in LINES),
    "title": "Birds, 2024\n\n" + CLEAN,
    "padded title": "Birds,,,\n" + CLEAN,
    "footnote": CLEAN + "\nSource: our survey\n",
    "total": CLEAN + "34.95,21525,,Total\n",
    "R write.csv": lines(f'"{row or ""}",{line}' for row, line in enumerate(LINES)),
    "R write.table": lines(
        f'"bird {row}" ' * bool(row) + line.replace(",", " ") for row, line in enumerate(LINES)
    ),
    "pandas index": FRAME.to_csv(),
    "padding": CLEAN.replace(",", " , "),
    "label case": CLEAN.replace("3625,blue,Gentoo", "3625,blue, GENTOO "),
    "label spelling": CLEAN.replace("3650,red,Adélie", "3650,red,Ade\u0301lie."),
    "units": lines([LINES[0], *(line.replace(",", " cm,", 1) for line in LINES[1:])]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_table_however_it_is_saved(read, form):
    X, y = read(FORMS[form], "SPECIES")
    assert_clean(X, y)
    assert list(X.columns) == ["length", "mass", "colour"]


def test_no_header(read):
    assert_clean(*read(lines(LINES[1:])))
    X, y = read("1,14.23,.28,1065\n1,13.2,.26,1050\n2,12.37,.34,520\n", 0)
    assert (X.iloc[0].tolist(), y.tolist()) == ([14.23, 0.28, 1065], [1, 1, 2])


def test_a_header_of_numbers(read):
    assert_clean(*read(FRAME.set_axis(range(4), axis=1).to_csv(index=False)))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    page = book.create_sheet("birds")
    for row in [["Survey"], [], [None, *FRAME.columns, "seen"]]:
        page.append(row)
    for day, row in enumerate(FRAME.to_numpy().tolist(), 1):
        page.append([None, *row, datetime.date(2024, 1, day)])
    book.save(tmp_path / "birds.xlsx")
    X, y = read_table(tmp_path / "birds.xlsx", "species")
    assert_clean(X.drop(columns="seen"), y)
    assert X["seen"].dt.day.tolist() == [1, 2, 3, 4, 5, 6]


def test_a_workbook_with_numbers_stored_as_text(tmp_path):
    table = pd.DataFrame(
        {"x": ["5,1", 1.065, "4,25"], "mass": ["3.925", "735", 12], "y": list("aba")}
    )
    table.to_excel(tmp_path / "text.xlsx", index=False)
    assert read_table(tmp_path / "text.xlsx")[0].to_numpy().tolist() == [
        [5.1, 3925],
        [1.065, 735],
        [4.25, 12],
    ]


@settings(max_examples=40)
@given(
    st.integers(0, 9999),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.booleans(),
)
def test_what_pandas_writes_comes_back(read, seed, marks, header):
    random = np.random.default_rng(seed)
    table = pd.DataFrame((random.normal(size=(30, 3)) * 100).round(2)).add_prefix("x")
    table["label"] = random.permutation(["a b", "c,d", "e;f"] * 10)
    X, y = read(table.to_csv(index=False, sep=marks[0], decimal=marks[1], header=header))
    assert np.array_equal(X, table.iloc[:, :3]) and y.tolist() == table["label"].tolist()


def test_labels(read):
    assert read("x,y\n0.5,1\n1.5,1.0\n2.5,2\n")[1].tolist() == [1, 1, 2]
    X, y = read("x,y\n0.5,a\n1.5,?\n2.5,\n3.5,A\n4.5,a\n")
    assert (X["x"].tolist(), y.tolist()) == ([0.5, 3.5, 4.5], ["a"] * 3)
    assert "'A' as 'a'" in str(X.attrs["notes"]) and "no label (2)" in str(X.attrs["notes"])


@pytest.mark.parametrize("gap", ["", "NA", "?", " ? ", "-"])
def test_missing_cells(read, gap):
    assert read(CLEAN.replace("4.9", gap))[0]["length"].isna().tolist() == [0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("3800", '"1,065"'), "row 3, column 'mass': '1,065'.*decimal="),
        ("a;b\n1.065;x\n735;y\n", "row 2, column 'a': '1.065'.*decimal="),
        (CLEAN.replace("6.35", "5.1cm"), "row 4, column 'length': '5.1cm'.*columns="),
        (CLEAN + "1.5,2,red,Gentoo\n" * 900 + "\n5.1cm,2,red,Gentoo\n", "row 909, column 'length'"),
        (lines(LINES[1:]).replace("5.1", "5.1cm"), "row 1 could be a header or data"),
        (CLEAN.replace("6.35", "6,35"), "row 4 has 5 cells"),
        (CLEAN.replace("6.35,", ""), "row 4 has 3 cells"),
        (CLEAN + "1.5,2,red,Gentoo\n" * 900 + "1.5,red,Gentoo\n", "row 908 has 3 cells"),
        (CLEAN + "1.5,2,red,Gentoo\n" * 900 + "1,5,2,red,Gentoo\n", "row 908 has 5 cells"),
        ("", "empty"),
        ("a,b,c\n", "no rows"),
        ("a\n1\n2\n", "one column"),
        (b"\x89PNG\0\0\1\2", "text"),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    assert read(CLEAN.replace("3800", '"1,065"'), decimal=".")[0]["mass"][1] == 1065
    assert read("a;b\n1.065;x\n735;y\n", decimal=",")[0]["a"].tolist() == [1065, 735]
    assert "length" not in read(CLEAN.replace("6.35", "5.1cm"), columns={"length": "ignore"})[0]
    assert read("x,y\n1.5,Łódź\n2.5,Plzeň\n".encode("cp1250"), encoding="cp1250")[1][0] == "Łódź"
    assert read("zip,y\n007,a\n7,b\n", columns={"zip": "category"})[0]["zip"].tolist() == [
        "007",
        "7",
    ]


def test_the_header_the_separator_and_the_sheet_can_be_given(read, tmp_path):
    assert list(read("1,2,3\n4,5,6\n7,8,9\n", header=True)[0]) == ["1", "2"]
    assert read("a,b\nc,d\na,d\nc,b\n", header=False)[1].tolist() == list("bddb")
    assert read("x,y:z\n1,5:a\n2,5:b\n", separator=":")[0].columns.tolist() == ["x,y"]
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        FRAME.to_excel(book, sheet_name="all", index=False)
        FRAME[:3].to_excel(book, sheet_name="few", index=False)
    assert len(read_table(tmp_path / "two.xlsx", sheet="few")[0]) == 3


def test_new_rows_after_a_merge(read, tmp_path):
    X, _ = read(CLEAN)
    merged = X.merge(pd.DataFrame({"mass": X["mass"], "site": list("xyxyxy")}))
    (tmp_path / "new.csv").write_text("length,mass,colour,site\n5.5,3000,red,x\n")
    assert read_new_rows(tmp_path / "new.csv", merged).iloc[0].tolist() == [5.5, 3000, "red", "x"]


def test_a_mistyped_target_lists_the_columns(read):
    with pytest.raises(ValueError, match="'length', 'mass', 'colour', 'species'"):
        read(CLEAN, "specis")


@pytest.mark.parametrize("limit", limits.MOST)
def test_limits(read, monkeypatch, limit):
    monkeypatch.setitem(limits.MOST, limit, 3)
    with pytest.raises(ValueError, match="the limit is 3"):
        read(CLEAN)


def test_new_rows_are_matched_by_name(read, tmp_path):
    X, _ = read(CLEAN)
    path = tmp_path / "new.csv"
    path.write_text("id;Colour;mass;length\n007;red;3000;5,5\n")
    assert read_new_rows(path, X)[["id", *X.columns]].iloc[0].tolist() == ["007", 5.5, 3000, "red"]
    path.write_text("colour,mass\nred,3000\n")
    with pytest.raises(ValueError, match="no column 'length'"):
        read_new_rows(path, X)


def test_new_rows_without_a_header_go_by_position(read, tmp_path):
    X, _ = read(lines(LINES[1:]))
    (tmp_path / "new.data").write_text("5.5,3000,red\n")
    assert read_new_rows(tmp_path / "new.data", X).iloc[0].tolist() == [5.5, 3000, "red"]


def test_new_rows_share_the_tables_options(read, tmp_path):
    content = "town,y\nŁódź,a\nPlzeň,b\nŁódź,a\nŁódź,b\n".encode("cp1250")
    X, _ = read(content, encoding="cp1250")
    assert read_new_rows(tmp_path / "table.csv", X)["town"].iloc[0] == "Łódź"
