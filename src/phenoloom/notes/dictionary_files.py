"""Recognises a dictionary's format, and joins several dictionaries into one."""

import os
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from phenoloom.data.provenance import RowAccount
from phenoloom.notes.dictionary import Dictionary, build_dictionary
from phenoloom.notes.dictionary_table import read_term_table
from phenoloom.notes.obo import read_obo
from phenoloom.notes.umls import read_umls
from phenoloom.runtime.errors import InputError
from phenoloom.tables.members import Member, list_members


def read_dictionaries(
    sources: Sequence[Any], columns: Mapping[str, str] | None, semantic_types: Sequence[str]
) -> Dictionary:
    found = [_umls_files(source) for source in sources]
    if semantic_types and not any(found):
        raise InputError("--semantic-types is for a UMLS dictionary. Give MRCONSO.RRF, or drop it.")
    parts = [
        read_umls(*umls, semantic_types) if umls else _read(source, columns)
        for source, umls in zip(sources, found, strict=True)
    ]
    if len(parts) == 1:
        return parts[0]
    terms = pa.chunked_array([part.terms for part in parts])
    codes = pa.chunked_array([part.codes.take(part.concept) for part in parts])
    names = pa.chunked_array([part.names.take(part.concept) for part in parts])
    account = RowAccount("the dictionaries", sum(part.account.kept for part in parts))
    return build_dictionary(terms, codes, account, names=names)


def _read(source: Any, columns: Mapping[str, str] | None) -> Dictionary:
    if isinstance(source, Dictionary):
        return source
    if isinstance(source, str | os.PathLike):
        members = list_members(source)
        if len(members) == 1 and members[0].suffix == ".obo":
            return read_obo(members[0])
    return read_term_table(source, columns)


def _umls_files(source: Any) -> tuple[Member, Member | None] | None:
    """MRCONSO.RRF, given by itself or inside a folder or zip, and the MRSTY.RRF beside it."""
    if not isinstance(source, str | os.PathLike):
        return None
    members = list_members(source)
    concepts = next((it for it in members if _is_rrf(it, "mrconso")), None)
    if len(members) == 1 and members[0].suffix == ".rrf" and not _is_rrf(members[0], "mrsty"):
        concepts = members[0]
    if concepts is None:
        return None
    if not concepts.zipped:
        members = [Member(file.name, file) for file in sorted(concepts.path.parent.iterdir())]
    else:
        folder = PurePosixPath(concepts.name).parent
        members = [it for it in members if PurePosixPath(it.name).parent == folder]
    return concepts, next((it for it in members if _is_rrf(it, "mrsty")), None)


def _is_rrf(member: Member, name: str) -> bool:
    return member.suffix == ".rrf" and member.stem.lower() == name
