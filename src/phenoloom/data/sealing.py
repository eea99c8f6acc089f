"""Checksums on a folder that travels, and the checks before any of its tables is decoded.

A seal shows damage and casual edits. It is no signature: whoever edits a folder can seal it
again, so sizes are checked against this machine's memory and never taken on trust.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from phenoloom.data.atomic import MANIFEST, MAX_MANIFEST_BYTES
from phenoloom.runtime.errors import InputError
from phenoloom.runtime.memory import require_memory

STATEMENT = "README.txt"
MAX_TEXT_BYTES = 4096
_MAX_FOOTER_BYTES = 2**24
_BYTES_PER_VALUE = 32  # Decoded, converted and copied once more.
# What phenoloom writes. Other codecs and encodings can expand without limit.
_CODECS = {"SNAPPY", "UNCOMPRESSED"}
_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE", "RLE_DICTIONARY"}


def seal(folder: Path, statement: str | None = None) -> None:
    """Add the statement to a saved result, and checksums of everything to its manifest."""
    if statement is not None:
        (folder / STATEMENT).write_text(statement, encoding="utf-8")
    manifest = json.loads((folder / MANIFEST).read_bytes())
    manifest["files"] = sorted(file.name for file in folder.iterdir() if file.name != MANIFEST)
    manifest["checksums"] = {
        name: {"bytes": (folder / name).stat().st_size, "sha256": _file_digest(folder / name)}
        for name in manifest["files"]
    }
    manifest["seal"] = _manifest_digest(manifest)
    text = json.dumps(manifest, indent=2, ensure_ascii=False)
    (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def check_manifest_size(folder: Path) -> None:
    file = folder / MANIFEST
    if file.exists() and (not file.is_file() or file.stat().st_size > MAX_MANIFEST_BYTES):
        raise refusal(folder, f"{MANIFEST} is too large or not a plain file")


def check_seal(folder: Path, manifest: dict[str, Any]) -> None:
    """Refuse a folder that has changed since it was sealed, or that would not fit in memory."""
    checksums = manifest.get("checksums")
    if manifest.get("seal") != _manifest_digest(manifest) or not isinstance(checksums, dict):
        raise refusal(folder, f"{MANIFEST} was edited (its checksum does not match)")
    present = {entry.name for entry in folder.iterdir()}
    if unsealed := [n for n in present - checksums.keys() if n.endswith(".parquet")]:
        raise refusal(folder, f"{min(unsealed)!r} is not listed in its manifest")
    for name, expected in checksums.items():
        file = folder / name
        if name not in present or not isinstance(expected, dict):
            raise refusal(folder, f"{name!r} is missing")
        if file.is_symlink() or not file.is_file():
            raise refusal(folder, f"{name!r} is not a plain file")
        if (size := file.stat().st_size) != expected.get("bytes"):
            raise refusal(folder, f"{name!r} was truncated or edited (its size has changed)")
        _require_room(file, size)
        if _file_digest(file) != expected.get("sha256"):
            raise refusal(folder, f"{name!r} was edited (its checksum does not match)")
        if name.endswith(".parquet"):
            check_table(file)


def check_table(file: Path) -> None:
    """Refuse a Parquet file that would decode to more than fits, without decoding it."""
    try:
        metadata = pq.ParquetFile(file, thrift_string_size_limit=_MAX_FOOTER_BYTES).metadata
        groups = [metadata.row_group(g) for g in range(metadata.num_row_groups)]
        chunks = [group.column(c) for group in groups for c in range(group.num_columns)]
        if any(c.compression not in _CODECS or set(c.encodings) - _ENCODINGS for c in chunks):
            raise refusal(file.parent, f"{file.name} is not encoded as phenoloom writes it")
        size = sum(
            abs(chunk.num_values) * _BYTES_PER_VALUE + abs(chunk.total_uncompressed_size)
            for chunk in chunks
        )
        _require_room(file, size)
        columns = [metadata.schema.column(c) for c in range(metadata.num_columns)]
        if any(column.physical_type == "FIXED_LEN_BYTE_ARRAY" for column in columns):
            raise refusal(file.parent, f"{file.name} has a column of an unexpected type")
        # One long text, stored once and used in every row, is measured before it is repeated.
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        table = pq.ParquetFile(file, read_dictionary=texts).read(texts)
        table.validate(full=True)
        longest = max((_longest(c) for column in table.columns for c in column.chunks), default=0)
    except (OSError, pa.ArrowException, UnicodeError) as error:
        raise refusal(file.parent, f"{file.name} is not a readable table") from error
    if longest > MAX_TEXT_BYTES:
        raise refusal(file.parent, f"{file.name} holds a text of over {MAX_TEXT_BYTES:,} bytes")
    _require_room(file, size + longest * metadata.num_rows * len(texts))


def refusal(folder: Path, cause: str) -> InputError:
    return InputError(f"{folder} is refused: {cause}. Ask its site to send it again.")


def _longest(column: pa.Array) -> int:
    if not pa.types.is_dictionary(column.type):
        raise pa.ArrowInvalid("nested text")
    return pc.max(pc.binary_length(column.dictionary)).as_py() or 0


def _require_room(file: Path, size: int) -> None:
    remedy = "It is too large: ask its site for a smaller share, or use a larger machine."
    require_memory(size, f"Reading {file}", remedy)


def _file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _manifest_digest(manifest: dict[str, Any]) -> str:
    sealed = {key: value for key, value in manifest.items() if key != "seal"}
    return hashlib.sha256(json.dumps(sealed, sort_keys=True).encode()).hexdigest()
