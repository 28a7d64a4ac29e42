"""Plan the searches of many splits of one table: in stacks, on threads, and from shared lists."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.batches import cores
from knn_search.index import Index
from knn_search.metrics import EUCLIDEAN
from knn_search.neighbours import Neighbours
from knn_search.originals import shortcuts_allowed
from knn_search.routes import Job, use_compiled

if TYPE_CHECKING:
    from knn_search.neighbour_lists import NeighbourLists

# Scales (training rows, queries), or stacks of them, and adds what each column was divided by.
Rescale = Callable[[ndarray, ndarray], tuple[ndarray, ndarray, ndarray]]

# All of these were measured on two cores.
FEWEST_LISTED_ROWS = 1000  # a smaller table is searched faster than lists are walked
QUERIES_A_ROW = 20  # neighbour lists repay their cost once each row is a query this often
LONGEST_LIST = 512
LISTED_CELLS = 2**23  # in one scaler's lists: 64 MB
LARGE_SPLIT = 5e9  # rows x queries x columns, or about a tenth of a second of searching
LISTS_SPEED_UP = 10
THREADED_SECONDS = 0.01  # in NumPy; a shorter run is over before threads would help
LONG_SECONDS = 60  # in NumPy, which is a few seconds once compiled
STACKED_ROWS = 8192  # a larger table may deserve a tree, which stacks lack
STACKED_CELLS = 2**20
TINY_STACK = 2**15  # rows x splits x k; below it NumPy's calls cost more than their work


class Work(NamedTuple):
    rows: int
    columns: int
    splits: int
    tested: float  # rows in a usual split
    scalers: int
    k: int


class SplitSearches:
    """`empty` is an index of any table, for its distance.

    `table` is given if its splits need only go through each of `rescales`, and `local` if they
    are scored in this process.
    """

    def __init__(
        self,
        empty: Index,
        work: Work,
        table: ndarray | None,
        rescales: Sequence[Rescale],
        local: bool,
    ) -> None:
        _keep_freed_memory()
        rows, columns, splits, tested, scalers, k = work
        metric = empty.metric
        absolute = metric is None or metric.absolute
        job = Job(rows / 2, splits * scalers * tested, columns, min(k, rows), absolute)
        compiled = metric is not None and job.wants_compiled
        if compiled:
            use_compiled()
        self.empty = empty
        self.table = table if shortcuts_allowed() else None
        self.stack_size = 1
        if self.table is not None and rows <= STACKED_ROWS:
            self.stack_size = max(1, STACKED_CELLS // (rows * (columns + k)))
        # The lists are too bulky to ship to another process.
        listable = compiled and local and metric == EUCLIDEAN and self.table is not None
        repaid = splits * tested >= QUERIES_A_ROW * rows
        self.list_length = _list_length(rows, k) if listable and repaid else 0
        self.rescales = rescales
        self.lists = [self._listed(rescale) for rescale in rescales]
        # A large split runs alone, with its search on every core, to save memory and let Ctrl-C in.
        large = LARGE_SPLIT * (LISTS_SPEED_UP if self.list_length else 1)
        alone = rows * tested * (columns + 8) > large or job.numpy_seconds < THREADED_SECONDS
        self.workers = 1 if alone else cores()
        self.is_long = job.numpy_seconds >= LONG_SECONDS

    def _listed(self, rescale: Rescale) -> "NeighbourLists | None":
        if self.table is None or not self.list_length:
            return None
        from knn_search.neighbour_lists import NeighbourLists

        whole, _, unit = rescale(self.table, self.table[:1])
        return NeighbourLists(self.empty.over(whole), unit, self.list_length)

    def neighbours(self, train: ndarray, test: ndarray, k: int) -> Iterator[Neighbours]:
        """For each rescaling of a stack of splits of `table`, given their row numbers.

        Those of a tiny stack come as one longer stack.
        """
        assert self.table is not None
        raw_points, raw_queries = self.table.take(train, axis=0), self.table.take(test, axis=0)
        if len(self.table) * len(train) * k < TINY_STACK and not self.list_length:
            scaled = [rescale(raw_points, raw_queries) for rescale in self.rescales]
            points, queries, _ = map(np.concatenate, zip(*scaled))
            yield Neighbours(self.empty.over(points), queries, k)
            return
        for rescale, lists in zip(self.rescales, self.lists):
            points, queries, units = rescale(raw_points, raw_queries)
            near = Neighbours(self.empty.over(points), queries, k)
            if lists is not None:
                near.found = lists.search(near.index, queries, k, train, test, units)
                near.found_k = k
            yield near


def _list_length(rows: int, k: int) -> int:
    """Running out of list costs a whole search, so larger tables keep longer lists."""
    if rows < FEWEST_LISTED_ROWS:
        return 0
    multiple = 7 if rows < 2500 else 12 if rows < 20_000 else 24
    length = min(k * multiple, LONGEST_LIST, LISTED_CELLS // rows)
    return length if length >= 4 * k else 0


@cache
def _keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to reuse memory, not fault it in for each batch.

    That saves a quarter of the tensor's time. The block is never touched, so it costs nothing.
    """
    np.empty(30_000_000, np.uint8)
