"""Whatever the table, a recommendation is whole, or a ValueError says why there is none."""

import warnings

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_study import load_model, recommend
from knn_study.tables.schema import TableNote

COLUMNS = {
    "number": lambda r, n: r.normal(size=n),
    "huge": lambda r, n: r.normal(size=n) * 1e100,
    "tiny": lambda r, n: r.normal(size=n) * 1e-100,
    "coarse": lambda r, n: r.integers(2, size=n),
    "constant": lambda r, n: np.full(n, 0.1),
    "gappy": lambda r, n: np.where(r.random(n) < 0.8, np.nan, r.normal(size=n)),
    "text": lambda r, n: r.choice(["a", "b", "c", None], n),
    "one level": lambda r, n: ["a"] * n,
    "date": lambda r, n: pd.Timestamp("2020") + pd.to_timedelta(r.integers(4, size=n), "D"),
    "year": lambda r, n: 1990 + np.arange(n) // 2,
}
TARGETS = {
    "accuracy": lambda r, n: r.choice(["x", "y", "z"], n, p=[0.6, 0.35, 0.05]),
    "balanced_accuracy": lambda r, n: np.sort(r.random(n) < 0.3),
    "mae": lambda r, n: np.where(r.random(n) < 0.6, 0, r.normal(size=n) * 1e9),
    "rmse": lambda r, n: np.arange(n) / 7,
}
REFUSALS = ("too few", "only one class", "one group", "no column is left")


@settings(max_examples=60)
@given(
    st.sampled_from([10, 13, 30, 90]),
    st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4, unique=True),
    st.sampled_from(list(TARGETS)),
    st.sampled_from([None, 2, 4, 12]),
    st.integers(0, 999),
)
def test_a_recommendation_is_whole_or_refused(tmp_path, rows, names, measure, groups, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: COLUMNS[name](random, rows) for name in names})
    y, groups = TARGETS[measure](random, rows), groups and np.arange(rows) % groups
    with warnings.catch_warnings(action="ignore", category=TableNote):
        try:
            best = recommend(X, y, measure=measure, groups=groups, repeats=2)
        except ValueError as error:
            assert any(cause in str(error) for cause in REFUSALS), error
            return
        details = best.predict_details(X)
        best.save(tmp_path / "model")
        assert load_model(tmp_path / "model").predict_details(X).equals(details)
    assert best.interval[0] <= best.accuracy <= best.interval[1] and "nan" not in str(best).split()
    usable = X[best.importance.index].notna().any(axis=1)
    assert details[usable].notna().all(axis=None) and details[~usable]["prediction"].isna().all()
    assert np.isfinite(best.importance).all() and best.suspects["doubt"].between(0, 1).all()
