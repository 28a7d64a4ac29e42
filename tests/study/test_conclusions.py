from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from tqdm import tqdm

from knn_study import accuracy_tensor, compare, estimate, load_dataset, recommend
from knn_study.model.dataset import Dataset
from knn_study.model.method import build_index
from knn_study.model.splits import folds, leave_out
from knn_study.model.time_order import Time
from knn_study.study.evidence import validate
from knn_study.study.grid import Grid
from knn_study.study.intervals import corrected


def test_the_corrected_interval_by_hand():
    scores = [[[0.6, 0.7, 0.9, 0.6], [0.5, 0.5, 0.6, 0.6]]]
    tensor = xr.DataArray(scores, {"proportion": [0.8], "k": [1, 3]}, ["proportion", "k", "repeat"])
    reach = 3.182446 * np.sqrt(0.05 / 3 * (1 / 4 + 0.2 / 0.8))  # the gaps are .1, .2, .3 and 0
    assert compare(tensor, {"k": 1}, {"k": 3}) == pytest.approx((0.15, 0.15 - reach, 0.15 + reach))
    assert f"{compare(tensor, {'k': 1}, {'k': 3}):+.0p}" == "+15 points (−14 to +44)"
    reach = 3.182446 * np.sqrt(0.02 * (1 / 4 + 0.2 / 0.8))
    assert estimate(tensor, k=1) == pytest.approx((0.7, 0.7 - reach, 0.7 + reach))
    with pytest.raises(ValueError, match="say which k"):
        estimate(tensor)
    with pytest.raises(ValueError, match="no k=9"):
        estimate(tensor, k=9)
    with pytest.raises(ValueError, match="2 or more"):
        corrected([0.5], 0.25)


def test_the_corrected_interval_covers_the_true_difference_and_a_plain_one_does_not():
    gaps, intervals = [], []
    for seed in range(400):
        random, y = np.random.default_rng(seed), np.arange(200) % 2
        X = random.normal(size=(200, 3)) + 0.7 * y[:, None]
        tensor = accuracy_tensor(
            X, y, [0.7], [1, 7], ["none"], ["classical"], repeats=30, seed=seed
        )
        gaps.append((tensor.sel(k=7) - tensor.sel(k=1)).values.ravel())
        intervals.append(compare(tensor, {"k": 7}, {"k": 1}).interval)
    truth, (low, high) = np.mean(gaps), np.transpose(intervals)
    assert 0.92 <= np.mean((low <= truth) & (truth <= high)) <= 0.995
    assert np.mean(stats.ttest_1samp(gaps, truth, axis=1).pvalue > 0.05) < 0.7


@pytest.mark.parametrize("copied", [0, 0.3])
def test_on_noise_it_reports_chance(copied):
    found = []
    for seed in range(80):
        random = np.random.default_rng(seed)
        X, y = random.normal(size=(120, 4)), np.arange(120) % 2
        rows = np.r_[np.arange(120), np.arange(int(120 * copied))]
        found.append(recommend(X[rows], y[rows], seed=seed, ks=[1, 5, 15, 45]))
    assert np.mean([r.accuracy for r in found]) == pytest.approx(0.5, abs=0.015)
    assert np.mean([r.interval[0] <= 0.5 <= r.interval[1] for r in found]) >= 0.91
    assert np.mean([r.beats_baseline for r in found]) < 0.06
    assert all(("does not beat the baseline" in str(r)) != r.beats_baseline for r in found)
    if copied:
        assert np.mean([r.plain_accuracy for r in found]) > 0.6


