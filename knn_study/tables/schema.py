"""What is known about a table: each column's kind, the file that it came from, and the notes."""

from typing import Any, NamedTuple, Self


class Note(NamedTuple):
    text: str
    is_loss: bool = False  # a column or some rows were left out, and nobody asked for that


class Column(NamedTuple):
    name: Any
    kind: str
    levels: tuple[str, ...] = ()  # a category's, commonest first


class Source(NamedTuple):
    """The file that a table was read from."""

    names: tuple[str, ...] = ()  # all of its columns, in order
    has_header: bool = True
    target: str | None = None
    numeric_target: bool = False  # declared to be a number, however few values it has
    groups: str | None = None
    options: tuple[tuple[str, Any], ...] = ()  # those that hold for its new rows too


class Schema(NamedTuple):
    columns: tuple[Column, ...] = ()
    notes: tuple[Note, ...] = ()
    source: Source = Source()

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
        return {column.name: column.kind for column in self.columns}
