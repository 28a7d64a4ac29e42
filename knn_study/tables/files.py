"""A file's bytes: unpacked if they are compressed, and as UTF-8 if they are text."""

import bz2
import codecs
import copy
import gzip
import lzma
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pyarrow as pa

from knn_study.tables.limits import LONGEST_LINE, MOST, TooLarge, check_size

_STREAMS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}  # by first bytes
_STREAM_SUFFIXES = (".gz", ".bz2", ".xz")
_UNREAD = {
    "an SPSS file": ".sav .zsav .por",
    "a SAS file": ".sas7bdat .xpt",
    "an R file": ".rds .rda .rdata",
    "a Feather file": ".feather .arrow",
    "an HDF5 file": ".h5 .hdf5",
    "a MATLAB file": ".mat",
    "a NumPy file": ".npy .npz",
    "a Python pickle": ".pkl .pickle",
    "a JSON file": ".json .jsonl .ndjson",
    "a database": ".sqlite .sqlite3 .db .duckdb .mdb .accdb .dbf",
    "an ORC or Avro file": ".orc .avro",
    "a binary Excel workbook": ".xlsb",
    "an Apple Numbers file": ".numbers",
    "a document": ".pdf .doc .docx",
    "an archive that cannot be opened here": ".tar .tgz .7z .rar .zst",
}
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_HELD_BYTES = 2**26  # a stream that unpacks to more is measured before it is kept


def contents(path: Path) -> tuple[str, bytes]:
    """Return (the suffix that names the format, the unpacked bytes)."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {str(path)!r}")
    check_size(path.stat().st_size, "bytes")
    suffix = _suffix(path.with_suffix("") if path.suffix.lower() in _STREAM_SUFFIXES else path)
    with path.open("rb") as file:  # a browser may have unpacked it, or a program not said so
        start = file.read(8)
    packing = next((module for magic, module in _STREAMS.items() if start.startswith(magic)), None)
    try:
        if suffix == ".zip":
            return _from_zip(path)
        if packing is None:
            return suffix, path.read_bytes()
        with packing.open(path) as stream:
            return suffix, _within_limit(stream)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ValueError(f"the file cannot be unpacked: {error}") from None


def _suffix(path: Path | PurePosixPath) -> str:
    suffix = path.suffix.lower()
    for name, suffixes in _UNREAD.items():
        if suffix in suffixes.split():
            raise ValueError(f"this is {name}; save the table as CSV, xlsx or Parquet")
    return suffix


def _within_limit(stream: IO[bytes]) -> bytes:
    start = stream.read(_HELD_BYTES)
    size = len(start)
    while size <= MOST["bytes"] and (more := len(stream.read(2**22))):
        size += more
    if size > MOST["bytes"]:
        raise TooLarge
    if size == len(start):
        return start
    stream.seek(0)
    return stream.read(size)


def _from_zip(path: Path) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [
            name
            for name in archive.namelist()
            if not (name.endswith("/") or PurePosixPath(name).name.startswith("."))
        ]
        if len(names) > 1:
            names = [name for name in names if "readme" not in name.lower()]
        if len(names) != 1:
            raise ValueError(f"the archive holds {names[:6]}; unpack the one table that you want")
        check_archive(archive)
        return _suffix(PurePosixPath(names[0])), archive.read(names[0])


def check_archive(archive: zipfile.ZipFile) -> None:
    """Refuse a zip that unpacks past the limit, whatever it says of itself, in little memory."""
    parts = archive.infolist()
    if sum(part.file_size for part in parts) > MOST["bytes"]:
        raise TooLarge
    for part in parts:
        is_encrypted = part.flag_bits & 1
        if is_encrypted or part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("it has a password, or an unusual compression")
        with archive.open(_with_room(part)) as stream:
            size = sum(map(len, iter(lambda: stream.read(2**22), b"")))
        if size != part.file_size:
            raise zipfile.BadZipFile(f"{part.filename} is not of the size that it claims")


def _with_room(part: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """Reading stops at the declared size, which would hide that there is more."""
    roomy = copy.copy(part)
    roomy.file_size += 1
    return roomy


def as_utf8(raw: bytes, encoding: str | None, notes: list[str]) -> bytes:
    for start in range(0, len(raw) - LONGEST_LINE, LONGEST_LINE):
        if all(raw.find(end, start, start + LONGEST_LINE) < 0 for end in (b"\n", b"\r")):
            raise ValueError(f"a line is longer than the limit of {LONGEST_LINE:,} bytes")
    if encoding is None and _is_utf8(raw) and b"\0" not in raw:
        return raw.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a")
    import chardet

    found = (
        encoding
        or chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    )
    not_text = "the file is not a text table; save it as CSV, xlsx or Parquet"
    if found is None:
        raise ValueError(not_text)
    try:
        text = raw.decode(found)
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"cannot read the file as text ({error}); give encoding= (--encoding)"
        ) from None
    if "\0" in text:
        raise ValueError(not_text)
    if encoding is None and "1252" in found:
        notes.append("The text is read as Windows-1252; if names look wrong, give encoding=.")
    return text.lstrip("\ufeff").rstrip("\x1a").encode()


def _is_utf8(raw: bytes) -> bool:
    """Arrow tells ten times as fast as decoding would."""
    ends = pa.py_buffer(np.array([0, len(raw)], np.int64))
    try:
        pa.LargeStringArray.from_buffers(1, ends, pa.py_buffer(raw)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
