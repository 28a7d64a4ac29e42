"""How sure a prediction is, learned from held-out answers."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_study.model.held_out import Answers, HeldOut

COVERAGE = 0.9
CALIBRATED_PAIRS = 200_000  # of a row and a class
SUREST = 0.02  # a unanimous vote counts as this far from certain
FAR_QUANTILE, FAR_MARGIN = 0.995, 1.5  # of the training rows' distances to their nearest


class Calibration(NamedTuple):
    far: float  # a squared distance that hardly any training row is from its nearest
    surest: float
    slope: float = 1.0  # from the log-odds of a share of the vote to those of being right
    intercept: float = 0.0
    floor: float = 0.0  # added to the neighbours' spread
    low: float = 0.0  # an interval's ends, in such spreads from the prediction
    high: float = 0.0

    def log_odds(self, shares: ndarray) -> ndarray:
        return np.log((shares + self.surest) / (1 - shares + self.surest))

    def probabilities(self, answers: Answers) -> ndarray:
        assert answers.support is not None
        log_odds = self.slope * self.log_odds(answers.support) + self.intercept
        odds = np.exp(np.clip(log_odds, -30, 30))
        each = odds / (1 + odds)
        return each / each.sum(axis=1, keepdims=True)

    def sureness(self, answers: Answers) -> ndarray:
        """The probability of each class that was predicted."""
        chances = self.probabilities(answers)
        return chances[np.arange(len(chances)), answers.predictions]

    def interval(self, answers: Answers) -> tuple[ndarray, ndarray]:
        assert answers.support is not None
        spreads = answers.support + self.floor
        return answers.predictions + self.low * spreads, answers.predictions + self.high * spreads


def calibrate(held_out: HeldOut, to_nearest: ndarray) -> Calibration:
    """`to_nearest` holds training rows' squared distances to their nearest others."""
    far = np.quantile(to_nearest, FAR_QUANTILE, method="higher") * FAR_MARGIN**2
    return _learned_from(held_out, np.ones(len(held_out.rows), bool))._replace(far=float(far))


def _learned_from(held_out: HeldOut, used: ndarray) -> Calibration:
    plain = Calibration(far=0.0, surest=SUREST)
    truth, (predictions, support) = held_out.truth[used], held_out.answers.at(used)
    rows = len(np.unique(held_out.rows[used]))
    assert support is not None
    if held_out.data.classes is None:
        errors = truth - predictions
        floor = float(max(support.mean(), np.abs(errors).mean()) / 4) or 1.0
        # One row more than the share, as in conformal prediction.
        tail = max((1 - COVERAGE) / 2 - 0.5 / rows, 0)
        low, high = np.quantile(errors / (support + floor), [tail, 1 - tail]).tolist()
        return plain._replace(floor=floor, low=min(low, 0.0), high=max(high, 0.0))

    step = 1 + support.size // CALIBRATED_PAIRS
    is_right = truth[::step, None] == np.arange(support.shape[1])
    if is_right.all():
        return plain
    from sklearn.linear_model import LogisticRegression  # a loaded model does without it

    # A row that several splits test is still one row, so the penalty must not fade with repeats.
    model = LogisticRegression(C=rows / len(truth), solver="newton-cholesky", tol=1e-8)
    model.fit(plain.log_odds(support[::step]).reshape(-1, 1), is_right.ravel())
    # Rounded, so that no solver's last digits reach the results.
    slope, intercept = (round(value.item(), 4) for value in (model.coef_, model.intercept_))
    return plain._replace(slope=max(slope, 0.01), intercept=intercept)  # more votes, more likely


def reliability(held_out: HeldOut) -> tuple[ndarray, ndarray]:
    """For each answer: (its probability or its interval's width, whether it came true).

    Each half of the rows is calibrated by the other, so that this is a fair test.
    """
    in_first_half = np.unique(held_out.rows, return_inverse=True)[1] % 2 == 0
    sureness, came_true = np.empty(len(in_first_half)), np.empty(len(in_first_half), bool)
    for own in (in_first_half, ~in_first_half):
        calibration = _learned_from(held_out, ~own)
        truth, answers = held_out.truth[own], held_out.answers.at(own)
        if held_out.data.classes is None:
            low, high = calibration.interval(answers)
            sureness[own], came_true[own] = high - low, (low <= truth) & (truth <= high)
        else:
            sureness[own], came_true[own] = (
                calibration.sureness(answers),
                answers.predictions == truth,
            )
    return sureness, came_true
