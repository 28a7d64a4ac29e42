"""The kd-tree: cut the rows in two again and again, then skip every box that is too far away.

Each cut goes through the middle of the widest column's range, not its median. That peels off long
tails, among which a query would otherwise have to look everywhere.

It needs no margin. The distance to a box is the plain formula applied to the box's nearest
point. Each of its steps is monotonic even after rounding, so it never exceeds the plain distance
to a row inside.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from knn_search.batches import PIECE_CELLS, run_all, slices
from knn_search.compiled import inline, kernel, ranked, term
from knn_search.vectors import LANES, SLOTS, insert, lowest_bit, measure_absolutes, measure_squares

ROOT = 1
NO_ROW = 2**62
LOPSIDED = 128  # each side of a cut gets at least one row in this many
DEEPEST = 32 * LOPSIDED  # which bounds the depth of any table that fits in memory
THINNING = 12  # a trial tree holds one row in this many
TRIAL_QUERIES, TRIAL_LEAF = 12, 16


class Tree(NamedTuple):
    columns: ndarray  # the table, transposed, with each leaf's rows side by side
    rows: ndarray  # the training row at each place
    spans: ndarray  # each node's first place, end, and earliest training row
    lefts: ndarray  # each node's first child, an even number that its second follows; 0 in a leaf
    axes: ndarray  # the column that each inner node cuts
    cuts: ndarray  # and where
    boxes: ndarray  # each node's lowest and highest corner
    absolute: bool  # totals add absolute gaps, not squared ones

    @property
    def sizes(self) -> ndarray:
        """The rows under each node. Some numbers belong to no node, and have none."""
        return self.spans[:, 1] - self.spans[:, 0]

    @property
    def leaves(self) -> ndarray:
        return np.flatnonzero((self.lefts == 0) & (self.sizes > 0))

    def search(self, queries: ndarray, totals: ndarray, rows: ndarray, threads: int) -> None:
        # Queries that share a leaf run one after another, while their rows are still in the cache.
        order = np.argsort(home_leaves(self, queries))
        size = min(PIECE_CELLS / self.columns.size, 2048, len(queries) / threads / 8 + 32)

        def search_part(part: slice) -> None:
            own = order[part]
            walk(self, queries.take(own, axis=0), own, totals, rows, np.empty(0, np.int64))

        run_all(search_part, slices(len(queries), size), threads)

    def visits(self, queries: ndarray, k: int) -> ndarray:
        """How many of the queries examine each of the `leaves`."""
        visits = np.zeros(len(self.spans), np.int64)
        totals, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.intp)
        walk(self, queries, np.arange(len(queries)), totals, rows, visits)
        return visits[self.leaves]

    def share_examined(self, queries: ndarray, k: int) -> float:
        """The share of the rows that an average query has to measure."""
        measured = self.visits(queries, k) @ self.sizes[self.leaves]
        return float(measured / len(queries) / len(self.rows))


def usual_leaf_size(width: int) -> int:
    """The more directions the rows spread in, the less a cut rules out."""
    if width <= 3:
        return 32
    # A table of over ten columns gets a tree only if it spreads in few directions.
    return 200 if 6 < width <= 10 else 80


def likely_share(train: ndarray, queries: ndarray, k: int, absolute: bool) -> float:
    """The share of the rows that a tree would examine, from a like tree on a few of them."""
    small = build_tree(train[::THINNING].copy(), 1, TRIAL_LEAF, absolute)
    sample = queries[:: 1 + len(queries) // TRIAL_QUERIES].copy()
    return small.share_examined(sample, 1 + k // THINNING)


def build_tree(
    train: ndarray, threads: int = 1, leaf_size: int | None = None, absolute: bool = False
) -> Tree:
    count, width = train.shape
    leaf_size = leaf_size or usual_leaf_size(width)
    nodes = 2 * (count // smallest_leaf(leaf_size) + 1)
    tree = Tree(
        columns=np.empty((width, count + LANES)),
        rows=np.empty(count, np.intp),
        spans=np.zeros((nodes, 3), np.int64),
        lefts=np.zeros(nodes, np.uint32),
        axes=np.zeros(nodes, np.uint32),
        cuts=np.zeros(nodes),
        boxes=np.empty((nodes, 2, width)),
        absolute=absolute,
    )
    tree.columns[:, count:] = 0
    tree.spans[ROOT] = 0, count, 0
    parts = slices(count, 2**17 / width)
    run_all(lambda part: fill(tree, train, part.start, part.stop), parts, threads)

    # The top is cut first, until each branch is a short job for one thread.
    branch_size = max(2**13, leaf_size, min(count * 2 // (threads + 1), 2**18))
    top = grow(tree, leaf_size, branch_size, ROOT)
    branches, trunk = top[tree.lefts[top] == 0], top[tree.lefts[top] > 0]

    def finish(branch: int) -> None:
        enclose(tree, grow(tree, leaf_size, leaf_size, branch))

    run_all(finish, branches[np.argsort(-tree.sizes[branches])].tolist(), threads)
    enclose(tree, trunk)
    return tree


@kernel()
def smallest_leaf(leaf_size: int) -> int:
    return max(1, leaf_size // 4)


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
def widest_middle(columns: ndarray, start: int, stop: int, samples: int) -> tuple[int, float]:
    """By a sample, the column with the widest range, and the middle of that range."""
    axis, middle, widest, step = 0, 0.0, -1.0, max(1, (stop - start) // samples)
    for column in range(len(columns)):
        low, high = extremes(columns, column, start, stop, step)
        if high - low > widest:
            axis, middle, widest = column, (low + high) / 2, high - low
    return axis, middle


@inline()
def extremes(
    columns: ndarray, column: int, start: int, stop: int, step: int
) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for place in range(start, stop, step):
        value = columns[column, np.uint64(place)]
        low, high = value if value < low else low, value if value > high else high
    return low, high


@kernel()
def cut(tree: Tree, node: int, leaf_size: int, swaps: ndarray, sample: ndarray) -> None:
    """Give a node its two children."""
    columns, rows, spans = tree.columns, tree.rows, tree.spans
    start, stop = spans[node, 0], spans[node, 1]
    samples = len(sample) if stop - start > 1024 else 15
    least = max(smallest_leaf(leaf_size), (stop - start) // LOPSIDED)
    axis, pivot = widest_middle(columns, start, stop, samples)
    low, high = start, stop
    while True:
        middle = partition(columns, rows, axis, low, high, pivot, swaps)
        if middle < start + least:
            # Rows equal to the pivot may go to either side, so copies cannot unbalance a cut.
            low = partition(columns, rows, axis, middle, high, np.nextafter(pivot, np.inf), swaps)
            middle = min(low, (start + stop) // 2)
        elif middle > stop - least:
            high = middle
        if start + least <= middle <= stop - least:
            break
        # Too lopsided, so aim a little farther in.
        room = min(2 * least, (stop - start) // 2)
        aim = min(max(middle, start + room), stop - room, high - 1)
        for i in range(samples):
            sample[i] = columns[axis, low + (2 * i + 1) * (high - low) // (2 * samples)]
        pivot = ranked(sample, samples, (aim - low) * samples // (high - low))
    # Any two cuts lie a smallest leaf apart, so threads need not agree on the children's numbers.
    left = 2 * (middle // smallest_leaf(leaf_size))
    tree.lefts[node], tree.axes[node], tree.cuts[node] = left, axis, pivot
    spans[left, 0], spans[left, 1] = start, middle
    spans[left + 1, 0], spans[left + 1, 1] = middle, stop


@kernel()
def grow(tree: Tree, leaf_size: int, most: int, root: int) -> ndarray:
    """Cut `root` until no part has over `most` rows. Return the nodes, parents first."""
    spans = tree.spans
    size = spans[root, 1] - spans[root, 0]
    swaps, sample = np.empty((2, size // 2 + 2), np.uint32), np.empty(63)
    nodes, waiting = np.empty(2 * size + 1, np.int64), np.empty(DEEPEST, np.int64)
    waiting[0], depth, count = root, 1, 0
    while depth:
        depth -= 1
        node = nodes[count] = waiting[depth]
        count += 1
        if spans[node, 1] - spans[node, 0] > most:
            cut(tree, node, leaf_size, swaps, sample)
            waiting[depth], waiting[depth + 1] = tree.lefts[node] + 1, tree.lefts[node]
            depth += 2
    return nodes[:count]


@kernel()
def enclose(tree: Tree, nodes: ndarray) -> None:
    """Set each node's box and earliest row, from its rows or from its children."""
    columns, spans, boxes = tree.columns, tree.spans, tree.boxes
    for node in nodes[::-1]:
        left, right = tree.lefts[node], tree.lefts[node] + 1
        if left:
            spans[node, 2] = min(spans[left, 2], spans[right, 2])
            for column in range(len(columns)):
                boxes[node, 0, column] = min(boxes[left, 0, column], boxes[right, 0, column])
                boxes[node, 1, column] = max(boxes[left, 1, column], boxes[right, 1, column])
            continue
        start, stop, earliest = spans[node, 0], spans[node, 1], NO_ROW
        for place in range(np.uint64(start), np.uint64(stop)):
            earliest = min(earliest, tree.rows[place])
        spans[node, 2] = earliest
        for column in range(len(columns)):
            low, high = extremes(columns, column, start, stop, 1)
            boxes[node, 0, column], boxes[node, 1, column] = low, high


