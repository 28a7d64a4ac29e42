"""How often `recommend`'s 95% interval holds the score that its model really gets on new rows."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy import ndarray

from benchmarks.harness import markdown
from knn_study import recommend
from knn_study.model.measures import MEASURES

RUNS = 200
# A table, the options for `recommend`, and how many of its first rows are known.
Case = tuple[pd.DataFrame, ndarray, dict[str, Any], int]


def signal(random: np.random.Generator) -> Case:
    y = random.integers(2, size=5200)
    return pd.DataFrame(random.normal(size=(5200, 4)) + np.outer(y, [1.2, 0.8, 0, 0])), y, {}, 200


def noise(random: np.random.Generator) -> Case:
    return pd.DataFrame(random.normal(size=(5150, 4))), random.integers(2, size=5150), {}, 150


def number(random: np.random.Generator) -> Case:
    X = random.normal(size=(5200, 4))
    return pd.DataFrame(X), np.sin(2 * X[:, 0]) + X[:, 1] + 0.5 * random.normal(size=5200), {}, 200


def rare_class(random: np.random.Generator) -> Case:
    y = np.r_[np.arange(308) >= 300, np.arange(5000) % 2].astype(int)
    X = random.normal(size=(len(y), 3)) + np.outer(y, [1.5, 1, 0])
    return pd.DataFrame(X), y, {"measure": "balanced_accuracy"}, 308


def groups(random: np.random.Generator) -> Case:
    patient = np.arange(10_300) // 5
    y = random.integers(2, size=patient.max() + 1)
    centres = random.normal(size=(len(y), 3)) + np.outer(y, [1.5, 1, 0])
    X = centres[patient] + 0.4 * random.normal(size=(len(patient), 3))
    return pd.DataFrame(X), y[patient], {"groups": patient[:300]}, 300


def drift(random: np.random.Generator) -> Case:
    """The inputs wander, and so does the rule. The next stretch is a sixth as long as the table."""
    X = random.normal(size=(700, 3)) + 0.1 * random.normal(size=(700, 3)).cumsum(axis=0)
    y = (
        X[:, 0]
        - X[:, 0].mean()
        + 0.15 * random.normal(size=700).cumsum()
        + 0.3 * random.normal(size=700)
    )
    table = pd.DataFrame(X).assign(day=pd.date_range("2020-01-01", periods=700))
    return table, y, {}, 600


CASES: dict[str, Callable[[np.random.Generator], Case]] = {
    "200 rows, two classes with signal": signal,
    "150 rows of pure noise": noise,
    "200 rows, a numeric target": number,
    "300 + 8 rows, balanced accuracy": rare_class,
    "60 groups of 5 rows": groups,
    "600 days of drift, and the next 100": drift,
}


def _once(name: str, seed: int) -> tuple[float, ...]:
    X, y, options, known = CASES[name](np.random.default_rng(seed))
    best = recommend(X[:known], y[:known], seed=seed, **options)
    with warnings.catch_warnings(action="ignore"):
        real = MEASURES[best.measure].score(y[known:], best.predict(X[known:]).to_numpy())
    return float(real), *best.expected


def run() -> Iterator[str]:
    rows = {}
    for name in CASES:
        runs = joblib.Parallel(-1)(joblib.delayed(_once)(name, seed) for seed in range(RUNS))
        real, promised, low, high = np.transpose(runs)
        rows[name] = {
            "Promised": f"{promised.mean():.3f}",
            "Delivered": f"{real.mean():.3f}",
            "Covered": f"{np.mean((low <= real) & (real <= high)):.1%}",
        }
        print(name, rows[name], flush=True)
    yield from markdown(pd.DataFrame(rows).T)
