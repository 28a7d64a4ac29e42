"""A folder of results, in which only files that we wrote, and nobody changed, are ever replaced."""

import hashlib
import itertools
import json
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

RECORD = ".knn-report.json"  # for each of our files: the notebook that wrote it, and its checksum
KEPT = "kept"  # the folder for files that were in the way


class Results:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            record = json.loads((folder / RECORD).read_bytes())
            self.record = {name: (writer, digest) for name, (writer, digest) in record.items()}
        except (OSError, ValueError, TypeError, AttributeError):
            self.record = {}  # so everything here counts as the user's

    def is_ours(self, name: str) -> bool:
        path = self.folder / name
        return name in self.record and path.is_file() and self.record[name][1] == _digest(path)

    def free_name(self, name: str, inputs: Collection[Path]) -> str:
        """`name`, or a numbered one if a file of the user's has it."""
        return next(
            choice
            for choice in _numbered(name)
            if not (self.folder / choice).exists()
            or (self.is_ours(choice) and not is_among(self.folder / choice, inputs))
        )

    def note(self, writers: Mapping[str, str]) -> None:
        """Record these files, by the notebook that wrote each, as they are now."""
        self.record |= {name: (by, _digest(self.folder / name)) for name, by in writers.items()}
        present = {
            name: about for name, about in self.record.items() if (self.folder / name).exists()
        }
        (self.folder / RECORD).write_text(json.dumps(present, indent=1), "utf-8")

    def install(self, stage: Path, writers: Mapping[str, str]) -> list[Path]:
        """Move in all of a run's files or none. Return where the user's own were moved to.

        What the same notebooks wrote before goes too, so that it cannot pass for this run's.
        """
        notebooks = set(writers.values())
        earlier = {name for name, (writer, _) in self.record.items() if writer in notebooks}
        if "your_data" in notebooks:
            earlier.add("predictions.csv")
        present = {path.relative_to(self.folder).as_posix() for path in self._files()}
        moves, kept = [], []
        for name in sorted((earlier | set(writers)) & present):
            if self.is_ours(name) and (name in writers or name != "predictions.csv"):
                aside = stage / "replaced" / name
            else:
                places = (self.folder / KEPT / choice for choice in _numbered(name))
                aside = next(place for place in places if not place.exists())
                kept.append(aside)
            moves.append((self.folder / name, aside))
        _move_all([*moves, *((stage / name, self.folder / name) for name in writers)])
        self.note(writers)
        return kept

    def _files(self) -> Iterator[Path]:
        return filter(Path.is_file, [*self.folder.glob("*"), *self.folder.glob("figures/*")])


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """A folder for a run's files. A temporary one would pass on its private permissions."""
    stage = out / f".unfinished-{secrets.token_hex(4)}"
    try:
        stage.mkdir(parents=True)
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def protect(inputs: Collection[Path], destinations: Sequence[Path]) -> None:
    for destination in destinations:
        if destination.is_dir() or is_among(destination, inputs):
            what = "a folder" if destination.is_dir() else "an input"
            raise ValueError(
                f"{destination} is {what} and would be overwritten; choose another --out"
            )


def is_among(path: Path, others: Collection[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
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