@kernel()
def home_leaves(tree: Tree, queries: ndarray) -> ndarray:
    """Several queries go down in step, so that the processor need not wait for any one."""
    lefts, axes, cuts = tree.lefts, tree.axes, tree.cuts
    nodes = np.empty(len(queries), np.uint32)
    for query in range(len(queries)):
        nodes[query] = ROOT
    for first in range(0, len(queries), LANES):
        moving = True
        while moving:
            moving = False
            for query in range(np.uint64(first), np.uint64(min(first + LANES, len(queries)))):
                node = nodes[query]
                child = lefts[node] + (queries[query, axes[node]] > cuts[node])
                nodes[query] = child if lefts[node] else node
                moving |= lefts[node] > 0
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
    columns, places, spans, lefts, axes, cuts, boxes, absolute = tree
    counting = len(visits) > 0
    k, (width, stride) = totals.shape[1], columns.shape
    waiting, gaps, distances = np.empty(DEEPEST, np.int64), np.empty(DEEPEST), np.empty(LANES)
    blocks = (k + SLOTS - 1) // SLOTS
    best, best_rows = np.empty(blocks * SLOTS), np.empty(blocks * SLOTS, np.intp)
    for query in range(len(queries)):
        # Coarse columns repeat a query many times. Its answer is still in `best`, so skip the walk.
        new = counting or query == 0
        for column in range(width):
            new = new or queries[query, column] != queries[query - 1, column]
        waiting[0], gaps[0], depth = ROOT, 0.0, 1 if new else 0
        worst, worst_row = np.inf, NO_ROW
        for slot in range(len(best) if new else 0):
            best[slot], best_rows[slot] = worst, worst_row
        while depth:
            depth -= 1
            node = np.uint64(waiting[depth])
            if gaps[depth] > worst:
                continue
            bound = 0.0
            for column in range(width):
                here = queries[query, column]
                closest = min(max(here, boxes[node, 0, column]), boxes[node, 1, column])
                bound += term(here - closest, absolute)
            if bound > worst or (bound == worst and spans[node, 2] > worst_row):
                continue
            while lefts[node]:
                gap = queries[query, axes[node]] - cuts[node]
                node = np.uint64(lefts[node] + (gap > 0))
                waiting[depth], gaps[depth] = node ^ np.uint64(1), term(gap, absolute)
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
                    insert((best, best_rows, blocks, distances[lane], places[start + lane]))
                worst, worst_row = best[k - 1], best_rows[k - 1]
        for i in range(k):
            totals[order[query], i], rows[order[query], i] = best[i], best_rows[i]
