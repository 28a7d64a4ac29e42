"""Stratified splits, in which rows that belong together stay together."""

from numbers import Real
from typing import Any

import numpy as np
from numpy import ndarray

from knn_inputs import as_count, as_targets, encode
from knn_study.model.apart import Split
from knn_study.model.targets import Targets

REMEMBERED_CELLS = 2**22  # of shuffles, kept for the next proportion


def as_proportion(proportion: Any) -> float:
    if not isinstance(proportion, Real) or not 0 < float(proportion) < 1:
        raise ValueError(f"a proportion must lie between 0 and 1, such as 0.7, not {proportion!r}")
    return round(float(proportion), 12)  # 3 * 0.1 means 0.3


def split_rows(
    y: Any,
    proportion: float = 0.7,
    seed: int = 0,
    repeat: int = 0,
    groups: Any = None,
    measure: str | None = None,
) -> Split:
    """The (train, test) row numbers that `accuracy_tensor` uses, given the same arguments.

    `repeat` counts the splits from 0.
    """
    strata = Targets.of(y, measure).strata
    units = None if groups is None else encode(as_targets(groups, len(strata), "groups"))[1]
    return Splitter(strata, units, seed).split(as_proportion(proportion), repeat)


class Splitter:
    """Shuffles each class's units (rows, or groups of rows) and trains on the first so many.

    A repeat has one shuffle for all proportions, so a larger training set contains the smaller.
    """

    def __init__(
        self, codes: ndarray, groups: ndarray | None, seed: int, max_test_rows: int | None = None
    ) -> None:
        self.seed = as_count(seed, "seed", 0)
        self.max_test_rows = max_test_rows
        self.unit_of = np.arange(len(codes))
        self.strata = codes
        self.mixed = np.zeros(len(codes), bool)
        if groups is not None:
            self.unit_of = np.unique(groups, return_inverse=True)[1]
            self.strata, self.mixed = _strata(codes, self.unit_of)
        self.sizes = np.bincount(self.unit_of)
        self.totals = np.bincount(self.strata, self.sizes)
        self._positions: dict[int, ndarray] = {}

    def split(self, proportion: float, repeat: int) -> Split:
        positions = self._positions.get(repeat)
        if positions is None:
            positions = self._shuffle(repeat)
            if len(self._positions) * len(positions) < REMEMBERED_CELLS:
                self._positions[repeat] = positions
        trains = positions < np.rint(self.totals * proportion)[self.strata]
        if 1 < len(trains) < len(self.unit_of) and trains.all():
            # A few large groups can all round into training. Spare one, unless it is a whole class.
            spare = np.flatnonzero((positions > 0) | self.mixed)
            if len(spare):
                trains[self._random(repeat).choice(spare)] = False
        mask = trains[self.unit_of]
        train, test = mask.nonzero()[0], (~mask).nonzero()[0]
        if self.max_test_rows and len(test) > self.max_test_rows:
            sample = self._random(repeat, 1).choice(test, self.max_test_rows, replace=False)
            test = np.sort(sample)
        return Split(train, test)

    def _random(self, repeat: int, stream: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.seed, as_count(repeat, "repeat", 0), stream])

    def _shuffle(self, repeat: int) -> ndarray:
        """Each unit's midpoint in its class's queue, in rows; -1 for the first, so it trains."""
        order = self._random(repeat).permutation(len(self.strata))
        order = order[np.argsort(self.strata[order], kind="stable")]
        sizes = self.sizes[order]
        before = sizes.cumsum() - sizes - (self.totals.cumsum() - self.totals)[self.strata[order]]
        positions = np.empty(len(order))
        positions[order] = np.where(before > 0, before + sizes / 2, -1)
        return positions


def _strata(codes: ndarray, unit_of: ndarray) -> tuple[ndarray, ndarray]:
    """File each group under the class that it holds the largest share of; say which are mixed."""
    classes = codes.max() + 1
    pairs, counts = np.unique(unit_of * classes + codes, return_counts=True)
    units, labels = np.divmod(pairs, classes)
    order = np.lexsort((-counts / np.bincount(codes)[labels], units))
    _, first, kinds = np.unique(units[order], return_index=True, return_counts=True)
    return labels[order[first]], kinds > 1


def join_groups(first: ndarray, second: ndarray) -> ndarray:
    """The finest grouping that keeps both groupings whole."""
    from scipy.sparse import coo_array, csgraph

    offset, size = first.max() + 1, first.max() + second.max() + 2
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return csgraph.connected_components(links, directed=False)[1][first].astype(np.intp)
