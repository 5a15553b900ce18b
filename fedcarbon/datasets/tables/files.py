"""The files that a path, folder or glob stands for, unpacked within the size limit."""

import bz2
import glob
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any, TypeVar

from fedcarbon.common.errors import UserError
from fedcarbon.common.wording import listed

ZIP = b"PK\x03\x04"  # how an archive starts, and a workbook, which is one
PARQUET = (".parquet", ".pq")
_Path = TypeVar("_Path", bound=PurePath)
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}  # of Excel's formats, and of OpenDocument
_TEXT = (".csv", ".tsv", ".tab", ".txt")
_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_STARTS = {b"\x1f\x8b": ".gz", b"\xfd7zXZ": ".xz"} | {b"BZh%d1AY" % level: ".bz2" for level in range(1, 10)}
_KNOWN = (*_WORKBOOKS, *PARQUET, *_TEXT, *_COMPRESSED, ".zip")
# zipfile raises RuntimeError for a password or a compression method that it lacks.
_DAMAGED = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class File:
    """One unpacked file."""

    path: PurePath  # without the suffix of its compression; an archive counts as a folder
    content: bytes


@dataclass
class _Budget:
    """One limit on the unpacked size of all the files together."""

    megabytes: int
    spent: int = 0

    @property
    def left(self) -> int:
        return self.megabytes * 2**20 - self.spent

    def require(self, size: int, path: PurePath) -> None:
        if size > self.left:
            raise UserError(
                f"With {path.name} the data is over the limit of {self.megabytes:,} MB unpacked; "
                "read less, or raise data.max_megabytes"
            )


def read_files(pattern: str, max_megabytes: int, notes: list[str]) -> Iterator[File]:
    """Reads and unpacks the files at a path, folder or glob, in name order. Those skipped are named in `notes`."""
    budget = _Budget(max_megabytes)
    for path in _find(pattern, notes):
        try:
            budget.require(path.stat().st_size, path)
            for file in _unpack(File(path, path.read_bytes()), budget, notes):
                budget.spent += len(file.content)
                yield file
        except _DAMAGED as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"Cannot read {path} ({cause}); check the file, or download it again") from error


def _find(pattern: str, notes: list[str]) -> list[Path]:
    path = Path(pattern).expanduser()
    if path.is_file():
        return [path]
    if pattern and path.is_dir():
        found = [file for file in path.rglob("*") if not _is_litter(file.relative_to(path))]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207 (absolute patterns)
    files = sorted(file for file in found if file.is_file() and not _is_litter(PurePath(file.name)))
    if not files:
        raise UserError(f"There is no file at {pattern!r}; set data.path to a file, a folder or a glob")
    return _only_tables(files, pattern, notes)


def _unpack(file: File, budget: _Budget, notes: list[str], archived: bool = False) -> Iterator[File]:
    suffix = file.path.suffix.lower()
    packing = next((name for start, name in _STARTS.items() if file.content.startswith(start)), None)
    if packing:
        content = bytearray()
        with _COMPRESSED[packing](io.BytesIO(file.content)) as stream:
            for block in iter(partial(stream.read, 2**22), b""):
                budget.require(len(content) + len(block), file.path)
                content += block
        file = File(file.path, bytes(content))
    if suffix in _COMPRESSED:  # a browser may have unpacked it, and kept the name
        file = File(file.path.with_suffix(""), file.content)
    if not file.content.startswith(ZIP):
        yield file
        return
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        # zipfile never returns more than a member declares, so the declared sizes are a true bound.
        budget.require(sum(member.file_size for member in archive.infolist()), file.path)
        if _WORKBOOK_MEMBERS & set(archive.namelist()):
            yield file
            return
        if archived:
            raise UserError(f"{file.path} is an archive inside an archive; unpack the outer one")
        members = {PurePath(member.filename.lstrip("/")): member for member in archive.infolist()}
        paths = sorted(path for path, member in members.items() if not member.is_dir() and not _is_litter(path))
        for path in _only_tables(paths, file.path.name, notes):
            inner = File(file.path.with_suffix("") / path, archive.read(members[path]))
            yield from _unpack(inner, budget, notes, archived=True)


def _only_tables(paths: list[_Path], place: str, notes: list[str]) -> list[_Path]:
    tables = [path for path in paths if path.suffix.lower() in _KNOWN]
    if not tables:
        raise UserError(f"{place} holds no CSV, TSV, Excel or Parquet file; check data.path")
    others = [path.name for path in paths if path.suffix.lower() not in _KNOWN]
    if others:
        notes.append(f"Skipped files that are not tables: {listed(others)}")
    return tables


def _is_litter(path: PurePath) -> bool:
    """Whether the path is hidden, one of Excel's lock files, or in the folder that macOS adds to archives."""
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)
