"""Choose k, scaler and algorithm, and say honestly how well the choice will do."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy import ndarray

from knn_search.inputs import as_count
from knn_study.budget import Budget, plan
from knn_study.experiment import Experiment
from knn_study.grid import Grid
from knn_study.intervals import Estimate, as_share, corrected
from knn_study.measures import MEASURES
from knn_study.predictions import predict_one
from knn_study.problem import Problem
from knn_study.scoring import score_splits
from knn_study.splits import Split, twin_share

KS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101, 151, 201)
PROPORTION = 0.7
FEWEST_ROWS = 10


@dataclass(frozen=True, repr=False)
class Recommendation:
    """The setting to use, and what to expect of it on new rows."""

    k: int
    scaler: str
    algorithm: str
    k_range: tuple[int, int]  # no k in here is measurably worse
    measure: str
    accuracy: float  # in the units of `measure`: for a numeric target, an error
    interval: tuple[float, float]
    baseline: float
    gain: Estimate  # over the baseline, split by split; positive is better
    duplicates: str
    twin_share: float
    plain_accuracy: float | None  # with copies on both sides, if they were kept together
    notes: tuple[str, ...]
    scores: xr.DataArray = field(compare=False)  # every setting on the outer splits
    held_out: Experiment = field(compare=False)  # the predictions behind `accuracy`

    @property
    def beats_baseline(self) -> bool:
        return self.gain.low > 0

    def predict(self, rows: Any) -> pd.Series:
        """Predict new rows from the whole table. A DataFrame's columns are matched by name."""
        problem = self.held_out.problem
        everyone, queries = np.arange(len(problem.targets)), problem.features.new_rows(rows)
        found = predict_one(problem, everyone, queries, self.k, self.scaler, self.algorithm)
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        return pd.Series(problem.decode(found), index, name="prediction")

    def show(self, score: float) -> str:
        if not MEASURES[self.measure].numeric:
            return f"{score:.1%}"
        return f"{score:,.0f}" if score >= 100 else f"{score:#.3g}"

    def sentences(self) -> list[str]:
        measure, (low, high), show = MEASURES[self.measure], self.k_range, self.show
        scaler = {"none": "unscaled", "normalize": "normalized"}.get(self.scaler, "standardized")
        guess = "the mean" if measure.numeric else "the commonest class"
        lines = [
            f"Use {self.algorithm} kNN with k = {self.k} on {scaler} columns."
            + f" No k from {low} to {high} is measurably worse." * (low < high),
            f"Expect {'an' if measure.title[0] in 'aR' else 'a'} {measure.title} of "
            f"{show(self.accuracy)} on new rows (95% interval {show(self.interval[0])} to "
            f"{show(self.interval[1])}). Always predicting {guess} gives {show(self.baseline)}.",
        ]
        if self.measure == "mae":
            lines[1] += f" kNN's RMSE is {show(self.held_out.scores('rmse').mean())}."
        if not self.beats_baseline:
            lines.insert(
                0,
                "kNN does not beat the baseline here: it is not measurably better than always "
                f"predicting {guess}.",
            )
        twins = f"{self.twin_share:.0%}" if self.twin_share >= 0.01 else "Under 1%"
        if self.plain_accuracy is not None:
            lines.append(
                f"{twins} of the rows have a copy, so copies were kept on one side of each split. "
                f"A plain split would report {show(self.plain_accuracy)}."
            )
        return lines + list(self.notes)

    def __repr__(self) -> str:
        return "\n".join([*self.sentences(), *self.held_out.problem.notes])

    def _repr_html_(self) -> str:
        first, *rest = map(escape, self.sentences())
        paragraphs = "".join(f"<p>{line}</p>" for line in rest)
        if notes := "".join(f"<p>{escape(note)}</p>" for note in self.held_out.problem.notes):
            paragraphs += f"<details><summary>Notes on the table</summary>{notes}</details>"
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{first}</b></p>{paragraphs}</div>'


