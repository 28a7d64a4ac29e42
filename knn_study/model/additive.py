"""An additive model: a bent line for each number, plus an amount for each level.

Its total is one more coordinate, along which rows with like targets lie near each other.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray

from knn_search.batches import MEMORY_CELLS, slices
from knn_study.model.column_encoders import DIGITS, fences_of
from knn_study.model.effects import CrossFitting
from knn_study.model.scaling import mean_and_deviation
from knn_study.tables.identifiers import MOST_LEVELS

KNOTS = 6  # quantiles at which a line may bend
BEND = 0.6  # a ramp's height beside the straight line's standard deviation, so that it costs more
FIRST_PENALTY = 10
PENALTY_ROUNDS = 2
MOST_TERMS = 1200  # ramps and levels; a fit's cost grows with their cube


class Additive(NamedTuple):
    """A sum of ramps. Each is 0 up to its start, and rises evenly to 1 at its end."""

    sources: ndarray  # for each ramp: the place of its number,
    starts: ndarray
    ends: ndarray
    places: ndarray  # for each level: the place of its code,
    levels: ndarray  # and its value there
    slopes: ndarray  # (ramps + levels + the intercept) x outputs

    def design(self, numbers: ndarray, codes: ndarray) -> ndarray:
        inside = numbers[:, self.sources].clip(self.starts, self.ends)
        ramps = (inside - self.starts) / (self.ends - self.starts)
        return np.hstack([ramps, codes[:, self.places] == self.levels, np.ones((len(numbers), 1))])

    def of(self, numbers: ndarray, codes: ndarray) -> ndarray:
        """The totals. Unlike a matrix product, this gives a row the same bits in any company."""
        return np.einsum(
            "rt,to->ro", np.ascontiguousarray(self.design(numbers, codes)), self.slopes
        )

    def variances(self, numbers: ndarray, codes: ndarray) -> ndarray:
        """Of each number's and then each code's part in the totals."""
        design = self.design(numbers, codes)
        owners = np.concatenate([self.sources, numbers.shape[1] + self.places])
        every = (np.flatnonzero(owners == own) for own in range(numbers.shape[1] + codes.shape[1]))
        return np.array([(design[:, own] @ self.slopes[own]).var(axis=0).sum() for own in every])

    @classmethod
    def learn(cls, numbers: ndarray, codes: ndarray, fitting: CrossFitting) -> tuple[Self, ndarray]:
        """Return (the model, each row's totals from the other folds)."""
        ramps = [(place, *ramp) for place, own in enumerate(numbers.T) for ramp in _ramps(own)]
        sources, starts, ends, heights = np.reshape(ramps, (-1, 4)).T
        counts = codes.max(axis=0) + 1
        levels = [
            (place, level)
            for place in np.flatnonzero(_is_small(counts))
            for level in range(counts[place])
        ]
        places, values = np.array(levels, np.intp).reshape(-1, 2).T
        model = cls(sources.astype(np.intp), starts, ends, places, values, np.zeros(0))
        heights = np.concatenate([heights, np.ones(len(levels) + 1)])
        owners = np.concatenate([model.sources, numbers.shape[1] + places])
        outputs = fitting.outputs

        def designs(rows: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
            for part in slices(len(rows), MEMORY_CELLS / len(heights)):
                own = rows[part]
                yield own, model.design(numbers[own], codes[own]) * heights

        def moments(rows: ndarray) -> ndarray:
            """Every sum of products that a regression of these rows needs."""
            both = (np.hstack([design, outputs[own]]) for own, design in designs(rows))
            return np.asarray(sum(table.T @ table for table in both))

        everyone = np.arange(len(numbers))
        whole = moments(everyone)
        penalties = _penalties(whole, owners, len(numbers))
        held_out = np.zeros(outputs.shape)
        for train, test in fitting.folds[:-1]:
            slopes = _ridge(whole - moments(np.setdiff1d(everyone, train, True)), penalties)
            for own, design in designs(test):
                held_out[own] = design @ slopes
        slopes = _ridge(whole, penalties) * heights[:, None]
        return model._replace(slopes=slopes.round(DIGITS)), held_out.round(DIGITS)


def is_affordable(numbers: ndarray, codes: ndarray) -> bool:
    counts = codes.max(axis=0) + 1
    return bool(numbers.shape[1] * (KNOTS + 1) + counts[_is_small(counts)].sum() <= MOST_TERMS)


def _is_small(counts: ndarray) -> ndarray:
    """A larger category takes part through its effect."""
    return counts <= MOST_LEVELS + 1


def _ramps(values: ndarray) -> list[tuple[float, float, float]]:
    """The (start, end, height) of one long ramp, which is a straight line, and of short ones."""
    knots = np.unique(np.quantile(values, np.linspace(0, 1, KNOTS + 1)))
    if len(knots) < 2:
        return []
    low, high = fences_of(values) or (knots[0], knots[-1])
    low, high = min(low, knots[0]), max(high, knots[-1])
    line = low, high, (high - low) / float(mean_and_deviation(values)[1])
    return [line, *((start, end, BEND) for start, end in pairwise(knots))]


def _ridge(moments: ndarray, penalties: ndarray) -> ndarray:
    count = len(penalties)
    return np.linalg.solve(moments[:count, :count] + np.diag(penalties), moments[:count, count:])


def _penalties(moments: ndarray, owners: ndarray, rows: int) -> ndarray:
    """One for each coordinate, by MacKay's rule: the less it explains, the more it is shrunk."""
    count = len(owners) + 1
    products, with_outputs = moments[:count, :count], moments[:count, count:]
    penalties = np.append(
        np.full(len(owners), FIRST_PENALTY), 1e-3
    )  # the intercept is all but free
    for _ in range(PENALTY_ROUNDS):
        inverse = np.linalg.inv(products + np.diag(penalties))
        slopes = inverse @ with_outputs
        freedom = 1 - penalties * np.diag(inverse)
        squares = (slopes**2).sum(axis=1)
        errors = np.trace(moments[count:, count:]) - (slopes * with_outputs).sum()
        noise = max(errors - penalties @ squares, 0) / max(rows - freedom.sum(), 1)
        used, explained = (np.bincount(owners, own[:-1])[owners] for own in (freedom, squares))
        penalties[:-1] = np.clip(noise * (used + 1e-9) / (explained + 1e-12), 1e-3, 1e6)
    return penalties
