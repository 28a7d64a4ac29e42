"""The largest tables that are read. Anything larger is refused before it is parsed."""

MOST = {
    "bytes": 1_000_000_000,  # a workbook or a compressed file counts as its unpacked size
    "cells": 50_000_000,
    "columns": 10_000,
}
LONGEST_LINE = 2_000_000  # bytes


class TooLarge(ValueError):
    """A file unpacks past the limit."""

    def __str__(self) -> str:
        return f"the file unpacks to more than the limit of {MOST['bytes']:,} bytes"


def check_size(size: int, unit: str) -> None:
    if size > MOST[unit]:
        raise ValueError(
            f"the table has {size:,} {unit}, and the limit is {MOST[unit]:,}; take a sample"
        )