def recommend(
    X: Any,
    y: Any,
    *,
    measure: str | None = None,
    groups: Any = None,
    duplicates: str = "auto",
    columns: dict[Any, str] | None = None,
    ks: Any = KS,
    seed: int = 0,
    progress: bool | None = None,
) -> Recommendation:
    """Find the best k, scaler and algorithm, and estimate its score by nested validation.

    The best mean over 20 stratified 70/30 splits is recommended. That mean flatters the winner, so
    it is not reported. Instead each split makes its own choice from its training rows alone, and
    is then scored on its test rows. Large tables use fewer splits, and say so.

    `duplicates="auto"` keeps copies of a row together, unless the columns are so coarse that new
    rows will have twins too. The other arguments are those of `accuracy_tensor`.
    """
    plain, seed = Problem.of(X, y, measure, groups, columns), as_count(seed, "seed", 0)
    rows, notes = len(plain.targets), []
    if rows < FEWEST_ROWS:
        raise ValueError(
            f"too few rows: there are {rows}, and a recommendation needs {FEWEST_ROWS}"
        )
    if np.ptp(plain.targets) == 0:
        only = plain.decode(plain.targets[:1]).item()
        raise ValueError(f"there is only one class or value to predict ({only!r})")

    twins = twin_share(plain.features.values)
    if duplicates == "auto":
        coarse = twins > 0.5 and _twins_by_chance(plain.features.values) > twins * 2 / 3
        duplicates = "together" if twins and not coarse else "split"
        notes += [
            f"The columns are so coarse that {twins:.0%} of the rows have a twin. New rows will "
            "have twins too, so the splits are plain ones."
        ] * coarse
    problem, budget = plain.with_duplicates(duplicates), plan(rows, plain.features.width)
    if budget.max_test_rows or budget.outer_splits < 20:
        sample = f", each scored on at most {budget.max_test_rows or rows:,} test rows"
        notes.append(f"This is a large table, so there are {budget.outer_splits} splits{sample}.")

    grid, held_out = _nested(problem, Grid.of(ks), budget, seed, progress)
    outer = _score(problem, held_out.splits, grid, progress)
    tested, untested = _tested_share(held_out)
    if untested:
        notes.append(f"Classes too small to test ({untested:,}) count as missed.")
    ratio = float(np.mean([len(test) / len(train) for train, test in held_out.splits]))
    scores = held_out.scores() * tested
    baselines = np.array([problem.baseline(*split) for split in held_out.splits]) * tested
    expected, sign = corrected(scores, ratio), _sign(problem)
    if problem.classes is None:
        expected = expected._replace(low=max(expected.low, 0.0))
    else:
        expected = as_share(expected, rows)
    plain_accuracy = None
    if problem is not plain:
        flattered = _nested(plain, grid, budget, seed, progress)[1]
        plain_accuracy = flattered.accuracy * _tested_share(flattered)[0]

    i, s, a = _best(sign * outer)
    as_good = [
        corrected(sign * (outer[:, j, s, a] - outer[:, i, s, a]), ratio).high >= 0
        for j in range(len(grid.ks))
    ]
    low = high = i
    while low > 0 and as_good[low - 1]:
        low -= 1
    while high + 1 < len(as_good) and as_good[high + 1]:
        high += 1
    axes = {"k": grid.ks, "scaler": list(grid.scalers), "algorithm": list(grid.algorithms)}
    return Recommendation(
        *_setting(grid, (i, s, a)),
        k_range=(grid.ks[low], grid.ks[high]),
        measure=problem.measure,
        accuracy=expected.mean,
        interval=expected.interval,
        baseline=float(baselines.mean()),
        gain=corrected(sign * (scores - baselines), ratio),
        duplicates=duplicates,
        twin_share=twins,
        plain_accuracy=plain_accuracy,
        notes=tuple(notes),
        scores=xr.DataArray(
            outer, {**axes, "proportion": PROPORTION}, ["repeat", *axes], problem.measure
        ),
        held_out=held_out,
    )


def nested_splits(problem: Problem, budget: Budget, seed: int) -> tuple[list[Split], list[Split]]:
    """The outer splits, and for each in turn the inner splits of its training rows."""
    splitter = problem.splitter(seed, budget.max_test_rows)
    outer, inner = [splitter.split(PROPORTION, r) for r in range(budget.outer_splits)], []
    for repeat, (rows, _) in enumerate(outer):
        within = problem.splitter(seed + 1 + repeat, budget.max_test_rows, rows)
        for train, test in (within.split(PROPORTION, r) for r in range(budget.inner_splits)):
            inner.append(Split(rows[train], rows[test]))
    if any(len(split.test) == 0 for split in outer + inner):
        unit = "rows" if problem.groups is None else "groups or distinct rows"
        raise ValueError(
            f"too few {unit} in each class to choose a setting and test it apart; "
            "at least one class needs 4 or more"
        )
    return outer, inner


def _nested(
    problem: Problem, grid: Grid, budget: Budget, seed: int, progress: bool | None
) -> tuple[Grid, Experiment]:
    """Return the grid that fits, and predictions from settings chosen on the inner splits."""
    outer, inner = nested_splits(problem, budget, seed)
    room = min(len(split.train) for split in inner)
    if grid.ks[0] > room:
        raise ValueError(
            f"the smallest k is {grid.ks[0]}, but an inner split trains on {room} rows"
        )
    grid = Grid.of([k for k in grid.ks if k <= room])
    scores = _score(problem, inner, grid, progress)
    within = _sign(problem) * scores.reshape(len(outer), -1, *grid.shape)
    predicted = [
        predict_one(problem, train, problem.features.values[test], *_setting(grid, _best(merit)))
        for (train, test), merit in zip(outer, within)
    ]
    return grid, Experiment(problem, outer, predicted)


def _score(problem: Problem, splits: list[Split], grid: Grid, progress: bool | None) -> ndarray:
    return score_splits(problem, splits, len(splits), len(splits[0].test), grid, progress)


def _sign(problem: Problem) -> int:
    return -1 if problem.classes is None else 1


def _best(merit: ndarray) -> tuple[int, ...]:
    """Where the mean over splits is highest. Of equals the last wins: a larger k, and scaling."""
    mean = merit.mean(axis=0)
    leaders = np.argwhere(np.isclose(mean, mean.max(), rtol=1e-12, atol=0))
    return tuple(leaders[-1].tolist())


def _setting(grid: Grid, place: tuple[int, ...]) -> tuple[int, str, str]:
    return grid.ks[place[0]], list(grid.scalers)[place[1]], list(grid.algorithms)[place[2]]


def _tested_share(held_out: Experiment) -> tuple[float, int]:
    """Return (the share of the score that can be earned, the classes that were never tested).

    A class of one row always trains. New rows of classes that rare will be missed, so leaving
    them out would flatter the accuracy.
    """
    problem = held_out.problem
    if problem.classes is None:
        return 1.0, 0
    sizes = np.bincount(problem.targets)
    if problem.measure == "balanced_accuracy":
        sizes = np.minimum(sizes, 1)
    seen = np.unique(problem.targets[np.concatenate([split.test for split in held_out.splits])])
    return float(sizes[seen].sum() / sizes.sum()), int(np.count_nonzero(sizes)) - len(seen)


def _twins_by_chance(values: ndarray) -> float:
    """Shuffling each column destroys real copies, and keeps the twins that coarseness causes."""
    return twin_share(np.random.default_rng(0).permuted(values, axis=0))
