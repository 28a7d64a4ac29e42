"""The target column. Labels are text as spelled, until they are shown to be quantities."""

from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray
from pandas.api import types

from knn_study.tables.columns import Distinct, guess_kind, listed, read_column, read_names
from knn_study.tables.schema import Note, Schema, Source

MOST_GRADES = 20  # distinct whole numbers that are still taken for classes
MOST_SECTIONS = 100  # labels such as 1.1 and 1.10, if each one recurs
FEWEST_NAMES = 50  # from here on, a target whose rows mostly stand alone is free text


def read_labels(column: pd.Series, source: Source, notes: list[Note]) -> pd.Series:
    """The labelled rows' targets."""
    kind = source.target_kind
    if kind not in (None, "number", "category"):
        raise ValueError(f"the target {column.name!r} can be 'number' or 'category', not {kind!r}")
    if kind is None and types.is_any_real_numeric_dtype(column):
        kind = "number"
    if kind != "number":
        distinct = Distinct.of(column, source.missing)
        named = isinstance(column.dtype, pd.CategoricalDtype)
        if kind is None and not named and _are_quantities(distinct.quantities(source.missing)):
            kind = "number"
    if kind == "number":
        read = read_column(column, kind, source.decimal, source.missing)
        y = pd.Series(read.values, column.index, name=column.name)
    else:
        _refuse_free_text(distinct, source)
        read = read_names(distinct)
        y = pd.Series(np.asarray(read.values), column.index, name=column.name)
    notes += [Note(f"The target {column.name!r} {note}.") for note in read.notes]
    y = y[labelled_rows(y, notes)]
    if y.dtype.kind == "f" and (y == y.round()).all() and y.abs().max() < 2**53:
        y = y.astype(int)
    return y


def _are_quantities(real: Distinct) -> bool:
    """Numbers, whose spelling says nothing that their value does not."""
    if guess_kind(real) != "number":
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


def is_quantity(numbers: ndarray) -> bool:
    """Fractions are quantities. So are many whole numbers, unless they count up like codes."""
    values, counts = np.unique(numbers, return_counts=True)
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
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return False
    if labels.dtype == object:
        labels = pd.Series(labels).infer_objects().to_numpy()
    return labels.dtype.kind in "iuf" and is_quantity(labels)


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
        labels = labels.mask(Distinct.of(labels, Schema.on(y).source.missing).codes < 0)
    keep = labelled_rows(labels, notes)
    if keep.all():
        return X, y, groups
    if groups is not None and len(groups) == len(X):
        groups = np.asarray(groups)[keep]
    return X[keep], labels[keep], groups
