"""How sure a prediction is, learned from rows that the model had not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_study.model.algorithms import Found
from knn_study.model.apart import Apart
from knn_study.model.fitted import Placed, Recipe
from knn_study.model.predictor import Predictor

CONSULTED = 10  # neighbours whose disagreement widens an interval, however small k is
COVERAGE = 0.9
CALIBRATED_ROWS = 1000  # in each fold
CALIBRATED_PAIRS = 200_000  # of a row and a class
SUREST = 0.02  # a unanimous vote counts as this far from certain
FAR_QUANTILE, FAR_MARGIN = 0.995, 1.5  # of the training rows' distances to their nearest


class Calibration(NamedTuple):
    far: float  # a squared distance that hardly any training row is from its nearest
    slope: float = 1.0  # from the log-odds of a share of the vote to those of being right
    intercept: float = 0.0
    floor: float = 0.0  # added to the neighbours' spread
    low: float = 0.0  # an interval's ends, in such spreads from the prediction
    high: float = 0.0

    def probabilities(self, shares: ndarray) -> ndarray:
        odds = np.exp(np.clip(self.slope * log_odds(shares) + self.intercept, -30, 30))
        each = odds / (1 + odds)
        return each / each.sum(axis=1, keepdims=True)

    def interval(self, predictions: ndarray, spreads: ndarray) -> tuple[ndarray, ndarray]:
        return predictions + self.low * (spreads + self.floor), predictions + self.high * (
            spreads + self.floor
        )


def log_odds(shares: ndarray) -> ndarray:
    return np.log((shares + SUREST) / (1 - shares + SUREST))


def consult(predictor: Predictor, points: ndarray) -> Found:
    return predictor.index.search(
        points, min(max(predictor.k or 0, CONSULTED), len(predictor.targets))
    )


def plain_shares(predictor: Predictor, points: ndarray, found: Found) -> ndarray:
    """Weighing votes by class changes the decision, but not the odds."""
    return replace(predictor, class_weights=None).shares(points, found)


def spreads(predictor: Predictor, found: Found) -> ndarray:
    """How much the nearest targets disagree."""
    heard = predictor.targets[found[1][:, :CONSULTED]]
    return np.abs(heard - heard.mean(axis=1, keepdims=True)).mean(axis=1)


def held_out_evidence(
    placed: Placed, recipe: Recipe, apart: Apart, seed: int
) -> tuple[ndarray, ...]:
    """Refit on each fold. Return (the truth, the shares) or (the errors, the spreads)."""
    rows, found = placed.rows, []
    for split in apart.folds(seed):
        train, test = split.sampled(CALIBRATED_ROWS, seed)
        fold = Placed.learn(rows.among(train), recipe, apart.among(train), seed)
        predictor = fold.predictor(recipe._replace(k=min(recipe.k, len(train))))
        points = fold.points(rows.values[test])
        near = consult(predictor, points)
        if rows.classes is None:
            errors = rows.targets[test] - predictor.predict(points, near)
            found.append((errors, spreads(predictor, near)))
        else:
            found.append((rows.targets[test], plain_shares(predictor, points, near)))
    return tuple(map(np.concatenate, zip(*found)))


def calibrate(placed: Placed, recipe: Recipe, apart: Apart, seed: int) -> Calibration:
    _, nearest, _ = placed.neighbours_apart(apart, 1, 2 * CALIBRATED_ROWS, seed)
    far = float(np.quantile(nearest, FAR_QUANTILE, method="higher") * FAR_MARGIN**2)
    outcome, evidence = held_out_evidence(placed, recipe, apart, seed)
    if placed.rows.classes is None:
        floor = float(max(evidence.mean(), np.abs(outcome).mean()) / 4) or 1.0
        # One row more than the share, as in conformal prediction.
        tail = max((1 - COVERAGE) / 2 - 0.5 / len(outcome), 0)
        low, high = np.quantile(outcome / (evidence + floor), [tail, 1 - tail])
        return Calibration(far, floor=floor, low=min(float(low), 0.0), high=max(float(high), 0.0))

    from sklearn.linear_model import LogisticRegression

    step = 1 + evidence.size // CALIBRATED_PAIRS
    right = outcome[::step, None] == np.arange(evidence.shape[1])
    if right.all():
        return Calibration(far)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-8)
    model.fit(log_odds(evidence[::step]).reshape(-1, 1), right.ravel())
    # Rounded, so that no solver's last digits reach the results.
    slope, intercept = (round(value.item(), 4) for value in (model.coef_, model.intercept_))
    return Calibration(far, max(slope, 0.01), intercept)  # a larger share is never less likely


def reliability(
    placed: Placed, recipe: Recipe, apart: Apart, calibration: Calibration, seed: int
) -> tuple[ndarray, ndarray]:
    """For held-out rows: (the top probability or the interval's width, whether it came true)."""
    outcome, evidence = held_out_evidence(placed, recipe, apart, seed)
    if placed.rows.classes is None:
        low, high = calibration.interval(np.zeros(len(outcome)), evidence)
        return high - low, (low <= outcome) & (outcome <= high)
    chances = calibration.probabilities(evidence)
    return chances.max(axis=1), chances.argmax(axis=1) == outcome
