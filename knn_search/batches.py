"""Work in pieces: small enough to bound memory and to let Ctrl-C through, and spread over cores."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

Piece = TypeVar("Piece")

MEMORY_CELLS = 2**21  # in one working array: 16 MB
CACHE_CELLS = 2**17  # in an array that is passed over many times, so should fit a core's cache
PIECE_CELLS = 2**29  # a compiled call measures at most these, so Ctrl-C is heard in half a second


def cores() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(usable or 1, int(cap)) if cap.isdigit() else usable or 1)


def one_blas_thread() -> AbstractContextManager[object]:
    """For many small products, whose threads would only wait for each other on a busy machine."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def slices(length: int, size: float) -> list[slice]:
    step = max(1, int(size))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def run_all(work: Callable[[Piece], object], pieces: Sequence[Piece], threads: int) -> None:
    """Call `work` on every piece. The threads end with the call, so a later fork is safe."""
    if threads == 1 or len(pieces) == 1:
        for piece in pieces:
            work(piece)
        return
    waiting = iter(pieces)
    errors: list[BaseException] = []

    def drain() -> None:
        try:
            for piece in waiting:
                if errors:
                    return
                work(piece)
        except BaseException as error:  # Ctrl-C too: the other threads must hear of it
            errors.append(error)

    helpers = [threading.Thread(target=drain) for _ in range(min(threads, len(pieces)) - 1)]
    for helper in helpers:
        helper.start()
    drain()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]
