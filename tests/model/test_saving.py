import datetime
import json
import os
import pickle
import zipfile
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from houses import NEW, PRICE, X
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_study import load_model, recommend
from knn_study.model import (
    calibration,
    column_encoders,
    encoder,
    local_linear,
    model,
    scaling,
)
from knn_study.tables import limits

SAVED = Path(__file__).parent / "saved"


def test_a_saved_model_gives_identical_details_in_a_new_process(best, tmp_path, python):
    best.save(tmp_path / "model")
    NEW.to_pickle(tmp_path / "rows")
    program = """
        import pandas as pd, knn_study
        knn_study.load_model("model").predict_details(pd.read_pickle("rows")).to_pickle("details")
    """
    python(program, cwd=tmp_path)
    assert pd.read_pickle(tmp_path / "details").equals(best.predict_details(NEW))
    assert type(load_model(tmp_path / "model")) is type(best.model)


@pytest.mark.parametrize(
    "labels",
    [np.arange(60) % 2 > 0, np.arange(60) % 3, pd.Series(["a", "b"] * 30, dtype="category")],
)
def test_labels_and_arrays_survive_saving(tmp_path, labels):
    points = np.random.default_rng(0).normal(size=(60, 2))
    best = recommend(points, labels, repeats=2)
    best.save(tmp_path / "model")
    assert (
        load_model(tmp_path / "model").predict_details(points).equals(best.predict_details(points))
    )


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020", periods=60).as_unit("ns"),
        pd.date_range("2020", periods=60, tz="Europe/Oslo"),
        pd.MultiIndex.from_product([range(30), ["a", "b"]]),
    ],
)
def test_any_index_names_the_neighbours_before_and_after_saving(tmp_path, index):
    table = X[:60].set_axis(index)
    best = recommend(table, PRICE[:60], attribute_weights=False, repeats=2)
    best.save(tmp_path / "model")
    for each in (best, load_model(tmp_path / "model")):
        assert each.predict_details(table[1:2])["neighbours"].item()[0] == index[1]


@pytest.mark.parametrize("file", sorted(SAVED.glob("*_v1.knn")), ids=lambda file: file.stem)
def test_a_version_1_file_still_gives_its_details_and_survives_saving_again(file, tmp_path):
    """These files are never to be made anew."""
    expected = pd.read_json(file.with_suffix(".json"), orient="split", precise_float=True)
    rows = expected.iloc[:, : expected.columns.get_loc("prediction")]
    rows = rows.to_numpy() if file.stem.startswith("array") else rows
    load_model(file).save(tmp_path / "model")
    for path in (file, tmp_path / "model"):
        found = load_model(path).predict_details(rows)
        pd.testing.assert_frame_equal(found, expected[list(found)], check_dtype=False, rtol=1e-9)


def test_loading_fits_nothing_so_no_later_constant_changes_a_saved_model(tmp_path, monkeypatch):
    table = X.assign(street=[f"street {row % 40}" for row in range(len(X))])
    new = NEW[:200].assign(street=[f"street {row % 50}" for row in range(200)])
    fitted = model.TableRegressor(45, algorithm="local_linear", learns_weights=True, additive=True)
    fitted.fit(table, PRICE)
    fitted.save(tmp_path / "model")
    before = fitted.predict_details(new)
    monkeypatch.setattr(column_encoders, "BEYOND", -0.3)
    monkeypatch.setattr(column_encoders, "MOST_CODES", 3)
    monkeypatch.setattr(encoder, "LEVEL_LENGTH", 9)
    monkeypatch.setattr(model, "CONSULTED", 2)
    monkeypatch.setattr(calibration, "COVERAGE", 0.5)
    monkeypatch.setattr(local_linear.widest_columns, "__defaults__", (2,))
    monkeypatch.setitem(scaling.SCALERS, "standardize", scaling.normalize)
    assert load_model(tmp_path / "model").predict_details(new).equals(before)
    assert not fitted.fit(table, PRICE).predict_details(new).equals(before)


def rewritten(path, original=SAVED / "sold_v1.knn", /, **changes):
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | changes) if "json" in name else content
            )
    return path


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 3}, "newer version 3"),
        ({"format": "other"}, "is not a model"),
        ({"recipe": {"k": 10**6}}, "is damaged"),
        ({"recipe": {"algorithm": "magic"}}, "is damaged"),
        ({"columns": [{"name": "a", "kind": "number"}]}, "is damaged"),
    ],
)
def test_a_newer_foreign_or_inconsistent_file_gets_one_line(tmp_path, changes, cause):
    with pytest.raises(ValueError, match=cause):
        load_model(rewritten(tmp_path / "model", **changes))


def test_a_damaged_or_oversized_file_gets_one_line(tmp_path, monkeypatch):
    whole = (SAVED / "sold_v1.knn").read_bytes()
    for content in (b"", whole[:900], whole[:1500] + b"????" + whole[1504:], pickle.dumps(1)):
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(ValueError, match="is damaged, or is not a model"):
            load_model(tmp_path / "model")
    monkeypatch.setitem(limits.MOST, "bytes", 1000)
    with pytest.raises(ValueError, match="more than the limit of 1,000 bytes"):
        load_model(SAVED / "sold_v1.knn")


