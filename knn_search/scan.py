"""The scan: 16-bit integer arithmetic rules out nearly every row, and the rest are measured.

A processor multiplies twice as many int16 as float32 values a cycle, and does so exactly.

The margin. Map each point p to g(p): centre it, multiply by a scale s, pull it onto the ball of
radius RADIUS if it lies outside, and round. With d columns:

1. Centring and scaling multiply every distance by s. Pulling onto a ball never lengthens one.
2. Rounding moves a point by at most sqrt(d) / 2, and so changes a distance by at most sqrt(d).
3. The float64 errors in the map and in the plain formula are at most (d + 4) 2^-53 of lengths
   that matter only up to 2 RADIUS, and s is capped so that underflow is smaller yet: all far
   below 1.

So |g(query) - g(row)| <= s sqrt(plain squared distance) + sqrt(d) + 1. A row beyond that bound
for the k-th best distance so far can neither beat it nor tie it. The left side's square is an
exact int32, since it is at most (2 RADIUS + sqrt(d))². Centre and scale affect speed alone.
"""

import numpy as np
from numpy import ndarray

from knn_search.batches import run_all, slices
from knn_search.compiled import inline, kernel, measure, offer, sample_median
from knn_search.vectors import (
    LANES,
    MASK,
    QUERIES,
    at_most,
    count_bits,
    lane_minima,
    lowest_bit,
    rank,
    score_tile,
)

RADIUS = 16_000  # -2 x a coordinate fits int16
PADDING = 2**31 - 1  # the score of the rows that fill the last tile


