"""knn-report: the study as a finished report, on the bundled data or on your own table."""

import argparse
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

from knn_study.model.measures import MEASURES

NOTEBOOKS = ["knn_report", "knn_variants", "your_data"]
_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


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
        help="CSV, text, xlsx, ARFF or Parquet; without it, the bundled study runs",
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
    add(
        "--missing",
        action="append",
        metavar="TEXT",
        help="a cell that marks a gap, in place of the usual ones; may be repeated",
    )
    add = parser.add_argument_group("about NEW_TABLE").add_argument
    add("--new-sheet", metavar="NAME")
    add(
        "--accept",
        action="append",
        default=[],
        metavar="COLUMN",
        help="predict although this column does not fit the table's; may be repeated",
    )
    return parser


def _parameters(given: argparse.Namespace) -> dict[str, Any]:
    """The settings of your_data.ipynb. The files are read once here, so that mistakes fail fast."""
    from knn_study.tables.new_rows import read_new_rows
    from knn_study.tables.reader import read_table

    if not all("=" in choice for choice in given.column):
        raise ValueError("write --column as NAME=KIND, such as --column zip=category")
    columns = dict(choice.rsplit("=", 1) for choice in given.column)
    options = {
        "header": {"yes": True, "no": False}.get(given.header),
        "separator": "\t" if given.separator in ("tab", "\\t") else given.separator,
        **{name: getattr(given, name) for name in ("decimal", "encoding", "sheet", "missing")},
    }
    options = {name: value for name, value in options.items() if value is not None}
    X, _ = read_table(given.table, given.target, columns=columns, groups=given.groups, **options)
    new_options = {"sheet": given.new_sheet, "accept": given.accept}
    new_options = {name: value for name, value in new_options.items() if value}
    if given.predict:
        read_new_rows(given.predict, X, **new_options)
    return {
        "TABLE": given.table.expanduser(),
        "TARGET": given.target,
        "NEW_TABLE": given.predict and given.predict.expanduser(),
        "COLUMNS": columns,
        "OPTIONS": options,
        "NEW_OPTIONS": new_options,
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
        raise ValueError(f"--{stray[0].replace('_', '-')} needs a TABLE")
    if given.table is not None and given.all:
        raise ValueError("--all runs the bundled notebooks, so it takes no TABLE")
    parameters = _parameters(given) if given.table else {}

    from nbclient.exceptions import CellExecutionError, DeadKernelError

    from knn_study.publish.report import make_report

    names = NOTEBOOKS[2:] if given.table else NOTEBOOKS if given.all else NOTEBOOKS[:1]
    out = given.out.expanduser()
    try:
        report = make_report(names, out, parameters)
    except CellExecutionError as error:
        if error.ename in ("ValueError", "OSError", "PermissionError"):
            raise ValueError(error.evalue) from None
        sys.exit(str(error))  # our fault: show the cell
    except DeadKernelError:
        sys.exit("knn-report: Python died while running the notebook; was it out of memory?")
    for cell in report.notebooks[0].cells:
        printed = "printed" in cell.metadata.get("tags", [])
        if printed and (text := cell.outputs[-1].data["text/plain"]):
            print(text, end="\n\n")
    files = [path for path in report.written if path.parent == out]
    print("Wrote", *files, out / "figures", sep="\n  ")
    if report.kept:
        print("Moved aside, being yours or an earlier run's predictions", *report.kept, sep="\n  ")


def _stop(number: int, frame: object) -> NoReturn:
    """Every signal to end unwinds like Ctrl-C. A second one must not cut the tidying short."""
    for each in _SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt(number)


def main() -> None:
    parser = _parser()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for each in _SIGNALS:
        if signal.getsignal(each) != signal.SIG_IGN:  # as under nohup
            signal.signal(each, _stop)
    try:
        _run(parser.parse_args())
    except (ValueError, OSError) as error:
        parser.error(str(error))
    except KeyboardInterrupt as stop:
        parser.exit(128 + (stop.args or [signal.SIGINT])[0], "knn-report: stopped\n")


if __name__ == "__main__":
    main()
