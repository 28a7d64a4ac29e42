"""The few operations that numba cannot vectorise alone, as portable LLVM vectors.

No processor is named: LLVM maps them to AVX2, AVX-512 or NEON. Arrays are C-ordered and are
addressed by flat offset, unchecked, so callers pad them to whole vectors.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

QUERIES = 6  # a tile's scores, QUERIES x LANES, fill 12 of AVX2's 16 registers
LANES = 16
MASK = 32  # scores tested at once
ABREAST, TEAM = 8, 4  # rows and queries whose totals are estimated at once
SLOTS = 8  # of a list of neighbours, moved at once

I16, I32, I64, F64 = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.DoubleType()


class Vectors:
    """Shorthand over LLVM's builder."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def __getattr__(self, instruction: str) -> Any:
        return getattr(self.builder, instruction)

    def at(self, pointer: Any, row: Any, width: Any) -> Any:
        row, width = (I64(x) if isinstance(x, int) else x for x in (row, width))
        return self.gep(pointer, [self.mul(row, width)])

    def read(self, pointer: Any, element: Any, lanes: int) -> Any:
        return self.load(self.bitcast(pointer, ir.VectorType(element, lanes).as_pointer()), align=1)

    def write(self, vector: Any, pointer: Any) -> None:
        self.store(vector, self.bitcast(pointer, vector.type.as_pointer()), align=1)

    def pick(self, vector: Any, lanes: Any) -> Any:
        return self.shuffle_vector(vector, vector, ir.VectorType(I32, len(lanes))(list(lanes)))

    def repeat(self, value: Any, lanes: int) -> Any:
        single = self.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
        return self.pick(single, [0] * lanes)

    def halves(self, pairs: Any) -> Any:
        return self.bitcast(pairs, ir.VectorType(I16, 2 * pairs.type.count))

    def intrinsic(self, name: str, *operands: Any) -> Any:
        kind = ir.FunctionType(operands[0].type, [operand.type for operand in operands])
        return self.call(cgutils.get_or_insert_function(self.module, kind, name), operands)

    def prefetch(self, pointer: Any) -> None:
        """A hint to fetch for reading, which is harmless past an array's end."""
        operands = [self.bitcast(pointer, ir.IntType(8).as_pointer()), I32(0), I32(3), I32(1)]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        self.call(cgutils.get_or_insert_function(self.module, kind, "llvm.prefetch"), operands)

    def saturating(self, operation: str, a: Any, b: Any) -> Any:
        return self.intrinsic(f"llvm.{operation}.sat.v{a.type.count}i16", a, b)

    def bits(self, flags: Any) -> Any:
        return self.zext(self.bitcast(flags, ir.IntType(flags.type.count)), I64)

    def variable(self, first: Any) -> Any:
        return cgutils.alloca_once_value(self.builder, first)

    def loop(self, count: Any) -> Any:
        return cgutils.for_range(self.builder, count)


def operation(emit: Callable[..., Any]) -> Any:
    """Make `emit` callable from numba with one tuple of arguments. Arrays arrive as pointers."""

    def typed(typing_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(arguments, cgutils.unpack_tuple(builder, packed[0]))
            ]
            return emit(Vectors(builder), *values) or I64(0)

        return types.int64(arguments), generate

    return intrinsic(typed)


def _score_tile(v: Vectors, arguments: Any, zero: Any, add: Any, finish: Any) -> None:
    """Score one group of QUERIES queries against the LANES rows of one tile.

    Every int32 holds two 16-bit coordinates. A tile is `pairs` lines of LANES of them, then a line
    of norms. The group has `count` steps, each a line's number and its queries' coordinates there.
    `add` takes a pair of columns into a running sum.
    """
    tiles, tile, pairs, steps, group, count, out, offset, stride = arguments
    tile = v.at(tiles, tile, v.mul(v.add(pairs, I64(1)), I64(LANES)))
    steps, out = v.at(steps, group, v.mul(pairs, I64(1 + QUERIES))), v.at(out, offset, 1)
    sums = [v.variable(zero) for _ in range(QUERIES)]
    with v.loop(count) as turn:
        step = v.at(steps, turn.index, 1 + QUERIES)
        rows = v.halves(v.read(v.at(tile, v.zext(v.load(step), I64), LANES), I32, LANES))
        for place, total in enumerate(sums, 1):
            coordinates = v.load(v.at(step, place, 1))
            v.store(add(v.load(total), rows, v.halves(v.repeat(coordinates, LANES))), total)
    norms = v.read(v.at(tile, pairs, LANES), I32, LANES)
    for place, total in enumerate(sums):
        v.write(v.add(finish(v.load(total)), norms), v.at(out, place, stride))


