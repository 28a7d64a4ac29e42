"""A column of text as its different cells, so that each is read only once."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.tables import cells, gaps
from knn_study.tables.gaps import Missing


class Distinct(NamedTuple):
    codes: ndarray  # one a row; -1 for a missing cell
    text: pd.Series  # stripped, and indexed by the first row of each
    counts: ndarray
    padded: bool  # some cells differ only in the spaces around them
    errors: int  # spreadsheet errors, which are among the missing cells
    order: tuple[str, ...] = ()  # every level, if their order was declared

    @classmethod
    def of(cls, column: pd.Series, missing: Missing = None) -> Self:
        """A Categorical has declared its levels, so none of them is taken for a missing cell."""
        raw_codes, raw = pd.factorize(column)
        given = [str(cell) for cell in raw.tolist()]
        stripped = [cell.strip() for cell in given]
        words = gaps.gap_words(
            set(stripped), () if missing is None and is_declared(column) else missing
        )
        spelled = [None if cell in words else cells.without_point_zero(cell) for cell in stripped]
        code_of_raw, text = pd.factorize(np.array([*spelled, None], dtype=object))
        codes = raw_codes if len(text) == len(raw) else code_of_raw[raw_codes]
        # Codes are given out in order, so their running maximum rises at each one's first row.
        last = int(np.argmax(codes == len(text) - 1)) if len(text) else 0
        first = np.searchsorted(np.maximum.accumulate(codes[: last + 1]), np.arange(len(text)))
        kept = [cell for cell, spelling in zip(stripped, spelled) if spelling is not None]
        broken = [
            code for code, cell in enumerate(stripped) if cell in gaps.ERRORS and cell in words
        ]
        return cls(
            codes,
            pd.Series(text, column.index[first], name=column.name, dtype=object),
            np.bincount(codes + 1, minlength=1)[1:],
            padded=given != stripped and len(set(kept)) < len(kept),
            errors=int(np.isin(raw_codes, broken).sum()) if broken else 0,
            order=tuple(cls.of(column.cat.categories.to_series(), words).text)
            if is_ordered(column)
            else (),
        )

    def only(self, keep: ndarray) -> Self:
        """The other cells become missing."""
        if keep.all():
            return self
        codes = np.append(np.where(keep, keep.cumsum() - 1, -1), -1)[self.codes]
        return self._replace(codes=codes, text=self.text[keep], counts=self.counts[keep])

    def quantities(self, missing: Missing) -> Self:
        """Without the words that mark a missing cell among numbers and dates."""
        lower = self.text.str.lower()
        is_infinite = lower.isin(gaps.INFINITIES).to_numpy()
        is_word = lower.isin(gaps.NUMBER_WORDS if missing is None else []).to_numpy()
        real = self.only(~(is_infinite | is_word))
        return real._replace(errors=self.errors + int(self.counts[is_infinite].sum()))

    def spread(self, values: Any) -> Any:
        """From one value for each distinct cell to one a row."""
        if isinstance(values, pd.Categorical):
            codes = np.append(values.codes, np.int8(-1))[self.codes]
            return pd.Categorical.from_codes(codes, dtype=values.dtype, validate=False)
        return pd.api.extensions.take(values, self.codes, allow_fill=True)


def is_ordered(column: Any) -> bool:
    return is_declared(column) and column.dtype.ordered


def is_declared(column: Any) -> bool:
    return isinstance(getattr(column, "dtype", None), pd.CategoricalDtype)
