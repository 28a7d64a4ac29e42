"""Choose the quickest route for each job. All of them give the same answer.

The estimates were measured on two x86 cores. They affect speed alone.
"""

from contextlib import nullcontext
from functools import cached_property
from math import log2
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.batches import cores, one_blas_thread
from knn_search.shortlist import Shortlist

if TYPE_CHECKING:
    from knn_search.scan import Scan
    from knn_search.tree import Tree

LARGEST_TREE_K = 512  # a tree inserts neighbours one by one; past this, the scan wins
SMALL_JOB = 0.001  # seconds in NumPy; such a job never loads numba, however often it comes
PATIENCE = 1.0  # seconds of larger jobs, after which loading numba is likely to pay
PREPARED_ROWS = 10_000  # from this size, fitting builds a route before any query has come
THREAD_WORK = 4e7  # in Job.work: about a million pairs, which is what starting a thread costs
THREAD_CELLS = 2**15  # a smaller table is built on one thread
FEW_QUERIES, SMALL_K = 40, 64  # within both, nothing is built for a large table
FEWEST_TREE_ROWS = 4096  # a smaller table is scanned before a tree has been built
SURE_TREE_COLUMNS = 4  # up to this many, a tree wins on any rows

_numpy_seconds = 0.0  # spent so far on jobs that the compiled routes would have done faster


class Job(NamedTuple):
    rows: float
    queries: float
    columns: int
    k: int
    absolute: bool = False

    @property
    def numpy_seconds(self) -> float:
        if self.absolute:  # the plain search: a few passes for each column, then a selection
            nanoseconds_a_query = self.rows * (2 + self.columns)
        else:  # the shortlist: a matrix product, then about k rows measured and sorted
            scoring = self.rows * (3 + self.columns / 20)
            nanoseconds_a_query = scoring + self.k * (80 + 8 * self.columns)
        return self.queries * nanoseconds_a_query * 1e-9

    @property
    def work(self) -> float:
        """Columns scored. Placing a neighbour costs as much as 400 rows, and a row 8 columns."""
        return self.queries * (self.rows + 400 * self.k) * (self.columns + 8)

    @property
    def wants_compiled(self) -> bool:
        coming = self.numpy_seconds if self.numpy_seconds > SMALL_JOB else 0
        return _numpy_seconds + coming >= PATIENCE


def use_compiled() -> None:
    """Let the compiled routes serve every job from now on."""
    global _numpy_seconds
    _numpy_seconds = max(_numpy_seconds, PATIENCE)


def _count_numpy_time(job: Job) -> None:
    global _numpy_seconds
    if job.numpy_seconds > SMALL_JOB:
        _numpy_seconds += job.numpy_seconds


def warm_up() -> None:
    """Use the compiled routes from now on, and load them now."""
    from knn_search.scan import Scan, scan_stack
    from knn_search.tree import build_tree

    use_compiled()
    point = np.zeros((1, 1, 1))
    totals, rows = np.empty((1, 1, 1)), np.empty((1, 1, 1), np.intp)
    scan_stack(point, point, totals, rows, False)
    for route in (Scan(point[0], 1), build_tree(point[0])):
        route.search(point[0], totals[0], rows[0], 1)


def in_one_pass(
    train: ndarray, queries: ndarray, k: int, absolute: bool
) -> tuple[ndarray, ndarray] | None:
    """Search a large table with nothing built, or return None if building would pay."""
    job = Job(len(train), len(queries), train.shape[1], k, absolute)
    if len(queries) > FEW_QUERIES or k > SMALL_K or not job.wants_compiled:
        return None
    from knn_search.one_pass import search_once

    use_compiled()
    return search_once(_writable(train), _writable(queries), k, cores(), absolute)