@operation
def score_products(v: Vectors, *arguments: Any) -> None:
    """Write the row's norm + query.row."""
    wide = ir.VectorType(I32, 2 * LANES)

    def add(total: Any, rows: Any, query: Any) -> Any:
        products = v.mul(v.sext(rows, wide), v.sext(query, wide))
        even, odd = (v.pick(products, range(first, 2 * LANES, 2)) for first in (0, 1))
        return v.add(total, v.add(even, odd))

    _score_tile(v, arguments, v.repeat(I32(0), LANES), add, lambda total: total)


@operation
def score_excesses(v: Vectors, *arguments: Any) -> None:
    """Write the row's norm + 2 Σ max(row - query, 0), from two sums that stop at 65,535."""

    def add(total: Any, rows: Any, query: Any) -> Any:
        return v.saturating("uadd", total, v.saturating("usub", rows, query))

    def finish(total: Any) -> Any:
        both = v.bitcast(total, ir.VectorType(I32, LANES))
        even = v.and_(both, v.repeat(I32(0xFFFF), LANES))
        excess = v.add(even, v.lshr(both, v.repeat(I32(16), LANES)))
        return v.add(excess, excess)

    _score_tile(v, arguments, v.repeat(I16(0), 2 * LANES), add, finish)


@operation
def at_most(v: Vectors, scores: Any, offset: Any, limit: Any) -> Any:
    """A bit for each of MASK int32 scores that is no more than `limit`."""
    values = v.read(v.at(scores, offset, 1), I32, MASK)
    return v.bits(v.icmp_signed("<=", values, v.repeat(v.trunc(limit, I32), MASK)))


@operation
def lane_minima(v: Vectors, *arguments: Any) -> None:
    """Write the lane-by-lane minimum of `count` runs of MASK scores, `stride` apart."""
    scores, offset, stride, count, out, place = arguments
    scores = v.at(scores, offset, 1)
    least = v.variable(v.read(scores, I32, MASK))
    with v.loop(count) as run:
        old, new = v.load(least), v.read(v.at(scores, run.index, stride), I32, MASK)
        v.store(v.select(v.icmp_signed("<", new, old), new, old), least)
    v.write(v.load(least), v.at(out, place, 1))


@operation
def count_bits(v: Vectors, mask: Any) -> Any:
    return v.ctpop(mask)


@operation
def lowest_bit(v: Vectors, mask: Any) -> Any:
    return v.cttz(mask, ir.IntType(1)(1))


@operation
def rank(v: Vectors, values: Any, place: Any, count: Any) -> Any:
    """Where values[place] falls in a stable sort of the first `count` (at most LANES) floats."""
    others, own = v.read(values, F64, LANES), v.repeat(v.load(v.at(values, place, 1)), LANES)
    below, equal = (v.bits(v.fcmp_ordered(test, others, own)) for test in ("<", "=="))
    earlier, counted = (v.sub(v.shl(I64(1), end), I64(1)) for end in (place, count))
    return v.ctpop(v.or_(v.and_(below, counted), v.and_(equal, earlier)))


