"""Gather the exact matches of queries that have more of them than k."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.batches import CACHE_CELLS, slices
from knn_search.neighbours import Neighbours


class Matches(NamedTuple):
    """Of some queries that have equally many."""

    rows: ndarray  # one line for each different query
    asked: ndarray  # for each line, a query that has it
    places: ndarray  # every query that has one of the lines
    lines: ndarray  # and which


def matches_beyond(near: Neighbours, k: int) -> Iterator[Matches]:
    """For every query that may have more than k. A stack's tables count as one long table."""
    squared, rows = near.flat()
    crowded = np.flatnonzero(squared[:, :k][:, -1] == 0)
    sizes = np.count_nonzero(squared[crowded] == 0, axis=1)
    all_found = sizes < squared.shape[1]
    for size in np.unique(sizes[all_found & (sizes > k)]):
        places = crowded[sizes == size]
        yield Matches(rows[places, :size], places, places, np.arange(len(places)))
    tables, places = np.divmod(crowded[~all_found], near.queries.shape[-2])
    for table in np.unique(tables):
        one = near if near.queries.ndim == 2 else near.table(table)
        first_row, first_query = table * len(one.index.train), table * len(one.queries)
        for found in _looked_up(one, places[tables == table]):
            yield Matches(
                found.rows + first_row,
                found.asked + first_query,
                found.places + first_query,
                found.lines,
            )


def _looked_up(near: Neighbours, crowded: ndarray) -> Iterator[Matches]:
    keys = near.index.match_keys(near.queries[crowded])
    _, first, point_of = np.unique(keys, return_index=True, return_inverse=True)
    for owners, rows in near.index.exact_matches(near.queries[crowded[first]]):
        points, starts, sizes = np.unique(owners, return_index=True, return_counts=True)
        if near.left_out is not None:
            for point, start, size in zip(points, starts, sizes):
                yield from _heard(near, crowded[point_of == point], rows[start : start + size])
            continue
        for size in np.unique(sizes):
            alike = points[sizes == size]
            matches = rows[starts[sizes == size, None] + np.arange(size)]
            sharing = np.isin(point_of, alike)
            lines = np.searchsorted(alike, point_of[sharing])
            yield Matches(matches, crowded[first[alike]], crowded[sharing], lines)


def _heard(near: Neighbours, places: ndarray, rows: ndarray) -> Iterator[Matches]:
    """Queries at one point, each without the rows that are left out for it."""
    assert near.left_out is not None
    for part in slices(len(places), CACHE_CELLS / len(rows)):
        heard = near.left_out.part(places[part]).hears(rows)
        sizes = np.count_nonzero(heard, axis=1)
        for size in np.unique(sizes):
            alike = places[part][sizes == size]
            matches = np.broadcast_to(rows, (len(alike), len(rows)))[heard[sizes == size]]
            yield Matches(matches.reshape(-1, size), alike, alike, np.arange(len(alike)))
