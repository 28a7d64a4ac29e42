"""Compressed files, typed formats and workbooks."""

import csv
import datetime
import gzip
import struct
import sys
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from knn_study import read_table, recommend
from knn_study.model.model import TableClassifier
from knn_study.publish.predictions import predict_file
from knn_study.tables import files
from knn_study.tables.text import TextFile

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": RANDOM.normal(size=90).round(12),
        "rooms": RANDOM.integers(1, 7, 90),
        "age": np.where(RANDOM.random(90) < 0.1, np.nan, RANDOM.integers(90, size=90) + 0.5),
        "town": pd.Categorical(["Oban", "Ayr", "Bär"] * 30, ["Oban", "Bär", "Ayr"]),
        "sold": pd.Timestamp("2020") + pd.to_timedelta(RANDOM.integers(900, size=90), "D"),
    }
)
TABLE["kind"] = np.where(TABLE["size"] + (TABLE["town"] == "Ayr") > 0.5, "dear", "cheap")
WRITERS = {
    **dict.fromkeys(
        ["t.csv", "t.csv.gz", "t.csv.bz2", "t.csv.xz", "t.csv.zip"],
        lambda path: TABLE.to_csv(path, index=False),
    ),
    "t.xlsx": lambda path: TABLE.to_excel(path, index=False),
    "t.parquet": TABLE.to_parquet,
    "t.dta": lambda path: TABLE.to_stata(path, write_index=False, version=118),
    "t.dta.gz": lambda path: TABLE.to_stata(path, write_index=False, version=118),
}


