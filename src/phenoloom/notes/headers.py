"""Which header plays which part in a table of notes or terms."""

from collections.abc import Mapping, Sequence

from phenoloom.runtime.errors import InputError
from phenoloom.tables.table import Table


def choose_headers(
    table: Table,
    aliases: Mapping[str, Sequence[str]],
    required: Sequence[str],
    given: Mapping[str, str] | None,
    option: str,
) -> dict[str, str | None]:
    """The header for each role: the one `given` through `option`, or else its first alias."""
    given = given or {}
    if unknown := sorted(given.keys() - aliases.keys()):
        raise InputError(f"{option} names {unknown[0]!r}. Give one of: {', '.join(aliases)}.")
    headers: dict[str, str | None] = {}
    for role, known in aliases.items():
        names = [given[role]] if role in given else known
        if role in given or role in required:
            headers[role] = table.require(*names, option=f"{option} {role}=HEADER")
        else:
            headers[role] = table.find(*names)
    return headers
