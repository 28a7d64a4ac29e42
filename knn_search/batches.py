"""Work in pieces: small enough to bound memory and to let Ctrl-C through, and spread over cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import length_hint
from typing import Any, TypeVar

Piece = TypeVar("Piece")
Result = TypeVar("Result")

MEMORY_CELLS = 2**21  # in one working array: 16 MB
CACHE_CELLS = 2**17  # in an array that is passed over many times, so should fit a core's cache
PIECE_CELLS = 2**29  # a compiled call measures at most these, so Ctrl-C is heard in half a second


class _Blas:
    """NumPy's own thread pool, and the limit that it had before we took it down to one."""

    def __init__(self) -> None:
        from threadpoolctl import ThreadpoolController

        self.every_pool = ThreadpoolController()
        self.pools = self.every_pool.select(user_api="blas")
        self.holders = 0
        self.limit: Any = None
        self.before = 0

    def threads(self) -> int:
        """The most that any pool may use, since one alone may be serial. 0 if there is none."""
        if self.holders:
            return self.before
        return max((pool.num_threads or 0 for pool in self.every_pool.lib_controllers), default=0)


_blas = cache(_Blas)
_blas_lock = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products, whose threads would only wait for each other on a busy machine."""
    with _blas_lock:
        blas = _blas()
        if not blas.holders:
            blas.before = blas.threads()
            blas.limit = blas.pools.limit(limits=1)
        blas.holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            blas.holders -= 1
            if not blas.holders:
                blas.limit.restore_original_limits()


_thread = threading.local()


@contextmanager
def one_core() -> Iterator[None]:
    """For one of several workers, which between them already use every core."""
    before, _thread.is_worker = getattr(_thread, "is_worker", False), True
    try:
        yield
    finally:
        _thread.is_worker = before


def cores() -> int:
    """The cores to use: the least of what the machine, joblib and threadpoolctl allow."""
    if getattr(_thread, "is_worker", False):
        return 1
    import joblib

    cap = os.environ.get("OMP_NUM_THREADS", "")
    limits = [_allotted_cores(), int(cap) if cap.isdigit() else 0, _blas().threads()]
    if jobs := joblib.parallel.get_active_backend()[1]:
        limits.append(jobs if jobs > 0 else max(_allotted_cores() + 1 + jobs, 1))
    return min(limit for limit in limits if limit > 0)


@cache
def _allotted_cores() -> int:
    """By the processor affinity, and a container's quota."""
    import joblib

    return joblib.cpu_count()


def slices(length: int, size: float) -> list[slice]:
    step = max(1, int(size))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def run_all(work: Callable[[Piece], object], pieces: Iterable[Piece], threads: int) -> None:
    """Call `work` on every piece. The threads end with the call, so a later fork is safe."""
    threads = min(threads, length_hint(pieces, threads))
    if threads <= 1:
        for piece in pieces:
            work(piece)
        return
    waiting, turn = iter(pieces), threading.Lock()
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            while not errors:
                with turn:  # a generator serves one thread at a time
                    piece = next(waiting, None)
                if piece is None:
                    return
                with one_core():
                    work(piece)
        except BaseException as error:  # Ctrl-C too: the other threads must hear of it
            errors.append(error)

    helpers = [threading.Thread(target=drain) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    drain()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]


def map_all(work: Callable[[Piece], Result], pieces: Iterable[Piece], threads: int) -> list[Result]:
    """`run_all`, with the results in the order of the pieces."""
    results: dict[int, Result] = {}

    def keep(numbered: tuple[int, Piece]) -> None:
        place, piece = numbered
        results[place] = work(piece)

    run_all(keep, enumerate(pieces), min(threads, length_hint(pieces, threads)))
    return [results[place] for place in range(len(results))]
