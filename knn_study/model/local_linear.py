"""Local linear fits: lay a plane through a query's neighbours, and read it off at the query.

A plain average is pulled towards the side where most of the neighbours happen to lie. The plane
corrects for that. Its answer is still a weighted sum of the neighbours' targets, though some of
the weights are negative, so classes can vote with the same weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from knn_search import Neighbours
from knn_search.batches import CACHE_CELLS, MEMORY_CELLS, cores, one_blas_thread, run_all, slices

RIDGE = 0.1  # of the neighbours' mean variance; keeps a plane level where they say nothing
MOST_COLUMNS = 32  # a fit's cost grows with their square
SAMPLED_ROWS = 1000


def plane_weights(offsets: ndarray, squared: ndarray, ridges: Sequence[float]) -> list[ndarray]:
    """For each ridge, every neighbour's share in the answer: queries x k, adding up to 1.

    `offsets` are the neighbours minus their query, queries x k x columns.
    """
    distances = np.sqrt(squared)
    closeness = 1.01 * distances[:, -1:] - distances + 1e-300  # nearer neighbours count more
    weights = closeness / closeness.sum(axis=1, keepdims=True)

    centre = weights[:, None] @ offsets
    spread = offsets - centre
    covariance = (weights[..., None] * spread).swapaxes(1, 2) @ spread
    identity = np.eye(offsets.shape[2])
    variance = np.trace(covariance, axis1=1, axis2=2)[:, None, None] / len(identity)
    # Neighbours that all lie in one spot, as seen from the query, say nothing about a slope.
    floor = 1e-9 * (centre**2).sum(axis=2, keepdims=True) + 1e-300
    shares = []
    for ridge in ridges:
        steadied = covariance + (ridge * variance + floor) * identity
        to_query = np.linalg.solve(steadied, -centre.swapaxes(1, 2))
        shares.append(weights * (1 + (spread @ to_query)[..., 0]))
    return shares


@dataclass
class Planes:
    """The weighting of a local linear fit. Unlike the others, it looks at where the points lie."""

    ridge: float = RIDGE
    columns: ndarray | None = None  # that the planes are laid over; by default the widest
    # Most of the work is the same for every ridge. Where several are tried on the same queries,
    # the first works out the weights of all, and leaves them here by ridge and by job.
    prepared: dict[float, dict[bytes, ndarray]] | None = None

    def __call__(self, squared: ndarray) -> ndarray:
        if self.prepared is None:
            return _every_plane(squared, [self.ridge], self.columns)[0]
        near = Neighbours.in_hand()
        job = near.first(squared.shape[1])[1].tobytes() + np.asarray(near.queries).tobytes()
        if job not in self.prepared[self.ridge]:
            every_ridge = _every_plane(squared, list(self.prepared), self.columns)
            for by_job, weights in zip(self.prepared.values(), every_ridge):
                by_job[job] = weights
        return self.prepared[self.ridge].pop(job)


def _every_plane(squared: ndarray, ridges: Sequence[float], columns: ndarray | None) -> ndarray:
    """`plane_weights` for the neighbours that `knn` has just found: ridges x queries x k."""
    near = Neighbours.in_hand()
    points, queries = near.index.train, near.queries
    _, rows = near.first(squared.shape[1])
    if columns is None or columns[-1] >= points.shape[1]:  # an edit may have dropped some
        columns = widest_columns(points)
    if rows.size < len(points):  # a few queries need not copy the whole table
        points, rows = points[rows.ravel()], np.arange(rows.size).reshape(rows.shape)
    if len(columns) < points.shape[1]:
        points, queries = points.take(columns, axis=1), queries.take(columns, axis=1)
    points, queries = np.asarray(points), np.asarray(queries)
    shares = np.empty((len(ridges), *rows.shape))

    def fit(part: slice) -> None:
        offsets = points.take(rows[part], axis=0)
        offsets -= queries[part, None]
        shares[:, part] = plane_weights(offsets, squared[part], ridges)

    parts = slices(len(rows), CACHE_CELLS / (rows.shape[1] * len(columns)))
    with one_blas_thread():
        run_all(fit, parts, 1 if len(parts) == 1 else cores())
    return shares


def widest_columns(points: Any, most: int = MOST_COLUMNS) -> ndarray:
    if points.shape[1] <= most:
        return np.arange(points.shape[1])
    # Rounded, so that among standardized columns no last bit decides.
    sample, every = points[:: 1 + len(points) // SAMPLED_ROWS], np.arange(points.shape[1])
    parts = slices(len(every), MEMORY_CELLS / len(sample))
    spreads = np.concatenate([sample.take(every[part], axis=1).std(axis=0) for part in parts])
    spreads = np.round(spreads / (spreads.max() or 1), 6)
    return np.sort(np.argsort(-spreads, kind="stable")[:most])
