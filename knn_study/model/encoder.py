"""From a table's rows to points: encode each column, scale the numbers, spread the categories."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray

from knn_inputs import as_tables
from knn_search.one_hot import MOST_SPREAD, one_hot
from knn_study.model.additive import Additive
from knn_study.model.column_encoders import ColumnEncoder
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting, Effect
from knn_study.model.rows import Rows
from knn_study.model.scaling import ColumnScaler, Scaler
from knn_study.model.splits import Split
from knn_study.tables.schema import Column

# A different category then adds 1 to the squared distance, however rare it is. Scaling its 0/1
# column instead would make a rare one outweigh everything else.
LEVEL_LENGTH = 0.5**0.5


class Coordinates(NamedTuple):
    numbers: ndarray  # rows x coordinates: the columns' own, their effects, the additive totals
    codes: ndarray

    @classmethod
    def of(cls, columns: tuple[ColumnEncoder, ...], values: ndarray) -> Self:
        """Those that owe nothing to the target."""

        def as_table(each: Iterable[list[ndarray]], dtype: type) -> ndarray:
            flat = [coordinate for own in each for coordinate in own]
            return np.array(flat, dtype).reshape(len(flat), len(values)).T

        numbers = (column.numbers(own) for column, own in zip(columns, values.T))
        codes = (column.codes(own) for column, own in zip(columns, values.T))
        return cls(as_table(numbers, float), as_table(codes, np.intp))

    def beside(self, *more: ndarray) -> Self:
        return self._replace(numbers=np.hstack([self.numbers, *more])) if more else self


@dataclass(frozen=True)
class Encoder:
    """All that the training rows taught about the columns."""

    columns: tuple[ColumnEncoder, ...]
    effects: dict[int, list[Effect]]  # by a column's place, one for each set of its terms
    additive: Additive | None
    origins: ndarray  # for each number: what is subtracted,
    units: ndarray  # what it is then divided by,
    weights: ndarray  # and multiplied by
    levels: ndarray  # for each code: how many there are,
    lengths: ndarray  # and what its 0/1 columns hold in place of 1

    @classmethod
    def learn(
        cls, fitting: CrossFitting, enriched: bool = False, additive: bool = False
    ) -> tuple[Self, Coordinates]:
        """Return (an encoder that neither scales nor weighs, the training rows' coordinates)."""
        data = fitting.data
        described = data.schema.columns or [Column(name, "number") for name in data.names]
        columns, held_out = [], []
        effects: dict[int, list[Effect]] = {}
        for place, (kind, values) in enumerate(zip(data.kinds, data.values.T.copy())):
            column = kind.learn(values, described[place])
            column = column.enriched(values) if enriched else column
            columns.append(column)
            for part, terms in enumerate(column.terms(values, data.words.get(place))):
                effect, of_rows = fitting.effect((place, part), terms, column.penalties)
                effects.setdefault(place, []).append(effect)
                held_out.append(of_rows)
        found, model = Coordinates.of(tuple(columns), data.values).beside(*held_out), None
        if additive:
            model, totals = Additive.learn(*found, fitting)
            found = found.beside(totals)
        ones, levels = np.ones(found.numbers.shape[1]), found.codes.max(axis=0) + 1
        lengths = LEVEL_LENGTH * (levels > 1)  # a single level tells no rows apart
        return cls(tuple(columns), effects, model, 0 * ones, ones, ones, levels, lengths), found

    def coordinates(self, rows: Rows) -> Coordinates:
        """Of new rows."""
        effects = []
        for place, own in self.effects.items():
            terms = self.columns[place].terms(rows.values[:, place], rows.words.get(place))
            effects += [effect.of(part) for effect, part in zip(own, terms, strict=True)]
        found = Coordinates.of(self.columns, rows.values).beside(*effects)
        return found.beside(self.additive.of(*found)) if self.additive else found

    def learned_part(self, rows: Coordinates) -> ndarray:
        """The effects and the totals. For training rows, no encoder can work these out again."""
        unlearned = sum(len(column.numbers(np.zeros(0))) for column in self.columns)
        return rows.numbers[:, unlearned:]

    def owners(self) -> tuple[list[int], list[int]]:
        """The place of the column behind each number, the totals aside, and behind each code."""
        places, nothing = list(enumerate(self.columns)), np.zeros(0)
        numbers = [place for place, column in places for _ in column.numbers(nothing)]
        for place, own in self.effects.items():
            numbers += [place] * sum(effect.slopes.shape[1] for effect in own)
        return numbers, [place for place, column in places for _ in column.codes(nothing)]

    @property
    def width(self) -> int:
        """The most cells that a row takes up on its way to a point."""
        ramps = len(self.additive.slopes) if self.additive else 0
        return len(self.weights) + len(self.levels) + min(self.levels.sum(), MOST_SPREAD) + ramps

    def scaled(self, scaler: ColumnScaler, train: Coordinates) -> Self:
        origins, units = scaler.ruler(train.numbers)
        return replace(self, origins=origins, units=units)

    def weighted(self, weights: ndarray) -> Self:
        """By one weight for each number, and then for each code."""
        of_numbers, of_codes = np.split(weights, [len(self.weights)])
        return replace(self, weights=of_numbers, lengths=self.lengths * of_codes)

    def scale(self, numbers: ndarray) -> ndarray:
        return ColumnScaler.apply(numbers, self.origins, self.units)

    def place(self, rows: Coordinates) -> Any:
        numbers, used = self.scale(rows.numbers), self.weights > 0
        if (self.weights != 1).any():
            numbers = numbers[:, used] * self.weights[used]
        return self.spread(numbers, rows.codes)

    def spread(self, numbers: ndarray, codes: ndarray) -> Any:
        used = self.lengths > 0
        if used.any():
            return one_hot(numbers, codes[:, used], self.levels[used], self.lengths[used])
        return np.ascontiguousarray(numbers) if numbers.size else np.zeros((len(numbers), 1))


def split_points(data: Dataset, split: Split, scalers: Iterable[Scaler]) -> Iterator[Any]:
    """For each scaler, (the training points, the queries). It may be the caller's own."""
    encoder, train = Encoder.learn(CrossFitting(data.take(split.train), seed=0))
    test = encoder.coordinates(data.take(split.test))
    for scaler in scalers:
        numbers, asked = train.numbers.copy(), test.numbers.copy()
        if numbers.shape[1]:
            numbers, asked = as_tables(*scaler(numbers, asked))
        yield encoder.spread(numbers, train.codes), encoder.spread(asked, test.codes)
