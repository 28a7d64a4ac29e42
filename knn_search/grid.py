"""The scan's grid: points as 16-bit integers, and how far a grid distance can stray.

A row's *score* plus the query's *norm* is their distance on the grid. With d columns:

**Squared gaps.** Map each point p to g(p): centre it, multiply by a scale s, pull it onto the ball
of radius RADIUS if it lies outside, and round.

1. Centring and scaling multiply every distance by s. Pulling onto a ball never lengthens one.
2. Rounding moves a point by at most sqrt(d) / 2, and far less if it is at the centre in most
   columns. So the moves are measured: the *blur* is the rows' longest plus the queries' longest.
3. The float64 errors in the map and in the plain formula are at most (d + 4) 2^-53 of lengths
   that matter only up to 2 RADIUS, and s is capped so that underflow is smaller yet: all far
   below 1.

So |g(query) - g(row)| <= s sqrt(total) + blur + 1. The left side's square is an exact int32,
since it is at most (2 RADIUS + sqrt(d))².

**Absolute gaps.** The map clips each coordinate instead, which never widens a gap, and a move is
the sum of its steps. So the grid distance is at most s total + blur + 1. It is computed as
2 Σ max(row - query, 0) - Σ row + Σ query. If the first sum saturates, the result is only smaller.

A row beyond its bound for the k-th best total so far can neither beat it nor tie it. Centre and
scale affect speed alone.
"""

import numpy as np
from numpy import ndarray

from knn_search.compiled import inline, kernel, ranked
from knn_search.vectors import LANES, MASK

RADIUS = 16_000  # -2 x a coordinate fits int16
PADDING = 2**31 - 1  # the score of the rows that fill the last tile
LARGEST_SUM = 2**29  # of a point's clipped coordinates, so that scores fit int32
CENTRE_SAMPLES = 11
LENGTH_SAMPLES = 32
LEAST_ROOM, MOST_ROOM = 1.2, 32.0  # the radius, in typical lengths
COARSER, MOST_LEVELS = 16, 4
FAR = 1.2  # radii
SHORTEST = 1e-140  # caps the scale
UNSATURATED_ROOT = 10  # past this many columns squared, a typical sum of gaps outgrows 16 bits


@inline()
def round_up(count: int, step: int) -> int:
    return (count + step - 1) // step * step


@kernel()
def tiles_shape(train: ndarray) -> tuple[int, int, int]:
    return round_up(len(train), MASK) // LANES, (train.shape[1] + 1) // 2 + 1, LANES


