import pytest
from hypothesis import given
from hypothesis import strategies as st

from knn_study.numbers import written


@pytest.mark.parametrize(
    ("value", "text"),
    [(1227623.4, "1,227,623"), (0.0000125, "0.0000125"), (-0.0, "0"), (100, "100"), (2.5, "2.5")],
)
def test_examples(value, text):
    assert written(value) == text


@given(st.floats(-1e150, 1e150))
def test_what_is_written_reads_back(value):
    assert float(written(value).replace(",", "")) == pytest.approx(value, rel=1e-5)
