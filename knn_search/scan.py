"""The scan: 16-bit integer arithmetic rules out nearly every row, and the rest are measured.

A processor multiplies twice as many int16 as float32 values a cycle, and does so exactly.
grid.py proves that no neighbour is ruled out.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.batches import PIECE_CELLS, run_all, slices
from knn_search.compiled import inline, kernel, measure, offer
from knn_search.grid import (
    COARSER,
    PADDING,
    bound,
    choose_grid,
    grid_levels,
    pack,
    pack_queries,
    round_up,
    tiles_shape,
)
from knn_search.vectors import (
    LANES,
    MASK,
    QUERIES,
    at_most,
    count_bits,
    lane_minima,
    lowest_bit,
    rank,
    score_excesses,
    score_products,
)

PACKED_CELLS = 2**14  # for each lane, in one thread's piece
MOST_QUERIES = 256  # in a piece: their grid stays in the cache while the rows stream past
STRETCH = 4096  # rows scored at a time, so that a block's scores stay in the cache
FEWEST_FAR = 8  # queries outside the grid, which repay packing the rows again
MANY_HITS = 24  # from here on, a rough sort before inserting pays


class Level(NamedTuple):
    centre: ndarray
    scale: float
    tiles: ndarray
    blur: float


class Scan:
    def __init__(self, train: ndarray, threads: int, absolute: bool = False) -> None:
        self.train = train
        self.absolute = absolute
        self.threads = threads
        self.centre, self.scale = choose_grid(train, absolute)
        self._levels: dict[int, Level] = {}
        self.level(0)

    def level(self, level: int) -> Level:
        """The rows on a grid that is COARSER times as coarse for each level."""
        if level not in self._levels:
            scale, tiles = self.scale / COARSER**level, np.empty(tiles_shape(self.train), np.int32)
            blurs = []

            def pack_part(part: slice) -> None:
                rows = self.train[part.start * LANES : part.stop * LANES]
                blurs.append(pack(rows, self.centre, scale, tiles[part], self.absolute))

            run_all(pack_part, slices(len(tiles), PACKED_CELLS / self.train.shape[1]), self.threads)
            self._levels[level] = Level(self.centre, scale, tiles, max(blurs))
        return self._levels[level]

    def search(self, queries: ndarray, totals: ndarray, rows: ndarray, threads: int) -> None:
        """A query far outside the grid would have to measure every row, so gets a coarser one."""
        levels = (
            grid_levels(queries, self.centre, self.scale) if len(queries) >= FEWEST_FAR else None
        )
        if levels is None or np.count_nonzero(levels) < FEWEST_FAR:
            self._search(0, queries, totals, rows, threads)
            return
        for level in np.unique(levels).tolist():
            own = np.flatnonzero(levels == level)
            found = totals[own], rows[own]
            self._search(level, queries[own], *found, threads)
            totals[own], rows[own] = found

    def _search(
        self, level: int, queries: ndarray, totals: ndarray, rows: ndarray, threads: int
    ) -> None:
        grid = self.level(level)
        count, columns = self.train.shape
        stretch = stretch_for(totals.shape[1])

        def search_part(span: slice, part: slice) -> None:
            job = queries[part], totals[part], rows[part], self.absolute
            scan(self.train, *grid, span.start, span.stop, *job)

        # A piece is some queries and a span of rows. Many queries share each row that is fetched.
        balanced = len(queries) / threads / 8 + 48  # several pieces a thread, but none tiny
        size = min(PIECE_CELLS / (min(stretch, count) * columns), MOST_QUERIES, balanced)
        parts = slices(len(queries), max(1, size // QUERIES) * QUERIES)
        stretches = max(1, PIECE_CELLS // (parts[0].stop * stretch * columns))
        for span in slices(count, stretches * stretch):
            run_all(partial(search_part, span), parts, threads)


@kernel()
def stretch_for(k: int) -> int:
    """The rows that are scored at a time. The first stretch must hold many more than k."""
    return round_up(max(STRETCH, 16 * k), MASK)


@kernel()
def scan_stack(
    stack: ndarray, queries: ndarray, totals: ndarray, rows: ndarray, absolute: bool
) -> None:
    """Search many small tables in one call."""
    tiles = np.empty(tiles_shape(stack[0]), np.int32)
    for table in range(len(stack)):
        train = stack[table]
        centre, scale = choose_grid(train, absolute)
        blur = pack(train, centre, scale, tiles, absolute)
        job = queries[table], totals[table], rows[table], absolute
        scan(train, centre, scale, tiles, blur, 0, len(train), *job)


@kernel()
def list_steps(paired: ndarray, absolute: bool) -> tuple[ndarray, ndarray]:
    """For each group of QUERIES queries, the pairs of columns to score, and how many there are.

    Where the whole group sits at the centre, its products are zero and can be skipped. Most wide
    tables are wide because of their 0/1 columns, in which that is the rule.
    """
    groups, pairs = len(paired) // QUERIES, paired.shape[1]
    steps, counts = np.empty((groups, pairs, 1 + QUERIES), np.int32), np.empty(groups, np.int64)
    for group in range(groups):
        count = 0
        for pair in range(pairs):
            needed = absolute
            steps[group, count, 0] = pair
            for member in range(QUERIES):
                coordinates = paired[group * QUERIES + member, pair]
                steps[group, count, 1 + member] = coordinates
                needed |= coordinates != 0
            count += needed
        counts[group] = count
    return steps, counts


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
def limit_after(worst: float, scale: float, blur: float, norm: int, absolute: bool) -> int:
    """The highest score of a row that may beat or tie the total `worst`."""
    return bound(scale * (worst if absolute else np.sqrt(worst)), blur, norm, absolute)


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
    low = top = distances[0]
    for i in range(count):
        low, top = min(low, distances[i]), max(top, distances[i])
        starts[i] = 0
    stretch = (count - 2) / max(top - low, 1e-300)
    for i in range(count):
        starts[int((distances[i] - low) * stretch) + 1] += 1
    for i in range(1, count):
        starts[i] += starts[i - 1]
    for i in range(count):
        bucket = int((distances[i] - low) * stretch)
        order[starts[bucket]] = i
        starts[bucket] += 1


@kernel()
def scan(
    train: ndarray,
    centre: ndarray,
    scale: float,
    tiles: ndarray,
    blur: float,
    first_row: int,
    end_row: int,
    queries: ndarray,
    totals: ndarray,
    rows: ndarray,
    absolute: bool,
) -> None:
    """Fill `totals` and `rows`, scoring a block of queries against a stretch of rows at a time.

    If `first_row` is not 0, they hold the answer for the rows before it.
    """
    count, k = totals.shape
    pairs = tiles.shape[1] - 1
    padded = len(tiles) * LANES
    grid = np.zeros((round_up(count, QUERIES), 2 * pairs), np.int16)
    norms = np.empty(count, np.int64)
    blur += pack_queries(queries, centre, scale, grid, norms, absolute)
    steps, counts = list_steps(grid.view(np.int32), absolute)

    block = 4 * QUERIES
    stretch = min(padded, stretch_for(k))
    stride = stretch + LANES  # a power of two would put every query's scores in one cache set
    scores = np.empty(min(block, len(grid)) * stride, np.int32)
    minima = np.empty(round_up(3 * k, MASK), np.int32)
    masks, found = np.empty(stretch // MASK + 1, np.int64), np.empty(stretch + k, np.int64)
    order, starts = np.empty(stretch + k, np.int64), np.empty(stretch + k, np.int64)
    distances = np.empty(stretch + k + 4)

    for base in range(first_row, end_row, stretch):
        length = min(stretch, padded - base)
        for first in range(0, count, block):
            last = min(first + block, count)
            for place in range(0, length, LANES):
                tile = (base + place) // LANES
                for group in range(first // QUERIES, round_up(last, QUERIES) // QUERIES):
                    offset = (group * QUERIES - first) * stride + place
                    job = (tiles, tile, pairs, steps, group, counts[group], scores, offset, stride)
                    if absolute:
                        score_excesses(job)
                    else:
                        score_products(job)
            for query in range(first, last):
                start = (query - first) * stride
                done = -PADDING
                held = k if base else 0
                if base:
                    if totals[query, k - 1] == 0:
                        continue  # later rows lose ties, so nothing can displace k exact matches
                    limit = limit_after(totals[query, k - 1], scale, blur, norms[query], absolute)
                else:
                    # A generous guess, which the proven bound below seldom exceeds.
                    guess = first_limit(scores, start, length, k, minima) + norms[query]
                    reach = guess if absolute else np.sqrt(guess) + (blur + 1) / 2
                    limit = bound(reach, blur, norms[query], absolute)
                while done < limit:
                    hits = gather(scores, start, length, done, limit, masks, found)
                    if hits == 0:
                        break
                    measure(train, base, queries, query, found, hits, distances, absolute)
                    if held == 0 and hits <= LANES:
                        for i in range(hits):
                            order[np.uint64(rank((distances, i, hits)))] = i
                        for i in range(k):
                            totals[query, i] = distances[order[i]]
                            rows[query, i] = found[order[i]]
                        held = k
                    else:
                        many = hits > MANY_HITS
                        if many:  # sort afresh, with the neighbours so far in front
                            for i in range(hits - 1, -1, -1):
                                distances[held + i], found[held + i] = distances[i], found[i]
                            for i in range(held):
                                distances[i], found[i] = totals[query, i], rows[query, i] - base
                            hits, held = hits + held, 0
                            order_roughly(distances, hits, starts, order)
                        for hit in range(hits):
                            i = order[hit] if many else hit
                            held = offer(totals, rows, query, held, distances[i], base + found[i])
                    done = limit
                    limit = limit_after(totals[query, k - 1], scale, blur, norms[query], absolute)