def test_a_failed_save_leaves_the_earlier_file(for_class, tmp_path, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match="No space left"):
        for_class.save(tmp_path / "model")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_a_replaced_model_keeps_its_permissions(for_class, tmp_path):
    (tmp_path / "model").touch(0o600)
    for_class.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600


DAYS = pd.date_range("2020-03-27", periods=24)
NAMES = [  # each has 24 different values, which can serve as labels, as an index or as names
    pd.RangeIndex(24),
    np.arange(24, dtype=np.uint64) + np.uint64(2**63),
    np.arange(24).astype(str),
    np.arange(24).astype(bytes),
    np.arange(24).astype(np.dtypes.StringDType()),
    pd.array([f"$é{number}" for number in range(24)], "string"),
    pd.cut(np.arange(24), 24),
    pd.interval_range(DAYS[0], periods=24),
    DAYS,
    DAYS.date,
    DAYS.tz_localize("dateutil/Etc/GMT-3"),
    DAYS.tz_localize(datetime.timezone(datetime.timedelta(hours=5.5))),
    DAYS.to_period("D"),
    DAYS - DAYS[0],
    [datetime.time(hour) for hour in range(24)],
    [Decimal(number) for number in range(24)],
    [UUID(int=number) for number in range(24)],
    pd.MultiIndex.from_product([DAYS[:12], ["a", "b"]]),
]


@settings(max_examples=60)
@given(
    *[st.sampled_from(range(len(NAMES)))] * 3,
    st.booleans(),
    st.sampled_from(["classical", "weighted", "local_linear"]),
    st.sampled_from(["euclidean", "manhattan", "cosine"]),
    st.booleans(),
)
def test_whatever_is_saved_loads_with_the_same_details(
    tmp_path, labels, index, names, numeric, algorithm, distance, learns_weights
):
    table = X[:24].assign(seen=DAYS.tz_localize("dateutil/Etc/GMT-3"))
    table = table.set_axis(pd.Index(list(NAMES[index]), tupleize_cols=False))
    table = table.set_axis(pd.Index(list(NAMES[names][:4]), tupleize_cols=False), axis=1)
    y = PRICE[:24] if numeric else np.asarray(NAMES[labels])[np.arange(24) % 3]
    kind = model.TableRegressor if numeric else model.TableClassifier
    fitted = kind(5, "normalize", algorithm, distance, learns_weights).fit(table, y)
    fitted.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.predict_details(table).to_dict() == fitted.predict_details(table).to_dict()
    assert loaded.predict(table).dtype.kind == fitted.predict(table).dtype.kind


def test_what_would_not_load_is_not_saved_and_nothing_is_lost(tmp_path, monkeypatch):
    (tmp_path / "model").write_text("earlier")
    fitted = model.TableClassifier().fit(X[:24], [Fraction(row % 2) for row in range(24)])
    with pytest.raises(ValueError, match=r"cannot save the model.*Fraction"):
        fitted.save(tmp_path / "model")
    monkeypatch.setitem(limits.MOST, "bytes", 1000)
    with pytest.raises(ValueError, match=r"cannot save the model.*limit of 1,000 bytes"):
        fitted.fit(X[:24], np.arange(24) % 2).save(tmp_path / "model")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda about: about["columns"][1]["levels"].pop(),
        lambda about: about.update(classes=None),
        lambda about: about.update(classes=None, promised=None),
        lambda about: about["classes"].update(type="|O", values=[None, None]),
        lambda about: about["classes"].update(values=["no", "no"]),
        lambda about: about["classes"].update(type="|V999999999"),
        lambda about: about["calibration"].update(slope=float("nan")),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path, version, spoil):
    sound = SAVED / "sold_v1.knn"
    if version == 2:
        load_model(sound).save(sound := tmp_path / "sound")
    with zipfile.ZipFile(sound) as archive:
        about = json.loads(archive.read("model.json"))
    spoil(about)
    with pytest.raises(ValueError, match="is damaged"):
        load_model(rewritten(tmp_path / "model", sound, **about))


def test_a_version_1_file_with_a_zone_that_it_could_not_name_loads(tmp_path):
    with zipfile.ZipFile(SAVED / "sold_v1.knn") as archive:
        count = len(json.loads(archive.read("model.json"))["row_names"]["values"])
    zone = "tzfile('/usr/share/zoneinfo/Europe/Paris')"
    names = {"type": "<M8[s]", "values": list(range(count)), "zone": zone}
    loaded = load_model(rewritten(tmp_path / "model", row_names=names))
    assert str(loaded.predict_details(X[:1])["neighbours"].item()[0].tz) == "Europe/Paris"


def test_a_version_1_file_takes_far_nines_for_codes_only_where_its_table_had_gaps():
    values = load_model(SAVED / "sold_v1.knn").rows(X[1:2].assign(area=-9999, age=-9999)).values
    assert np.isnan(values[0]).tolist() == [False, False, True]
