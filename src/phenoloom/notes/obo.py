"""Dictionaries from ontologies in the OBO flat-file format."""

import re
from collections import Counter

import pyarrow as pa

from phenoloom.data.provenance import RowAccount
from phenoloom.notes.dictionary import Dictionary, build_dictionary
from phenoloom.tables.decoding import read_text
from phenoloom.tables.members import Member

_TAG = re.compile(r"^[ \t]*(id|name|is_obsolete|(?:\w+_)?synonym):[ \t]*(.*)", re.MULTILINE)
_SYNONYM = re.compile(r'"((?:[^"\\]|\\.)*)"\s*([A-Z]*)')
_TRAILER = re.compile(r"\s+(?:!.*|\{[^{}]*=[^{}]*\}\s*(?:!.*)?)$")
# A mention of a broad or merely related synonym is no mention of the term.
_SAME_OR_NARROWER = ("exact", "narrow")


def read_obo(member: Member) -> Dictionary:
    """The names and the exact and narrow synonyms of every term that is not obsolete."""
    text = "\n".join(read_text(member).splitlines())
    rows: list[tuple[str, str, str | None]] = []
    dropped: Counter[str] = Counter()
    for stanza in re.split(r"^[ \t]*(?=\[\w+\])", text, flags=re.MULTILINE):
        if not stanza.startswith("[Term]"):
            continue
        tags = _TAG.findall(stanza)
        single = {tag: _unescape(_TRAILER.sub("", value)) for tag, value in tags}
        terms = [single["name"]] if single.get("name") else []
        for tag, value in tags:
            if tag.endswith("synonym") and (synonym := _SYNONYM.match(value)):
                # Format 1.0 puts the scope in the tag: exact_synonym.
                if (tag.removesuffix("synonym")[:-1] or synonym[2].lower()) in _SAME_OR_NARROWER:
                    terms.append(_unescape(synonym[1]))
                else:
                    dropped["broad or related synonym"] += 1
        if single.get("is_obsolete") == "true":
            dropped["obsolete"] += len(terms)
        elif not single.get("id"):
            dropped["no code"] += len(terms)
        else:
            rows += [(term, single["id"], single.get("name") or None) for term in terms]
    terms, codes, names = (
        pa.chunked_array([[row[at] for row in rows]], pa.string()) for at in range(3)
    )
    account = RowAccount(member.file_name, len(rows), dict(+dropped))
    return build_dictionary(terms, codes, account, names=names)


def _unescape(value: str) -> str:
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], value).strip()
