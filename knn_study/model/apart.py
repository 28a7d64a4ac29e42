"""Which rows may be used to predict which, when a table is tested on itself."""

from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray

BLOCKS = 5  # of later rows, which together make up the second half of a table
LARGEST_SKIPPED = 32  # a larger group cannot be skipped within one search
FOLDS = 5


class Split(NamedTuple):
    train: ndarray
    test: ndarray

    def sampled(self, most: int | None, seed: int) -> "Split":
        """With at most so many test rows."""
        if most is None or len(self.test) <= most:
            return self
        return Split(
            self.train, np.sort(np.random.default_rng(seed).choice(self.test, most, replace=False))
        )


class Apart(NamedTuple):
    groups: ndarray  # rows of one group never inform each other
    times: ndarray | None = None  # if given, a row is informed only by earlier blocks

    def among(self, rows: ndarray) -> Self:
        return self._replace(
            groups=self.groups[rows], times=None if self.times is None else self.times[rows]
        )

    def periods(self) -> ndarray:
        """Each row's tenth of the table's time. Rows of one time share one."""
        assert self.times is not None
        earlier = np.searchsorted(np.sort(self.times), self.times)
        return earlier * 2 * BLOCKS // len(self.times)

    def forward(self, seed: int = 0) -> list[Split]:
        """Each of the last blocks, with all that came before it."""
        periods = self.periods()
        later = np.unique(periods)[1:][-BLOCKS:]
        splits = [self.separated(periods < period, periods == period, seed) for period in later]
        return [split for split in splits if len(split.train) and len(split.test)]

    def separated(self, trains: ndarray, tests: ndarray, seed: int) -> Split:
        """A group that has rows on both sides keeps those on one side, chosen at random."""
        shared = np.intersect1d(self.groups[trains], self.groups[tests])
        tested = np.random.default_rng(seed).permutation(shared)[: round(0.3 * len(shared) + 0.3)]
        trains = trains & ~np.isin(self.groups, tested)
        tests = tests & ~np.isin(self.groups, np.setdiff1d(shared, tested))
        return Split(np.flatnonzero(trains), np.flatnonzero(tests))

    def folds(self, seed: int) -> list[Split]:
        """The forward blocks, or else groups dealt out at random, each tested once."""
        if self.times is not None and (blocks := self.forward(seed)):
            return blocks
        fold = self.dealt(FOLDS, seed)
        return [
            Split(np.flatnonzero(fold != f), np.flatnonzero(fold == f))
            for f in range(fold.max() + 1)
        ]

    def dealt(self, folds: int, seed: int) -> ndarray:
        """Each row's fold, with the groups dealt out at random."""
        names, unit = np.unique(self.groups, return_inverse=True)
        return (np.random.default_rng(seed).permutation(len(names)) % folds)[unit]

    def trials(self, most: int, seed: int) -> list[tuple[Split, int]]:
        """Splits that test about `most` rows in all, each with how many neighbours to skip.

        Usually that is one split, in which each tested row is left out of its own neighbours.
        """
        everyone = np.arange(len(self.groups))
        largest = np.bincount(self.groups).max()
        if self.times is None and largest <= min(LARGEST_SKIPPED, len(everyone) / 4):
            return [(Split(everyone, everyone).sampled(most, seed), int(largest))]
        return [(split.sampled(most // FOLDS, seed), 0) for split in self.folds(seed)]
