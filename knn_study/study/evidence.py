"""What to expect of a choice: make it anew on each split's training rows, and score the rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray
from scipy.special import bdtrc, fdtrc
from tqdm import tqdm

from knn_search.batches import cores, map_all
from knn_study.model.dataset import Dataset
from knn_study.model.held_out import Answers, HeldOut
from knn_study.model.splits import Split
from knn_study.study.choice import Choice
from knn_study.study.grid import Grid
from knn_study.study.intervals import LEVEL, Estimate, bounded, corrected, next_block

LARGE_TABLE = 2_000_000  # cells; its splits run one at a time, to save memory
# Rows do measurably worse if their loss is higher by this share, and by this many errors.
WORSE_BY, STANDARD_ERRORS = 0.1, 2
VARYING = 2  # times as large a lead in one period as in another
WIDEST_SHARE = 0.35  # an accuracy's interval that is any wider forecasts nothing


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

    @property
    def beats_guessing(self) -> bool:
        if self.lead(self.held_out, self.guesses).low > 0:
            return True
        # A lead that is huge in some periods has a wide interval, yet is no less sure for that.
        scores = self.scores(self.held_out), self.scores(self.guesses)
        wins = self.held_out.data.measure.sign * (scores[0] - scores[1]) > 0
        return self.in_time and bool(bdtrc(wins.sum() - 1, len(wins), 0.5) < 1 - LEVEL)

    @property
    def lead_varies(self) -> bool:
        """Whether the lead over guessing differs between splits by far more than chance (ANOVA)."""
        measure, truth = self.held_out.data.measure, self.held_out.truth
        ours, theirs = (
            measure.row_losses(truth, own.answers.for_measure(measure))
            for own in (self.held_out, self.guesses)
        )
        sizes = [len(test) for _, test in self.held_out.splits]
        split, leads = np.repeat(np.arange(len(sizes)), sizes), theirs - ours
        means = np.bincount(split, leads) / sizes
        freedom = len(sizes) - 1, max(len(leads) - len(sizes), 1)
        ratio = (
            means[split].var() / freedom[0] / ((leads - means[split]).var() / freedom[1] or 1e-300)
        )
        return bool(means.max() > VARYING * means.min() and fdtrc(*freedom, ratio) < 0.01)

    @property
    def is_vague(self) -> bool:
        """Whether the interval is too wide to be a forecast."""
        measure, (_, low, high) = self.held_out.data.measure, self.expected
        all_there_is_to_gain = abs(self.scores(self.guesses).mean() - measure.best)
        return bool(high - low > (WIDEST_SHARE if measure.is_share else all_there_is_to_gain))

    def is_worse_than(self, other: "Evidence") -> bool:
        """On the rows that both tested. The rows of one of our groups count as one witness."""
        (rows, losses), (other_rows, other_losses) = (
            evidence.held_out.row_losses() for evidence in (self, other)
        )
        both, ours, theirs = np.intersect1d(rows, other_rows, return_indices=True)
        if len(both) < 2:
            return False
        excess = losses[ours] - other_losses[theirs]
        by_group = np.bincount(self.held_out.data.groups[both], excess - excess.mean())
        error = np.sqrt((by_group**2).sum()) / len(both)
        return bool(
            excess.mean() > max(STANDARD_ERRORS * error, WORSE_BY * other_losses[theirs].mean())
        )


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