@operation
def insert(v: Vectors, totals: Any, rows: Any, blocks: Any, total: Any, row: Any) -> None:
    """Put a row into a sorted list of `blocks` x SLOTS, whose last drops out. Nothing branches."""
    new = v.repeat(total, SLOTS), v.repeat(row, SLOTS)
    one_on = ir.VectorType(I32, SLOTS)(list(range(SLOTS - 1, 2 * SLOTS - 1)))
    # Each slot keeps its entry or, if the new one comes first, hands it on to the next slot.
    handed = [v.variable(vector) for vector in new]
    with v.loop(blocks) as block:
        places = [v.at(array, block.index, SLOTS) for array in (totals, rows)]
        old = v.read(places[0], F64, SLOTS), v.read(places[1], I64, SLOTS)
        earlier = v.and_(v.fcmp_ordered("==", new[0], old[0]), v.icmp_signed("<", new[1], old[1]))
        yields = v.or_(v.fcmp_ordered("<", new[0], old[0]), earlier)
        for place, own, offered, last in zip(places, old, new, handed):
            loser = v.select(yields, own, offered)
            v.write(v.select(yields, v.shuffle_vector(v.load(last), loser, one_on), own), place)
            v.store(loser, last)


def _estimate(v: Vectors, arguments: Any, add: Any) -> Any:
    """A bit for each of ABREAST rows x TEAM queries whose total is at most the query's limit.

    `teams` holds each team's queries column by column, then their limits. Rows past `last` repeat
    it. Every total is also added to `seen`.
    """
    train, first, last, width, teams, team, seen = arguments
    numbers = [v.add(first, I64(place)) for place in range(ABREAST)]
    rows = [v.at(train, v.intrinsic("llvm.smin.i64", row, last), width) for row in numbers]
    queries = v.at(teams, team, v.mul(v.add(width, I64(1)), I64(TEAM)))
    coming = v.at(rows[0], 2 * ABREAST, width)
    sums = [v.variable(v.repeat(F64(0), TEAM)) for _ in rows]
    with v.loop(width) as column:
        v.prefetch(v.at(coming, column.index, ABREAST))
        here = v.read(v.at(queries, column.index, TEAM), F64, TEAM)
        for row, total in zip(rows, sums):
            cell = v.repeat(v.load(v.at(row, column.index, 1)), TEAM)
            v.store(add(v.load(total), v.fsub(here, cell)), total)
    totals = [v.load(total) for total in sums]
    v.write(v.fadd(v.read(seen, F64, TEAM), reduce(v.fadd, totals)), seen)
    limits = v.read(v.at(queries, width, TEAM), F64, TEAM)
    within = [v.bits(v.fcmp_ordered("<=", total, limits)) for total in totals]
    return reduce(v.or_, (v.shl(bits, I64(place * TEAM)) for place, bits in enumerate(within)))


@operation
def estimate_squares(v: Vectors, *arguments: Any) -> Any:
    fused = f"llvm.fmuladd.v{TEAM}f64"
    return _estimate(v, arguments, lambda total, gap: v.intrinsic(fused, gap, gap, total))


@operation
def estimate_absolutes(v: Vectors, *arguments: Any) -> Any:
    size = f"llvm.fabs.v{TEAM}f64"
    return _estimate(v, arguments, lambda total, gap: v.fadd(total, v.intrinsic(size, gap)))


def _measure_rows(v: Vectors, arguments: Any, term: Any) -> Any:
    """Write the exact totals to LANES rows stored column by column.

    Returns a bit for each that is no more than `limit`.
    """
    columns, start, stride, queries, query, width, out, limit = arguments
    columns, queries = v.at(columns, start, 1), v.at(queries, query, width)
    total = v.variable(v.repeat(F64(0), LANES))
    with v.loop(width) as column:
        here = v.repeat(v.load(v.at(queries, column.index, 1)), LANES)
        gap = v.fsub(here, v.read(v.at(columns, column.index, stride), F64, LANES))
        v.store(v.fadd(v.load(total), term(gap)), total)
    v.write(v.load(total), out)
    return v.bits(v.fcmp_ordered("<=", v.load(total), v.repeat(limit, LANES)))


@operation
def measure_squares(v: Vectors, *arguments: Any) -> Any:
    return _measure_rows(v, arguments, lambda gap: v.fmul(gap, gap))


@operation
def measure_absolutes(v: Vectors, *arguments: Any) -> Any:
    return _measure_rows(v, arguments, lambda gap: v.intrinsic(f"llvm.fabs.v{LANES}f64", gap))
