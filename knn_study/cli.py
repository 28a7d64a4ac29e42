"""knn-report: the study as a finished report, on the bundled data or on your own table."""

import argparse
import sys
from pathlib import Path
from typing import Any, NoReturn

from knn_study.model.measures import MEASURES

NOTEBOOKS = ["knn_report", "knn_variants", "your_data"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"knn-report: {' '.join(message.splitlines())}\n")


def _parser() -> _Parser:
    parser = _Parser(prog="knn-report", description=__doc__)
    add = parser.add_argument
    add(
        "table",
        nargs="?",
        type=Path,
        metavar="TABLE",
        help="CSV, TSV, text or xlsx; without it, the bundled study runs",
    )
    add(
        "--target",
        metavar="COLUMN",
        help="the column to predict: a name, or a position from 0 (default: the last)",
    )
    add("--out", type=Path, default=Path("report"), metavar="FOLDER", help="default: report")
    add(
        "--predict",
        type=Path,
        metavar="NEW_TABLE",
        help="also write predictions.csv for these rows",
    )
    add("--all", action="store_true", help="without a table: run all three notebooks")
    add = parser.add_argument_group("to overrule a choice about your table").add_argument
    add(
        "--column",
        action="append",
        default=[],
        metavar="NAME=KIND",
        help="number, category, date, day-first, month-first or ignore; may be repeated",
    )
    add(
        "--measure",
        choices=MEASURES,
        help="the first two treat the target as classes, the others as a number",
    )
    add(
        "--groups",
        metavar="COLUMN",
        help="rows that share this value stay on one side of each split",
    )
    add("--duplicates", choices=["split", "together"], help="what to do with copies of a row")
    add("--seed", type=int)
    add("--header", choices=["yes", "no"])
    add("--separator", metavar="CHARACTER", help="or the word tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a point or a comma")
    add("--encoding", help="such as cp1250")
    add("--sheet", metavar="NAME")
    return parser


def _parameters(given: argparse.Namespace) -> dict[str, Any]:
    """The settings of your_data.ipynb. The files are read once here, so that mistakes fail fast."""
    from knn_study.tables.reader import read_new_rows, read_table

    if not all("=" in choice for choice in given.column):
        raise ValueError("write --column as NAME=KIND, such as --column zip=category")
    columns = dict(choice.rsplit("=", 1) for choice in given.column)
    options = {
        "header": {"yes": True, "no": False}.get(given.header),
        "separator": "\t" if given.separator in ("tab", "\\t") else given.separator,
        **{name: getattr(given, name) for name in ("decimal", "encoding", "sheet")},
    }
    options = {name: value for name, value in options.items() if value is not None}
    X, _ = read_table(given.table, given.target, columns=columns, groups=given.groups, **options)
    if given.predict:
        read_new_rows(given.predict, X)
    return {
        "TABLE": str(given.table.expanduser().resolve()),
        "TARGET": given.target,
        "NEW_TABLE": given.predict and str(given.predict.expanduser().resolve()),
        "COLUMNS": columns,
        "OPTIONS": options,
        "MEASURE": given.measure,
        "GROUPS": given.groups,
        "DUPLICATES": given.duplicates or "auto",
        "SEED": given.seed or 0,
    }


def _run(given: argparse.Namespace) -> None:
    stray = [
        name
        for name, value in vars(given).items()
        if value not in (None, []) and name not in ("out", "all")
    ]
    if given.table is None and stray:
        raise ValueError(f"--{stray[0]} needs a TABLE")
    if given.table is not None and given.all:
        raise ValueError("--all runs the bundled notebooks, so it takes no TABLE")
    parameters = _parameters(given) if given.table else {}

    from nbclient.exceptions import CellExecutionError, DeadKernelError

    from knn_study.publish.report import make_report, protect

    names = NOTEBOOKS[2:] if given.table else NOTEBOOKS if given.all else NOTEBOOKS[:1]
    inputs = [path.expanduser() for path in (given.table, given.predict) if path]
    out = given.out.expanduser()
    protect(inputs, [out / "accuracy_tensor.csv"])
    if given.predict:
        protect(inputs, [out / "predictions.csv"])
    try:
        notebooks, written = make_report(names, out, parameters, inputs)
    except CellExecutionError as error:
        if error.ename == "ValueError":
            raise ValueError(error.evalue) from None
        sys.exit(str(error))  # our fault, or a claim that no longer holds: show the cell
    except DeadKernelError:
        sys.exit("knn-report: Python died while running the notebook; was it out of memory?")
    for cell in notebooks[0].cells:
        if "recommendation" in cell.metadata.get("tags", []):
            print(cell.outputs[-1].data["text/plain"], end="\n\n")
    print("Wrote", *(path for path in written if path.parent == out), out / "figures", sep="\n  ")


def main() -> None:
    parser = _parser()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _run(parser.parse_args())
    except (ValueError, OSError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        parser.exit(130, "knn-report: stopped\n")


if __name__ == "__main__":
    main()
