import pandas as pd
import pytest

from knn_study import read_new_rows, read_table


@pytest.fixture
def read_columns(tmp_path):
    """Write columns as a CSV, and read it."""

    def write_and_read(options=None, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
        return read_table(tmp_path / "table.csv", **options or {})

    return write_and_read


@pytest.fixture
def read_new_columns(tmp_path):
    def write_and_read(like, **columns):
        pd.DataFrame(columns).to_csv(tmp_path / "new.csv", index=False)
        return read_new_rows(tmp_path / "new.csv", like)

    return write_and_read
