"""knn-report: the study as a finished report, on the bundled data or on your own table."""

import argparse
import builtins
import os
import signal
import sys
from pathlib import Path
from typing import Any, NoReturn

from knn_study.model.measures import MEASURES

NOTEBOOKS = ["knn_report", "knn_variants", "your_data"]
_WITH_MODEL = (
    "model",
    "predict",
    "new_sheet",
    "accept",
    "header",
    "separator",
    "decimal",
    "encoding",
)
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
        help="CSV, text, xlsx, ARFF, Parquet or Stata; without it, the bundled study runs",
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
    add(
        "--save",
        type=Path,
        metavar="MODEL",
        help="also write the model, which holds every training row",
    )
    add(
        "--model",
        type=Path,
        metavar="MODEL",
        help="with --predict and no TABLE: predict from a saved model",
    )
    add("--all", action="store_true", help="without a table: run all three notebooks")
    add = parser.add_argument_group("to overrule a choice about your table").add_argument
    add(
        "--column",
        action="append",
        default=[],
        metavar="NAME=KIND",
        help="number, category, text, date, day-first, month-first or ignore; may be repeated",
    )
    add(
        "--measure",
        choices=MEASURES,
        help="this also says whether the target is a class or a number",
    )
    add(
        "--groups",
        metavar="COLUMN",
        help="rows that share this value stay on one side of each split",
    )
    add(
        "--time",
        metavar="COLUMN",
        help="the column by which later rows are tested, or the word none",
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


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def _file_options(given: argparse.Namespace) -> dict[str, Any]:
    return _given(
        {
            "header": {"yes": True, "no": False}.get(given.header),
            "separator": "\t" if given.separator in ("tab", "\\t") else given.separator,
            "decimal": given.decimal,
            "encoding": given.encoding,
        }
    )


def _parameters(given: argparse.Namespace) -> dict[str, Any]:
    """The settings of your_data.ipynb. The files are read once here, so that mistakes fail fast."""
    from knn_study.results import check_destination
    from knn_study.tables.columns import find_column
    from knn_study.tables.new_rows import check_early
    from knn_study.tables.reader import read_table
    from knn_study.tables.schema import Schema

    if not all("=" in choice for choice in given.column):
        raise ValueError("write --column as NAME=KIND, such as --column zip=category")
    columns = dict(choice.rsplit("=", 1) for choice in given.column)
    options = _file_options(given) | _given({"sheet": given.sheet, "missing": given.missing})
    new_options = _given({"sheet": given.new_sheet, "accept": given.accept})
    X, _ = read_table(given.table, given.target, columns=columns, groups=given.groups, **options)
    if given.predict:
        check_early(given.predict, X, **new_options)
    if given.time not in (None, "auto", "none", "off"):
        find_column(given.time, list(Schema.on(X).source.names))
    if given.save:
        check_destination(given.save.expanduser())
    return {
        "TABLE": given.table.expanduser(),
        "TARGET": given.target,
        "NEW_TABLE": given.predict and given.predict.expanduser(),
        "COLUMNS": columns,
        "OPTIONS": options,
        "NEW_OPTIONS": new_options,
        "MEASURE": given.measure,
        "GROUPS": given.groups,
        "TIME": given.time or "auto",
        "SAVE": given.save and given.save.expanduser(),
        "DUPLICATES": given.duplicates or "auto",
        "SEED": given.seed or 0,
    }


def _run(given: argparse.Namespace) -> None:
    used = [name for name in _given(vars(given)) if name not in ("out", "all")]
    if given.model:
        _predict_from_model(given, [name for name in used if name not in _WITH_MODEL])
    else:
        _make_report(given, used)


def _option(name: str) -> str:
    return "TABLE" if name == "table" else f"--{name.replace('_', '-')}"


def _predict_from_model(given: argparse.Namespace, stray: list[str]) -> None:
    if stray or given.all:
        raise ValueError(f"--model takes no {_option(stray[0]) if stray else '--all'}")
    if not given.predict:
        raise ValueError("--model needs --predict NEW_TABLE")
    from knn_study.publish.predictions import predict_file

    options = _file_options(given) | _given({"sheet": given.new_sheet, "accept": given.accept})
    model, new_table, out = (path.expanduser() for path in (given.model, given.predict, given.out))
    sentences, kept = predict_file(model, new_table, out, options)
    print(*sentences, "", sep="\n")
    _list_files([out / "predictions.csv"], kept)


def _make_report(given: argparse.Namespace, used: list[str]) -> None:
    if given.table is None and used:
        raise ValueError(f"{_option(used[0])} needs a TABLE")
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
        if issubclass(getattr(builtins, error.ename, Exception), ValueError | OSError):
            raise ValueError(error.evalue) from None
        sys.exit(str(error))  # our fault: show the cell
    except DeadKernelError:
        sys.exit("knn-report: Python died while running the notebook; was it out of memory?")
    for cell in report.notebooks[0].cells:
        printed = "printed" in cell.metadata.get("tags", [])
        if printed and (text := cell.outputs[-1].data["text/plain"]):
            print(text, end="\n\n")
    files = [path for path in report.written if path.parent == out]
    _list_files([*files, out / "figures", *([given.save] if given.save else [])], report.kept)


def _list_files(written: list[Path], kept: list[Path]) -> None:
    print("Wrote", *written, sep="\n  ")
    if kept:
        print("Moved aside, being yours or an earlier run's predictions", *kept, sep="\n  ")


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
        print("knn-report: stopped", file=sys.stderr, flush=True)
        # All is tidy by now, and objects that were stopped half made would complain on the way out.
        os._exit(128 + (stop.args or [signal.SIGINT])[0])


if __name__ == "__main__":
    main()
