"""Choose a recipe, and say honestly how well the choice will do."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from knn_inputs import as_count
from knn_search.batches import one_blas_thread
from knn_study.model.apart import Apart, Split
from knn_study.model.fitted import Placed, Recipe
from knn_study.model.kept import KeptModel, Promised
from knn_study.model.measures import MEASURES
from knn_study.model.scaling import SCALERS
from knn_study.study import advice
from knn_study.study.budget import MOST_OUTER_SPLITS, is_long, plan
from knn_study.study.choice import Choice, Menu
from knn_study.study.held_out import Experiment
from knn_study.study.intervals import Estimate
from knn_study.study.leaks import exact_terms, find_leaks
from knn_study.study.problem import Problem
from knn_study.study.promise import Promise, validate

KS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101, 151, 201)
ALGORITHMS = ("classical", "weighted", "local_linear")
DISTANCES = ("euclidean", "manhattan")
PROPORTION = 0.7
FEWEST_ROWS = 10
SIDE_SPLITS = 5  # for the figure with copies on both sides, which is only for comparison


@dataclass(frozen=True, repr=False, eq=False)
class Recommendation:
    """The setting to use, and what to expect of it on new rows."""

    recipe: Recipe
    k_range: tuple[int, int]  # no k in here is measurably worse
    promise: Promise
    shuffled: Promise  # the same as `promise`, unless later rows did worse
    later: Promise | None  # if the table has a time
    duplicates: str
    plain_accuracy: float | None  # with copies on both sides, if they were kept together
    placed: Placed  # all of the rows
    apart: Apart
    seed: int
    leaks: tuple[Any, ...] = ()  # columns that all but give the target away
    without_leaks: "Recommendation | None" = None
    exact_terms: tuple[Any, ...] = ()  # columns in which the target is exactly linear

    @property
    def k(self) -> int:
        return self.recipe.k

    @property
    def scaler(self) -> str:
        return self.recipe.scaler

    @property
    def algorithm(self) -> str:
        return self.recipe.algorithm

    @property
    def distance(self) -> str:
        return self.recipe.distance

    @property
    def held_out(self) -> Experiment:
        """The predictions behind `accuracy`."""
        return self.promise.held_out

    @property
    def problem(self) -> Problem:
        return self.promise.problem

    @property
    def measure(self) -> str:
        return self.problem.measure.name

    @property
    def expected(self) -> Estimate:
        return self.promise.expected

    @property
    def accuracy(self) -> float:
        """In the units of `measure`: for a numeric target, an error."""
        return self.expected.mean

    @property
    def interval(self) -> tuple[float, float]:
        return self.expected.interval

    @property
    def baseline(self) -> float:
        return float(self.promise.scores(self.promise.guessing).mean())

    @property
    def gain(self) -> Estimate:
        """Over the baseline, split by split. Positive is better."""
        return self.promise.lead(self.held_out, self.promise.guessing)

    @property
    def beats_baseline(self) -> bool:
        return self.gain.low > 0

    @property
    def steps(self) -> pd.Series:
        """The score, had the choice been limited to each step and those before it."""
        scores = {
            step: self.promise.scores(found).mean() for step, found in self.promise.by_step.items()
        }
        return pd.Series(scores, name=self.problem.measure.title)

    @cached_property
    def importance(self) -> pd.Series:
        """Each column's share of the distance between two rows."""
        return pd.Series(self.placed.importance(), self.problem.features.names, name="importance")

    @cached_property
    def rivals(self) -> pd.DataFrame:
        """A linear model and a random forest, on the same splits."""
        from knn_study.study.rivals import score_rivals

        with one_blas_thread():
            return score_rivals(self.promise, self.seed)

    @cached_property
    def kept(self) -> KeptModel:
        problem = self.problem
        promise = Promised(self.measure, *self.expected)
        job = problem.features, problem.row_names, self.recipe, self.placed, self.apart
        return KeptModel.calibrated(*job, self.seed, promise)

    @cached_property
    def model(self) -> Any:
        """The fitted scikit-learn estimator behind `predict`."""
        from knn_study.model.table_estimators import as_estimator

        return as_estimator(self.kept, self.problem.given_columns, self.seed)

    @cached_property
    def suspects(self) -> pd.DataFrame:
        """The rows whose labels their neighbours most contradict, worst first."""
        return self.kept.suspects(self.apart)

    def predict(self, rows: Any) -> pd.Series:
        """Predict new rows from the whole table. A DataFrame's columns are matched by name."""
        return self.kept.predict(rows)

    def predict_details(self, rows: Any) -> pd.DataFrame:
        """Each prediction, how sure it is, whether its row is unusual, and its neighbours."""
        return self.kept.details(rows)

    def save(self, path: str | Path) -> None:
        """Write the model for `load_model`. The file holds every training row."""
        from knn_study.model.saving import save

        save(self.kept, path)

    def show(self, score: float) -> str:
        return format(score, MEASURES[self.measure].spec(self.accuracy or self.baseline))

    def with_leaks(self, menu: Menu, repeats: int | None, duplicates: str, bar: tqdm) -> Self:
        problem, names = self.problem, self.problem.features.names
        timed = None if problem.time is None else problem.time.name
        places = [place for place in find_leaks(problem) if names[place] != timed]
        terms = tuple(names[place] for place in exact_terms(problem))
        found = replace(self, exact_terms=terms)
        if not 0 < len(places) < len(names):
            return found
        without = _recommend(problem.without(places), menu, repeats, duplicates, self.seed, bar)
        return replace(found, leaks=tuple(names[place] for place in places), without_leaks=without)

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
    time: Any = "auto",
    duplicates: str = "auto",
    columns: dict[Any, str] | None = None,
    ks: Any = KS,
    scalers: Any = tuple(SCALERS),
    algorithms: Any = ALGORITHMS,
    distances: Any = DISTANCES,
    attribute_weights: bool = True,
    repeats: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Recommendation:
    """Find the most accurate kNN for a table, and estimate its score by nested validation.

    The choice is made by leave-one-out, whose score flatters the winner and so is not reported.
    Instead each of ten 70/30 splits makes its own choice from its training rows alone, and is
    then scored on its test rows. Large tables use fewer splits, and say so.

    Parameters
    ----------
    X, y, measure, groups, columns, seed, progress
        As in `accuracy_tensor`.
    time : "auto", a column, or False
        With a time, later rows are tested too. If they do worse, they decide.
    duplicates : "auto", "split" or "together"
        "auto" keeps copies of a row together, unless the columns are so coarse that new rows
        will have copies too.
    ks, scalers, algorithms, distances, attribute_weights
        What may be chosen, by name. The first distance counts as the plainest.
    repeats
        The number of splits.
    """
    problem = Problem.of(X, y, measure, groups, columns, time)
    menu = Menu.of(ks, scalers, algorithms, distances, attribute_weights)
    seed = as_count(seed, "seed", 0)
    _check_enough(problem)
    shown = is_long(problem.rows, problem.features.width) if progress is None else progress
    with tqdm(total=0, unit="split", leave=False, disable=not shown) as bar, one_blas_thread():
        best = _recommend(problem, menu, repeats, duplicates, seed, bar)
        return best.with_leaks(menu, repeats, duplicates, bar)


