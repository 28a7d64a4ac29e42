"""Timing, and the tables to time on."""

import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray
from threadpoolctl import threadpool_limits

Result = dict[str, Any]


def seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The best of as many runs as fit the budget: at least three, unless one run exceeds it."""
    time.sleep(0.2)  # the previous library's idle threads stop spinning
    times: list[float] = []
    with threadpool_limits():  # scikit-learn, called from threads, leaves BLAS limited
        while not times or sum(times) < budget or (len(times) < 3 and times[0] < budget):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
    return min(times)


def race(
    job: str, ours: Callable[[], object], peers: Mapping[str, Callable[[], object]], **more: Any
) -> Result:
    """Find the fastest peer, then time it and us twice, in turn."""
    trials = {name: seconds(work, 0.3) for name, work in peers.items()}
    peer = min(trials, key=trials.__getitem__)
    own, theirs = [], [trials[peer]]
    for _ in range(2):
        own.append(seconds(ours, 0.6))
        theirs.append(seconds(peers[peer], 0.6) if trials[peer] < 5 else trials[peer])
    return {"job": job, "ours": min(own), "peer": peer, "theirs": min(theirs), **more}


def markdown(frame: pd.DataFrame) -> list[str]:
    rows = [["", *frame.columns], ["---", *["--:"] * frame.shape[1]], *frame.itertuples()]
    return [f"| {' | '.join(row)} |" for row in rows]


def blobs(rows: int, columns: int, seed: int = 0) -> tuple[ndarray, ndarray]:
    """Three overlapping Gaussian classes."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=rows)
    return random.normal(size=(rows, columns)) + 0.5 * random.normal(size=(3, columns))[y], y
