"""Details, suspects, the estimator behind a recommendation, and saving it."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_score

from knn_study import load_model, recommend
from knn_study.model import fitted
from knn_study.tables import limits

SAVED = Path(__file__).parent / "saved"


def houses(count, seed):
    """Return (a table, a price whose noise grows with the area, a noisy class)."""
    random = np.random.default_rng(seed)
    area, town = random.uniform(24, 191, count).round(1), random.choice(["Ayr", "Bath"], count)
    table = pd.DataFrame({"area": area, "town": town, "age": random.normal(40, 9, count).round(1)})
    table.loc[::17, "age"] = np.nan
    price = area * np.where(town == "Bath", 3, 2) + random.normal(size=count) * area / 6
    sold = np.where(random.random(count) < 1 / (1 + np.exp((110 - area) / 20)), "yes", "no")
    return table.set_axis([f"h{row}" for row in range(count)]), price, sold


X, PRICE, SOLD = houses(800, 0)
NEW, NEW_PRICE, NEW_SOLD = houses(3000, 1)


@pytest.fixture(scope="module")
def for_price():
    return recommend(X, PRICE, repeats=2)


@pytest.fixture(scope="module")
def for_class():
    return recommend(X, SOLD, repeats=2)


@pytest.fixture(params=["for_price", "for_class"])
def best(request):
    return request.getfixturevalue(request.param)


def test_intervals_cover_and_widen_where_neighbours_disagree(for_price):
    details = for_price.predict_details(NEW)
    assert list(details) == ["prediction", "low", "high", "unusual", "neighbours"]
    assert 0.87 < np.mean((details["low"] <= NEW_PRICE) & (details["high"] >= NEW_PRICE)) < 0.94
    width = details["high"] - details["low"]
    assert width[NEW["area"] > 150].mean() > 1.5 * width[NEW["area"] < 60].mean()


def test_probabilities_come_true(for_class):
    details = for_class.predict_details(NEW)
    right = details["prediction"] == NEW_SOLD
    bands = pd.qcut(details["probability"].rank(method="first"), 3)
    assert (details["probability"] - right).groupby(bands).mean().abs().max() < 0.06
    assert np.allclose(for_class.model.predict_proba(NEW).max(axis=1), details["probability"])


def test_unusual_rows_say_why_and_ordinary_ones_are_quiet(best):
    assert (best.predict_details(NEW)["unusual"] != "").mean() < 0.03
    odd = NEW[1:4].assign(area=[12_000, 90, 90], town=["Ayr", "Oban", "Ayr"])
    assert best.predict_details(odd)["unusual"].tolist() == [
        "out of range: area",
        "unseen: town",
        "",
    ]


def test_a_row_far_from_all_others_but_within_every_range():
    line = np.linspace(0, 1, 200)
    best = recommend(np.c_[line, line], line > 0.5, attribute_weights=False, repeats=2)
    found = best.predict_details([[0.1, 0.9], [0.3, 0.3]])["unusual"]
    assert found.tolist() == ["far from every training row", ""]


def test_neighbours_go_by_the_tables_index(best):
    details = best.predict_details(X[1:9])
    assert details.index.equals(X.index[1:9])
    assert all(row in near and len(near) == 5 for row, near in details["neighbours"].items())
    assert details["prediction"].equals(best.predict(X[1:9]))


@pytest.mark.parametrize("numeric", [False, True])
def test_flipped_labels_lead_the_suspects(numeric):
    random = np.random.default_rng(0)
    y = random.integers(3, size=1000)
    table = pd.DataFrame(random.normal(size=(1000, 4)) + 5 * np.eye(4)[y], index=range(5000, 6000))
    flipped = random.choice(1000, 30, replace=False)
    y[flipped] = (y[flipped] + 1) % 3
    suspects = recommend(table, y + numeric * random.random(1000) / 9, repeats=2).suspects
    assert suspects["doubt"].is_monotonic_decreasing
    assert suspects.index[:30].isin(table.index[flipped]).mean() >= 0.9


def test_the_model_is_the_recommendation_and_suits_scikit_learn(best, spy):
    y = SOLD if best.measure == "accuracy" else PRICE
    fits = spy(fitted.Placed, "points"), spy(fitted, "learned_weights")
    assert np.array_equal(best.model.predict(NEW), best.predict(NEW))
    assert fits[0] and not fits[1]
    assert np.array_equal(clone(best.model).fit(X, y).predict(NEW), best.predict(NEW))
    assert np.array_equal(pickle.loads(pickle.dumps(best.model)).predict(NEW), best.predict(NEW))
    assert cross_val_score(best.model, X, y, cv=3).min() > 0.75
    drops = permutation_importance(best.model, X, y, n_repeats=1, random_state=0)
    assert drops.importances_mean.argmax() == 0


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
    for model in (best, load_model(tmp_path / "model")):
        assert model.predict_details(table[1:2])["neighbours"].item()[0] == index[1]


@pytest.mark.parametrize("name", ["price", "sold"])
def test_a_version_1_file_still_gives_its_details(name):
    """These files are never to be made anew."""
    expected = pd.read_json(SAVED / f"{name}_v1.json", orient="split", precise_float=True)
    found = load_model(SAVED / f"{name}_v1.knn").predict_details(expected[list(X)])
    pd.testing.assert_frame_equal(found, expected[list(found)], check_dtype=False, rtol=1e-9)


def rewritten(path, **changes):
    with zipfile.ZipFile(SAVED / "sold_v1.knn") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | changes) if "json" in name else content
            )
    return path


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": 2}, "newer version 2"),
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
    with pytest.raises(ValueError, match="the limit is 1,000"):
        load_model(SAVED / "sold_v1.knn")


def test_a_failed_save_leaves_the_earlier_file(for_class, tmp_path, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("earlier")
    monkeypatch.setattr(np, "save", full)
    with pytest.raises(OSError, match="No space left"):
        for_class.save(tmp_path / "model")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
