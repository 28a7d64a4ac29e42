"""Tell the columns that say nothing about a new row, such as IDs, from free text and the rest."""

import re
from hashlib import blake2b
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray

from knn_study.tables import cells
from knn_study.tables.distinct import Distinct

MOST_LEVELS = 30  # of a small category
FEWEST_SUBJECTS = 10  # fewer levels are a fixed list, such as the regions, and no new one will come
NAME_WORDS = 2  # a first and a last name; free text has more words than that on average
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese
WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"
_PLAIN_WORD = rf"[{_UNSPACED}]|(?<!\S)\W?[^\W\d_]+(?![\w@/]|[-.:]\w*\d|\.\w)"  # no part of a code
_ID_NAME = r"(?:^| )(?:id|ids|uuid|guid|identifier)$|^id "
_COUNTER_NAME = r"(?:^| )(?:index|idx|row|rownames|no|nr|key|code|serial)$|^(?:row |unnamed|#$)"
_TIME_NAME = (
    r"(?:^| )(?:year|yr|quarter|month|week|day|hour|date|datetime|time|timestamp|period)(?: |$)|^t$"
)


def name_words(name: Any) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-_. ]+", " ", str(name)).lower().strip()


def has_time_name(name: Any) -> bool:
    return re.search(_TIME_NAME, name_words(name)) is not None


def is_sorted_by_class(labels: Any) -> bool:
    own = labels.array if isinstance(labels, pd.Series) else pd.Series(np.asarray(labels)).array
    runs = 1 + int(np.asarray(own[1:] != own[:-1], bool).sum())
    return 1 < runs <= len(own) / 5 and runs == len(own.unique())


def fingerprints(ids: pd.Series) -> ndarray:
    """A hash of each ID, the same however it is spelled, or NaN. Saved models depend on it."""
    distinct = Distinct.of(ids)
    keys = (cells.label_key(text).encode(errors="replace") for text in distinct.text)
    hashes = [int.from_bytes(blake2b(key, digest_size=6).digest()) for key in keys]
    return distinct.spread(np.array(hashes, float))


def is_free_text(name: Any, values: pd.Categorical) -> bool:
    """Of a column whose values are mostly different."""
    sample = values.categories[:: 1 + len(values.categories) // 500]
    words = sum(len(re.findall(_PLAIN_WORD, text)) for text in sample)
    return words > NAME_WORDS * len(sample) and not re.search(_ID_NAME, name_words(name))


def why_useless(name: Any, values: Any, ordered: ndarray | None, sorted_by_class: bool) -> str:
    """The reason to leave out a Categorical, or numbers that are also given sorted. "" keeps it."""
    if ordered is None:
        count, distinct = int(np.count_nonzero(values.codes >= 0)), len(values.categories)
    elif any((part != np.rint(part)).any() for part in (ordered[:100], ordered)):
        return ""
    else:
        count, distinct = len(ordered), 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    if not count:
        return "it is empty"
    if re.search(_ID_NAME, name_words(name)) and (distinct > MOST_LEVELS or distinct > count / 2):
        advice = " (to keep its rows together, use it as groups)" if distinct < count else ""
        return f"it is an ID{advice}"
    if re.search(_COUNTER_NAME, name_words(name)) and distinct == count:
        return "it numbers the rows"
    if distinct <= count / 2:
        return ""
    if ordered is None:
        mostly_unique = distinct >= 10 or distinct == count > 4
        return "most of its values are different, like IDs or names" if mostly_unique else ""
    steps = np.diff(values[~np.isnan(values)])
    if sorted_by_class and count >= 20 and max((steps > 0).mean(), (steps < 0).mean()) > 0.9:
        return (
            "it follows the order of the rows, which are sorted by class, so gives the class away"
        )
    return "" if has_time_name(name) else _why_an_id(ordered, distinct)


def _why_an_id(numbers: ndarray, distinct: int) -> str:
    """From the sorted values alone, so that the order of the rows plays no part."""
    count = len(numbers)
    extent = numbers[-1] - numbers[0] + 1
    if count < 10 or distinct < 0.95 * count:
        return ""
    # Measurements this close together would repeat: about count² / (2 extent) times.
    too_distinct = count**2 / (2 * extent) > 12 + 4 * (count - distinct)
    if extent == count == distinct or too_distinct:
        return "its whole numbers run like row numbers or IDs"
    # Out of sequence: all different, equally long, and spread evenly over most of that length.
    digits = len(f"{numbers[0]:.0f}")
    same_length = numbers[0] >= 10**4 and digits == len(f"{numbers[-1]:.0f}")
    unevenness = np.abs((numbers - numbers[0]) / extent - np.arange(count) / count).max()
    spread = unevenness < 1.6 / count**0.5 and extent > 0.8 * 10**digits
    if distinct == count >= 50 and same_length and spread:
        return "its whole numbers look like random IDs"
    return ""
