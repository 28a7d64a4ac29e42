from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

from knn_study.model.additive import Additive
from knn_study.model.column_encoders import one_of_each
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting, ridge_slopes
from knn_study.model.splits import cross_fitting_folds

seeds = st.integers(0, 2**32)


@settings(max_examples=20)
@given(seeds, st.floats(0.1, 30))
def test_each_folds_slopes_are_those_of_scikit_learns_ridge(seed, penalty):
    random = np.random.default_rng(seed)
    design = random.random((60, 8)) * (random.random((60, 8)) < 0.4)
    targets, trains = random.normal(size=(60, 3, 2)), random.random((60, 3)) < 0.7
    slopes = ridge_slopes(csr_array(design), targets, trains[..., None] * 1.0, penalty)
    for fold, rows in enumerate(trains.T):
        ridge = Ridge(penalty, fit_intercept=False).fit(design[rows], targets[rows, fold])
        assert np.allclose(slopes[:, fold], ridge.coef_.T, atol=1e-6)


@settings(max_examples=40)
@given(seeds, st.integers(20, 200), st.booleans(), st.booleans())
def test_a_row_is_placed_without_its_group_and_a_late_row_without_later_ones(
    seed, rows, has_groups, has_time
):
    random = np.random.default_rng(seed)
    times = random.integers(50, size=rows)
    groups = random.integers(8, size=rows) if has_groups else np.arange(rows)
    X, time = pd.DataFrame({"t": times + 0.5}), has_time and "t"
    folds = cross_fitting_folds(Dataset.of(X, random.random(rows), groups=groups, time=time), 0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(rows))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        if has_time and len(train) and times[test].min() > np.quantile(times, 0.6):
            assert times[train].max() < times[test].min()


def test_a_rows_own_target_does_not_move_its_effect():
    random = np.random.default_rng(0)
    level = random.integers(40, size=400)
    data = Dataset.of(level[:, None], (random.random(400) < (level % 2) * 0.8) * 1)
    flipped = data.targets.copy()
    flipped[0] = 1 - flipped[0]
    before, after = (
        CrossFitting(own, 0).effect((0, 0), one_of_each([level]), (1,))[1]
        for own in (data, replace(data, targets=flipped))
    )
    assert before[0] == after[0] != 0
    assert (before != after)[level == level[0]].any()


def test_the_additive_model_finds_a_bend_and_a_level_among_noise():
    random = np.random.default_rng(0)
    numbers, codes = random.uniform(-1, 1, (900, 12)), random.integers(3, size=(900, 1))
    truth = np.abs(numbers[:, 0]) + 0.5 * (codes[:, 0] == 1)
    fitting = CrossFitting(Dataset.of(numbers, random.normal(truth, 0.3)), 0)
    model, held_out = Additive.learn(numbers, codes, fitting)
    for totals in (held_out, model.of(numbers, codes)):
        assert np.corrcoef(totals[:, 0], truth)[0, 1] > 0.98
    parts = model.variances(numbers, codes)
    assert parts[0] / parts[-1] == pytest.approx((1 / 12) / (0.25 * 2 / 9), rel=0.3)
