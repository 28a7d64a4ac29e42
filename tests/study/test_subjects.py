"""Rows of one subject resemble each other, so a new subject has an estimate of its own."""

import numpy as np
import pandas as pd
import pytest

from knn_study import load_model, read_table, recommend
from knn_study.model.dataset import Dataset
from knn_study.notebook.table_study import TableStudy
from knn_study.publish.predictions import predict_file
from knn_study.study.subjects import likely_subjects
from knn_study.tables.schema import TableNote

QUICK = {"scalers": "standardize", "algorithms": "weighted", "distances": "euclidean"}
RANDOM = np.random.default_rng(0)
SUBJECT = np.arange(200 * 9) // 9
BUILD = RANDOM.normal(size=(200, 4))[SUBJECT] + 0.1 * RANDOM.normal(size=(1800, 4))
BUILD = pd.DataFrame(BUILD, columns=list("abcd"))
COIN = RANDOM.integers(2, size=200)[SUBJECT]
LEVEL = BUILD["a"].to_numpy() + RANDOM.normal(RANDOM.normal(size=200)[SUBJECT], 0.2)
NAMES = np.array([f"P{own:03}" for own in SUBJECT])
IS_NEW = SUBJECT >= 60
IS_KNOWN = ~IS_NEW & (np.arange(1800) % 9 > 0)
TABLES = {
    "a category": ("subject", BUILD.assign(subject=NAMES)),
    "a whole number": ("pig", BUILD.assign(pig=4600 + 7 * SUBJECT)),
    "an ID that is left out": ("patient_id", BUILD.assign(patient_id=NAMES)),
    "the index": ("who", BUILD.set_axis(pd.Index(NAMES, name="who"))),
}


@pytest.mark.filterwarnings("ignore", category=TableNote)
@pytest.mark.parametrize("case", TABLES)
def test_coin_flips_are_known_for_subjects_in_the_table_and_not_for_new_ones(case, tmp_path):
    name, X = TABLES[case]
    best = recommend(X[IS_KNOWN], COIN[IS_KNOWN], repeats=5, **QUICK)
    new = best.for_new_groups
    assert best.accuracy > 0.95 and not new.beats_baseline and not best.leaks
    assert new.accuracy == pytest.approx(np.mean(best.predict(X[IS_NEW]) == COIN[IS_NEW]), abs=0.15)
    assert f"whose {name!r} is in the table" in str(best) and f"{new.accuracy:.1%}" in str(best)

    rows = RANDOM.permutation(np.flatnonzero(~IS_KNOWN))
    details, is_new = best.predict_details(X.iloc[rows]), IS_NEW[rows]
    assert (
        details["probability"][is_new].mean() < 0.65 < 0.9 < details["probability"][~is_new].mean()
    )
    assert details["unusual"].str.startswith(f"unseen: {name}").tolist() == is_new.tolist()
    assert np.allclose(best.model.predict_proba(X.iloc[rows]).max(axis=1), details["probability"])
    best.save(tmp_path / "model")
    assert load_model(tmp_path / "model").predict_details(X.iloc[rows]).equals(details)


@pytest.mark.filterwarnings("ignore", category=TableNote)
def test_both_kinds_of_row_get_an_interval_that_covers():
    X = BUILD.assign(subject=NAMES)
    best = recommend(X[IS_KNOWN], LEVEL[IS_KNOWN], **QUICK)
    grouped = recommend(X[IS_KNOWN], LEVEL[IS_KNOWN], groups="subject", **QUICK)
    assert best.for_new_groups.expected == grouped.expected and grouped.for_new_groups is None
    widths = []
    for rows in (~IS_NEW & ~IS_KNOWN, IS_NEW):
        details = best.predict_details(X[rows])
        assert np.mean((details["low"] <= LEVEL[rows]) & (LEVEL[rows] <= details["high"])) > 0.8
        widths.append((details["high"] - details["low"]).mean())
    assert widths[1] > 3 * widths[0]


def test_an_id_that_a_file_left_out_still_tells_new_subjects_from_known_ones(tmp_path):
    table = BUILD.assign(patient_id=[f"{own:05}" for own in SUBJECT], level=LEVEL)
    table[IS_KNOWN].to_csv(tmp_path / "table.csv", index=False)
    table.assign(patient_id=SUBJECT)[~IS_KNOWN].to_csv(tmp_path / "new.csv", index=False)
    X, y = read_table(tmp_path / "table.csv")
    some = X.sample(frac=0.9, random_state=0).index
    best = recommend(X.loc[some], y[some], repeats=3, **QUICK)
    assert "patient_id" not in X and best.subject == "patient_id"
    best.save(tmp_path / "model")
    said, _ = predict_file(tmp_path / "model", tmp_path / "new.csv", tmp_path / "out", {})
    assert said[1].startswith("60 of them hold the target and a known 'patient_id'")
    assert said[2].startswith("1,260 of them hold the target and a new 'patient_id'")
    assert best.predict_details(X[:3])["unusual"].tolist() == ["unseen: patient_id"] * 3


def test_a_file_of_new_subjects_alone_is_not_taken_for_a_recoded_one(tmp_path):
    table = BUILD.assign(subject=NAMES, level=LEVEL)
    table[IS_KNOWN].to_csv(tmp_path / "table.csv", index=False)
    table[IS_NEW].to_csv(tmp_path / "new.csv", index=False)
    choices = {"measure": None, "duplicates": "auto", "seed": 0, "repeats": 3, **QUICK}
    files = tmp_path / "table.csv", None, tmp_path / "new.csv"
    study = TableStudy(*files, {}, {}, {}, None, **choices)
    study.best.save(tmp_path / "model")
    said, _ = predict_file(tmp_path / "model", tmp_path / "new.csv", tmp_path / "out", {})
    assert said == study.answer.sentences and "and a new 'subject'" in said[1]
    table.assign(level=RANDOM.normal(size=1800))[IS_KNOWN].to_csv(files[0], index=False)
    with pytest.raises(ValueError, match="never seen"):  # where it names no subjects
        _ = TableStudy(*files, {}, {}, {}, None, **choices).answer


def test_a_quantity_a_short_list_and_an_idle_column_name_no_subjects():
    X = pd.DataFrame(RANDOM.normal(size=(1500, 12)))
    X["age"], X["region"] = RANDOM.integers(18, 80, 1500), RANDOM.choice(list("NESW"), 1500)
    X["shop"] = RANDOM.choice(NAMES[:500], 1500)
    y = np.sin(X["age"] / 6) + (X["region"] == "N") + 0.1 * X[0]
    assert likely_subjects(Dataset.of(X, y), 0) is None


def test_subjects_that_do_no_harm_get_no_caution():
    X = BUILD[:400].assign(subject=NAMES[:400], mark=(COIN + RANDOM.normal(0, 0.1, 1800))[:400])
    X[list("efghijkl")] = RANDOM.normal(size=(200, 8))[SUBJECT[:400]]
    assert likely_subjects(Dataset.of(X, COIN[:400]), 0).name == "subject"
    assert recommend(X, COIN[:400], repeats=3, **QUICK).for_new_groups is None


def test_a_few_codes_that_settle_the_target_are_still_a_leak():
    code = RANDOM.integers(12, size=400)
    X = BUILD[:400].assign(status=[f"code {own}" for own in code])
    assert recommend(X, code % 2, repeats=3, **QUICK).leaks == ("status",)
