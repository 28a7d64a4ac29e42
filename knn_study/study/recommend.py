"""Choose a recipe, and say honestly how well the choice will do."""

from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from knn_inputs import as_count, as_pandas
from knn_search.batches import one_blas_thread
from knn_study.model.dataset import Dataset
from knn_study.model.new_values import columns_of
from knn_study.model.scaling import SCALERS
from knn_study.model.splits import Split, forward_splits, repeated_splits
from knn_study.study.advice import Advice
from knn_study.study.budget import MOST_OUTER_SPLITS, is_long, plan
from knn_study.study.choice import Choice
from knn_study.study.evidence import Evidence, validate
from knn_study.study.grid import Grid
from knn_study.study.leaks import exact_terms, find_leaks

KS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101, 151, 201)
ALGORITHMS = ("classical", "weighted", "local_linear")
DISTANCES = ("euclidean", "manhattan")
PROPORTION = 0.7
FEWEST_ROWS = 10
SIDE_SPLITS = 5  # for the figure with copies on both sides, which is only for comparison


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
) -> Advice:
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
    X = as_pandas(X)
    data = Dataset.of(X, y, measure, groups, columns, time)
    grid = Grid.of(ks, scalers, algorithms, distances, attribute_weights)
    seed = as_count(seed, "seed", 0)
    _check(data, grid)
    hidden = not (is_long(len(data), data.width) if progress is None else progress)

    def advise(data: Dataset) -> Advice:
        best = _advise(data, grid, repeats, duplicates, seed, bar)
        best.model.columns = columns_of(X, data, columns or {})
        best.model.describe(best.model.columns)
        return best

    with tqdm(total=0, unit="split", leave=False, disable=hidden) as bar, one_blas_thread():
        best, names = advise(data), data.names
        tested, time_name = best.shuffled.held_out.data, data.time and data.time.name
        best = replace(best, exact_terms=tuple(names[place] for place in exact_terms(tested)))
        leaks = [place for place in find_leaks(tested) if names[place] != time_name]
        if not 0 < len(leaks) < len(names):
            return best
        without = advise(data.without(leaks))
        return replace(best, leaks=tuple(names[place] for place in leaks), without_leaks=without)


def _check(data: Dataset, grid: Grid) -> None:
    if functions := [*grid.callers_functions, *filter(callable, grid.distances)]:
        raise ValueError(
            f"recommend chooses among names, which a model can be saved with, not {functions[0]!r}"
        )
    if len(data) < FEWEST_ROWS:
        raise ValueError(
            f"too few rows: there are {len(data)}, and a recommendation needs {FEWEST_ROWS}"
        )
    if np.ptp(data.targets) == 0:
        only = data.labels(data.targets[:1]).item()
        raise ValueError(f"there is only one class or value to predict ({only!r})")


def _advise(
    given: Dataset, grid: Grid, repeats: int | None, duplicates: str, seed: int, bar: tqdm
) -> Advice:
    if duplicates == "auto":
        duplicates = "together" if given.copies.matter else "split"
    data = given.with_duplicates(duplicates)
    budget, notes = plan(len(data), data.width), data.notes
    count = budget.outer_splits if repeats is None else as_count(repeats, "repeats", 2)
    if budget.max_test_rows or budget.outer_splits < MOST_OUTER_SPLITS:
        sample = f"each scored on at most {budget.max_test_rows or len(data):,} test rows"
        notes.append(f"This is a large table, so there are {count} splits, {sample}.")

    def on_shuffled_rows(data: Dataset, count: int) -> Evidence:
        data = replace(data, time=None)
        return validate(
            data, outer_splits(data, count, seed, budget.max_test_rows), grid, seed, bar
        )

    evidence = shuffled = on_shuffled_rows(data, count)
    blocks = [
        split.sampled(budget.max_test_rows, seed)
        for split in forward_splits(data, seed)
        if len(split.train) >= FEWEST_ROWS
    ]
    later = validate(data, blocks, grid, seed, bar) if len(blocks) > 1 else None
    if later and later.is_worse_than(shuffled):
        evidence = later
    plain_accuracy = None
    if data is not given and evidence is shuffled:
        plain_accuracy = on_shuffled_rows(given, min(count, SIDE_SPLITS)).expected.mean

    choice = Choice(evidence.held_out.data, grid, seed)
    model = choice.model(choice.recipe).tested(evidence.held_out, evidence.expected)
    return Advice(
        model=model,
        k_range=choice.k_range(),
        evidence=evidence,
        shuffled=shuffled,
        later=later,
        duplicates=duplicates,
        plain_accuracy=plain_accuracy,
        notes=notes,
    )


def outer_splits(data: Dataset, count: int, seed: int, max_test_rows: int | None) -> list[Split]:
    splits = list(repeated_splits(data, [PROPORTION], count, seed, max_test_rows))
    if any(len(test) == 0 or np.ptp(data.groups[train]) == 0 for train, test in splits):
        unit = "rows" if data.groups.max() + 1 == len(data) else "groups or distinct rows"
        raise ValueError(
            f"too few {unit} in each class to choose a setting and test it apart; "
            "at least one class needs 4 or more"
        )
    return splits
