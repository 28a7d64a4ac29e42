"""Rows as the encoders read them: a float for each cell, and the words of any text."""

import re
import unicodedata
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_inputs import check_values
from knn_study.model.column_encoders import ENCODERS, TERM_NUMBERS, Terms
from knn_study.tables.identifiers import MOST_LEVELS, WORD
from knn_study.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Rows:
    values: ndarray  # rows x columns, with NaN for a missing cell
    words: dict[int, Terms]  # by place, for free text and for categories of many levels

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Any) -> Self:
        words = {place: terms[rows] for place, terms in self.words.items()}
        return replace(self, values=self.values[rows], words=words)

    def without(self, places: list[int]) -> Self:
        kept = [place for place in range(self.values.shape[1]) if place not in places]
        words = {new: self.words[old] for new, old in enumerate(kept) if old in self.words}
        return replace(self, values=self.values[:, kept], words=words)


def rows_of(table: pd.DataFrame, schema: Schema) -> Rows:
    """`table` holds the schema's columns, as `tidy` or `conform` gives them."""
    values, words = np.empty(table.shape), {}
    for place, ((_, cells), column) in enumerate(zip(table.items(), schema.columns)):
        values[:, place] = ENCODERS[column.encoded_as or column.kind].values_of(cells, column)
        if column.encoded_as == "text" or len(column.levels) > MOST_LEVELS:
            words[place] = _words_of(cells)
    check_values(np.where(np.isfinite(values), values, 0), "the table", columns=table.columns)
    return Rows(values, words)


def _words_of(cells: pd.Series) -> Terms:
    """Each row has length 1, so that a long text says no more than a short one."""
    from sklearn.feature_extraction.text import HashingVectorizer

    hashing = HashingVectorizer(
        analyzer=_terms, n_features=TERM_NUMBERS, binary=True, alternate_sign=False
    )
    return hashing.transform([*cells.cat.categories, ""])[cells.cat.codes.to_numpy(np.intp)]


def _terms(text: str) -> list[str]:
    """The whole text, its words, and its pairs of words."""
    text = unicodedata.normalize("NFC", text)  # an accent may be saved apart from its letter
    words = re.findall(WORD, text.lower())
    return [f"={text}", *words, *map(" ".join, pairwise(words))]
