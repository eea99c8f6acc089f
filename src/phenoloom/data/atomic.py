"""Writes that finish whole or leave what was there before."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from phenoloom.runtime.errors import InputError

MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 2**22
StrPath = str | os.PathLike[str]


def check_file_destination(path: StrPath) -> Path:
    """Refuse, before any long work, a place where a file cannot go."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give a file name for --out.")
    _check_parent(target, path)
    return target


def check_folder_destination(path: StrPath, kind: str) -> Path:
    """Refuse, before any long work, all but a new or empty folder or an earlier `kind` result."""
    target = Path(path).resolve()
    if target.is_mount() or target == Path.cwd() or target in Path.cwd().parents:
        raise InputError(
            f"{path} is in use as the working folder or a mount point, and a result replaces "
            "its folder whole. Give a new folder inside it for --out."
        )
    if target.is_file():
        raise InputError(f"{path} is a file. Give a folder for --out.")
    if target.exists() and any(target.iterdir()):
        found = own_manifest(target).get("kind")
        if found is None:
            raise InputError(
                f"{path} holds files that phenoloom did not make. "
                "Give a new or empty folder for --out."
            )
        if found != kind:
            raise InputError(
                f"{path} holds a saved '{found}' result, which this '{kind}' result would "
                "replace. Give another folder for --out."
            )
    _check_parent(target, path)
    return target


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a path to write; it becomes `path` if the block ends without an error."""
    target = check_file_destination(path)
    with _staging(target) as staging:
        draft = staging / target.name
        yield draft
        _flush(draft)
        draft.replace(target)


@contextmanager
def atomic_folder(path: StrPath, kind: str) -> Iterator[Path]:
    """Yield a folder to fill; it becomes `path` if the block ends without an error.

    Files that a user has added to an earlier result are carried over.
    """
    target = check_folder_destination(path, kind)
    with _staging(target) as staging:
        draft = staging / "new"
        draft.mkdir()
        yield draft
        for file in draft.rglob("*"):
            _flush(file)
        if not check_folder_destination(path, kind).exists():
            draft.rename(target)
            return
        _carry_over(target, draft)
        shutil.copymode(target, draft)
        # Outside the staging folder, so that no clean-up removes it if we are killed just here.
        previous = target.rename(target.with_name(f"{target.name}.previous-{os.getpid()}"))
        try:
            draft.rename(target)
        except BaseException:
            previous.rename(target)
            raise
        previous.rename(staging / "old")


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    prefix = f".{target.name}.partial-"
    staging = target.with_name(f"{prefix}{os.getpid()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        for sibling in target.parent.iterdir():
            writer = sibling.name.removeprefix(prefix)
            left_by_us = sibling.name.startswith(prefix) and writer.isdigit()
            if left_by_us and (sibling == staging or not psutil.pid_exists(int(writer))):
                shutil.rmtree(sibling, ignore_errors=True)
        staging.mkdir()
        yield staging
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(
            f"Could not write {target.name}: {reason}. Any earlier result is unchanged. "
            "Free some space or give another place for --out."
        ) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _check_parent(target: Path, given: StrPath) -> None:
    parent = next(folder for folder in target.parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(
            f"Cannot write {given}: {parent} is not a writable folder. Give another --out."
        )


def own_manifest(folder: Path) -> dict:
    """The folder's manifest if phenoloom wrote it, else nothing."""
    try:
        with (folder / MANIFEST).open("rb") as stream:
            manifest = json.loads(stream.read(MAX_MANIFEST_BYTES))
    except (OSError, ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) and "phenoloom_version" in manifest else {}


def _carry_over(old: Path, new: Path) -> None:
    ours = {MANIFEST, *own_manifest(old).get("files", ())}
    for entry in old.iterdir():
        copy = new / entry.name
        is_folder = entry.is_dir() and not entry.is_symlink()
        if entry.name in ours:
            if is_folder and own_manifest(entry):
                _carry_over(entry, copy)
        elif copy.exists():
            raise InputError(
                f"{entry} was not made by phenoloom and would be replaced. "
                "Move it, or give another folder for --out."
            )
        else:
            new.mkdir(parents=True, exist_ok=True)
            if is_folder:
                shutil.copytree(entry, copy, symlinks=True)
            else:
                shutil.copy2(entry, copy, follow_symlinks=False)


def _flush(file: Path) -> None:
    if file.is_file():
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())
