"""Which rows are tested, and on which: at random, by group, or forward in time."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from knn_inputs import as_count
from knn_search import LeftOut
from knn_study.model.dataset import Dataset, as_groups, read_targets
from knn_study.model.time_order import BLOCKS, PERIODS

FOLDS = 5
CROSS_FITTING_FOLDS = 10
SPANNING_FOLDS = 3  # in each period, if groups reach across periods
LARGEST_SKIPPED = 32  # a larger group cannot be skipped within one search
REMEMBERED_CELLS = 2**22  # of shuffles, kept for the next proportion


class Split(NamedTuple):
    train: ndarray
    test: ndarray

    def sampled(self, most: int | None, seed: Any) -> "Split":
        """With at most so many test rows."""
        if most is None or len(self.test) <= most:
            return self
        test = np.random.default_rng(seed).choice(self.test, most, replace=False)
        return Split(self.train, np.sort(test))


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
    targets, classes, _ = read_targets(y, measure)
    units = np.arange(len(targets)) if groups is None else as_groups(groups, len(targets))
    shuffles = _Shuffles(targets, classes, units, seed)
    return shuffles.split(as_proportion(proportion), as_count(repeat, "repeat", 0))


def repeated_splits(
    data: Dataset,
    proportions: Sequence[float],
    repeats: int,
    seed: int,
    most_tested: int | None = None,
) -> Iterator[Split]:
    """For each proportion, so many splits: forward in time if there is one, or else at random."""
    if data.time is not None:
        windows = (window for p in proportions for window in _sliding(data, p, repeats, seed))
        return (split.sampled(most_tested, seed) for split in windows)
    shuffles = _Shuffles(data.targets, data.classes, data.groups, seed)
    return (
        shuffles.split(proportion, repeat).sampled(most_tested, [seed, repeat, 1])
        for proportion in proportions
        for repeat in range(repeats)
    )


class _Shuffles:
    """Shuffles each class's groups, and trains on the first so many. Numbers are one class.

    A repeat has one shuffle for all proportions, so a larger training set contains the smaller.
    """

    def __init__(
        self, targets: ndarray, classes: ndarray | None, groups: ndarray, seed: int
    ) -> None:
        self.seed = as_count(seed, "seed", 0)
        self.groups = groups
        self.sizes = np.bincount(groups)
        codes = np.zeros(len(targets), np.intp) if classes is None else targets
        self.strata, self.mixed = _strata(codes, groups)
        self.totals = np.bincount(self.strata, self.sizes)
        self._positions: dict[int, ndarray] = {}

    def split(self, proportion: float, repeat: int) -> Split:
        positions = self._positions.get(repeat)
        if positions is None:
            positions = self._shuffle(repeat)
            if len(self._positions) * len(positions) < REMEMBERED_CELLS:
                self._positions[repeat] = positions
        trains = positions < np.rint(self.totals * proportion)[self.strata]
        if 1 < len(trains) < len(self.groups) and trains.all():
            # A few large groups can all round into training. Spare one, unless it is a whole class.
            spare = np.flatnonzero((positions > 0) | self.mixed)
            if len(spare):
                trains[self._random(repeat).choice(spare)] = False
        mask = trains[self.groups]
        return Split(mask.nonzero()[0], (~mask).nonzero()[0])

    def _random(self, repeat: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, repeat, 0])

    def _shuffle(self, repeat: int) -> ndarray:
        """Each group's midpoint in its class's queue, in rows; -1 for the first, so it trains."""
        order = self._random(repeat).permutation(len(self.strata))
        order = order[np.argsort(self.strata[order], kind="stable")]
        sizes = self.sizes[order]
        before = sizes.cumsum() - sizes - (self.totals.cumsum() - self.totals)[self.strata[order]]
        positions = np.empty(len(order))
        positions[order] = np.where(before > 0, before + sizes / 2, -1)
        return positions


def _strata(codes: ndarray, groups: ndarray) -> tuple[ndarray, ndarray]:
    """File each group under the class that it holds the largest share of; say which are mixed."""
    classes = codes.max() + 1
    pairs, counts = np.unique(groups * classes + codes, return_counts=True)
    owners, labels = np.divmod(pairs, classes)
    if len(pairs) == groups.max() + 1:
        return labels, np.zeros(len(labels), bool)
    order = np.lexsort((-counts / np.bincount(codes)[labels], owners))
    _, first, kinds = np.unique(owners[order], return_index=True, return_counts=True)
    return labels[order[first]], kinds > 1


def _sliding(data: Dataset, proportion: float, repeats: int, seed: int) -> Iterator[Split]:
    """Cut the later rows into blocks. Each is tested on that proportion of rows just before it."""
    assert data.time is not None
    # Rows of one time all stand where the last of them does, so the latest are always tested.
    shares = (np.searchsorted(np.sort(data.time.order), data.time.order, "right") - 1) / len(data)
    edges = [round(proportion + (1 - proportion) * r / repeats, 12) for r in range(repeats + 1)]
    for start, stop in pairwise(edges):
        trains = (shares >= round(start - proportion, 12)) & (shares < start)
        yield _separated(data.groups, trains, (shares >= start) & (shares < stop), seed)


def forward_splits(data: Dataset, seed: int, blocks: int = BLOCKS) -> list[Split]:
    """Each of the last blocks of time, with all that came before it."""
    if data.time is None:
        return []
    periods = data.time.periods()
    later = np.unique(periods)[1:][-blocks:]
    splits = [_separated(data.groups, periods < block, periods == block, seed) for block in later]
    return [split for split in splits if len(split.train) and len(split.test)]


def _separated(groups: ndarray, trains: ndarray, tests: ndarray, seed: int) -> Split:
    """A group that has rows on both sides keeps those on one side, chosen at random."""
    shared = np.intersect1d(groups[trains], groups[tests])
    tested = np.random.default_rng(seed).permutation(shared)[: round(0.3 * len(shared) + 0.3)]
    trains = trains & ~np.isin(groups, tested)
    tests = tests & ~np.isin(groups, np.setdiff1d(shared, tested))
    return Split(np.flatnonzero(trains), np.flatnonzero(tests))


def dealt_folds(groups: ndarray, count: int, seed: int) -> list[Split]:
    """The groups dealt out at random, so that each is tested once."""
    names, group_of = np.unique(groups, return_inverse=True)
    fold_of = (np.random.default_rng(seed).permutation(len(names)) % count)[group_of]
    return [
        Split(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in range(fold_of.max() + 1)
    ]


def folds(data: Dataset, seed: int) -> list[Split]:
    return forward_splits(data, seed) or dealt_folds(data.groups, FOLDS, seed)


def cross_fitting_folds(data: Dataset, seed: int) -> list[Split]:
    """Every row is tested once, without its group. A row of the later half hears no later one."""
    if data.time is None:
        return dealt_folds(data.groups, CROSS_FITTING_FOLDS, seed)
    periods, groups = data.time.periods(), data.groups
    spanning = len(np.unique(groups * PERIODS + periods)) > len(np.unique(groups))
    first_judged = np.unique(periods)[-BLOCKS:][0]
    splits = []
    for _, dealt in dealt_folds(groups, SPANNING_FOLDS if spanning else 1, seed):
        for period in np.unique(periods[dealt]):
            test = dealt[periods[dealt] == period]
            trains = (periods < max(period, first_judged)) & (periods != period)
            splits.append(Split(np.flatnonzero(trains & ~np.isin(groups, groups[test])), test))
    return splits


def leave_out(data: Dataset, most: int, seed: int) -> LeftOut:
    """About `most` rows, each to be predicted from the others, without its group or later rows."""
    everyone = np.arange(len(data))
    largest = np.bincount(data.groups).max()
    if data.time is None and largest <= min(LARGEST_SKIPPED, len(data) / 4):
        return LeftOut.alone(Split(everyone, everyone).sampled(most, seed).test, data.groups)
    splits = [split.sampled(most // FOLDS, seed) for split in folds(data, seed)]
    rows = np.concatenate([split.test for split in splits])
    fold_of = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    trains = np.array([np.isin(everyone, split.train) for split in splits])
    return LeftOut(rows, fold_of, trains, data.groups)
