"""Score a grid on many splits: in batches, in parallel, and sharing what searches can share."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import groupby, islice
from typing import TYPE_CHECKING, NamedTuple

import joblib
import numpy as np
from numpy import ndarray
from tqdm import tqdm

import knn_helpers as knn
from knn_search import Index
from knn_search.batches import cores, one_blas_thread, run_all, slices
from knn_search.metrics import EUCLIDEAN
from knn_search.routes import Job, use_compiled
from knn_study.model.algorithms import Found
from knn_study.model.apart import Split
from knn_study.model.scaling import ColumnScaler
from knn_study.model.space import compares_codes
from knn_study.study.grid import Grid
from knn_study.study.predictions import predict_all
from knn_study.study.problem import Problem

if TYPE_CHECKING:
    from knn_search.neighbour_lists import NeighbourLists

# All of these were measured on two cores, and affect speed alone.
FEWEST_LISTED_ROWS = 1000  # a smaller table is searched faster than lists are walked
QUERIES_A_ROW = 20  # neighbour lists repay their cost once each row is a query this often
LONGEST_LIST = 512
LISTED_CELLS = 2**23  # in one scaler's lists: 64 MB
LARGE_SPLIT = 5e9  # rows x queries x columns, or about a tenth of a second of searching
LISTS_SPEED_UP = 10
THREADED_SECONDS = 0.01  # in NumPy; a shorter run is over before threads would help
PROGRESS_SECONDS = 60  # in NumPy, which is a few seconds once compiled
STACKED_ROWS = 8192  # a larger table may deserve a tree, which stacks lack
STACKED_CELLS = 2**20
TINY_BATCH = 2**15  # rows x splits x k; below it NumPy's calls cost more than their work

Lists = dict[str, "NeighbourLists"]  # by scaler


class Plan(NamedTuple):
    compiled: bool
    list_length: int  # 0 for no neighbour lists
    workers: int | None  # splits scored at once; None leaves it to the joblib backend
    threads: int  # for each search; 0 means every core
    is_long: bool


def plan_work(problem: Problem, grid: Grid, count: int, tested: float) -> Plan:
    """For `count` splits that each test about `tested` rows."""
    rows, columns = problem.rows, problem.features.width
    metric = knn.build_index(problem.features.values, grid.distance).metric
    queries = count * len(grid.scalers) * tested
    job = Job(rows / 2, queries, columns, min(grid.ks[-1], rows), not metric or metric.absolute)
    compiled = metric is not None and job.wants_compiled

    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    local = isinstance(backend, joblib.parallel.ThreadingBackend)
    # The lists are too bulky to ship to another process.
    listable = compiled and local and metric == EUCLIDEAN and _stackable(problem, grid)
    length = _list_length(rows, grid.ks[-1]) if listable else 0
    if count * tested < QUERIES_A_ROW * rows:
        length = 0
    # A large split runs alone, with its search on every core: that saves memory and lets Ctrl-C in.
    large = rows * tested * (columns + 8) > LARGE_SPLIT * (LISTS_SPEED_UP if length else 1)
    workers = None
    if local:
        short = job.numpy_seconds < THREADED_SECONDS
        workers = 1 if large or short or grid.has_callers_functions else cores()
    threads = 0 if workers == 1 else 1
    return Plan(compiled, length, workers, threads, job.numpy_seconds >= PROGRESS_SECONDS)


def _list_length(rows: int, k: int) -> int:
    """Running out of list costs a whole search, so larger tables keep longer lists."""
    if rows < FEWEST_LISTED_ROWS:
        return 0
    multiple = 7 if rows < 2500 else 12 if rows < 20_000 else 24
    length = min(k * multiple, LONGEST_LIST, LISTED_CELLS // rows)
    return length if length >= 4 * k else 0


def score_splits(
    problem: Problem,
    splits: Iterable[Split],
    count: int,
    tested: float,
    grid: Grid,
    progress: bool | None,
) -> ndarray:
    """Return splits x k x scaler x algorithm, with NaN where a split is too small to score."""
    _keep_freed_memory()
    plan = plan_work(problem, grid, count, tested)
    if plan.compiled:
        use_compiled()
    lists = _neighbour_lists(problem, grid, plan.list_length) if plan.list_length else {}
    score = partial(_score_batch, problem, grid=grid, threads=plan.threads, lists=lists)
    batches = _batches(problem, splits, grid)
    shown = plan.is_long if progress is None else progress
    scores: dict[int, ndarray] = {}
    with tqdm(total=count, unit="split", leave=False, disable=not shown) as bar, one_blas_thread():

        def keep(place: int, result: ndarray) -> None:
            scores[place] = result
            bar.update(len(result))

        if plan.workers:  # joblib looks for results only every 10 ms, as long as a small run takes
            run_all(lambda job: keep(job[0], score(job[1])), enumerate(batches), plan.workers)
        else:
            for place, result in enumerate(_on_backend(score, batches)):
                keep(place, result)
    return np.concatenate([scores[place] for place in range(len(scores))])


def _on_backend(
    score: Callable[[list[Split]], ndarray], batches: Iterable[list[Split]]
) -> Iterable[ndarray]:
    """Score in the processes or on the cluster that the caller's `parallel_config` names."""
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    parallel = joblib.Parallel(return_as="generator" if streams else "list")
    return parallel(map(joblib.delayed(score), batches))


