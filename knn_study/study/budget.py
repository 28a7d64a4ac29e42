"""How much of the study a table can afford. The choice depends on its shape, never on a clock."""

from typing import NamedTuple

from knn_study.model.scaling import SCALERS
from knn_study.study.tensor import PROPORTIONS

SECONDS = 40  # on two cores, for the recommendation and again for the tensor
FULLY_TESTED_ROWS = 5000  # a larger table's splits are scored on a sample of their test rows
SAMPLED_TEST_ROWS = 1500
MOST_OUTER_SPLITS = 10
CHOICE_COST = 3  # a choice takes about as long as this many of the tensor's splits
LONG_SECONDS = 0.1  # for one of the tensor's splits, from which a progress bar is shown

# One scaler on one split, as measured on two cores.
SECONDS_A_CELL = 3e-8  # to scale the table and pack it
SECONDS_A_PRODUCT = 8e-12  # to compare one column of one pair; a pair costs 9 columns more
SECONDS_A_VOTE = 6e-6  # among 200 neighbours


class Budget(NamedTuple):
    proportions: tuple[float, ...]
    repeats: int  # of the tensor
    outer_splits: int  # of the recommendation
    max_test_rows: int | None


def _split_seconds(rows: int, width: int) -> float:
    queries = rows if rows <= FULLY_TESTED_ROWS else SAMPLED_TEST_ROWS
    query_seconds = rows * (width + 9) * SECONDS_A_PRODUCT + SECONDS_A_VOTE
    return len(SCALERS) * (rows * width * SECONDS_A_CELL + queries * query_seconds)


def is_long(rows: int, width: int) -> bool:
    return _split_seconds(rows, width) > LONG_SECONDS


def plan(rows: int, width: int) -> Budget:
    splits = int(SECONDS / _split_seconds(rows, width))
    # Fewer proportions come before fewer than 5 repeats.
    proportions = PROPORTIONS if splits >= 5 * len(PROPORTIONS) else (0.1, 0.4, 0.7)
    return Budget(
        proportions,
        repeats=min(max(splits // len(proportions), 2), 10),
        outer_splits=min(max(splits // CHOICE_COST, 5), MOST_OUTER_SPLITS),
        max_test_rows=SAMPLED_TEST_ROWS if rows > FULLY_TESTED_ROWS else None,
    )
