import os
from itertools import product

import joblib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.preprocessing import MinMaxScaler

from knn_helpers import classical_knn, weighted_knn
from knn_study import (
    accuracy_tensor,
    load_dataset,
    normalize,
    run_experiment,
    split_rows,
    standardize,
)
from knn_study.experiment import find_ties
from knn_study.model.copies import copy_groups

IRIS = load_dataset("iris")


def test_default_grid():
    tensor = accuracy_tensor(*IRIS)
    assert dict(tensor.sizes) == {
        "proportion": 9,
        "k": 4,
        "scaler": 3,
        "algorithm": 2,
        "repeat": 10,
    }
    assert 0.9 < tensor.sel(proportion=0.7, k=5, scaler="none", algorithm="weighted").mean() < 1


@settings(max_examples=12)
@given(
    st.integers(0, 999),
    st.sampled_from([2, 5, 1000]),
    st.sampled_from(["accuracy", "balanced_accuracy", "mae", "rmse"]),
)
def test_each_cell_equals_a_separate_experiment(route, seed, levels, measure):
    random = np.random.default_rng(seed)
    X, y = random.integers(levels, size=(70, 2)) * 0.1, random.integers(3, size=70)
    options = {"repeats": 2, "seed": seed, "measure": measure}
    tensor = accuracy_tensor(X, y, [0.6], [4, 1, 9], **options).sel(proportion=0.6)
    for k, scaler, algorithm in product(
        *(tensor[axis].values.tolist() for axis in tensor.dims[:3])
    ):
        alone = run_experiment(X, y, k, 0.6, scaler, algorithm, **options).scores()
        assert np.array_equal(tensor.sel(k=k, scaler=scaler, algorithm=algorithm), alone)


def test_measures_match_scikit_learn():
    X, y = load_dataset("winequality")
    classes, numbers = run_experiment(X, y), run_experiment(X, y, measure="mae")
    pair = classes.predictions["truth"], classes.predictions["predicted"]
    assert classes.accuracy == metrics.accuracy_score(*pair)
    assert classes.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(*pair))
    assert np.array_equal(classes.confusion(), metrics.confusion_matrix(*pair))
    assert classes.confusion(2).to_numpy().sum() == len(pair[0])
    assert np.allclose(classes.recall, metrics.recall_score(*pair, average=None))
    pair = numbers.predictions["truth"], numbers.predictions["predicted"]
    assert numbers.accuracy == pytest.approx(metrics.mean_absolute_error(*pair))
    assert numbers.scores("rmse")[0] == pytest.approx(metrics.root_mean_squared_error(*pair))


def test_scalers_learn_from_the_training_rows():
    train, test = IRIS[0].to_numpy()[:100], IRIS[0].to_numpy()[100:]
    assert np.allclose(normalize(train, test)[1], MinMaxScaler().fit(train).transform(test))
    assert np.allclose(standardize(train, test)[1], (test - train.mean(0)) / train.std(0, ddof=1))
    assert np.allclose(standardize(train * 1e-200, test * 1e-200)[1], standardize(train, test)[1])


def test_a_cell_does_not_depend_on_the_rest_of_the_grid_or_the_workers():
    whole = accuracy_tensor(*IRIS, repeats=4)
    with joblib.parallel_config(backend="threading", n_jobs=3):
        part = accuracy_tensor(*IRIS, [7 * 0.1], [3], ["standardize"], ["weighted"], repeats=2)
    xr.testing.assert_identical(part, whole.sel(part.coords))
    assert not whole.equals(accuracy_tensor(*IRIS, repeats=4, seed=1))


def test_joblibs_multiprocessing_backend():
    with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
        found = accuracy_tensor(*IRIS, repeats=2)
    xr.testing.assert_identical(found, accuracy_tensor(*IRIS, repeats=2))


def test_two_functions_of_one_name_are_both_scored():
    scalers = [lambda a, b: (a, b), lambda a, b: (a[:, :1], b[:, :1])]
    means = accuracy_tensor(*IRIS, [0.7], scalers=scalers).mean(["k", "algorithm", "repeat"])[0]
    assert means["scaler"].values.tolist() == ["<lambda>", "<lambda> 2"]
    assert means[0] > 0.9 > means[1]


def test_a_numeric_target_is_split_as_the_tensor_splits_it():
    y = np.random.default_rng(0).normal(size=100)
    train, test = split_rows(y)
    assert (len(train), len(test)) == (70, 30)
    assert np.array_equal(test, run_experiment(y[:, None], y).splits[0].test)


def test_scores_takes_a_measure_by_name_only():
    with pytest.raises(ValueError, match="there is no measure"):
        run_experiment(*IRIS).scores(len)


def test_own_scalers_and_algorithms():
    def mine(train, targets, queries, k):
        assert set(targets) == set(IRIS[1])
        return weighted_knn(train, targets, queries, k)

    scalers = {"normalize": "normalize", "mine": lambda a, b: normalize(a, b)}
    tensor = accuracy_tensor(
        *IRIS, [0.2], scalers=scalers, algorithms={"ours": "weighted", "mine": mine}
    ).values
    assert (tensor == tensor[:, :, :1, :1]).all()


@given(st.lists(st.integers(1, 50), min_size=1, max_size=6), st.integers(1, 99), st.integers(0, 99))
def test_splits_are_stratified(sizes, percent, seed):
    y = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    train, test = split_rows(y, percent / 100, seed)
    assert np.bincount(y[train]).tolist() == [max(1, round(n * (percent / 100))) for n in sizes]
    assert sorted([*train, *test]) == list(range(len(y)))


