"""For a few queries on a large table: read each row once, and build nothing.

Totals are estimated with fused multiply-adds, and the rows that come close are then measured.
All terms are positive, so an estimate and the plain formula each err by at most d 2^-53 of the
total, with d columns. Underflow adds less than 1e-300.
"""

import numpy as np
from numpy import ndarray

from knn_inputs import check_values
from knn_search.batches import run_all, slices
from knn_search.compiled import kernel, measure, offer
from knn_search.vectors import ABREAST, TEAM, estimate_absolutes, estimate_squares, lowest_bit

PIECE = 2**22  # cells of the table in one call
HARMLESS = 1e100  # if all totals add up to less, no cell can be NaN, infinite or too large


def search_once(
    train: ndarray, queries: ndarray, k: int, threads: int, absolute: bool
) -> tuple[ndarray, ndarray]:
    """Return (totals, rows). The table's values are checked on the way."""
    parts = slices(len(train), min(PIECE / train.shape[1], len(train) / threads + 1))
    totals = np.full((len(parts), len(queries), k), np.inf)
    rows = np.zeros(totals.shape, np.intp)
    seen = np.zeros((len(parts), TEAM))

    def search(place: int) -> None:
        seen[place] = _search(train[parts[place]], queries, totals[place], rows[place], absolute)
        rows[place] += parts[place].start

    run_all(search, range(len(parts)), threads)
    if not seen.max() < HARMLESS:
        check_values(train, "train")
    every_total, every_row = np.concatenate(totals, axis=1), np.concatenate(rows, axis=1)
    best = np.argsort(every_total, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(every_total, best, 1), np.take_along_axis(every_row, best, 1)


@kernel()
def _search(
    train: ndarray, queries: ndarray, totals: ndarray, rows: ndarray, absolute: bool
) -> ndarray:
    """The lists start full of infinite totals. Returns sums that cover every estimate."""
    (count, k), width = totals.shape, train.shape[1]
    teams = np.full(((count + TEAM - 1) // TEAM, width + 1, TEAM), -1.0)  # no total is under -1
    for query in range(count):
        for column in range(width):
            teams[query // TEAM, column, query % TEAM] = queries[query, column]
        teams[query // TEAM, width, query % TEAM] = np.inf
    margin = 1 + (width + 2) * 2.0**-51
    seen, itself, exact = np.zeros(TEAM), np.zeros(1, np.int64), np.empty(4)
    for first in range(0, len(train), ABREAST):
        for team in range(len(teams)):
            job = (train, first, len(train) - 1, width, teams, team, seen)
            mask = estimate_absolutes(job) if absolute else estimate_squares(job)
            while mask:
                place, member = divmod(lowest_bit((mask,)), TEAM)
                mask &= mask - 1
                row, query = first + place, team * TEAM + member
                if row < len(train):
                    measure(train, row, queries, query, itself, 1, exact, absolute)
                    offer(totals, rows, query, k, exact[0], row)
                    worst = totals[query, k - 1]
                    # Later rows lose ties, so nothing can displace k exact matches.
                    teams[team, width, member] = worst * margin + 1e-300 if worst else -1
    return seen