@cache
def _keep_freed_memory() -> None:
    """Freeing one large block teaches glibc to reuse memory, not fault it in for each batch.

    That saves a quarter of the tensor's time. The block is never touched, so it costs nothing.
    """
    np.empty(30_000_000, np.uint8)


def _neighbour_lists(problem: Problem, grid: Grid, length: int) -> Lists:
    from knn_search.neighbour_lists import NeighbourLists

    values, lists = problem.features.values, {}
    for name in grid.scalers:
        whole, _, units = _place(problem, grid, [name], values[None], values[None, :1])
        assert units is not None
        lists[name] = NeighbourLists(whole.table(0), units[0], length)
    return lists


def _stackable(problem: Problem, grid: Grid) -> bool:
    return grid.scales_by_column and problem.features.plain


def _batches(problem: Problem, splits: Iterable[Split], grid: Grid) -> Iterator[list[Split]]:
    """Small splits of one size share NumPy's calls."""
    size = 1
    if problem.rows <= STACKED_ROWS and _stackable(problem, grid):
        size = max(1, STACKED_CELLS // (problem.rows * (problem.features.width + grid.ks[-1])))
    for _, alike in groupby(splits, key=lambda split: (len(split.train), len(split.test))):
        while batch := list(islice(alike, size)):
            yield batch


def _place(
    problem: Problem, grid: Grid, names: list[str], train: ndarray, test: ndarray
) -> tuple[Index, ndarray, ndarray | None]:
    """For these scalers as one stack: the index, the queries and, where known, the units."""
    scalers = [grid.scalers[name] for name in names]
    by_column = [scaler for scaler in scalers if isinstance(scaler, ColumnScaler)]
    if problem.features.plain and by_column == scalers:
        scaled = [scaler.rescale(train, test) for scaler in by_column]
        points, queries, units = (
            scaled[0] if len(scaled) == 1 else map(np.concatenate, zip(*scaled))
        )
        return knn.build_index(points, grid.distance), queries, units
    ours = all(algorithm.weigh is not None for algorithm in grid.algorithms.values())
    as_codes = ours and compares_codes(problem.features.spread, grid.distance)
    space = problem.features.space(train[0], as_codes)
    points, queries = space.place(train[0], test[0], scalers[0])
    return space.index(points[None], grid.distance), queries[None], None


def _score_batch(
    problem: Problem, batch: list[Split], grid: Grid, threads: int, lists: Lists
) -> ndarray:
    scores = np.full((len(batch), *grid.shape), np.nan)
    train, test = (np.array(rows) for rows in zip(*batch))
    grid = grid.up_to(train.shape[1])
    if not (grid.ks and test.size):
        return scores
    values, targets, k = problem.features.values, problem.targets, grid.ks[-1]
    raw = values.take(train, axis=0), values.take(test, axis=0)
    known, truth = targets.values[train], targets.values[test]

    def score(names: list[str]) -> ndarray:
        """algorithm x k x scaler x split, for scalers that are searched as one stack."""
        index, queries, units = _place(problem, grid, names, *raw)
        index.threads = threads

        def search(part: slice) -> Found:
            if not lists or units is None:
                return index.search(queries[:, part], k)
            return lists[names[0]].search(index, queries[:, part], k, train, test[:, part], units)

        tiled = np.tile(known, (len(names), 1))
        predicted = predict_all(targets, index, tiled, queries, grid, search)
        predicted = predicted.reshape(-1, len(grid.ks), len(names), *truth.shape)
        return targets.measure.score(truth, predicted)

    names = list(grid.scalers)
    tiny = problem.rows * len(batch) * k < TINY_BATCH and not lists and _stackable(problem, grid)
    for part in slices(len(names), len(names) if tiny else 1):
        scores[:, : len(grid.ks), part] = score(names[part]).transpose(3, 1, 2, 0)
    return scores
