"""Choose a recipe, and say honestly how well the choice will do."""

from collections.abc import Callable
from contextlib import suppress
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
from knn_study.study.subjects import likely_subjects
from knn_study.tables.identifiers import MOST_LEVELS

KS = (1, 3, 5, 7, 11, 15, 21, 31, 45, 65, 101, 151, 201)
ALGORITHMS = ("classical", "weighted", "local_linear")
DISTANCES = ("euclidean", "manhattan")
PROPORTION = 0.7
FOR_KNOWN_SUBJECTS = 0.9  # a subject has few rows, so losing 30% of them would understate the score
FEWEST_ROWS = 10
SIDE_SPLITS = 5  # for a figure that is only for comparison
TESTED_BLOCKS = 8  # the last tenths of a table; any earlier one has too little to learn from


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
        With a time, later rows decide the setting and give the estimate.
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

    def advise(data: Dataset, proportion: float = PROPORTION) -> Advice:
        best = _advise(data, grid, proportion, repeats, duplicates, seed, bar)
        best.model.columns = columns_of(X, data, columns or {})
        best.model.describe(best.model.columns)
        return best

    def with_subjects(data: Dataset) -> Advice:
        best = advise(data)
        return best if groups is not None else _for_new_subjects(best, data, advise, seed)

    with tqdm(total=0, unit="split", leave=False, disable=hidden) as bar, one_blas_thread():
        best, names = with_subjects(data), data.names
        best = replace(best, exact_terms=tuple(names[place] for place in exact_terms(best.data)))
        leaks = find_leaks(replace(data, groups=_unrelated(best)))
        if not 0 < len(leaks) < len(names):
            return best
        without = with_subjects(data.without(leaks))
        return replace(best, leaks=tuple(names[place] for place in leaks), without_leaks=without)


def _for_new_subjects(
    best: Advice, data: Dataset, advise: Callable[..., Advice], seed: int
) -> Advice:
    """Add the advice for new subjects, if the table has subjects and new ones do worse."""
    subjects = likely_subjects(data, seed)
    if subjects is None:
        return best
    own = [place for place, name in enumerate(data.names) if name == subjects.name]
    unnamed = data.without(own) if len(own) < len(data.names) else data
    try:
        other = advise(unnamed.grouped_by(subjects.groups))
    except ValueError:  # too few subjects of each class to hold any out
        return best
    if not other.evidence.is_worse_than(best.evidence if other.later else best.shuffled):
        return best
    if not best.later:
        with suppress(ValueError):  # so small a test may hold no row
            best = advise(data, FOR_KNOWN_SUBJECTS)
    best.model.new_subjects_ = subjects.name, other.model
    return replace(best, subject=subjects.name, for_new_groups=other)


def _unrelated(best: Advice) -> Any:
    """Whatever describes a subject gives its own target away, and is no leak for that.

    A column of a few codes that each settle the target could be either, so it is called both.
    """
    apart = best.for_new_groups
    has_many = apart is not None and apart.data.groups.max() >= MOST_LEVELS
    return (apart if apart and has_many else best).data.groups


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
    given: Dataset,
    grid: Grid,
    proportion: float,
    repeats: int | None,
    duplicates: str,
    seed: int,
    bar: tqdm,
) -> Advice:
    if duplicates == "auto":
        duplicates = "together" if given.copies.matter else "split"
    data = given.with_duplicates(duplicates)
    budget, notes = plan(len(data), data.width), data.notes
    count = budget.outer_splits if repeats is None else as_count(repeats, "repeats", 2)

    def on_shuffled_rows(data: Dataset, count: int) -> Evidence:
        data = replace(data, time=None)
        return validate(
            data, outer_splits(data, count, seed, budget.max_test_rows, proportion), grid, seed, bar
        )

    blocks = [
        split.sampled(budget.max_test_rows, seed)
        for split in forward_splits(data, seed, TESTED_BLOCKS)
        if len(split.train) >= FEWEST_ROWS
    ]
    if len(blocks) > 1:
        evidence = validate(data, blocks, grid, seed, bar)
        shuffled = on_shuffled_rows(data, min(count, SIDE_SPLITS))
    else:
        evidence = shuffled = on_shuffled_rows(data, count)
        if data.time:
            notes.append(f"The time {data.time.name!r} has too few periods to test later rows by.")
    if budget.max_test_rows or budget.outer_splits < MOST_OUTER_SPLITS:
        sample = f"each scored on at most {budget.max_test_rows or len(data):,} test rows"
        splits = len(evidence.held_out.splits)
        notes.append(f"This is a large table, so there are {splits} splits, {sample}.")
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
        duplicates=duplicates,
        plain_accuracy=plain_accuracy,
        notes=notes,
    )


def outer_splits(
    data: Dataset, count: int, seed: int, max_test_rows: int | None, proportion: float = PROPORTION
) -> list[Split]:
    splits = list(repeated_splits(data, [proportion], count, seed, max_test_rows))
    if any(len(test) == 0 or np.ptp(data.groups[train]) == 0 for train, test in splits):
        unit = "rows" if data.groups.max() + 1 == len(data) else "groups or distinct rows"
        raise ValueError(
            f"too few {unit} in each class to choose a setting and test it apart; "
            "at least one class needs 4 or more"
        )
    return splits
