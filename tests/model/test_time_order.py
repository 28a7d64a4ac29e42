"""Which column, if any, says when a row was observed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knn_study.model.dataset import Dataset

FIRM, STEP = np.divmod(np.arange(20 * 36), 36)
MONTHS = pd.period_range("2021-01", periods=36, freq="M")[STEP]
RANDOM = np.random.default_rng(0)
PLAIN = pd.DataFrame({"x": RANDOM.normal(size=720)})
PANEL = PLAIN.assign(firm=[f"f{own}" for own in FIRM])
BIRTHS = pd.Timestamp("1945") + pd.to_timedelta(RANDOM.integers(20_000, size=720), "D")
RECENT = pd.Timestamp("2021") + pd.to_timedelta(RANDOM.integers(900, size=720), "D")

TIMED = {
    "months as text": ("month", PANEL.assign(month=MONTHS.strftime("%b %Y"))),
    "periods": ("when", PANEL.assign(when=MONTHS)),
    "years": ("year", PLAIN.assign(year=1980 + STEP)),
    "years in a long panel": ("survey_year", PANEL.assign(survey_year=1980 + STEP)),
    "a year and a month": ("year", PLAIN.assign(year=2021 + STEP // 12, month=1 + STEP % 12)),
    "a count": ("week_number", PLAIN.assign(week_number=STEP)),
    "a count in a panel": ("study day", PANEL.assign(**{"study day": STEP})),
    "an index": ("index", PLAIN.set_axis(MONTHS.to_timestamp())),
    "an index level": ("month", PANEL.assign(month=MONTHS).set_index(["firm", "month"])),
    "beside a birth": ("visit", PLAIN.assign(dob=BIRTHS, visit=MONTHS.to_timestamp())),
    "beside an earlier date": (
        "sold",
        PLAIN.assign(made=RECENT - pd.Timedelta("900D"), sold=MONTHS),
    ),
}
UNTIMED = {
    "pupils' births": {"DateOfBirth": RECENT},
    "births in another language": {"Geburtsdatum": BIRTHS},
    "years of building": {"year_built": BIRTHS.year},
    "a mostly empty date": {"cancelled_on": RECENT.where(STEP % 3 == 0)},
    "a season": {"month": RECENT.month},
    "a day of the month": {"day": RECENT.day},
    "a duration": {"time": RANDOM.exponential(100, 720).round()},
    "a quantity": {"hours_per_week": RANDOM.integers(60, size=720)},
    "three years in no order": {"year": RECENT.year},
}


def time_of(X, **options):
    return Dataset.of(X, np.arange(len(X)) / 7, time="auto", **options).time


@pytest.mark.parametrize("case", TIMED)
@settings(max_examples=3)
@given(st.integers(0, 2**32))
def test_the_time_is_found_however_the_rows_are_sorted(case, seed):
    name, X = TIMED[case]
    for rows in (np.arange(720), np.argsort(STEP), np.random.default_rng(seed).permutation(720)):
        time = time_of(X.iloc[rows])
        assert time.name == name
        assert np.array_equal(np.unique(time.order, return_inverse=True)[1], STEP[rows])


@pytest.mark.parametrize("case", UNTIMED)
def test_what_only_looks_like_a_time_is_none(case):
    assert time_of(PLAIN.assign(**UNTIMED[case])) is None


def test_a_new_subject_starts_a_count_again_but_not_the_calendar():
    assert time_of(PANEL.assign(week=STEP), groups="firm") is None
    assert time_of(PANEL.assign(week=MONTHS), groups="firm").name == "week"
