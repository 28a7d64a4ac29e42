"""The target. Labels are text until shown to be quantities, and none is changed on a guess."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray
from pandas.api import types

from knn_study.tables import cells
from knn_study.tables.columns import listed
from knn_study.tables.distinct import Distinct, is_declared, is_ordered
from knn_study.tables.quantities import Quantities, plain_numbers, read_numbers, with_own_type
from knn_study.tables.reading import Reading, guess_kind, holds_collections, numbers, read_names
from knn_study.tables.schema import Note, Schema, Source

MOST_GRADES = 20  # distinct whole numbers that are still taken for classes
MOST_SECTIONS = 100  # labels such as 1.1 and 1.10, if each one recurs
FEWEST_NAMES = 50  # from here on, a target whose rows mostly stand alone is free text


def read_labels(column: pd.Series, source: Source, notes: list[Note]) -> pd.Series:
    """The labelled rows' targets."""
    kind = source.target_kind
    if kind not in (None, "number", "category"):
        raise ValueError(f"the target {column.name!r} can be 'number' or 'category', not {kind!r}")
    if holds_collections(column):
        raise ValueError(f"the target {column.name!r} holds lists or records; name another")
    own = column if kind == "category" else with_own_type(column)
    if column.dtype.kind == "m" and kind is None:
        notes.append(Note(f"The target {column.name!r} is read in seconds."))
    if kind == "number":
        return _finished(column, _numbers(own, source), notes)
    if kind is None and (plain := _surely_numbers(own, source)) is not None:
        return _finished(column, numbers(own, plain, source.missing, finds_codes=False), notes)
    distinct = Distinct.of(column, source.missing)
    if kind is None and not is_declared(own):
        real = distinct.quantities(source.missing)
        if _are_quantities(real, source.decimal):
            return _finished(column, _numbers(own, source, real), notes)
    _refuse_free_text(distinct, source)
    return _finished(column, read_names(distinct, merge=not is_declared(own)), notes)


def could_be_classes(first_cells: Collection[str]) -> bool:
    """False if these show that no spelling further down could make the numerals into classes."""
    numerals = set(filter(cells.is_number, first_cells))
    if len(numerals) > MOST_GRADES and any(cell.startswith("-") for cell in numerals):
        return False
    return len(numerals) <= MOST_SECTIONS or all(map(str.isdigit, numerals))


def _surely_numbers(column: pd.Series, source: Source) -> Quantities | None:
    """Typed numbers, or so many numerals that only leading zeros would make them codes."""
    if not types.is_any_real_numeric_dtype(column):
        if types.infer_dtype(column) != "string" or column.iloc[:2000].nunique() <= MOST_SECTIONS:
            return None
        if column[column.str.startswith("0", na=False)].str.match(r"0\d").any():
            return None
    return plain_numbers(column, source.decimal, source.missing)


def _numbers(column: pd.Series, source: Source, real: Distinct | None = None) -> Reading:
    found = read_numbers(column, source.decimal, source.missing, real=real)
    if len(found.bounds):
        advice = "is only a limit; correct it, or set the target to 'category' with columns="
        cells.refuse_first(found.bounds, f"{advice} (--column)")
    return numbers(column, found, source.missing, finds_codes=False)


def _finished(column: pd.Series, read: Reading, notes: list[Note]) -> pd.Series:
    values = read.values
    if read.column.kind == "category" and not is_declared(column):
        values = values.categories.array.take(values.codes, allow_fill=True)
    y = pd.Series(values, column.index, name=column.name)
    notes += [Note(f"The target {column.name!r} {note}.") for note in read.notes]
    is_labelled = labelled_rows(y, notes)
    y = y if is_labelled.all() else y[is_labelled]
    if y.dtype.kind == "f" and (y == y.round()).all() and y.abs().max() < 2**53:
        y = y.astype(int)
    return y