@pytest.mark.parametrize("timed", [False, True])
def test_test_rows_play_no_part_in_the_choice_or_the_weights(timed):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 5)), random.normal(size=200)
    data = Dataset.of(X, y + X[:, 0], groups=np.arange(200) // 2)
    data = replace(data, time=Time("day", np.arange(200)) if timed else None)
    split = folds(data, 0)[-1]
    grid = Grid.of([1, 21], "standardize", ["weighted", "local_linear"], "euclidean", True)

    def predicted():
        return validate(data, [split], grid, 0, tqdm(disable=True)).held_out.answers.predictions

    before = predicted()
    data.targets[split.test] = 1000 * X[split.test, 1]
    data.values[split.test[1:]] *= 50
    assert predicted()[0] == before[0]


@given(st.sampled_from([1, 3, 40]), st.booleans(), st.integers(0, 99))
def test_no_row_is_judged_by_its_own_group_or_by_later_rows(size, timed, seed):
    random = np.random.default_rng(seed)
    times, groups = random.permutation(200) // 2, random.permutation(200) // size
    data = Dataset.of(random.normal(size=(200, 2)), np.arange(200) % 2, groups=groups)
    left_out = leave_out(replace(data, time=Time("day", times) if timed else None), 1000, seed)
    tested, (_, near) = left_out.rows, left_out.search(build_index(data.values), 7)
    assert near.shape[1] == 7 and len(set(tested)) == len(tested) > 10
    assert (groups[near] != groups[tested, None]).all()
    assert not timed or (times[near] < times[tested, None]).all()


def test_winequality():
    X, y = load_dataset("winequality")
    best = recommend(X, y, algorithms=["classical", "weighted"], attribute_weights=False)
    assert (best.algorithm, best.duplicates, best.beats_baseline) == ("weighted", "together", True)
    assert 7 < best.k_range[0] <= best.k <= best.k_range[1]
    assert best.baseline < best.interval[0] < best.accuracy < best.interval[1] < best.plain_accuracy
    assert (best.predict(X[X.columns[::-1]]) == y).all()  # every row is its own exact match


def test_coarse_columns_get_a_plain_split_but_a_doubled_table_does_not():
    random = np.random.default_rng(0)
    X = random.integers(3, size=(300, 2))
    coarse = recommend(X, X.sum(axis=1) % 2)
    assert (coarse.duplicates, coarse.accuracy) == ("split", 1)
    assert "so coarse" in str(coarse) and coarse.interval[0] < 1
    doubled = recommend(np.tile(random.normal(size=(100, 3)), (2, 1)), np.arange(200) % 2)
    assert doubled.duplicates == "together" and not doubled.beats_baseline


def test_groups_remove_a_leak():
    random, patient = np.random.default_rng(0), np.arange(300) // 5
    X = random.normal(size=(60, 4))[patient] + 0.01 * random.normal(size=(300, 4))
    assert recommend(X, patient % 2).accuracy > 0.95
    assert not recommend(X, patient % 2, groups=patient).beats_baseline


def test_a_numeric_target():
    random = np.random.default_rng(0)
    X = random.uniform(0, 6, (500, 1))
    best = recommend(X, np.sin(X[:, 0]) + 0.1 * random.normal(size=500))
    assert best.measure == "mae" and best.beats_baseline
    assert best.accuracy == pytest.approx(0.1 * np.sqrt(2 / np.pi), rel=0.15)
    assert best.predict([[1.5]])[0] == pytest.approx(1, abs=0.1)


def test_classes_of_one_row_count_as_missed():
    y = np.array(["a"] * 20 + ["b"] * 20 + list("cdefghijkl"))
    X = np.unique(y, return_inverse=True)[1][:, None] + np.random.default_rng(0).random((50, 1)) / 9
    assert recommend(X, y).accuracy == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("y", "groups", "cause"),
    [
        ([0, 1] * 3, None, "too few rows: there are 6"),
        (["a"] * 30, None, "only one class"),
        ([0, 1] * 15, [7] * 30, "one group"),
        ([0, 1] * 15, [0] * 15 + [1] * 15, "too few groups"),
        (list("abcdefghijkl"), None, "too few rows in each class"),
    ],
)
def test_what_cannot_be_recommended_on(y, groups, cause):
    with pytest.raises(ValueError, match=cause):
        recommend(np.arange(len(y))[:, None], y, groups=groups)
