"""The kd-tree: halve the rows again and again, then skip every box that is too far away.

It needs no margin. The distance to a box is the plain formula applied to the box's nearest
point. Each of its steps is monotonic even after rounding, so it never exceeds the plain distance
to a row inside. Node i has children 2i and 2i + 1, and the root is 1.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.batches import PIECE_CELLS, run_all, slices
from knn_search.compiled import inline, kernel, offer, sample_median, term
from knn_search.vectors import LANES, lowest_bit, measure_absolutes, measure_squares

NO_ROW = 2**62
THINNING = 12  # a trial tree holds one row in this many
TRIAL_QUERIES = 12


class Tree(NamedTuple):
    columns: ndarray  # the table, transposed, with each leaf's rows side by side
    rows: ndarray  # the training row at each place
    spans: ndarray  # each node's first place, end, and earliest training row
    axes: ndarray  # the column that each inner node cuts
    cuts: ndarray  # and where
    boxes: ndarray  # each node's lowest and highest corner
    absolute: bool  # totals add absolute gaps, not squared ones

    def search(self, queries: ndarray, totals: ndarray, rows: ndarray, threads: int) -> None:
        # Queries that share a leaf run one after another, while their rows are still in the cache.
        order = np.argsort(home_leaves(self, queries))
        size = min(PIECE_CELLS / self.columns.size, 2048, len(queries) / threads / 4 + 16)

        def search_part(part: slice) -> None:
            own = order[part]
            walk(self, queries.take(own, axis=0), own, totals, rows, np.empty(0, np.int64))

        run_all(search_part, slices(len(queries), size), threads)

    def visits(self, queries: ndarray, k: int) -> ndarray:
        """How many of the queries examine each leaf."""
        visits = np.zeros(len(self.spans), np.int64)
        totals, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
        walk(self, queries, np.arange(len(queries)), totals, rows, visits)
        return visits[len(self.axes) :]

    def share_examined(self, queries: ndarray, k: int) -> float:
        """The share of the rows that an average query has to measure."""
        leaves = self.spans[len(self.axes) :]
        measured = self.visits(queries, k) @ (leaves[:, 1] - leaves[:, 0])
        return float(measured / len(queries) / len(self.rows))


def usual_leaf_size(width: int) -> int:
    return 32 if width <= 3 else 80 if width <= 6 else 200


def likely_share(train: ndarray, queries: ndarray, k: int, absolute: bool) -> float:
    """The share of the rows that a tree would examine, from a like tree on a few of them."""
    leaf_size = usual_leaf_size(train.shape[1]) // THINNING
    small = build_tree(train[::THINNING].copy(), 1, leaf_size, absolute)
    sample = queries[:: 1 + len(queries) // TRIAL_QUERIES].copy()
    return small.share_examined(sample, 1 + k // THINNING)


def build_tree(
    train: ndarray, threads: int = 1, leaf_size: int | None = None, absolute: bool = False
) -> Tree:
    count, width = train.shape
    leaf_size = leaf_size or usual_leaf_size(width)
    leaves = 1 << ((count - 1) // leaf_size).bit_length()
    tree = Tree(
        columns=np.empty((width, count + LANES)),
        rows=np.empty(count, np.intp),
        spans=np.empty((2 * leaves, 3), np.int64),
        axes=np.zeros(leaves, np.int64),
        cuts=np.zeros(leaves),
        boxes=np.empty((2 * leaves, 2, width)),
        absolute=absolute,
    )
    tree.columns[:, count:] = 0
    tree.spans[1] = 0, count, 0
    run_all(lambda part: fill(tree, train, part.start, part.stop), slices(count, 2**16), threads)
    # The top is cut a level at a time, until each branch is a short job for one thread.
    level = 1
    while level < leaves and count / level > max(2**13, min(count / threads, 2**18)) + 1:
        run_all(lambda node: grow(tree, node, 2 * node), range(level, 2 * level), threads)
        level *= 2
    run_all(lambda node: grow(tree, node, 2 * leaves), range(level, 2 * level), threads)
    for node in range(level - 1, 0, -1):
        enclose(tree, node)
    return tree


@kernel()
def fill(tree: Tree, train: ndarray, start: int, stop: int) -> None:
    columns, rows = tree.columns, tree.rows
    for row in range(start, stop):
        rows[row] = row
        for column in range(train.shape[1]):
            columns[column, np.uint64(row)] = train[np.uint64(row), column]


@inline()
def partition(
    columns: ndarray, rows: ndarray, axis: int, start: int, stop: int, pivot: float, swaps: ndarray
) -> int:
    """Move the rows below `pivot` to the front, without branching; return where they end."""
    middle = start
    for place in range(np.uint64(start), np.uint64(stop)):
        middle += columns[axis, place] < pivot
    left = right = 0
    for place in range(np.uint64(start), np.uint64(middle)):
        swaps[0, np.uint64(left)] = place
        left += columns[axis, place] >= pivot
    for place in range(np.uint64(middle), np.uint64(stop)):
        swaps[1, np.uint64(right)] = place
        right += columns[axis, place] < pivot
    for column in range(len(columns)):
        for swap in range(left):
            a, b = swaps[0, swap], swaps[1, swap]
            columns[column, a], columns[column, b] = columns[column, b], columns[column, a]
    for swap in range(left):
        a, b = swaps[0, swap], swaps[1, swap]
        rows[a], rows[b] = rows[b], rows[a]
    return middle


@inline()
def widest_axis(columns: ndarray, start: int, stop: int, samples: int) -> int:
    axis, widest, step = 0, -1.0, max(1, (stop - start) // samples)
    for column in range(len(columns)):
        total = squares = 0.0
        taken = 0
        for place in range(start, stop, step):
            gap = columns[column, np.uint64(place)] - columns[column, start]
            total, squares, taken = total + gap, squares + gap * gap, taken + 1
        spread = squares - total / taken * total
        if spread > widest:
            axis, widest = column, spread
    return axis


@kernel()
def grow(tree: Tree, root: int, end: int) -> None:
    """Cut `root` and its descendants that are numbered below `end`, each near its median."""
    columns, rows, spans, leaves = tree.columns, tree.rows, tree.spans, len(tree.axes)
    swaps = np.empty((2, (spans[root, 1] - spans[root, 0]) // 2 + 2), np.uint32)
    sample = np.empty(63)
    first, width = root, 1
    while first < min(end, leaves):
        for node in range(first, first + width):
            start, stop = spans[node, 0], spans[node, 1]
            samples = 63 if stop - start > 1024 else 15
            axis = widest_axis(columns, start, stop, samples)
            half, leeway = (start + stop) // 2, (stop - start) // 5
            low, high, middle, pivot = start, stop, start, 0.0
            while low < high:
                for i in range(samples):
                    sample[i] = columns[axis, low + (2 * i + 1) * (high - low) // (2 * samples)]
                pivot = sample_median(sample, samples)
                # Rows equal to the pivot may go to either side, so copies cannot unbalance it.
                for bound in (pivot, np.nextafter(pivot, np.inf)):
                    middle = partition(columns, rows, axis, low, high, bound, swaps)
                    if middle >= half - leeway:
                        break
                    low = middle
                if bound > pivot and middle > half + leeway:
                    middle = half
                if abs(middle - half) <= leeway:
                    break
                if middle > half:
                    high = middle
            tree.axes[node], tree.cuts[node] = axis, pivot
            spans[2 * node, 0], spans[2 * node, 1] = start, middle
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = middle, stop
        first, width = 2 * first, 2 * width
    while end > leaves and width:
        for node in range(first, first + width):
            enclose(tree, node)
        first, width = first // 2, width // 2


@kernel()
def enclose(tree: Tree, node: int) -> None:
    """Set a node's box and earliest row, from its rows or from its children."""
    columns, spans, boxes = tree.columns, tree.spans, tree.boxes
    if node < len(tree.axes):
        left, right = 2 * node, 2 * node + 1
        spans[node, 2] = min(spans[left, 2], spans[right, 2])
        for column in range(len(columns)):
            boxes[node, 0, column] = min(boxes[left, 0, column], boxes[right, 0, column])
            boxes[node, 1, column] = max(boxes[left, 1, column], boxes[right, 1, column])
        return
    start, stop, earliest = np.uint64(spans[node, 0]), np.uint64(spans[node, 1]), NO_ROW
    for place in range(start, stop):
        earliest = min(earliest, tree.rows[place])
    spans[node, 2] = earliest
    for column in range(len(columns)):
        low, high = np.inf, -np.inf
        for place in range(start, stop):
            value = columns[column, place]
            low, high = value if value < low else low, value if value > high else high
        boxes[node, 0, column], boxes[node, 1, column] = low, high