@given(st.integers(2, 40), st.integers(1, 9), st.integers(0, 99))
def test_groups_stay_on_one_side(count, tenths, seed):
    random = np.random.default_rng(seed)
    y, groups = random.integers(3, size=200), random.integers(count, size=200)
    train, test = split_rows(y, tenths / 10, seed, groups=groups)
    assert len(train) and len(test)
    assert not set(groups[train]) & set(groups[test])


def test_copies_kept_together_stay_stratified():
    X, y = load_dataset("winequality")
    train, test = split_rows(y, groups=copy_groups(X.to_numpy()))
    assert X.iloc[train].merge(X.iloc[test]).empty
    assert (y[train].value_counts() - 0.7 * y.value_counts()).abs().max() <= 2


def test_groups_and_copies_are_both_kept_whole():
    random = np.random.default_rng(0)
    X, groups = np.repeat(random.normal(size=(100, 2)), 2, axis=0), np.arange(200)
    groups[2::4] = groups[1::4]
    y = np.repeat(random.integers(2, size=100), 2)
    for train, test in run_experiment(X, y, repeats=5, duplicates="together", groups=groups).splits:
        assert not set(train // 4) & set(test // 4)


def test_rare_class_trains():
    y = np.array(["a"] * 18 + ["b"] * 2)
    assert set(y[split_rows(y, 0.1).train]) == {"a", "b"}


def test_k_above_the_row_count_in_part_of_a_grid():
    tensor = accuracy_tensor(np.arange(12)[:, None], [0, 1] * 6)
    assert tensor.sel(proportion=0.1, k=7).isnull().all()
    assert tensor.sel(proportion=0.1, k=1).notnull().all()
    assert tensor.sel(proportion=0.7).notnull().all()


@pytest.mark.parametrize("duplicates", ["split", "together"])
def test_nothing_left_to_test(duplicates):
    X, y = np.arange(100)[:, None], np.arange(100) // 2
    tensor = accuracy_tensor(X, y, [0.5, 0.9], duplicates=duplicates)
    assert tensor.name == "accuracy"
    assert tensor.sel(proportion=0.9).isnull().all() and tensor.sel(proportion=0.5).notnull().all()
    with pytest.raises(ValueError, match="0 are left to test"):
        accuracy_tensor(X, y, [0.9], duplicates=duplicates)


def test_ties_are_the_predictions_that_label_order_changes():
    X, y = (part.to_numpy() for part in load_dataset("winequality"))
    job = X[:1000], y[:1000], X[1000:], 5
    changed = classical_knn(*job) != -classical_knn(job[0], -job[1], *job[2:])
    assert changed.any()
    assert np.array_equal(find_ties(*job)["vote"], changed)


def test_progress_bar(capsys):
    accuracy_tensor(*IRIS, progress=True)
    assert "0/90" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"proportions": [70]}, "between 0 and 1"),
        ({"proportions": []}, "at least one proportion"),
        ({"ks": [3, 3]}, "only once"),
        ({"ks": [0]}, "k must be"),
        ({"scalers": ["zscore"]}, "no scaler 'zscore'"),
        ({"repeats": 0}, "repeats must be"),
        ({"seed": None}, "seed must be"),
        ({"measure": "f1"}, "no measure 'f1'"),
        ({"duplicates": "drop"}, "'split' or 'together'"),
        ({"groups": [1] * 150}, "one group"),
        ({"y": ["a"]}, "150 rows but 1 labels"),
        ({"y": [None] * 150}, "every label is missing"),
        ({"X": pd.DataFrame()}, "X is empty"),
        ({"X": np.full((150, 2), np.nan)}, "every cell of X is missing"),
        ({"X": np.ones((150, 2)), "y": [None] * 150}, "missing label"),
        ({"scalers": {"bad": lambda a, b: (a * np.nan, b)}}, "missing value"),
        ({"algorithms": {"bad": lambda a, y, q, k: ["?!"] * len(q)}}, "not a class"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        accuracy_tensor(**{"X": IRIS[0], "y": IRIS[1]} | change)


def test_a_dask_cluster_gives_the_same_tensor_although_a_worker_dies(tmp_path):
    distributed = pytest.importorskip("distributed")
    X, y = load_dataset("winequality")

    def fatal_once(train, test):
        (tmp_path / f"worker {os.getpid()}").touch()
        if 700 < len(train) < 900:
            try:
                (tmp_path / "died").touch(exist_ok=False)
            except FileExistsError:
                return train, test
            os._exit(1)
        return train, test

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(processes=True, **options) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        whole = accuracy_tensor(X, y, repeats=3)
        survived = accuracy_tensor(X, y, scalers={"none": fatal_once}, repeats=3)
    assert (tmp_path / "died").exists()
    assert not (tmp_path / f"worker {os.getpid()}").exists()
    xr.testing.assert_identical(whole, accuracy_tensor(X, y, repeats=3))
    xr.testing.assert_identical(survived, whole.sel(scaler=["none"]))


def test_a_constant_target_is_predicted_exactly_at_every_k():
    assert accuracy_tensor(IRIS[0], np.full(150, 0.1), [0.7], [3, 7, 20]).max() == 0


def test_ties_for_a_few_queries_count_only_k_neighbours():
    ties = find_ties([[1], [2], [3]], list("aba"), [[0]], 2)
    assert ties.to_numpy().tolist() == [[True, False]]
