"""From a table's rows to points: encode each column, scale the numbers, spread the categories."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray

from knn_inputs import as_tables
from knn_search.one_hot import one_hot
from knn_study.model.column_encoders import ColumnEncoder
from knn_study.model.dataset import Dataset
from knn_study.model.scaling import ColumnScaler, Scaler
from knn_study.model.splits import Split

# A different category then adds 1 to the squared distance, however rare it is. Scaling its 0/1
# column instead would make a rare one outweigh everything else.
LEVEL_LENGTH = 0.5**0.5


class Coordinates(NamedTuple):
    numbers: ndarray  # rows x coordinates
    codes: ndarray
    owners: ndarray  # the column that each number, and then each code, comes from


@dataclass(frozen=True)
class Encoder:
    """All that the training rows taught about the columns."""

    columns: tuple[ColumnEncoder, ...]
    origins: ndarray  # for each number: what is subtracted,
    units: ndarray  # what it is then divided by,
    weights: ndarray  # and multiplied by
    levels: ndarray  # for each code: how many there are,
    lengths: ndarray  # and what its 0/1 columns hold in place of 1

    @classmethod
    def learn(cls, data: Dataset) -> tuple[Self, Coordinates]:
        """Return (an encoder that neither scales nor weighs, the rows' coordinates)."""
        columns = tuple(
            kind.learn(values[~np.isnan(values)])
            for kind, values in zip(data.kinds, data.values.T.copy())
        )
        found = coordinates(columns, data.values)
        ones, levels = np.ones(found.numbers.shape[1]), found.codes.max(axis=0) + 1
        lengths = LEVEL_LENGTH * (levels > 1)  # a single level tells no rows apart
        return cls(columns, 0 * ones, ones, ones, levels, lengths), found

    def scaled(self, scaler: ColumnScaler, train: Coordinates) -> Self:
        origins, units = scaler.ruler(train.numbers)
        return replace(self, origins=origins, units=units)

    def weighted(self, weights: ndarray) -> Self:
        """By one weight for each number, and then for each code."""
        of_numbers, of_codes = np.split(weights, [len(self.weights)])
        return replace(self, weights=of_numbers, lengths=self.lengths * of_codes)

    def scale(self, numbers: ndarray) -> ndarray:
        return ColumnScaler.apply(numbers, self.origins, self.units)

    def points(self, values: ndarray) -> Any:
        return self.place(coordinates(self.columns, values))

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


def coordinates(columns: Sequence[ColumnEncoder], values: ndarray) -> Coordinates:
    numbers = [column.numbers(own) for column, own in zip(columns, values.T)]
    codes = [column.codes(own) for column, own in zip(columns, values.T)]
    owners = [place for each in (numbers, codes) for place, own in enumerate(each) for _ in own]

    def as_table(each: list[list[ndarray]], dtype: type) -> ndarray:
        flat = [coordinate for own in each for coordinate in own]
        return np.array(flat, dtype).reshape(len(flat), len(values)).T

    return Coordinates(as_table(numbers, float), as_table(codes, np.intp), np.array(owners))


def split_points(data: Dataset, split: Split, scalers: Iterable[Scaler]) -> Iterator[Any]:
    """For each scaler, (the training points, the queries). It may be the caller's own."""
    encoder, train = Encoder.learn(data.take(split.train))
    test = coordinates(encoder.columns, data.values[split.test])
    for scaler in scalers:
        numbers, asked = train.numbers.copy(), test.numbers.copy()
        if numbers.shape[1]:
            numbers, asked = as_tables(*scaler(numbers, asked))
        yield encoder.spread(numbers, train.codes), encoder.spread(asked, test.codes)
