"""Choose k, scaler and algorithm, and say honestly how well the choice will do."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy import ndarray

from knn_inputs import as_count
from knn_study.model.copies import copies_by_chance, copy_share
from knn_study.model.measures import MEASURES
from knn_study.study import advice
from knn_study.study.budget import MOST_OUTER_SPLITS, Budget, plan
from knn_study.study.grid import Grid, Setting
from knn_study.study.held_out import Experiment
from knn_study.study.intervals import Estimate, as_share, corrected
from knn_study.study.predictions import predict_one
from knn_study.study.problem import Problem
from knn_study.study.split_scores import score_splits
from knn_study.study.splits import Split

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
    copy_share: float
    plain_accuracy: float | None  # with copies on both sides, if they were kept together
    notes: tuple[str, ...]
    scores: xr.DataArray = field(compare=False)  # every setting on the outer splits
    held_out: Experiment = field(compare=False)  # the predictions behind `accuracy`

    @property
    def beats_baseline(self) -> bool:
        return self.gain.low > 0

    @property
    def expected(self) -> Estimate:
        return Estimate(self.accuracy, *self.interval)

    def predict(self, rows: Any) -> pd.Series:
        """Predict new rows from the whole table. A DataFrame's columns are matched by name."""
        problem = self.held_out.problem
        setting = Setting.of(self.k, self.scaler, self.algorithm)
        queries = problem.features.new_rows(rows)
        found = predict_one(problem, np.arange(problem.rows), queries, setting)
        index = rows.index if isinstance(rows, pd.DataFrame) else None
        answers = pd.Series(problem.targets.decode(found), index, name="prediction")
        blank = np.isnan(queries).all(axis=1)
        return answers.convert_dtypes().mask(blank) if blank.any() else answers

    def show(self, score: float) -> str:
        return format(score, MEASURES[self.measure].spec(self.accuracy or self.baseline))

    def __repr__(self) -> str:
        return advice.as_text(self)

    def _repr_html_(self) -> str:
        return advice.as_html(self)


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
    rows will have copies too. `ks` are the values of k to try. `measure`, `groups`, `columns`,
    `seed` and `progress` are as in `accuracy_tensor`.
    """
    plain = Problem.of(X, y, measure, groups, columns)
    seed = as_count(seed, "seed", 0)
    _check_enough(plain)
    notes: list[str] = []
    copies = copy_share(plain.features.values)
    if duplicates == "auto":
        duplicates = _duplicates_for(plain, copies, notes)
    problem = plain.with_duplicates(duplicates)
    budget = plan(plain.rows, plain.features.width)
    if budget.max_test_rows or budget.outer_splits < MOST_OUTER_SPLITS:
        sample = f", each scored on at most {budget.max_test_rows or plain.rows:,} test rows"
        notes.append(f"This is a large table, so there are {budget.outer_splits} splits{sample}.")

    grid, held_out = _nested(problem, Grid.of(ks), budget, seed, progress)
    tested, untested = _tested_share(held_out)
    if untested:
        notes.append(f"Classes too small to test ({untested:,}) count as missed.")
    ratio = float(np.mean([len(test) / len(train) for train, test in held_out.splits]))
    scores = held_out.scores() * tested
    baselines = np.array([problem.baseline(*split) for split in held_out.splits]) * tested
    expected = corrected(scores, ratio)
    if problem.measure.numeric:
        expected = expected._replace(low=max(expected.low, 0.0))
    else:
        expected = as_share(expected, problem.rows)
    plain_accuracy = None
    if problem is not plain:
        flattered = _nested(plain, grid, budget, seed, progress)[1]
        plain_accuracy = flattered.accuracy * _tested_share(flattered)[0]

    outer = _score(problem, held_out.splits, grid, progress)
    merit = problem.measure.sign * outer
    place = _best(merit)
    k, scaler, algorithm = grid.names_at(place)
    coordinates = {**grid.axes, "proportion": PROPORTION}
    return Recommendation(
        k=k,
        scaler=scaler,
        algorithm=algorithm,
        k_range=_as_good(merit[:, :, place[1], place[2]], grid.ks, place[0], ratio),
        measure=problem.measure.name,
        accuracy=expected.mean,
        interval=expected.interval,
        baseline=float(baselines.mean()),
        gain=corrected(problem.measure.sign * (scores - baselines), ratio),
        duplicates=duplicates,
        copy_share=copies,
        plain_accuracy=plain_accuracy,
        notes=tuple(notes),
        scores=xr.DataArray(outer, coordinates, ["repeat", *grid.axes], problem.measure.name),
        held_out=held_out,
    )


def _check_enough(problem: Problem) -> None:
    if problem.rows < FEWEST_ROWS:
        raise ValueError(
            f"too few rows: there are {problem.rows}, and a recommendation needs {FEWEST_ROWS}"
        )
    if np.ptp(problem.targets.values) == 0:
        only = problem.targets.decode(problem.targets.values[:1]).item()
        raise ValueError(f"there is only one class or value to predict ({only!r})")


def _duplicates_for(problem: Problem, copies: float, notes: list[str]) -> str:
    """Copies stay together, unless most rows have one and chance explains most of those."""
    if copies > 1 / 2 and copies_by_chance(problem.features.values) > copies * 2 / 3:
        notes.append(
            f"The columns are so coarse that {copies:.0%} of the rows have a copy. New rows will "
            "have copies too, so the splits are plain ones."
        )
        return "split"
    return "together" if copies else "split"


def _as_good(merit: ndarray, ks: list[int], best: int, ratio: float) -> tuple[int, int]:
    """The run of ks around the best that are not measurably worse. `merit` is splits x k."""
    as_good = [corrected(other - merit[:, best], ratio).high >= 0 for other in merit.T]
    low = high = best
    while low > 0 and as_good[low - 1]:
        low -= 1
    while high + 1 < len(ks) and as_good[high + 1]:
        high += 1
    return ks[low], ks[high]


def nested_splits(problem: Problem, budget: Budget, seed: int) -> tuple[list[Split], list[Split]]:
    """The outer splits, and for each in turn the inner splits of its training rows."""
    splitter = problem.splitter(seed, budget.max_test_rows)
    outer = [splitter.split(PROPORTION, repeat) for repeat in range(budget.outer_splits)]
    inner = []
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
    grid = grid.up_to(room)
    scores = _score(problem, inner, grid, progress)
    within = problem.measure.sign * scores.reshape(len(outer), -1, *grid.shape)
    predicted = [
        predict_one(problem, train, problem.features.values[test], grid.setting_at(_best(merit)))
        for (train, test), merit in zip(outer, within)
    ]
    return grid, Experiment(problem, outer, predicted)


def _score(problem: Problem, splits: list[Split], grid: Grid, progress: bool | None) -> ndarray:
    return score_splits(problem, splits, len(splits), len(splits[0].test), grid, progress)


def _best(merit: ndarray) -> tuple[int, ...]:
    """Where the mean over splits is highest. Of equals the last wins: a larger k, and scaling."""
    mean = merit.mean(axis=0)
    leaders = np.argwhere(np.isclose(mean, mean.max(), rtol=1e-12, atol=0))
    return tuple(leaders[-1].tolist())


def _tested_share(held_out: Experiment) -> tuple[float, int]:
    """Return (the share of the score that can be earned, the classes that were never tested).

    A class of one row always trains. New rows of classes that rare will be missed, so leaving
    them out would flatter the accuracy.
    """
    problem = held_out.problem
    if problem.measure.numeric:
        return 1.0, 0
    sizes = np.bincount(problem.targets.values)
    if problem.measure.name == "balanced_accuracy":
        sizes = np.minimum(sizes, 1)
    tested = np.concatenate([split.test for split in held_out.splits])
    seen = np.unique(problem.targets.values[tested])
    return float(sizes[seen].sum() / sizes.sum()), len(sizes) - len(seen)
