"""What is known about a table: its columns, the file that it came from, and the notes."""

from typing import Any, NamedTuple, Self


class TableNote(UserWarning):
    """A column or some rows were left out, or new rows do not fit the table."""


class Note(NamedTuple):
    text: str
    warns: bool = False  # of a loss or a misfit that nobody asked for


class Column(NamedTuple):
    name: Any
    kind: str
    unit: str = ""
    levels: tuple[str, ...] = ()  # a category's, commonest first unless `is_ordered`
    low: float = 0.0  # a number's range, or a date's in days
    high: float = 0.0
    sizes: tuple[float, ...] = ()  # a number's small, typical and large size, zeros aside
    codes: tuple[float, ...] = ()  # such as -9999, which marked gaps in the table
    has_bounds: bool = False  # the table had cells such as <0.1
    zone: str = ""  # of a date's times, for new ones that name none
    last_year: int = 2068  # the latest that two digits can mean
    encoded_as: str = ""  # a kind that is read like `kind`, but has an encoder of its own
    is_ordered: bool = False  # the levels stand in an order that was declared


class Source(NamedTuple):
    """The file that a table was read from."""

    names: tuple[str, ...] = ()  # all of its columns, in order
    rows: int = 0
    has_header: bool = True
    separator: str | None = None
    decimal: str | None = None  # as given, or as its cells proved
    missing: tuple[str, ...] | None = None  # the words for a gap, if they were given
    target: str | None = None
    target_is_default: bool = False
    target_kind: str | None = None  # "number" or "category", if that was declared
    groups: str | None = None
    options: tuple[tuple[str, Any], ...] = ()  # those that hold for its new rows too


class Schema(NamedTuple):
    columns: tuple[Column, ...] = ()
    notes: tuple[Note, ...] = ()
    source: Source = Source()
    # IDs that are no column but repeat, and so may name subjects: (a name, a fingerprint a row).
    ids: tuple[tuple[Any, tuple[float, ...]], ...] = ()
    id_rows: tuple[int, ...] = ()  # the index that `read_table` gave those rows

    @classmethod
    def on(cls, table: Any) -> "Schema":
        """The schema that `read_table` attached. After a merge, say, it is an empty one."""
        schema = getattr(table, "attrs", {}).get("schema")
        return schema if isinstance(schema, cls) else cls()

    def attach(self, table: Any) -> None:
        table.attrs = {"schema": self, "notes": [note.text for note in self.notes]}

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # pandas copies `attrs` at every step, and nothing here can change

    @property
    def kinds(self) -> dict[Any, str]:
        return {column.name: column.encoded_as or column.kind for column in self.columns}