class Scan:
    def __init__(self, train: ndarray, threads: int) -> None:
        self.train = train
        self.centre, self.scale = choose_grid(train)
        self.tiles = np.empty(tiles_shape(train), np.int32)

        def pack_part(part: slice) -> None:
            rows = train[part.start * LANES : part.stop * LANES]
            pack(rows, self.centre, self.scale, self.tiles[part])

        run_all(pack_part, slices(len(self.tiles), 2**14 / train.shape[1]), threads)

    def search(self, queries: ndarray, squared: ndarray, rows: ndarray, threads: int) -> None:
        def search_part(part: slice) -> None:
            grid = self.centre, self.scale, self.tiles
            scan(self.train, *grid, queries[part], squared[part], rows[part])

        # A piece ends within about half a second even if every row has to be measured.
        size = min(2**29 / self.train.size, 256, len(queries) / threads / 8 + 48)
        run_all(search_part, slices(len(queries), max(1, size // QUERIES) * QUERIES), threads)


@kernel()
def scan_stack(stack: ndarray, queries: ndarray, squared: ndarray, rows: ndarray) -> None:
    """Search many small tables in one call."""
    tiles = np.empty(tiles_shape(stack[0]), np.int32)
    for table in range(len(stack)):
        centre, scale = choose_grid(stack[table])
        pack(stack[table], centre, scale, tiles)
        scan(stack[table], centre, scale, tiles, queries[table], squared[table], rows[table])


@inline()
def round_up(count: int, step: int) -> int:
    return (count + step - 1) // step * step


@kernel()
def tiles_shape(train: ndarray) -> tuple[int, int, int]:
    return round_up(len(train), MASK) // LANES, (train.shape[1] + 1) // 2 + 1, LANES


@kernel()
def choose_grid(train: ndarray) -> tuple[ndarray, float]:
    """A centre and a scale from a sample. Medians keep outliers from coarsening the grid."""
    count, columns = train.shape
    centre, sample = np.empty(columns), np.empty(32)
    for column in range(columns):
        for i in range(11):
            sample[i] = train[(2 * i + 1) * count // 22, column]
        centre[column] = sample_median(sample, 11)
    found, far = 0, 0.0
    for i in range(32):
        total = 0.0
        for column in range(columns):
            total += (train[i * count // 32, column] - centre[column]) ** 2
        sample[found] = np.sqrt(total)
        far = max(far, sample[found])
        found += total > 0
    if found == 0:
        return centre, 1.0
    typical = sample_median(sample, found)
    return centre, RADIUS / max(typical * min(1.2 * min(far / typical, 8.0) ** 2, 32.0), 1e-140)


@kernel(fastmath={"reassoc"})
def to_grid(points: ndarray, centre: ndarray, scale: float, out: ndarray, norms: ndarray) -> None:
    """Write each point's integer coordinates and their sum of squares."""
    for row in range(len(points)):
        total = 0.0
        for column in range(len(centre)):
            gap = points[row, column] - centre[column]
            total += gap * gap
        stretch = min(scale, RADIUS / np.sqrt(total))
        norm = np.int32(0)
        for column in range(len(centre)):
            value = np.int32(np.rint((points[row, column] - centre[column]) * stretch))
            out[row, column] = value
            norm += value * value
        norms[row] = norm


@kernel()
def pack(train: ndarray, centre: ndarray, scale: float, tiles: ndarray) -> None:
    pairs = tiles.shape[1] - 1
    grid, norms = np.zeros((LANES, 2 * pairs), np.int16), np.empty(LANES, np.int64)
    paired = grid.view(np.int32)
    for tile in range(len(tiles)):
        points = train[tile * LANES : (tile + 1) * LANES]
        to_grid(points, centre, scale, grid, norms)
        for lane in range(len(points), LANES):
            norms[lane] = PADDING
            for pair in range(pairs):
                paired[lane, pair] = 0
        for pair in range(pairs):
            for lane in range(LANES):
                tiles[tile, pair, lane] = paired[lane, pair]
        for lane in range(LANES):
            tiles[tile, pairs, lane] = norms[lane]


@inline()
def first_limit(scores: ndarray, start: int, length: int, k: int, minima: ndarray) -> int:
    """A score that at least k rows reach, and few more: about the k-th of many groups' minima."""
    groups = min(len(minima), length)
    for group in range(0, groups, MASK):
        runs = (length - group + groups - 1) // groups
        lane_minima((scores, start + group, groups, runs, minima, group))
    low, high = PADDING, -PADDING
    for group in range(groups):
        low = min(low, minima[group])
        high = max(high, minima[group] if minima[group] < PADDING else -PADDING)
    while low < high:
        middle, reached = low + (high - low) // 4, 0
        for group in range(0, groups, MASK):
            reached += count_bits((at_most((minima, group, middle)),))
        low, high = (middle + 1, high) if reached < k else (low, middle)
        if k <= reached <= k + k // 8:
            break
    return high


@inline()
def bound(distance: float, slack: float, norm: int) -> int:
    """The highest score of a row within `distance` (in grid units) of a query with this norm."""
    return int((min(distance, 2.0 * RADIUS) + slack) ** 2) + 1 - norm


@inline()
def gather(
    scores: ndarray, start: int, length: int, above: int, limit: int, masks: ndarray, found: ndarray
) -> int:
    """List the places whose score is over `above` and at most `limit`; return how many."""
    runs = count = 0
    for place in range(0, length, MASK):
        mask = at_most((scores, start + place, limit))
        masks[np.uint64(runs)] = place << MASK | mask
        runs += mask != 0
    for run in range(runs):
        place, mask = masks[run] >> MASK, masks[run] & (2**MASK - 1)
        mask &= ~at_most((scores, start + place, above))
        while mask:
            found[np.uint64(count)] = place + lowest_bit((mask,))
            count += 1
            mask &= mask - 1
    return count


@kernel()
def order_roughly(distances: ndarray, count: int, starts: ndarray, order: ndarray) -> None:
    """A counting sort into `count` buckets, after which each insertion moves few neighbours."""
    top = 1e-300
    for i in range(count):
        top = max(top, distances[i])
        starts[i] = 0
    stretch = (count - 2) / top
    for i in range(count):
        starts[int(distances[i] * stretch) + 1] += 1
    for i in range(1, count):
        starts[i] += starts[i - 1]
    for i in range(count):
        bucket = int(distances[i] * stretch)
        order[starts[bucket]] = i
        starts[bucket] += 1


@kernel()
def scan(
    train: ndarray,
    centre: ndarray,
    scale: float,
    tiles: ndarray,
    queries: ndarray,
    squared: ndarray,
    rows: ndarray,
) -> None:
    """Fill `squared` and `rows`, scoring a block of queries against a stretch of rows at a time."""
    count, k = squared.shape
    pairs, padded = tiles.shape[1] - 1, len(tiles) * LANES
    slack = np.sqrt(train.shape[1]) + 1
    grid = np.zeros((round_up(count, QUERIES), 2 * pairs), np.int16)
    norms, limits = np.empty(count, np.int64), np.empty(count, np.int64)
    to_grid(queries, centre, scale, grid, norms)
    for query in range(count):
        for column in range(2 * pairs):
            grid[query, column] *= -2
    paired = grid.view(np.int32)

    block, stretch = 4 * QUERIES, min(padded, round_up(max(4096, 16 * k), MASK))
    stride = stretch + LANES  # a power of two would put every query's scores in one cache set
    scores = np.empty(min(block, len(grid)) * stride, np.int32)
    minima = np.empty(round_up(3 * k, MASK), np.int32)
    masks, found = np.empty(stretch // MASK + 1, np.int64), np.empty(stretch, np.int64)
    order, starts = np.empty(stretch, np.int64), np.empty(stretch, np.int64)
    distances = np.empty(stretch + 4)

    for base in range(0, padded, stretch):
        length = min(stretch, padded - base)
        for first in range(0, count, block):
            last = min(first + block, count)
            for place in range(0, length, LANES):
                tile = (base + place) // LANES
                for query in range(first, last, QUERIES):
                    offset = (query - first) * stride + place
                    score_tile((tiles, tile, paired, query, pairs, scores, offset, stride))
            for query in range(first, last):
                start, done = (query - first) * stride, -PADDING
                held = k if base else 0
                if base:
                    limit = limits[query]
                else:
                    # A generous guess, which the proven bound below seldom exceeds.
                    guess = first_limit(scores, start, length, k, minima) + norms[query]
                    limit = bound(np.sqrt(guess) + slack / 2, slack, norms[query])
                while done < limit:
                    hits = gather(scores, start, length, done, limit, masks, found)
                    if hits == 0:
                        break
                    measure(train, base, queries, query, found, hits, distances)
                    if held == 0 and hits <= LANES:
                        for i in range(hits):
                            order[np.uint64(rank((distances, i, hits)))] = i
                        for i in range(k):
                            squared[query, i] = distances[order[i]]
                            rows[query, i] = found[order[i]]
                        held = k
                    else:
                        many = hits > 24 and held == 0
                        if many:
                            order_roughly(distances, hits, starts, order)
                        for hit in range(hits):
                            i = order[hit] if many else hit
                            held = offer(squared, rows, query, held, distances[i], base + found[i])
                    reach = scale * np.sqrt(squared[query, k - 1])
                    done, limit = limit, bound(reach, slack, norms[query])
                # Later rows lose ties, so nothing can displace k exact matches.
                limits[query] = limit if squared[query, k - 1] > 0 else -PADDING
