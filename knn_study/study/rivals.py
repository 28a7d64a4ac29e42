"""Two models that anyone would try first, on the same splits as kNN."""

import warnings
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

from knn_search.batches import cores, map_all
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting
from knn_study.model.encoder import Encoder
from knn_study.model.held_out import Answers, HeldOut
from knn_study.model.scaling import standardize
from knn_study.model.splits import Split
from knn_study.study.evidence import Evidence

# On a larger table the rivals get the first five splits, and each tree a sample.
QUICK_CELLS = 40_000
FEWER_SPLITS = 5
TREE_CELLS = 200_000
LINEAR_CELLS = 30_000_000  # in the rows that the linear model is fitted to
MOST_FOREST_LEVELS = 300  # with more, the forest gets a code for each category, not 0/1 columns
FARTHEST = 1e30  # scikit-learn's trees work in float32


def score_rivals(evidence: Evidence, seed: int) -> pd.DataFrame:
    """Each rival's score, kNN's on the same splits, and the rival's lead with its interval."""
    data, splits = evidence.held_out.data, evidence.held_out.splits
    if data.values.size > QUICK_CELLS:
        splits = splits[:FEWER_SPLITS]
    rows = {}
    for name, answer in [("linear model", _linear), ("random forest", _forest)]:
        # A forest refuses to predict while the caller prefers processes.
        with (
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
            joblib.parallel_config(prefer="threads"),
        ):
            rival = HeldOut(data, splits, map_all(partial(answer, data, seed), splits, cores()))
        lead = evidence.lead(rival, evidence.held_out)
        rows[name] = {
            "score": evidence.scores(rival).mean(),
            "kNN": evidence.scores(evidence.held_out)[: len(splits)].mean(),
            "lead": lead.mean,
            "low": lead.low,
            "high": lead.high,
            "better": lead.low > 0,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _linear(data: Dataset, seed: int, split: Split) -> Answers:
    most = max(LINEAR_CELLS // (len(data.names) + data.levels), 1000)
    train = np.random.default_rng(seed).permutation(split.train)[:most]
    if data.measure.numeric:
        model = Ridge(1e-3)
    else:
        model = LogisticRegression(class_weight=_class_weight(data), max_iter=200)
    return _answers(model, data, seed, Split(train, split.test), as_codes=False)


def _forest(data: Dataset, seed: int, split: Split) -> Answers:
    sample = max(TREE_CELLS // len(data.names), 1000)
    options = {"random_state": seed, "max_samples": sample if sample < len(split.train) else None}
    if data.measure.numeric:
        # Trying every column at every cut would take minutes on a wide table.
        model = RandomForestRegressor(max_features=min(1.0, 30 / data.width), **options)
    else:
        model = RandomForestClassifier(class_weight=_class_weight(data), **options)
    return _answers(model, data, seed, split, as_codes=data.levels > MOST_FOREST_LEVELS)


def _class_weight(data: Dataset) -> str | None:
    return "balanced" if data.measure.balances_classes else None


def _answers(model: Any, data: Dataset, seed: int, split: Split, as_codes: bool) -> Answers:
    known = data.targets[split.train]
    if np.ptp(known) == 0:
        return HeldOut.of_guesses(data, [split]).answers
    encoder, train = Encoder.learn(CrossFitting(data.take(split.train), seed), enriched=True)
    encoder = encoder.scaled(standardize, train)
    points, queries = (
        np.hstack([encoder.scale(rows.numbers), rows.codes]) if as_codes else encoder.place(rows)
        for rows in (train, encoder.coordinates(data.take(split.test)))
    )
    queries = np.asarray(queries).clip(-FARTHEST, FARTHEST)
    predictions = model.fit(np.asarray(points), known).predict(queries)
    if data.classes is None or not data.measure.scores_shares:
        return Answers(data.rounded(predictions))
    shares = np.zeros((len(queries), len(data.classes)))
    shares[:, model.classes_] = model.predict_proba(queries)
    return Answers(predictions, shares)
