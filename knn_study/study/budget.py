"""How much of the study a table can afford. The choice depends on its shape, never on a clock."""

from typing import NamedTuple

from knn_study.model.scaling import SCALERS
from knn_study.study.tensor import PROPORTIONS

SECONDS = 40  # on two cores, for the recommendation and again for the tensor
FULLY_TESTED_ROWS = 5000  # a larger table's splits are scored on a sample of their test rows
SAMPLED_TEST_ROWS = 1500
MOST_OUTER_SPLITS = 20

# One scaler on one split, as measured on two cores.
SECONDS_A_CELL = 3e-8  # to scale the table and pack it
SECONDS_A_PRODUCT = 8e-12  # to compare one column of one pair; a pair costs 9 columns more
SECONDS_A_VOTE = 6e-6  # among 200 neighbours


class Budget(NamedTuple):
    proportions: tuple[float, ...]
    repeats: int  # of the tensor
    outer_splits: int  # of the recommendation
    inner_splits: int
    max_test_rows: int | None


def plan(rows: int, width: int) -> Budget:
    tested = SAMPLED_TEST_ROWS if rows > FULLY_TESTED_ROWS else None
    queries = min(rows, tested or rows)
    query_seconds = rows * (width + 9) * SECONDS_A_PRODUCT + SECONDS_A_VOTE
    scaler_seconds = rows * width * SECONDS_A_CELL + queries * query_seconds
    splits = int(SECONDS / (len(SCALERS) * scaler_seconds))
    # Fewer proportions and inner splits come before fewer than 5 repeats or 10 outer splits.
    proportions = PROPORTIONS if splits >= 5 * len(PROPORTIONS) else (0.1, 0.4, 0.7)
    inner = 3 if splits >= 10 * (3 + 1) else 1
    return Budget(
        proportions,
        repeats=min(max(splits // len(proportions), 2), 10),
        outer_splits=min(max(splits // (inner + 1), 5), MOST_OUTER_SPLITS),
        inner_splits=inner,
        max_test_rows=tested,
    )
