"""A folder of results, in which only files that we wrote, and nobody changed, are ever replaced."""

import hashlib
import itertools
import json
import os
import secrets
import shutil
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock

RECORD = ".knn-report.json"  # for each of our files: the notebook that wrote it, and its checksum
KEPT = "kept"  # the folder for files that were in the way
LOCK = ".knn-report.lock"  # so that two runs take turns

Move = tuple[Path, Path]  # from, to


class Results:
    """Use it in a `with` statement. No other run changes the folder until that ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = FileLock(folder / LOCK)

    def __enter__(self) -> Self:
        self._lock.acquire()
        try:
            record = json.loads((self.folder / RECORD).read_bytes())
            self.record = {name: (writer, digest) for name, (writer, digest) in record.items()}
        except (OSError, ValueError, TypeError, AttributeError):
            self.record = {}  # so everything here counts as the user's
        return self

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def is_ours(self, name: str) -> bool:
        path = self.folder / name
        return name in self.record and path.is_file() and self.record[name][1] == _digest(path)

    def free_name(self, name: str, inputs: Collection[Path]) -> str:
        """`name`, or a numbered one if a file of the user's has it."""
        return next(
            choice
            for choice in _numbered(name)
            if not os.path.lexists(self.folder / choice)
            or (self.is_ours(choice) and not is_among(self.folder / choice, inputs))
        )

    def note(self, writers: Mapping[str, str]) -> None:
        """Record these files, by the notebook that wrote each, as they are now."""
        self.record |= {name: (by, _digest(self.folder / name)) for name, by in writers.items()}
        present = {
            name: about for name, about in self.record.items() if (self.folder / name).exists()
        }
        (self.folder / RECORD).write_text(json.dumps(present, indent=1), "utf-8")

    def install(
        self, stage: Path, writers: Mapping[str, str], model: Move | None = None
    ) -> list[Path]:
        """Move in all of a run's files or none. Return where the user's own were moved to.

        What the same notebooks wrote before goes too, so that it cannot pass for this run's.
        `model` is one more move, of a file that may replace another.
        """
        notebooks = set(writers.values())
        earlier = {name for name, (writer, _) in self.record.items() if writer in notebooks}
        earlier &= {path.relative_to(self.folder).as_posix() for path in self._files()}
        if "your_data" in notebooks:
            earlier.add("predictions.csv")
        moves, kept = [], []
        for name in sorted(earlier | set(writers)):
            # Only the file system knows whether Predictions.csv is in the way of predictions.csv.
            if not os.path.lexists(self.folder / name):
                continue
            if self.is_ours(name) and (name in writers or name != "predictions.csv"):
                aside = stage / "replaced" / name
            else:
                places = (self.folder / KEPT / choice for choice in _numbered(self._spelled(name)))
                aside = next(place for place in places if not os.path.lexists(place))
                kept.append(aside)
            moves.append((self.folder / name, aside))
        arrivals = [(stage / name, self.folder / name) for name in writers]
        if model:
            new, destination = model
            arrivals.append(model)
            if destination.exists():
                moves.append((destination, new.with_name(f"replaced {new.name}")))
        for new, destination in arrivals:
            keep_permissions(destination, new)
        _move_all([*moves, *arrivals])
        self.note(writers)
        return kept

    def _files(self) -> Iterator[Path]:
        return filter(Path.is_file, [*self.folder.glob("*"), *self.folder.glob("figures/*")])

    def _spelled(self, name: str) -> str:
        """In the letter case that the file has."""
        names = [path.relative_to(self.folder).as_posix() for path in self._files()]
        return (
            name if name in names else next((x for x in names if x.lower() == name.lower()), name)
        )


@contextmanager
def staging(folder: Path, private: bool = False) -> Iterator[Path]:
    """A place for unfinished files. A temporary folder would always pass on private permissions."""
    stage = folder / f".unfinished-{secrets.token_hex(4)}"
    try:
        stage.mkdir(parents=True)
        if private:
            stage.chmod(0o700)
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def keep_permissions(old: Path, new: Path) -> None:
    if old.is_file():
        shutil.copymode(old, new)


def protect(inputs: Collection[Path], destinations: Sequence[Path]) -> None:
    for destination in destinations:
        if destination.is_dir() or is_among(destination, inputs):
            what = "a folder" if destination.is_dir() else "an input"
            raise ValueError(
                f"{destination} is {what} and would be overwritten; choose another --out"
            )


def check_destination(path: Path) -> None:
    """Before a long run: only an earlier model may be replaced."""
    if path.exists() and not _is_model(path):
        raise ValueError(f"{path.name} exists and is no saved model; choose another name")
    if not next(folder for folder in path.absolute().parents if folder.exists()).is_dir():
        raise ValueError(f"there can be no folder to save {path.name} in, as a file has its name")


def _is_model(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "model.json" in archive.namelist()


def is_among(path: Path, others: Collection[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def _move_all(moves: list[Move]) -> None:
    done = []
    try:
        for source, destination in moves:
            destination.parent.mkdir(parents=True, exist_ok=True)
            done.append((source, destination))
            source.replace(destination)
    except BaseException as error:  # Ctrl-C too
        for source, destination in reversed(done):
            if not source.exists():
                destination.replace(source)
        if isinstance(error, PermissionError):
            raise OSError(
                f"cannot replace {done[-1][0].name if done else 'a file'}; if it is open in "
                "another program, close it and run again. The earlier report is untouched"
            ) from None
        raise


def _numbered(name: str) -> Iterator[str]:
    path = Path(name)
    yield name
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem} ({number})").as_posix()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