def _recommend(
    plain: Problem, menu: Menu, repeats: int | None, duplicates: str, seed: int, bar: tqdm
) -> Recommendation:
    if duplicates == "auto":
        duplicates = "together" if plain.copies.matter else "split"
    problem = plain.with_duplicates(duplicates)
    budget = plan(plain.rows, plain.features.width)
    count = budget.outer_splits if repeats is None else as_count(repeats, "repeats", 2)
    if budget.max_test_rows or budget.outer_splits < MOST_OUTER_SPLITS:
        sample = f"each scored on at most {budget.max_test_rows or plain.rows:,} test rows"
        problem = problem.noting(f"This is a large table, so there are {count} splits, {sample}.")

    def shuffled_promise(problem: Problem, count: int) -> Promise:
        splits = outer_splits(problem, count, seed, budget.max_test_rows)
        return validate(problem, splits, problem.apart, menu, seed, bar)

    promise = shuffled = shuffled_promise(problem, count)
    apart, later = problem.apart, None
    timed = apart._replace(times=problem.time_order)
    blocks = [] if problem.time is None else timed.forward(seed)
    blocks = [
        split.sampled(budget.max_test_rows, seed)
        for split in blocks
        if len(split.train) >= FEWEST_ROWS
    ]
    if len(blocks) > 1:
        later = validate(problem, blocks, timed, menu, seed, bar)
        if later.is_worse_than(shuffled):
            promise, apart = later, timed
    plain_accuracy = None
    if problem.groups is not plain.groups and not promise.in_time:
        plain_accuracy = shuffled_promise(plain, min(count, SIDE_SPLITS)).expected.mean

    choice = Choice(problem.training, apart, problem.measure, menu, seed)
    recipe = choice.make()
    return Recommendation(
        recipe=recipe,
        k_range=choice.k_range(recipe),
        promise=promise,
        shuffled=shuffled,
        later=later,
        duplicates=duplicates,
        plain_accuracy=plain_accuracy,
        placed=choice.placed(recipe),
        apart=apart,
        seed=seed,
    )


def _check_enough(problem: Problem) -> None:
    if problem.rows < FEWEST_ROWS:
        raise ValueError(
            f"too few rows: there are {problem.rows}, and a recommendation needs {FEWEST_ROWS}"
        )
    if np.ptp(problem.targets.values) == 0:
        only = problem.targets.decode(problem.targets.values[:1]).item()
        raise ValueError(f"there is only one class or value to predict ({only!r})")


def outer_splits(problem: Problem, count: int, seed: int, max_test_rows: int | None) -> list[Split]:
    splitter = problem.splitter(seed, max_test_rows)
    splits = [splitter.split(PROPORTION, repeat) for repeat in range(count)]
    groups = problem.apart.groups
    if any(len(test) == 0 or np.ptp(groups[train]) == 0 for train, test in splits):
        unit = "rows" if problem.groups is None else "groups or distinct rows"
        raise ValueError(
            f"too few {unit} in each class to choose a setting and test it apart; "
            "at least one class needs 4 or more"
        )
    return splits
