"""The files of a source, whether they lie in a folder or in a zip."""

import bz2
import gzip
import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

from phenoloom.data.atomic import StrPath
from phenoloom.runtime.errors import InputError

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Member:
    name: str  # The POSIX path inside the source.
    path: Path  # The file itself, or the zip that holds it.
    zipped: bool = False

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name).name

    @property
    def suffix(self) -> str:
        """The extension that tells the format: ".csv" for "A.CSV.gz"."""
        return self._decompressed_name.suffix.lower()

    @property
    def stem(self) -> str:
        return self._decompressed_name.stem

    @property
    def _compression(self) -> str | None:
        suffix = PurePosixPath(self.name).suffix.lower()
        return suffix if suffix in _DECOMPRESSORS else None

    @property
    def _decompressed_name(self) -> PurePosixPath:
        name = PurePosixPath(self.name)
        return name.with_suffix("") if self._compression else name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The decompressed bytes."""
        try:
            with ExitStack() as stack:
                stream = self._open_stored(stack)
                if self._compression:
                    stream = stack.enter_context(_DECOMPRESSORS[self._compression](stream))
                yield stream
        except _DAMAGE:
            raise InputError(
                f"{self.file_name} is cut short, damaged or not compressed as its name says. "
                "Copy or download it again."
            ) from None

    def local(self, folder: Path) -> Path:
        """A path with this file's stored bytes and name; a zip's member is copied into `folder`."""
        if not self.zipped:
            return self.path
        copy = Path(tempfile.mkdtemp(dir=folder)) / self.file_name
        with ExitStack() as stack, copy.open("wb") as target:
            try:
                shutil.copyfileobj(self._open_stored(stack), target)
            except _DAMAGE:
                raise _damaged_zip(self.path) from None
        return copy

    def _open_stored(self, stack: ExitStack) -> IO[bytes]:
        if not self.zipped:
            return stack.enter_context(self.path.open("rb"))
        archive = stack.enter_context(zipfile.ZipFile(self.path))
        try:
            return stack.enter_context(archive.open(self.name))
        except RuntimeError:
            raise InputError(
                f"{self.path.name} has a password or an unusual compression. "
                "Unpack it and give the folder."
            ) from None


def list_members(path: StrPath) -> list[Member]:
    """The files in a folder or zip, sorted, without hidden ones; or else the file itself."""
    source = Path(path).expanduser()
    if source.is_dir():
        members = [Member(file.relative_to(source).as_posix(), file) for file in _walk(source)]
    elif not source.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    elif not source.is_file():
        raise InputError(f"{path} is a pipe or device. Save the table to a file and give that.")
    elif source.suffix.lower() == ".zip":
        try:
            with zipfile.ZipFile(source) as archive:
                names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        except zipfile.BadZipFile:
            raise _damaged_zip(source) from None
        members = [Member(name, source, zipped=True) for name in names]
    else:
        return [Member(source.name, source)]
    shown = [m for m in members if not any(map(_is_hidden, PurePosixPath(m.name).parts))]
    return sorted(shown, key=lambda member: member.name)


def _walk(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        yield from (Path(parent, name) for name in files)


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "_temporary", "_delta_log")


def _damaged_zip(path: Path) -> InputError:
    return InputError(f"{path.name} is cut short or is not a zip. Copy or download it again.")