def predictions(model, new_table):
    """The rows of predictions.csv."""
    folder = new_table.parent
    model.save(folder / "model")
    predict_file(folder / "model", new_table, folder, {})
    with open(folder / "predictions.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def from_frame():
    return recommend(TABLE.drop(columns="kind"), TABLE["kind"], repeats=2)


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_model_and_its_cells_back(tmp_path, from_frame, name):
    WRITERS[name](tmp_path / name)
    best = recommend(*read_table(tmp_path / name), repeats=2)
    assert (best.recipe, best.interval) == (from_frame.recipe, from_frame.interval)
    assert best.predict_details(TABLE).equals(from_frame.predict_details(TABLE))
    expected = list(csv.reader(TABLE.to_csv(index=False).splitlines()))
    assert [row[:6] for row in predictions(best, tmp_path / name)] == expected


def test_a_stream_too_large_to_hold_at_once_is_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_HELD_BYTES", 100)
    TABLE.to_csv(tmp_path / "t.csv.gz", index=False)
    assert len(read_table(tmp_path / "t.csv.gz")[0]) == 90


def test_an_archive_must_hold_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name in ("data/t.csv", "__MACOSX/data/._t.csv", "README.txt"):
            archive.writestr(name, TABLE.to_csv(index=False))
    assert len(read_table(tmp_path / "t.zip")[0]) == 90
    with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
        archive.writestr("other.csv", "a,b")
    with pytest.raises(ValueError, match=r"holds \['data/t.csv', 'other.csv'\]"):
        read_table(tmp_path / "t.zip")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.sav", b"$FL2\0", "this is an SPSS file; save the table as CSV"),
        ("t.sas7bdat.gz", b"\0", "this is a SAS file"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 99)[:-9], "cannot be unpacked"),
        ("t.zip", b"a,b\n1,2\n", "cannot be unpacked"),
        ("t.parquet", b"a,b\n1,2\n", "not readable as Parquet"),
        ("t.dta", b"<stata_dta><header><release>118", "Stata"),
        ("t.bin", bytes(range(256)), "not a text table"),
        ("t.csv", b'x,y\n1,a\n2,"b\n3,a\n', "a quote in row 3 is never closed"),
        ("t.csv", b"x,y\n" + b"1,a\n" * 900 + b'2,"b\n3,a\n', "a quote in row 902 is never"),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_what_cannot_be_opened_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        read_table(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on memory")
def test_what_unpacks_past_the_limit_is_refused_in_little_memory(tmp_path, python):
    block = b"1,2\n" * 2**22
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(block, 1) * 80)
    with (
        zipfile.ZipFile(tmp_path / "honest", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("model.json", "w") as part,
    ):
        for _ in range(64):
            part.write(block)
    honest = (tmp_path / "honest").read_bytes()
    understated = honest.replace(struct.pack("<I", 64 * len(block)), struct.pack("<I", 99))
    for suffix in ("zip", "xlsx", "knn"):
        (tmp_path / f"honest.{suffix}").write_bytes(honest)
        (tmp_path / f"understated.{suffix}").write_bytes(understated)
    program = """
        import glob, os, resource
        from knn_study import load_model, read_table

        used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGE_SIZE")
        resource.setrlimit(resource.RLIMIT_AS, (used + 200_000_000, resource.RLIM_INFINITY))
        for name in sorted(glob.glob("*.*")):
            try:
                (load_model if name.endswith("knn") else read_table)(name)
            except ValueError as error:
                assert not isinstance(error.__context__, MemoryError)
                print(error)
    """
    said = python(program, cwd=tmp_path).splitlines()
    assert ["more than the limit" in line for line in said] == [True] * 4 + [False] * 3


ARFF = """% A comment
@RELATION 'birds, mostly'
@attribute 'wing cm'\tINTEGER % though it is not
@attribute code {NA,a,A,'?',01, 'é b'}\t% a comment after the levels
@attribute seen DATE "dd/MM/yyyy HH:mm"
@attribute kind{x y,z}
@data
0.25,NA,'02/01/2024 10:30',x y
0.75\ta\t"03/01/2024 00:00"\tz
1.9, A, ?, z, {5}
?,'?',?,z % a comment after a row
{1 'é b', 3 z}
{0 2}
"""


def test_arff_is_read_as_declared(tmp_path):
    (tmp_path / "t.arff").write_text(ARFF, "utf-8")
    table, y = read_table(tmp_path / "t.arff", columns={"code": "category"})
    assert table["wing cm"].fillna(-1).tolist() == [0.25, 0.75, 1.9, -1, 0, 2]
    assert table["code"].tolist() == ["NA", "a", "A", "?", "é b", "NA"]
    assert table["seen"][0] == pd.Timestamp("2024-01-02 10:30Z") and table["seen"].count() == 2
    assert y.tolist() == ["x y", "z", "z", "z", "z", "x y"]
    assert "weights are not used" in str(table.attrs["notes"])
    model = TableClassifier(1).fit(*read_table(tmp_path / "t.arff", "code"))
    assert model.classes_.tolist() == ["?", "A", "NA", "a", "é b"]


def test_arff_with_many_levels_before_a_comment(tmp_path):
    levels = ",".join(f"level{number}" for number in range(200))
    head = f"@relation r\n@attribute x real\n@attribute y {{{levels}}} % many\n@data\n"
    (tmp_path / "t.arff").write_text(f"{head}1.5,level7\n2.5,level8\n")
    assert read_table(tmp_path / "t.arff")[1].tolist() == ["level7", "level8"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.25,NA", "0.25,B", "line 8, attribute 'code': 'B' is not a declared value"),
        ("0.25,NA", "1/4,NA", "line 8, attribute 'wing cm': '1/4' is not a number"),
        ("0.25,NA", "0.25", "line 8 has 3 values for 4 attributes"),
        ("02/01/2024", "02/13/2024", "line 8, attribute 'seen'.* is not a date"),
        ("INTEGER", "relational", "line 3 is no ARFF attribute"),
        ("{0 2}", "{9 2}", "line 13 names attribute 9"),
    ],
)
def test_a_fault_in_arff_names_its_line(tmp_path, old, new, cause):
    (tmp_path / "t.arff").write_text(ARFF.replace(old, new), "utf-8")
    with pytest.raises(ValueError, match=cause):
        read_table(tmp_path / "t.arff")


