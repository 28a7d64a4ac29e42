"""What to expect of a choice: make it anew on each split's training rows, and score the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray
from tqdm import tqdm

from knn_search.batches import cores, map_all
from knn_study.model.dataset import Dataset
from knn_study.model.held_out import Answers, HeldOut
from knn_study.model.splits import Split
from knn_study.study.choice import Choice
from knn_study.study.grid import Grid
from knn_study.study.intervals import Estimate, bounded, corrected, next_block

LARGE_TABLE = 2_000_000  # cells; its splits run one at a time, to save memory
# Later rows do measurably worse if their loss is higher by this share, and by this many errors.
WORSE_BY, STANDARD_ERRORS = 0.1, 2


@dataclass(frozen=True)
class Evidence:
    held_out: HeldOut
    by_step: dict[str, HeldOut]  # had the ladder of choices stopped at each step

    @property
    def in_time(self) -> bool:
        """Whether the splits test later rows."""
        return self.held_out.data.time is not None

    @cached_property
    def untested(self) -> ndarray:
        """The classes that no split tested, because each has too few rows."""
        data = self.held_out.data
        if data.classes is None or self.in_time:
            return np.zeros(0, int)
        return np.setdiff1d(data.targets, self.held_out.truth)

    @cached_property
    def guesses(self) -> HeldOut:
        return HeldOut.of_guesses(self.held_out.data, self.held_out.splits)

    def scores(self, answers: HeldOut) -> ndarray:
        """One a split. The untested classes count as missed, as their new rows will be."""
        data = self.held_out.data
        if not len(self.untested) or data.measure.scores_shares:
            return answers.scores()
        sizes = np.bincount(data.targets)
        if data.measure.balances_classes:
            sizes = np.ones_like(sizes)
        return answers.scores() * (1 - sizes[self.untested].sum() / sizes.sum())

    @property
    def _overlap(self) -> float:
        splits = self.held_out.splits
        if self.in_time:
            return 1 / len(splits)  # neighbouring blocks are alike, so they count as half as many
        return float(np.mean([len(test) / len(train) for train, test in splits]))

    @cached_property
    def expected(self) -> Estimate:
        data, scores = self.held_out.data, self.scores(self.held_out)
        if self.in_time:
            found = next_block(scores, data.measure.is_error)
        else:
            found = corrected(scores, self._overlap)
        return bounded(found, data.measure, data.effective_rows)

    def lead(self, first: HeldOut, second: HeldOut) -> Estimate:
        """By how much the first beats the second, on the splits that both have."""
        ours, theirs = self.scores(first), self.scores(second)
        differences = ours[: len(theirs)] - theirs[: len(ours)]
        return corrected(first.data.measure.sign * differences, self._overlap)

    def is_worse_than(self, shuffled: "Evidence") -> bool:
        """Without drift the rows are independent, so each counts. Both are judged on later rows."""
        time = self.held_out.data.time
        assert time is not None
        rows, losses = self.held_out.row_losses()
        other_rows, other_losses = shuffled.held_out.row_losses()
        other_losses = other_losses[time.order[other_rows] >= time.order[rows].min()]
        if min(len(losses), len(other_losses)) < 2:
            return False
        error = np.sqrt(losses.var() / len(losses) + other_losses.var() / len(other_losses))
        excess = losses.mean() - other_losses.mean()
        return bool(excess > max(STANDARD_ERRORS * error, WORSE_BY * other_losses.mean()))


def validate(data: Dataset, splits: list[Split], grid: Grid, seed: int, bar: tqdm) -> Evidence:
    def answers_by_step(split: Split) -> dict[str, Answers]:
        choice, answers = Choice(data.take(split.train), grid, seed), {}
        for recipe in set(choice.after_step.values()):
            with_support = recipe == choice.recipe or data.measure.scores_shares
            answers[recipe] = choice.model(recipe).answers(data.take(split.test), with_support)
        bar.update()
        return {step: answers[recipe] for step, recipe in choice.after_step.items()}

    bar.total = (bar.total or 0) + len(splits)
    results = map_all(answers_by_step, splits, 1 if data.values.size > LARGE_TABLE else cores())
    steps = [step for step in results[0] if all(step in result for result in results)]
    by_step = {step: HeldOut(data, splits, [own[step] for own in results]) for step in steps}
    return Evidence(HeldOut(data, splits, [list(own.values())[-1] for own in results]), by_step)
