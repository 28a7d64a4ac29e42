"""Find a column that names repeated subjects, such as patients, firms or shops.

Each row is predicted from the rows of other subjects. If the rows of one subject then share their
error, a model gains from knowing that subject, and will do worse on a new one.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_search import LeftOut
from knn_study.model.column_encoders import Category, Number
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting
from knn_study.model.encoder import Encoder
from knn_study.model.method import build_index
from knn_study.model.scaling import standardize
from knn_study.tables.identifiers import FEWEST_SUBJECTS, has_time_name

REPEATED = 0.25  # of the rows, whose subject has another
SAMPLED_ROWS, SAMPLED_CELLS = 10_000, 2_000_000
SEARCHED, HEARD = 32, 7  # neighbours, and the nearest of those that are another subject's
SHARED = 0.2  # of the errors' variance; sharing the same 7 neighbours alone gives an eighth
STANDARD_ERRORS = 4  # many columns are tried


class Subjects(NamedTuple):
    name: Any
    groups: ndarray  # one a row, from 0 in the order of the values
    is_number: bool


def likely_subjects(data: Dataset, seed: int) -> Subjects | None:
    """The column within whose values the errors are most alike, if they clearly are."""
    candidates = list(_candidates(data))
    if not candidates:
        return None
    most = min(SAMPLED_ROWS, max(SAMPLED_CELLS // data.width, 1000))
    rows = np.random.default_rng(seed).permutation(len(data))[:most]
    fitting = CrossFitting(data.take(rows), seed)
    near = _neighbours(fitting)
    outputs = fitting.outputs - fitting.outputs.mean(axis=0)

    def shared(subjects: Subjects) -> float:
        groups = subjects.groups[rows]
        errors = outputs - _from_strangers(outputs, near, groups)
        return _shared_part(errors - errors.mean(axis=0), groups, subjects.is_number)

    shares = [shared(subjects) for subjects in candidates]
    return candidates[np.argmax(shares)] if max(shares) > SHARED else None


def _candidates(data: Dataset) -> Iterator[Subjects]:
    columns = [(name, np.array(own, float), False) for name, own in data.schema.ids]
    for name, kind, values in zip(data.names, data.kinds, data.values.T):
        if kind is Category or (kind is Number and not np.nan_to_num(values % 1).any()):
            columns.append((name, values, kind is Number))
    for name, values, is_number in columns:
        groups, distinct = pd.factorize(values, sort=True)
        if has_time_name(name) or len(distinct) < FEWEST_SUBJECTS:
            continue
        is_missing = groups < 0
        groups[is_missing] = len(distinct) + np.arange(is_missing.sum())
        sizes = np.bincount(groups)
        if np.mean(sizes[groups] > 1) >= REPEATED and sizes.max() < len(data) / 3:
            yield Subjects(name, groups, is_number)


def _neighbours(fitting: CrossFitting) -> ndarray:
    """By the columns alone, since a learned effect would already know each subject's level."""
    encoder, rows = Encoder.learn(fitting)
    encoder = encoder.scaled(standardize, rows)
    unlearned = rows.numbers.shape[1] - encoder.learned_part(rows).shape[1]
    points = encoder.spread(encoder.scale(rows.numbers)[:, :unlearned], rows.codes)
    everyone = np.arange(len(rows.numbers))
    others = LeftOut.alone(everyone, everyone)
    return others.search(build_index(points, "euclidean"), min(SEARCHED, others.room))[1]


def _from_strangers(outputs: ndarray, near: ndarray, groups: ndarray) -> ndarray:
    """The mean of each row's nearest strangers. The overall mean fills in for any too far."""
    is_stranger = groups[near] != groups[:, None]
    first = np.argsort(~is_stranger, axis=1, kind="stable")[:, :HEARD]
    heard, counts = (np.take_along_axis(own, first, axis=1) for own in (near, is_stranger))
    return (outputs[heard] * counts[..., None]).mean(axis=1)


def _shared_part(errors: ndarray, groups: ndarray, is_number: bool) -> float:
    """The correlation between the errors of two rows of one subject, or 0 if chance explains it."""
    order = np.argsort(groups, kind="stable")
    errors, is_same = errors[order], np.diff(groups[order]) == 0
    products = (errors[1:] * errors[:-1]).sum(axis=1) / ((errors**2).sum(axis=1).mean() or 1)
    if is_same.sum() < FEWEST_SUBJECTS or is_same.all():
        return 0.0
    shared = float(products[is_same].mean())
    if shared < STANDARD_ERRORS * products[is_same].std() / np.sqrt(is_same.sum()):
        return 0.0
    if is_number:  # the next value of a quantity such as age is alike too, but the next ID is not
        starts = np.flatnonzero(np.append(True, ~is_same))
        means = np.add.reduceat(errors, starts) / np.diff(starts, append=len(errors))[:, None]
        if (means[1:] * means[:-1]).sum(axis=1).mean() > shared / 2 * errors.var(axis=0).sum():
            return 0.0
    return shared