@kernel()
def home_leaves(tree: Tree, queries: ndarray) -> ndarray:
    axes, cuts, nodes = tree.axes, tree.cuts, np.empty(len(queries), np.int64)
    for query in range(len(queries)):
        nodes[query] = 1
    while nodes[0] < len(axes):
        for query in range(len(queries)):
            node = nodes[query]
            nodes[query] = 2 * node + (queries[query, axes[node]] > cuts[node])
    return nodes


@kernel()
def walk(
    tree: Tree,
    queries: ndarray,
    order: ndarray,
    totals: ndarray,
    rows: ndarray,
    visits: ndarray,
) -> None:
    """Go down to each query's own leaf, then back through the branches that could do better.

    `order` gives the line of `totals` and `rows` that each query fills. Unless `visits` is empty,
    it counts the leaves that are examined.
    """
    columns, places, spans, axes, cuts, boxes, absolute = tree
    counting = len(visits) > 0
    k, (width, stride) = totals.shape[1], columns.shape
    waiting, gaps, distances = np.empty(64, np.int64), np.empty(64), np.empty(LANES)
    best, best_rows = np.empty((1, k)), np.empty((1, k), np.intp)
    for query in range(len(queries)):
        # Coarse columns repeat a query many times. Its answer is still in `best`, so skip the walk.
        new = counting or query == 0
        for column in range(width):
            new = new or queries[query, column] != queries[query - 1, column]
        waiting[0], gaps[0], depth = 1, 0.0, 1 if new else 0
        held, worst, worst_row = 0, np.inf, NO_ROW
        while depth:
            depth -= 1
            node = waiting[depth]
            if gaps[depth] > worst:
                continue
            bound = 0.0
            for column in range(width):
                here = queries[query, column]
                closest = min(max(here, boxes[node, 0, column]), boxes[node, 1, column])
                bound += term(here - closest, absolute)
            if bound > worst or (bound == worst and spans[node, 2] > worst_row):
                continue
            while node < len(axes):
                gap = queries[query, axes[node]] - cuts[node]
                node = 2 * node + (gap > 0)
                waiting[depth], gaps[depth] = node ^ 1, term(gap, absolute)
                depth += 1
            if counting:
                visits[node] += 1
            stop = spans[node, 1]
            for start in range(spans[node, 0], stop, LANES):
                leaf = (columns, start, stride, queries, query, width, distances, worst)
                mask = measure_absolutes(leaf) if absolute else measure_squares(leaf)
                mask &= (1 << min(stop - start, LANES)) - 1
                while mask:
                    lane = lowest_bit((mask,))
                    mask &= mask - 1
                    held = offer(best, best_rows, 0, held, distances[lane], places[start + lane])
                if held == k:
                    worst, worst_row = best[0, k - 1], best_rows[0, k - 1]
        for i in range(k):
            totals[order[query], i], rows[order[query], i] = best[0, i], best_rows[0, i]