class Routes:
    """A stack of tables, with whatever has been built to search it. metrics.py defines totals."""

    def __init__(self, stack: ndarray, absolute: bool) -> None:
        self.stack = stack
        self.absolute = absolute
        self.built: Scan | Tree | None = None
        self._tree_shares: dict[int, float] = {}  # by k

    @cached_property
    def _shortlist(self) -> Shortlist:
        return Shortlist(self.stack)

    def prepare(self, k: int) -> None:
        _, count, columns = self.stack.shape
        job = Job(count, count if count >= PREPARED_ROWS else 0, columns, k, self.absolute)
        if job.wants_compiled:
            self._build(self.stack[0], min(k, count))

    def search(self, queries: ndarray, k: int) -> tuple[ndarray, ndarray] | None:
        """Return (totals, rows), or None if no route would beat the plain search."""
        tables, count, columns = self.stack.shape
        job = Job(count, tables * queries.shape[1], columns, k, self.absolute)
        totals = np.empty((*queries.shape[:2], k))
        rows = np.empty(totals.shape, np.intp)
        if not (job.wants_compiled or self.built is not None):
            _count_numpy_time(job)
            if self.absolute:
                return None
            with one_blas_thread() if job.numpy_seconds > SMALL_JOB else nullcontext():
                self._shortlist.search(queries, totals, rows)
        elif tables > 1:
            from knn_search.scan import scan_stack

            use_compiled()
            scan_stack(_writable(self.stack), _writable(queries), totals, rows, self.absolute)
        else:
            route = self._build(queries[0], k)
            searchers = cores() if job.work > THREAD_WORK else 1
            route.search(_writable(queries[0]), totals[0], rows[0], searchers)
        return totals, rows

    def compiles_every_total(self, queries: int) -> bool:
        """Whether `every_total` should serve these queries. If not, NumPy's time is counted."""
        _, count, columns = self.stack.shape
        job = Job(count, queries, columns, 1)
        if not job.wants_compiled:
            _count_numpy_time(job)
            return False
        return True

    def every_total(self, queries: ndarray) -> ndarray:
        from knn_search.compiled import measure_all

        return measure_all(self._columns, _writable(queries), self.absolute)

    @cached_property
    def _columns(self) -> ndarray:
        return self.stack[0].T.copy()

    def _build(self, queries: ndarray, k: int) -> "Scan | Tree":
        from knn_search.scan import Scan
        from knn_search.tree import Tree, build_tree

        use_compiled()
        has_tree = isinstance(self.built, Tree)
        if has_tree and k > LARGEST_TREE_K:
            self.built = None
        if not has_tree and self._tree_pays(queries, k):
            self.built = build_tree(_writable(self.stack[0]), self._builders, None, self.absolute)
        if self.built is None:
            self.built = Scan(_writable(self.stack[0]), self._builders, self.absolute)
        return self.built

    @property
    def _builders(self) -> int:
        return 1 if self.stack.size < THREAD_CELLS else cores()

    def _tree_pays(self, queries: ndarray, k: int) -> bool:
        count, columns = self.stack[0].shape
        # Processor cycles for each training row.
        scan_cycles = len(queries) * (columns + 9) / 17
        build_cycles = log2(count) * (6 + columns)
        walk_cycles = len(queries) * (2 + columns * 1.1)
        if count < FEWEST_TREE_ROWS or k > LARGEST_TREE_K:
            return False
        if build_cycles > _stake(columns) * scan_cycles:
            return False
        if columns <= SURE_TREE_COLUMNS:
            return True
        # What counts is how many directions the rows really spread in, so try a small tree.
        if k not in self._tree_shares:
            from knn_search.tree import likely_share

            self._tree_shares[k] = likely_share(self.stack[0], queries, k, self.absolute)
        return build_cycles + walk_cycles * self._tree_shares[k] < scan_cycles


def _stake(columns: int) -> float:
    """The share of a scan's time to risk on a tree, which seldom wins with many columns."""
    if columns <= 8:
        return 1
    return 0.4 if columns <= 32 else 0.05


def _writable(array: ndarray) -> ndarray:
    """A read-only or strided array, such as pandas hands out, would compile the kernels anew."""
    return array if array.flags.carray else array.copy()
