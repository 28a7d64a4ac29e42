"""Work in pieces: small enough to bound memory and to let Ctrl-C through, and spread over cores."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy import ndarray

Piece = TypeVar("Piece")


def cores() -> int:
    """The cores that this process may use, capped by OMP_NUM_THREADS."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cap = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(usable or 1, int(cap)) if cap.isdigit() else usable or 1)


def slices(length: int, size: float) -> list[slice]:
    step = max(1, int(size))
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def run_all(work: Callable[[Piece], object], pieces: Sequence[Piece], threads: int) -> None:
    """Call `work` on every piece. The threads end with the call, so a later fork is safe."""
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


def map_chunks(
    work: Callable[[ndarray], ndarray], queries: ndarray, width: int, threaded: bool = False
) -> ndarray:
    """Join `work`'s results over chunks of queries, each of which needs `width` cells of memory."""
    # A thread's chunk should fit its cache. A search spreads its own chunk over the threads.
    parts = slices(len(queries), (2**17 if threaded else 2**21) / width)
    results = {}

    def run(part: slice) -> None:
        results[part.start] = work(queries[part])

    run_all(run, parts, cores() if threaded else 1)
    return np.concatenate([results[part.start] for part in parts])
