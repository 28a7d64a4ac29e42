"""A table that is ready to be searched under any distance: by a fast route, or else plainly."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy import ndarray

from knn_inputs import check_distances, check_values, is_checked_by_index
from knn_search.batches import CACHE_CELLS, MEMORY_CELLS, cores, map_all, slices
from knn_search.metrics import METRICS, Metric
from knn_search.one_hot import OneHot
from knn_search.originals import beside, body_of, original_name
from knn_search.routes import Routes, in_one_pass
from knn_search.selection import keep_smallest

Found = tuple[ndarray, ndarray]  # squared distances and rows

TINY_PAIRS = 500  # up to this many, the plain search is done before any route has started
SORTED_CELLS = 1500  # up to this many, sorting them all is quickest


class Index:
    """Gives the answers of the helper's `nearest` for one table and one distance.

    `train` is from `as_searchable` or `one_hot`, or is a stack of tables that each have their own
    queries.
    """

    def __init__(self, train: Any, nearest: Callable[..., Found], distance: Any) -> None:
        self.nearest = nearest
        self.distance = distance
        metric = self.metric  # also refuses an unknown distance
        takes_codes = isinstance(train, OneHot) and metric and metric.to_points is None
        self.train: Any = train if takes_codes else np.asarray(train)
        self._unread = is_checked_by_index(train)

    @property
    def formula(self) -> Callable[[ndarray, ndarray], ndarray] | None:
        """What measures the distances, or None unless `nearest` just keeps the smallest of them."""
        if original_name(self.nearest) != "nearest":
            return None
        return beside(self.nearest, "distance_formula")(self.distance)

    @property
    def metric(self) -> Metric | None:
        """What the routes know of the distance, or None if only the plain search will do."""
        return METRICS.get(original_name(self.formula) or "")

    @cached_property
    def _stack(self) -> ndarray:
        return np.asarray(self.train).reshape(-1, *self.train.shape[-2:])

    def _read(self) -> ndarray:
        """The stack, for building anything from it."""
        if self._unread:
            check_values(self.train, "train")
            self._unread = False
        return self._stack

    @cached_property
    def routes(self) -> Routes:
        metric = self.metric
        assert metric is not None
        return Routes(_points(self._read(), metric), metric.absolute)

    def over(self, train: Any) -> "Index":
        """The like for another table."""
        return Index(train, self.nearest, self.distance)

    def prepare(self, k: int) -> None:
        """Build now what many later queries will need."""
        if self.metric is not None:
            self.routes.prepare(k)

    def search(self, queries: Any, k: int) -> Found:
        """Each query's (squared distances, rows), as `nearest` gives them."""
        metric = self.metric
        if metric is not None and isinstance(self.train, OneHot) and isinstance(queries, OneHot):
            return self._search_codes(queries, k, metric)
        tables, count, columns = self._stack.shape
        stacked = np.asarray(queries).reshape(tables, -1, columns)
        found = None
        if metric is not None and metric.to_points is None and self._unread:
            found = in_one_pass(self.train, stacked[0], k, metric.absolute)
        if metric is not None and found is None and tables * count * stacked.shape[1] > TINY_PAIRS:
            found = self.routes.search(_points(stacked, metric), k)
        if metric is None or found is None:
            squared, rows = self._search_plainly(stacked, k)
        else:
            squared, rows = metric.to_squared(found[0]), found[1]
        check_distances(self._stack, stacked, squared, rows)
        return squared.reshape(*queries.shape[:-1], -1), rows.reshape(*queries.shape[:-1], -1)

    def to_every_row(self, queries: Any) -> ndarray:
        """The squared distances to all training rows, in the table's order. It needs `formula`."""
        metric, queries = self.metric, np.asarray(queries)
        compiled = metric is not None and self.routes.compiles_every_total(len(queries))

        def measure(part: slice) -> ndarray:
            if metric is not None and compiled:
                points = _points(queries[None, part], metric)[0]
                return metric.to_squared(self.routes.every_total(points))
            return self._measure(0, queries[part])

        squared = np.concatenate(self._in_chunks(measure, len(queries)))
        check_distances(self._stack[0], queries, squared)
        return squared

    def match_keys(self, queries: Any) -> ndarray:
        """Equal for queries that are sure to have the same exact matches."""
        return as_keys(_points(np.asarray(queries)[None], self.metric)[0])

    def exact_matches(self, queries: Any) -> Iterator[tuple[ndarray, ndarray]]:
        """Yield pairs of a query's place and a training row at distance zero, sorted, in chunks.

        The queries must differ in their `match_keys`.
        """
        metric = self.metric
        if metric is None:
            for part in slices(len(queries), MEMORY_CELLS / len(self.train)):
                if self.formula is None:
                    squared, ranked = self.search(queries[part], len(self.train))
                    places, rows = np.nonzero(squared == 0)[0], ranked[squared == 0]
                else:
                    places, rows = np.nonzero(self.to_every_row(queries[part]) == 0)
                yield places + part.start, rows
            return
        # An exact match is the very same point, so let each row look for the query that it equals.
        if isinstance(self.train, OneHot) and isinstance(queries, OneHot):
            points, asked = self.train.compact, queries.compact
        else:
            points, asked = self.routes.stack[0], _points(np.asarray(queries)[None], metric)[0]
        likely = np.flatnonzero(np.isin(points[:, 0], asked[:, 0]))
        found = Routes(asked[None], absolute=False).search(points[None, likely], 1)
        assert found is not None
        exact = found[0].ravel() == 0
        places = found[1].ravel()[exact]
        order = np.argsort(places, kind="stable")
        yield places[order], likely[exact][order]

    @cached_property
    def _by_column(self) -> ndarray:
        """The stack, stored so that a column-by-column pass reads it fastest."""
        return self._read().swapaxes(1, 2).copy().swapaxes(1, 2)

    def _measure(self, table: int, queries: ndarray) -> ndarray:
        formula = self.formula
        assert formula is not None
        with np.errstate(over="ignore"):  # check_distances names the cause
            squared = np.asarray(formula(self._by_column[table], queries), float)
        expected = len(queries), self._stack.shape[1]
        if squared.shape != expected:
            raise ValueError(
                f"distance(train, queries) must return queries x training rows, {expected}, "
                f"not {squared.shape}"
            )
        if not squared.min() >= 0:
            raise ValueError(f"the distance returned {squared.min()}, which is no squared distance")
        return squared

    def _select(self, squared: ndarray, k: int) -> Found:
        if squared.size > SORTED_CELLS and 4 * k < squared.shape[1]:
            return keep_smallest(squared, k)
        squared, rows = beside(self.nearest, "plain_search")(squared, k)
        return squared, rows.copy()  # a view would keep every row alive

    def _search_plainly(self, stacked: ndarray, k: int) -> Found:
        is_edited = self.formula is None

        def search(table: int, part: slice) -> Found:
            if not is_edited:
                return self._select(self._measure(table, stacked[table, part]), k)
            # Copies, since the edit may change what it is given.
            train, queries = self._by_column[table].copy("K"), stacked[table, part].copy()
            with np.errstate(over="ignore"):
                squared, rows = body_of(self.nearest)(train, queries, k, self.distance)
            return np.array(squared, float), np.array(rows)

        chunks = [
            chunk
            for table in range(len(stacked))
            for chunk in self._in_chunks(partial(search, table), stacked.shape[1])
        ]
        squared, rows = _joined(chunks)
        return squared.reshape(*stacked.shape[:2], -1), rows.reshape(*stacked.shape[:2], -1)

    def _search_codes(self, queries: OneHot, k: int, metric: Metric) -> Found:
        def search(part: slice) -> Found:
            totals = self.train.totals_from(queries[part], metric.absolute)
            return self._select(metric.to_squared(totals), k)

        squared, rows = _joined(self._in_chunks(search, len(queries)))
        check_distances(self.train.compact, queries.compact, squared, rows)
        return squared, rows

    def _in_chunks(self, work: Callable[[slice], Any], queries: int) -> list[Any]:
        parts = slices(queries, CACHE_CELLS / self.train.shape[-2])
        return [work(parts[0])] if len(parts) == 1 else map_all(work, parts, cores())


def _joined(chunks: list[Found]) -> Found:
    squared, rows = zip(*chunks)
    return np.concatenate(squared), np.concatenate(rows)


def _points(stack: ndarray, metric: Metric | None) -> ndarray:
    if metric is None or metric.to_points is None:
        return stack
    return metric.to_points(stack.reshape(-1, stack.shape[2])).reshape(*stack.shape[:2], -1)


def as_keys(table: ndarray) -> ndarray:
    """One sortable value a row, equal for equal rows."""
    # Bytes are compared, so -0.0 and every NaN get one spelling first.
    cells = np.ascontiguousarray(np.where(np.isnan(table), np.nan, table + 0.0))
    return cells.view(f"V{cells[0].nbytes}")[:, 0]
