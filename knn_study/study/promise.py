"""What to expect of a choice: make it anew on each split's training rows, and score the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import joblib
import numpy as np
from numpy import ndarray
from tqdm import tqdm

from knn_search.batches import cores
from knn_study.model.apart import Apart, Split
from knn_study.study.choice import Choice, Menu
from knn_study.study.held_out import Experiment
from knn_study.study.intervals import Estimate, as_share, corrected, next_block
from knn_study.study.problem import Problem

Result = TypeVar("Result")

LARGE_TABLE = 2_000_000  # cells; its splits run one at a time, to save memory
# Later rows do measurably worse if their loss is higher by this share, and by this many errors.
WORSE_BY, STANDARD_ERRORS = 0.1, 2


@dataclass(frozen=True)
class Promise:
    held_out: Experiment
    by_step: dict[str, Experiment]  # had the ladder of choices stopped at each step
    in_time: bool  # the splits test later rows

    @property
    def problem(self) -> Problem:
        return self.held_out.problem

    @cached_property
    def untested(self) -> ndarray:
        """The classes that no split tested, because each has too few rows."""
        targets = self.problem.targets
        if targets.classes is None or self.in_time:
            return np.zeros(0, int)
        tested = np.concatenate([split.test for split in self.held_out.splits])
        return np.setdiff1d(targets.values, targets.values[tested])

    def scores(self, experiment: Experiment) -> ndarray:
        """One a split. The untested classes count as missed, as their new rows will be."""
        if not len(self.untested):
            return experiment.scores()
        sizes = np.bincount(self.problem.targets.values)
        if self.problem.measure.name == "balanced_accuracy":
            sizes = np.ones_like(sizes)
        return experiment.scores() * (1 - sizes[self.untested].sum() / sizes.sum())

    @property
    def _overlap(self) -> float:
        splits = self.held_out.splits
        if self.in_time:
            return 1 / len(splits)  # neighbouring blocks are alike, so they count as half as many
        return float(np.mean([len(test) / len(train) for train, test in splits]))

    @cached_property
    def expected(self) -> Estimate:
        scores, numeric = self.scores(self.held_out), self.problem.measure.numeric
        found = next_block(scores, numeric) if self.in_time else corrected(scores, self._overlap)
        if numeric:
            return found._replace(low=max(found.low, 0.0))
        return as_share(found, self.problem.effective_rows)

    def lead(self, first: Experiment, second: Experiment) -> Estimate:
        """By how much the first beats the second, on the splits that both have."""
        ours, theirs = self.scores(first), self.scores(second)
        gaps = ours[: len(theirs)] - theirs[: len(ours)]
        return corrected(self.problem.measure.sign * gaps, self._overlap)

    @cached_property
    def guessing(self) -> Experiment:
        splits = self.held_out.splits
        guesses = [np.full(len(test), self.problem.guess(train)) for train, test in splits]
        return Experiment(self.problem, splits, guesses)

    def is_worse_than(self, shuffled: "Promise") -> bool:
        """Without drift the rows are independent, so each counts. Both are judged on later rows."""
        rows, losses = self.held_out.row_losses()
        other_rows, other_losses = shuffled.held_out.row_losses()
        order = self.problem.time_order
        assert order is not None
        other_losses = other_losses[order[other_rows] >= order[rows].min()]
        if min(len(losses), len(other_losses)) < 2:
            return False
        error = np.sqrt(losses.var() / len(losses) + other_losses.var() / len(other_losses))
        excess = losses.mean() - other_losses.mean()
        return bool(excess > max(STANDARD_ERRORS * error, WORSE_BY * other_losses.mean()))


def validate(
    problem: Problem, splits: Sequence[Split], apart: Apart, menu: Menu, seed: int, bar: tqdm
) -> Promise:
    def trial(split: Split, threads: int) -> dict[str, ndarray]:
        rows = problem.training.among(split.train)
        choice = Choice(rows, apart.among(split.train), problem.measure, menu, seed, threads)
        choice.make()
        queries = problem.features.values[split.test]
        answers = {}
        for recipe in set(choice.after_step.values()):
            placed = choice.placed(recipe)
            found = placed.predictor(recipe).predict(placed.points(queries))
            answers[recipe] = problem.targets.encode(found, len(queries))
        return {step: answers[recipe] for step, recipe in choice.after_step.items()}

    bar.total = (bar.total or 0) + len(splits)
    results = []
    for result in in_parallel(trial, splits, problem.features.values.size > LARGE_TABLE):
        results.append(result)
        bar.update()
    steps = [step for step in results[0] if all(step in result for result in results)]
    by_step = {
        step: Experiment(problem, list(splits), [r[step] for r in results]) for step in steps
    }
    final = [list(result.values())[-1] for result in results]
    return Promise(Experiment(problem, list(splits), final), by_step, apart.times is not None)


def in_parallel(
    work: Callable[..., Result], splits: Sequence[Split], alone: bool
) -> Iterator[Result]:
    """`work` is also told how many threads it may use: 0 for every core."""
    workers = 1 if alone else cores()
    jobs = (joblib.delayed(work)(split, 0 if workers == 1 else 1) for split in splits)
    return joblib.Parallel(workers, require="sharedmem", return_as="generator")(jobs)
