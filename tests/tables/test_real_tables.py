import numpy as np
import pandas as pd
import pytest

from knn_study import accuracy_tensor, load_dataset, recommend, standardize
from knn_study.model.dataset import Dataset
from knn_study.model.encoder import split_points
from knn_study.model.splits import Split
from knn_study.tables.columns import tidy
from knn_study.tables.schema import TableNote

RANDOM = np.random.default_rng(0)
NOISE = pd.DataFrame({"x": RANDOM.normal(size=200)})
SORTED_LABELS = np.arange(200) // 100
IDS = {
    "n": np.arange(200),
    "sample": np.r_[np.arange(120), np.arange(80)],
    "ticket": np.cumsum(RANDOM.integers(1, 900, 200)),
    "shuffled": np.r_[RANDOM.permutation(100), 1000 + RANDOM.permutation(100)],
    "account": RANDOM.integers(10**7, 10**8, 200),
    "PatientId": np.arange(200) // 2,
    "name": [f"bird {i}" for i in range(200)],
}


@pytest.mark.parametrize("name", IDS)
def test_ids_are_left_out_and_named(name):
    with pytest.warns(TableNote, match=f"'{name}' is left out"):
        with_id = accuracy_tensor(NOISE.assign(**{name: IDS[name]}), SORTED_LABELS, [0.7])
    assert np.array_equal(with_id, accuracy_tensor(NOISE, SORTED_LABELS, [0.7]))


def test_the_user_can_keep_one():
    tensor = accuracy_tensor(
        NOISE.assign(n=IDS["n"]), SORTED_LABELS, [0.7], columns={"n": "number"}
    )
    assert tensor.mean() > 0.9


def test_whole_measurements_are_not_ids():
    random = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "income": random.lognormal(10.5, 0.4, 200).round(),
            "age": random.integers(18, 90, 200),
            "body mass index": random.normal(25, 3, 200),
        }
    )
    assert list(tidy(table)[0].columns) == list(table.columns)


def test_a_rare_category_counts_no_more_than_a_common_one():
    data = Dataset.of(pd.DataFrame({"x": 0.5, "kind": ["rare"] + ["a", "b"] * 500}), [0] * 1001)
    points, _ = next(split_points(data, Split(np.arange(1001), [0]), [standardize]))
    assert ((points[[0, 2]] - points[1]) ** 2).sum(axis=1) == pytest.approx([1, 1])


def test_gaps_are_filled_from_the_training_rows_alone():
    table = pd.DataFrame({"x": [1.5, 2.5, 9.5, 100, 100, None], "c": list("aabbb?")})
    split = Split(np.arange(3), np.arange(3, 6))
    _, test = next(split_points(Dataset.of(table, [0] * 6), split, [lambda a, b: (a, b)]))
    assert test[-1].tolist() == [2.5, 0, 0]


@pytest.mark.parametrize(
    ("dates", "kind"),
    [
        (["2024-02-01", "2024-02-13"], None),
        (["01/02/2024", "13/02/2024"], None),
        (["2/1/24", "2/13/24"], None),
        (["1 Feb 2024", "Feb 13, 2024"], None),
        (["01.02.2024", "03.02.2024"], "day-first"),
    ],
)
def test_dates_become_days(dates, kind):
    data = Dataset.of(pd.DataFrame({"seen": dates}), [0, 1], columns=kind and {"seen": kind})
    assert data.values[0, 0] == 19754  # 1 February 2024


def test_ambiguous_dates_are_left_out_by_name():
    table, schema = tidy(pd.DataFrame({"x": [0.5, 1.5], "seen": ["01/02/2024", "03/04/2024"]}))
    assert list(table.columns) == ["x"]
    assert "'seen' is left out: day and month" in schema.notes[0].text


def test_text_among_a_data_frames_numbers():
    with pytest.raises(ValueError, match=r"row 2, column 'x': '5.1cm'"):
        accuracy_tensor(pd.DataFrame({"x": [1.5, 2.5, "5.1cm", 3.5]}), list("abab"))


def test_rows_with_no_label_are_left_out_and_counted():
    X, y = load_dataset("iris")
    with pytest.warns(TableNote, match=r"no label \(3\)"):
        tensor = accuracy_tensor(X, y.where(y.index > 2), [0.7])
    assert np.array_equal(tensor, accuracy_tensor(X[3:], y[3:], [0.7]))


def test_predicting_from_categories_gaps_and_unseen_values():
    table = NOISE.assign(colour=np.where(SORTED_LABELS, "red", "blue"))
    best = recommend(table.mask(np.random.default_rng(2).random(table.shape) < 0.02), SORTED_LABELS)
    new = pd.DataFrame({"extra": 1, "colour": ["RED ", "blue", "green"], "x": [0.1, None, 0.2]})
    assert best.predict(new).tolist()[:2] == [1, 0]


@pytest.mark.parametrize(
    ("y", "measure"),
    [
        (np.arange(200) % 6 + 3, "accuracy"),
        (np.arange(200) % 50, "accuracy"),
        (np.arange(200) % 50 + 18, "mae"),
        (np.arange(200) % 3 / 2, "mae"),
        (pd.Series(np.arange(200) % 50 + 18, dtype="category"), "accuracy"),
    ],
)
def test_classes_or_numbers(y, measure):
    assert Dataset.of(NOISE, y).measure.name == measure