@kernel()
def choose_grid(train: ndarray, absolute: bool) -> tuple[ndarray, float]:
    """A centre and a scale from a sample. Medians keep outliers from coarsening the grid."""
    count, columns = train.shape
    centre, sample = np.empty(columns), np.empty(LENGTH_SAMPLES)
    for column in range(columns):
        for i in range(CENTRE_SAMPLES):
            sample[i] = train[(2 * i + 1) * count // (2 * CENTRE_SAMPLES), column]
        centre[column] = ranked(sample, CENTRE_SAMPLES, CENTRE_SAMPLES // 2)
    found = 0
    farthest = 0.0
    for i in range(LENGTH_SAMPLES):
        total = 0.0
        for column in range(columns):
            total += (train[i * count // LENGTH_SAMPLES, column] - centre[column]) ** 2
        sample[found] = np.sqrt(total)
        farthest = max(farthest, sample[found])
        found += total > 0
    if found == 0:
        return centre, 1.0
    typical = ranked(sample, found, found // 2)
    # A sample with a long tail hints at rows that lie farther out yet.
    room = min(LEAST_ROOM * min(farthest / typical, MOST_ROOM) ** 2, MOST_ROOM)
    if absolute:
        room = max(room, LEAST_ROOM * np.sqrt(columns) / UNSATURATED_ROOT)
    return centre, RADIUS / max(typical * room, SHORTEST)


@kernel()
def grid_levels(queries: ndarray, centre: ndarray, scale: float) -> ndarray:
    """How many times the grid must be made coarser before each query lies inside it."""
    levels = np.zeros(len(queries), np.int64)
    for query in range(len(queries)):
        total = 0.0
        for column in range(len(centre)):
            total += (queries[query, column] - centre[column]) ** 2
        length = np.sqrt(total) * scale
        while length > FAR * RADIUS and levels[query] < MOST_LEVELS:
            length /= COARSER
            levels[query] += 1
    return levels


@kernel(fastmath={"reassoc"})
def to_box(points: ndarray, centre: ndarray, scale: float, out: ndarray, norms: ndarray) -> float:
    """Write each point's clipped coordinates, shifted to be positive, and their sum.

    Returns the longest move that rounding made.
    """
    reach = min(RADIUS, LARGEST_SUM // len(centre))
    longest = 0.0
    for row in range(len(points)):
        norm, move = np.int32(0), 0.0
        for column in range(len(centre)):
            place = min(max((points[row, column] - centre[column]) * scale, -reach), reach)
            value = np.int32(np.rint(place))
            out[row, column] = value + RADIUS
            norm += value
            move += abs(np.rint(place) - place)
        norms[row] = norm
        longest = max(longest, move)
    return longest


@kernel(fastmath={"reassoc"})
def to_ball(points: ndarray, centre: ndarray, scale: float, out: ndarray, norms: ndarray) -> float:
    """Like `to_box`, with each point's coordinates in the ball and their sum of squares."""
    longest = 0.0
    for row in range(len(points)):
        total = 0.0
        for column in range(len(centre)):
            gap = points[row, column] - centre[column]
            total += gap * gap
        stretch = min(scale, RADIUS / np.sqrt(total))
        norm, move = np.int32(0), 0.0
        for column in range(len(centre)):
            place = (points[row, column] - centre[column]) * stretch
            value = np.int32(np.rint(place))
            out[row, column] = value
            norm += value * value
            move += (np.rint(place) - place) ** 2
        norms[row] = norm
        longest = max(longest, move)
    return np.sqrt(longest)


@kernel()
def pack(train: ndarray, centre: ndarray, scale: float, tiles: ndarray, absolute: bool) -> float:
    """Fill the tiles, and return the rows' part of the blur."""
    pairs = tiles.shape[1] - 1
    grid, norms = np.zeros((LANES, 2 * pairs), np.int16), np.empty(LANES, np.int64)
    paired = grid.view(np.int32)
    blur = 0.0
    for tile in range(len(tiles)):
        points = train[tile * LANES : (tile + 1) * LANES]
        if absolute:
            blur = max(blur, to_box(points, centre, scale, grid, norms))
            for lane in range(len(points)):
                norms[lane] = -norms[lane]
        else:
            blur = max(blur, to_ball(points, centre, scale, grid, norms))
        for lane in range(len(points), LANES):
            norms[lane] = PADDING
            for pair in range(pairs):
                paired[lane, pair] = 0
        for pair in range(pairs):
            for lane in range(LANES):
                tiles[tile, pair, lane] = paired[lane, pair]
        for lane in range(LANES):
            tiles[tile, pairs, lane] = norms[lane]
    return blur


@kernel()
def pack_queries(
    queries: ndarray, centre: ndarray, scale: float, grid: ndarray, norms: ndarray, absolute: bool
) -> float:
    """Fill `grid` and `norms`, and return the queries' part of the blur."""
    if absolute:
        return to_box(queries, centre, scale, grid, norms)
    blur = to_ball(queries, centre, scale, grid, norms)
    for query in range(len(queries)):
        for column in range(grid.shape[1]):
            grid[query, column] *= -2  # |query - row|² = |query|² - 2 query.row + |row|²
    return blur


@inline()
def bound(distance: float, blur: float, norm: int, absolute: bool) -> int:
    """The highest score of a row within `distance` (in grid units) of a query with this norm."""
    if absolute:
        return int(min(distance, 2.0 * LARGEST_SUM) + blur) + 2 - norm
    return int((min(distance, 2.0 * RADIUS) + blur + 1) ** 2) + 1 - norm
