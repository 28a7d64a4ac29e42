"""Two models that anyone would try first, on the same splits as kNN."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from knn_study.model.apart import Split
from knn_study.model.scaling import standardize
from knn_study.model.space import MOST_SPREAD
from knn_study.study.held_out import Experiment
from knn_study.study.problem import Problem
from knn_study.study.promise import Promise, in_parallel

# On a larger table the rivals get the first five splits, and each tree a sample.
QUICK_CELLS = 40_000
FEWER_SPLITS = 5
TREE_CELLS = 200_000
LINEAR_CELLS = 30_000_000  # in the rows that the linear model is fitted to
FARTHEST = 1e30  # scikit-learn's trees work in float32


def score_rivals(promise: Promise, seed: int) -> pd.DataFrame:
    """Each rival's score, kNN's on the same splits, and the rival's lead with its interval."""
    problem, splits = promise.problem, promise.held_out.splits
    if problem.features.values.size > QUICK_CELLS:
        splits = splits[:FEWER_SPLITS]
    rows = {}
    for name, predict in [("linear model", _linear), ("random forest", _forest)]:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            found = list(
                in_parallel(lambda split, _, f=predict: f(problem, split, seed), splits, False)
            )
        rival = Experiment(problem, splits, found)
        lead = promise.lead(rival, promise.held_out)
        rows[name] = {
            "score": promise.scores(rival).mean(),
            "kNN": promise.scores(promise.held_out)[: len(splits)].mean(),
            "lead": lead.mean,
            "low": lead.low,
            "high": lead.high,
            "better": lead.low > 0,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _linear(problem: Problem, split: Split, seed: int) -> ndarray:
    most = max(LINEAR_CELLS // (problem.features.values.shape[1] + problem.features.spread), 1000)
    train = np.random.default_rng(seed).permutation(split.train)[:most]
    model = (
        Ridge(1e-3)
        if problem.measure.numeric
        else LogisticRegression(class_weight=_class_weight(problem), max_iter=200)
    )
    return _fit_predict(model, problem, Split(train, split.test), as_codes=False)


def _forest(problem: Problem, split: Split, seed: int) -> ndarray:
    sample = max(TREE_CELLS // problem.features.values.shape[1], 1000)
    options = {"random_state": seed, "max_samples": sample if sample < len(split.train) else None}
    if problem.measure.numeric:
        # Trying every column at every cut would take minutes on a wide table.
        model = RandomForestRegressor(max_features=min(1.0, 30 / problem.features.width), **options)
    else:
        model = RandomForestClassifier(class_weight=_class_weight(problem), **options)
    return _fit_predict(model, problem, split, problem.features.spread > MOST_SPREAD)


def _class_weight(problem: Problem) -> str | None:
    return "balanced" if problem.measure.name == "balanced_accuracy" else None


def _fit_predict(model: Any, problem: Problem, split: Split, as_codes: bool) -> ndarray:
    values, known = problem.features.values, problem.targets.values[split.train]
    if np.ptp(known) == 0:
        return np.full(len(split.test), known[0])
    space = replace(problem.features.space(values[split.train]), as_codes=as_codes)
    points, queries = space.place(values[split.train], values[split.test], standardize)
    return model.fit(points, known).predict(queries.clip(-FARTHEST, FARTHEST))
