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
    """The inputs wander, and so does the rule."""
    X = random.normal(size=(660, 3)) + 0.1 * random.normal(size=(660, 3)).cumsum(axis=0)
    y = (
        X[:, 0]
        - X[:, 0].mean()
        + 0.15 * random.normal(size=660).cumsum()
        + 0.3 * random.normal(size=660)
    )
    table = pd.DataFrame(X).assign(day=pd.date_range("2020-01-01", periods=660))
    return table, y, {}, 600


def panel(random: np.random.Generator) -> Case:
    """Each firm's level wanders by itself, and a shock in each month moves all of them."""
    month, firm = np.divmod(np.arange(44 * 15), 15)
    levels = 5 * random.normal(size=15) + random.normal(size=(44, 15)).cumsum(axis=0)
    price, shocks = random.normal(size=len(firm)), 0.5 * random.normal(size=44)
    y = levels.ravel() + price + shocks[month] + 0.5 * random.normal(size=len(firm))
    months = pd.period_range("2020-01", periods=44, freq="M").astype(str)
    table = pd.DataFrame({"firm": [f"f{own}" for own in firm], "month": months[month]})
    return table.assign(price=price), y, {}, 40 * 15


def _measured(random: np.random.Generator, subject: ndarray) -> Case:
    """Each subject has a build of its own, which shows in the columns, and a level of its own."""
    count = subject.max() + 1
    X = random.normal(size=(count, 3))[subject] + 0.4 * random.normal(size=(len(subject), 3))
    y = X[:, 0] + random.normal(size=count)[subject] + 0.4 * random.normal(size=len(subject))
    return pd.DataFrame(X).assign(subject=[f"s{own}" for own in subject]), y, {}, 300


def known_subjects(random: np.random.Generator) -> Case:
    return _measured(random, np.arange(5300) % 50)


def new_subjects(random: np.random.Generator) -> Case:
    return _measured(random, np.arange(6300) // 6)


CASES: dict[str, Callable[[np.random.Generator], Case]] = {
    "200 rows, two classes with signal": signal,
    "150 rows of pure noise": noise,
    "200 rows, a numeric target": number,
    "300 + 8 rows, balanced accuracy": rare_class,
    "60 groups of 5 rows": groups,
    "600 days of drift, and the next 60": drift,
    "15 firms over 40 months, and the next 4": panel,
    "50 subjects of 6 rows, and more of their rows": known_subjects,
    "The same, and new subjects": new_subjects,
}


def _once(name: str, seed: int) -> tuple[float, ...]:
    X, y, options, known = CASES[name](np.random.default_rng(seed))
    best = recommend(X[:known], y[:known], seed=seed, **options)
    with warnings.catch_warnings(action="ignore"):
        real = MEASURES[best.measure].score(y[known:], best.predict(X[known:]).to_numpy())
    told = best.for_new_groups if CASES[name] is new_subjects else None
    return float(real), *(told or best).expected


def run() -> Iterator[str]:
    rows = {}
    for name in CASES:
        runs = joblib.Parallel(-1)(joblib.delayed(_once)(name, seed) for seed in range(RUNS))
        real, expected, low, high = np.transpose(runs)
        rows[name] = {
            "Expected": f"{expected.mean():.3f}",
            "Delivered": f"{real.mean():.3f}",
            "Covered": f"{np.mean((low <= real) & (real <= high)):.1%}",
            "Median width": f"{np.median(high - low):.3f}",
        }
        print(name, rows[name], flush=True)
    yield from markdown(pd.DataFrame(rows).T)