def _are_quantities(real: Distinct, decimal: str | None) -> bool:
    """Numbers, whose spelling says nothing that their value does not."""
    if guess_kind(real, decimal)[0] != "number":
        return False
    text = real.text
    if text.str.fullmatch(r"0\d+").any() and text.str.isdigit().all():
        return False
    few = len(text) <= MOST_GRADES
    if few and text.str.fullmatch(r"[-+]?\d+").all() and text.str.startswith("+").any():
        return False
    if few or (len(text) <= MOST_SECTIONS and real.counts.min() > 1):
        fractions = text[text.str.fullmatch(r"\d+[.,]\d*[1-9]\d*").to_numpy(bool)]
        return not fractions.str.rstrip("0").duplicated().any()
    return True


def _refuse_free_text(distinct: Distinct, source: Source) -> None:
    alone = np.count_nonzero(distinct.counts == 1)
    if alone > max(FEWEST_NAMES, distinct.counts.sum() / 2):
        which = "the last column, " if source.target_is_default else ""
        raise ValueError(
            f"the target, {which}{distinct.text.name!r}, has {len(distinct.text):,} different "
            f"values, like IDs or free text; name another with target= (--target): "
            f"{listed(source.names)}"
        )


def labelled_rows(labels: pd.Series, notes: list[Note]) -> ndarray:
    """Which rows have a label."""
    present = labels.notna().to_numpy()
    if not present.any():
        raise ValueError("every label is missing")
    if not present.all():
        notes.append(Note(f"Rows with no label ({(~present).sum():,}) are left out.", True))
    return present


def is_quantity(targets: ndarray) -> bool:
    """Fractions are quantities. So are many whole numbers, unless they count up like codes."""
    values, counts = np.unique(targets, return_counts=True)
    if (values != np.rint(values)).any():
        return True
    if len(values) <= MOST_GRADES:
        return False
    if values[0] not in (0, 1) or (np.diff(values) != 1).any() or counts.min() == 1:
        return True
    # Neighbouring counts are about equally common, and trail off. Neighbouring codes are unrelated.
    excess = counts - counts.mean()
    return counts.max() > 2 * counts.min() and excess[1:] @ excess[:-1] > excess @ excess / 2


def is_numeric_target(y: Any, labels: ndarray) -> bool:
    """`labels` are `y` as an array."""
    if declared := Schema.on(y).source.target_kind:
        return declared == "number"
    if is_declared(y):
        return False
    if labels.dtype.kind in "Om":
        is_duration = types.infer_dtype(labels).startswith("timedelta")
        labels = with_own_type(pd.Series(labels)).to_numpy()
        if is_duration:
            return True
    return labels.dtype.kind in "iuf" and is_quantity(labels)


def grades_of(y: Any) -> ndarray | None:
    """The levels of an ordered target, lowest first, unless they are numbers already."""
    if not is_ordered(y) or all(cells.is_number(str(level)) for level in y.dtype.categories):
        return None
    return y.dtype.categories.to_numpy()


def without_unlabelled(
    X: pd.DataFrame, y: Any, groups: Any, notes: list[Note]
) -> tuple[pd.DataFrame, Any, Any]:
    if np.ndim(y) != 1 or len(y) != len(X):
        return X, y, groups  # as_targets names the fault
    labels = y if isinstance(y, pd.Series) else pd.Series(y)
    if isinstance(y, pd.Series) and not y.index.equals(X.index):
        reordered = y.index.is_unique and y.index.isin(X.index).all()
        numbered = isinstance(y.index, pd.RangeIndex) or isinstance(X.index, pd.RangeIndex)
        if reordered and not numbered:
            raise ValueError("X and y hold the same rows in different orders; pass y.loc[X.index]")
    if labels.dtype.kind not in "iufb":
        is_missing = Distinct.of(labels, Schema.on(y).source.missing).codes < 0
        labels = labels.mask(is_missing) if is_missing.any() else labels
    keep = labelled_rows(labels, notes)
    if keep.all():
        return X, y, groups
    if groups is not None and len(groups) == len(X):
        groups = np.asarray(groups)[keep]
    return X[keep], labels[keep], groups
