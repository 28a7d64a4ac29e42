"""Choose the quickest route for each job. All of them give the same answer."""

from functools import cached_property
from math import log2
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray

from knn_search.batches import cores
from knn_search.inputs import check_underflow
from knn_search.shortlist import PlainSearch, Shortlist

if TYPE_CHECKING:
    from knn_search.scan import Scan
    from knn_search.tree import Tree

LARGEST_COMPILED_K = 512  # the kernels insert neighbours one by one; past this, sorting wins
SMALL_JOB = 0.001  # seconds in NumPy; such a job never loads numba, however often it comes
PATIENCE = 0.3  # seconds of larger jobs, after which loading numba is likely to pay

_numpy_seconds = 0.0


def warm_up() -> None:
    """Use the compiled routes from now on, and load them now."""
    global _numpy_seconds
    _numpy_seconds = PATIENCE
    from knn_search.scan import Scan, scan_stack
    from knn_search.tree import build_tree

    point, squared, rows = np.zeros((1, 1, 1)), np.empty((1, 1, 1)), np.empty((1, 1, 1), np.intp)
    scan_stack(point, point, squared, rows)
    for route in (Scan(point[0], 1), build_tree(point[0])):
        route.search(point[0], squared[0], rows[0], 1)


def numpy_seconds(rows: float, queries: float, columns: int, k: int) -> float:
    """Roughly how long the NumPy route takes."""
    return queries * (rows * (3 + columns / 20) + k * (80 + 8 * columns)) * 1e-9


def expect(rows: float, queries: float, columns: int, k: int) -> bool:
    """Take note of a coming job, and say whether the compiled routes should serve it."""
    global _numpy_seconds
    seconds = numpy_seconds(rows, queries, columns, k)
    if seconds > SMALL_JOB:
        _numpy_seconds += seconds
    return _numpy_seconds >= PATIENCE and k <= LARGEST_COMPILED_K


class Index:
    """A checked table, or a stack of small ones, with whatever has been built to search it."""

    def __init__(self, train: ndarray, plain_search: PlainSearch, threads: int = 0) -> None:
        self.train, self.plain_search, self.threads = train, plain_search, threads
        self._stack = train.reshape(-1, *train.shape[-2:])
        self._built: Scan | Tree | None = None
        self._tree_shares: dict[int, float] = {}  # by k

    @cached_property
    def columns(self) -> ndarray:
        """The table transposed, which a column-by-column pass reads fastest."""
        return np.ascontiguousarray(self.train.T)

    @cached_property
    def _shortlist(self) -> Shortlist:
        return Shortlist(self._stack, self.plain_search)

    def prepare(self, k: int) -> None:
        """Build now what many later queries will need."""
        count, columns = self.train.shape
        if expect(count, count if count >= 10_000 else 0, columns, k):
            self._route(self.train, min(k, count))

    def search(self, queries: ndarray, k: int) -> tuple[ndarray, ndarray]:
        """The plain search's (squared distances, rows)."""
        tables, count, columns = self._stack.shape
        stacked = queries.reshape(tables, -1, columns)
        asked = stacked.shape[1]
        squared, rows = np.empty((tables, asked, k)), np.empty((tables, asked, k), np.intp)
        built = k <= LARGEST_COMPILED_K and self._built is not None
        if not (built or expect(count, tables * asked, columns, k)):
            if tables == 1 and count * asked <= 500:
                squared[0], rows[0] = self.plain_search(self._stack[0], stacked[0], k)
            else:
                self._shortlist.search(stacked, squared, rows)
        elif tables > 1:
            from knn_search.scan import scan_stack

            scan_stack(_writable(self._stack), _writable(stacked), squared, rows)
        else:
            # Starting a thread costs about as much as scoring a million pairs.
            threads = self._threads if asked * (count + 400 * k) * (columns + 8) > 4e7 else 1
            self._route(stacked[0], k).search(_writable(stacked[0]), squared[0], rows[0], threads)
        check_underflow(self._stack, stacked, squared, rows)
        return squared.reshape(*queries.shape[:-1], k), rows.reshape(*queries.shape[:-1], k)

    def search_others(self, count: int, k: int) -> tuple[ndarray, ndarray]:
        """`search` for the first `count` training rows, each left out of its own neighbours."""
        squared, rows = self.search(self.train[:count], k + 1)
        keep = np.argsort(rows == np.arange(count)[:, None], axis=1, kind="stable")[:, :k]
        return np.take_along_axis(squared, keep, axis=1), np.take_along_axis(rows, keep, axis=1)

    @property
    def _threads(self) -> int:
        return self.threads or cores()

    def _route(self, queries: ndarray, k: int) -> "Scan | Tree":
        from knn_search.scan import Scan
        from knn_search.tree import Tree, build_tree

        if not isinstance(self._built, Tree) and self._tree_pays(queries, k):
            self._built = build_tree(_writable(self._stack[0]), self._threads)
        if self._built is None:
            self._built = Scan(_writable(self._stack[0]), self._threads)
        return self._built

    def _tree_pays(self, queries: ndarray, k: int) -> bool:
        from knn_search.tree import likely_share

        count, columns = self._stack[0].shape
        # Processor cycles a training row, as measured.
        scan = len(queries) * (columns + 9) / 17
        build, walk = log2(count) * (6 + columns), len(queries) * (2 + columns * 1.1)
        # With many columns a tree seldom wins, so only a large job can afford to find out.
        stake = 1 if columns <= 8 else 0.4 if columns <= 32 else 0.05
        if count < 4096 or build > stake * scan:
            return False
        if columns <= 4:
            return True
        # What counts is how many directions the rows really spread in, so try a small tree.
        if k not in self._tree_shares:
            self._tree_shares[k] = likely_share(self._stack[0], queries, k)
        return build + walk * self._tree_shares[k] < scan


def _writable(array: ndarray) -> ndarray:
    """A read-only or strided array, such as pandas hands out, would compile the kernels anew."""
    return np.require(array, requirements=["C", "W", "A"])
