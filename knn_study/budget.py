"""How much of the study a table can afford. The choice depends on its shape, never on a clock."""

from typing import NamedTuple

from knn_study.tensor import PROPORTIONS

SECONDS = 40  # on two cores, for the recommendation and again for the tensor


class Budget(NamedTuple):
    proportions: tuple[float, ...]
    repeats: int  # of the tensor
    outer_splits: int  # of the recommendation
    inner_splits: int
    max_test_rows: int | None


def plan(rows: int, width: int) -> Budget:
    tested = 1500 if rows > 5000 else None
    # Three scalers, each with a pass over the table, a search, and a vote among 200 neighbours.
    queries = min(rows, tested or rows)
    split_seconds = 3 * (rows * width * 3e-8 + queries * (rows * (width + 9) * 8e-12 + 6e-6))
    splits = int(SECONDS / split_seconds)
    proportions = PROPORTIONS if splits >= 45 else (0.1, 0.4, 0.7)
    inner = 3 if splits >= 40 else 1
    return Budget(
        proportions,
        repeats=min(max(splits // len(proportions), 2), 10),
        outer_splits=min(max(splits // (inner + 1), 5), 20),
        inner_splits=inner,
        max_test_rows=tested,
    )
