"""A table that is ready to be searched under any distance: by a fast route, or else plainly."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from numpy import ndarray

from knn_inputs import check_distances, check_values, is_checked_by_index
from knn_search.batches import CACHE_CELLS, MEMORY_CELLS, cores, run_all, slices
from knn_search.metrics import METRICS, Metric
from knn_search.originals import original_name, unwrapped
from knn_search.routes import Routes, in_one_pass
from knn_search.selection import keep_smallest

Formula = Callable[[ndarray, ndarray], ndarray]
Select = Callable[[ndarray, int], tuple[ndarray, ndarray]]

TINY_PAIRS = 500  # up to this many, the plain search is done before any route has started
SORTED_CELLS = 1500  # up to this many, sorting them all is quickest


class Index:
    """`train` is from `as_searchable`, or a stack of tables that each have their own queries."""

    def __init__(self, train: ndarray, formula: Formula, select: Select) -> None:
        self.train = train
        self.formula = unwrapped(formula)
        self.select = select
        self.threads = 0  # 0 means every core
        self._stack = train.reshape(-1, *train.shape[-2:])
        self._unread = is_checked_by_index(train)

    def _read(self) -> ndarray:
        """The stack, for building anything from it."""
        if self._unread:
            check_values(self.train, "train")
            self._unread = False
        return self._stack

    @property
    def metric(self) -> Metric | None:
        """What the routes know of the distance, or None if only the plain search will do."""
        if original_name(self.select) != "plain_search":
            return None
        return METRICS.get(original_name(self.formula) or "")

    @cached_property
    def routes(self) -> Routes:
        metric = self.metric
        assert metric is not None
        return Routes(self._points(self._read(), metric), metric.absolute)

    def _points(self, stack: ndarray, metric: Metric | None) -> ndarray:
        if metric is None or metric.points_from is None:
            return stack
        to_points = self.formula.__globals__[metric.points_from]
        return to_points(stack.reshape(-1, stack.shape[2])).reshape(*stack.shape[:2], -1)

    def table(self, place: int) -> "Index":
        """One table of a stack."""
        return self.over(self._stack[place])

    def over(self, train: ndarray) -> "Index":
        """The like for another table."""
        other = Index(train, self.formula, self.select)
        other.threads = self.threads
        return other

    def prepare(self, k: int) -> None:
        """Build now what many later queries will need."""
        if self.metric is not None:
            self.routes.prepare(k, self.threads)

    def search(self, queries: ndarray, k: int) -> tuple[ndarray, ndarray]:
        """The plain search's (squared distances, rows)."""
        tables, count, columns = self._stack.shape
        stacked = queries.reshape(tables, -1, columns)
        metric = self.metric
        found = None
        if metric is not None and metric.points_from is None and self._unread:
            found = in_one_pass(self.train, stacked[0], k, self.threads, metric.absolute)
        if metric is not None and found is None and tables * count * stacked.shape[1] > TINY_PAIRS:
            found = self.routes.search(self._points(stacked, metric), k, self.threads)
        if metric is None or found is None:
            squared, rows = self._search_plainly(stacked, k)
        else:
            squared, rows = metric.to_squared(found[0]), found[1]
        check_distances(self._stack, stacked, squared, rows)
        return squared.reshape(*queries.shape[:-1], k), rows.reshape(*queries.shape[:-1], k)

    def search_others(self, count: int, k: int) -> tuple[ndarray, ndarray]:
        """`search` for the first `count` training rows, each left out of its own neighbours."""
        squared, rows = self.search(self.train[:count], k + 1)
        keep = np.argsort(rows == np.arange(count)[:, None], axis=1, kind="stable")[:, :k]
        return np.take_along_axis(squared, keep, axis=1), np.take_along_axis(rows, keep, axis=1)

    def to_every_row(self, queries: ndarray) -> ndarray:
        """The squared distances to all training rows, in the table's order."""
        metric = self.metric
        squared = np.empty((len(queries), len(self.train)))
        compiled = metric is not None and self.routes.compiles_every_total(len(queries))

        def measure(part: slice) -> None:
            if metric is not None and compiled:
                points = self._points(queries[None, part], metric)[0]
                squared[part] = metric.to_squared(self.routes.every_total(points))
            else:
                squared[part] = self._measure(0, queries[part])

        self._in_chunks(measure, len(queries))
        check_distances(self.train, queries, squared)
        return squared

    def match_keys(self, queries: ndarray) -> ndarray:
        """Equal for queries that are sure to have the same exact matches."""
        return as_keys(self._points(queries[None], self.metric)[0])

    def exact_matches(self, queries: ndarray) -> Iterator[tuple[ndarray, ndarray]]:
        """Yield pairs of a query's place and a training row at distance zero, sorted, in chunks.

        The queries must differ in their `match_keys`.
        """
        if self.metric is None:
            for part in slices(len(queries), MEMORY_CELLS / len(self.train)):
                places, rows = np.nonzero(self.to_every_row(queries[part]) == 0)
                yield places + part.start, rows
            return
        # An exact match is the very same point, so let each row look for the query that it equals.
        points, asked = self.routes.stack[0], self._points(queries[None], self.metric)
        likely = np.flatnonzero(np.isin(points[:, 0], asked[0, :, 0]))
        found = Routes(asked, absolute=False).search(points[None, likely], 1, self.threads)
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
        with np.errstate(over="ignore"):  # check_distances names the cause
            squared = np.asarray(self.formula(self._by_column[table], queries), float)
        expected = len(queries), self._stack.shape[1]
        if squared.shape != expected:
            raise ValueError(
                f"distance(train, queries) must return queries x training rows, {expected}, "
                f"not {squared.shape}"
            )
        if not squared.min() >= 0:
            raise ValueError(f"the distance returned {squared.min()}, which is no squared distance")
        return squared

    def _select(self, squared: ndarray, k: int) -> tuple[ndarray, ndarray]:
        few_kept = squared.size > SORTED_CELLS and 4 * k < squared.shape[1]
        if few_kept and original_name(self.select) == "plain_search":
            return keep_smallest(squared, k)
        return self.select(squared, k)

    def _search_plainly(self, stacked: ndarray, k: int) -> tuple[ndarray, ndarray]:
        if stacked.shape[:2] == (1, 1):
            best, places = self._select(self._measure(0, stacked[0]), k)
            return best[None], places[None]
        squared = np.empty((*stacked.shape[:2], k))
        rows = np.empty(squared.shape, np.intp)

        def search(table: int, part: slice) -> None:
            every = self._measure(table, stacked[table, part])
            squared[table, part], rows[table, part] = self._select(every, k)

        for table in range(len(stacked)):
            self._in_chunks(partial(search, table), stacked.shape[1])
        return squared, rows

    def _in_chunks(self, work: Callable[[slice], None], queries: int) -> None:
        parts = slices(queries, CACHE_CELLS / self._stack.shape[1])
        run_all(work, parts, 1 if len(parts) == 1 else self.threads or cores())


def as_keys(table: ndarray) -> ndarray:
    """One sortable value a row, equal for equal rows."""
    # Bytes are compared, so -0.0 and every NaN get one spelling first.
    cells = np.ascontiguousarray(np.where(np.isnan(table), np.nan, table + 0.0))
    return cells.view(f"V{cells[0].nbytes}")[:, 0]