def test_parquet_with_bins_a_kept_index_lists_and_decimals(tmp_path):
    table = TABLE[["rooms", "size"]].assign(
        band=pd.cut(TABLE["size"], 3).astype("interval"),
        tags=[["a", "b"]] * 90,
        price=[Decimal(f"{row}.25") for row in range(90)],
    )
    table.set_index("rooms", drop=False).to_parquet(tmp_path / "t.parquet")
    for columns in ({}, {"tags": "ignore"}):
        X, y = read_table(tmp_path / "t.parquet", columns=columns)
        assert list(X) == ["rooms", "size", "band"] and y.tolist() == table["price"].tolist()
        assert X["band"].tolist() == table["band"].astype(str).tolist()


def test_new_rows_in_parquet_come_back_cell_for_cell(tmp_path):
    model = TableClassifier().fit(TABLE[["size"]], TABLE["kind"])
    ids = [1234567890123456789, 1234567890123456790, None]
    cells = {
        "id": pa.array(ids),
        "size": pa.array([0.1, 0.2, 0.3], pa.float32()),
        "price": [Decimal("1.10"), None, Decimal("2.00")],
        "paid": [True, None, False],
        "tags": [[1, 2], None, []],
    }
    parquet.write_table(pa.table(cells), tmp_path / "new.parquet")
    assert [row[:5] for row in predictions(model, tmp_path / "new.parquet")[1:]] == [
        [str(ids[0]), "0.1", "1.10", "True", "[1, 2]"],
        [str(ids[1]), "0.2", "", "", ""],
        ["", "0.3", "2.00", "False", "[]"],
    ]
    for index in (["k7", "k8"], pd.RangeIndex(7, 9)):
        pd.DataFrame({"size": [0.1, 0.2]}, index).to_parquet(tmp_path / "new.parquet")
        found = [row[0] for row in predictions(model, tmp_path / "new.parquet")]
        assert found == ["row names", *map(str, index)]


def test_stata_labels_make_categories_only_where_every_value_has_one(tmp_path):
    table = pd.DataFrame({"age": [20, 99, 35, 20], "sex": [1, 2, 1, 2], "y": [0, 1, 0, 1]})
    labels = {"age": {99: "refused"}, "sex": {1: "NA", 2: "female"}}
    table.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    X, _ = read_table(tmp_path / "t.dta")
    assert X.to_dict("list") == {"age": [20, 99, 35, 20], "sex": ["NA", "female"] * 2}


@pytest.mark.parametrize("layout", ["[h]:mm", "h:mm", "@"])
def test_a_workbooks_durations_and_newer_errors(tmp_path, layout):
    book, hours = openpyxl.Workbook(), [24 if layout == "h:mm" else -1.5, 26, 8.25, 0.5]
    book.active.append(["worked", "x", "y"])
    for row, (span, x) in enumerate(zip(hours, ["#BUSY!", "#FIELD!", 1.5, 2.5]), 2):
        text = f"{'-' * (span < 0)}{int(abs(span))}:{abs(span) % 1 * 60:02.0f}"
        book.active.append([text if layout == "@" else datetime.timedelta(hours=span), x, "a"])
        book.active.cell(row, 1).number_format = layout
        book.active.cell(row, 2).data_type = "e" if isinstance(x, str) else "n"
    book.save(tmp_path / "t.xlsx")
    table, _ = read_table(tmp_path / "t.xlsx")
    assert table["worked"].tolist() == hours and table["x"].fillna(0).tolist() == [0, 0, 1.5, 2.5]


def test_bz2_of_any_level_is_unpacked(tmp_path):
    TABLE.to_csv(
        tmp_path / "t.csv.bz2", index=False, compression={"method": "bz2", "compresslevel": 1}
    )
    assert len(read_table(tmp_path / "t.csv.bz2")[0]) == 90


def test_a_cell_that_escaped_line_ends_make_too_long_is_refused_and_ends_no_table():
    file = TextFile(b"x,y\n1,a\n2," + (b"b" * 1000 + b"\\\n") * 5000 + b"\n3,a\n", ",")
    file.dialect["escapechar"] = "\\"
    with pytest.raises(ValueError, match="row 3"):
        file.blank_lines()
