"""A dictionary: concepts, and the terms that mention them."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phenoloom.data.provenance import RowAccount
from phenoloom.runtime.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Dictionary:
    codes: pa.Array  # (concepts,) text, sorted.
    names: pa.Array  # (concepts,)
    terms: pa.Array  # (terms,)
    concept: np.ndarray  # (terms,): a position in `codes`.
    account: RowAccount = field(default_factory=lambda: RowAccount("dictionary", 0))

    def __repr__(self) -> str:
        return f"Dictionary({len(self.terms):,} terms for {len(self.codes):,} concepts)"


def build_dictionary(
    terms: pa.ChunkedArray,
    codes: pa.ChunkedArray,
    account: RowAccount,
    *,
    names: pa.ChunkedArray | None = None,
) -> Dictionary:
    """A dictionary from rows of non-null terms and codes.

    A concept is called by the first of its `names` that is not null, else by its first term.
    """
    if len(terms) == 0:
        reasons = ", ".join(f"{rows:,} {reason}" for reason, rows in account.dropped.items())
        raise InputError(
            f"{account.table} gives no term to look for"
            + (f" (rows left out: {reasons})" if reasons else "")
            + ". Give a --dictionary with terms and their codes."
        )
    terms, codes = (column.cast(pa.large_string()).combine_chunks() for column in (terms, codes))
    distinct = pc.unique(codes).sort()
    concept = pc.index_in(codes, distinct).to_numpy()
    called = terms.take(pc.index_in(distinct, codes))
    if names is not None:
        names = names.cast(pa.large_string()).combine_chunks()
        first_named = pc.index_in(distinct, pc.if_else(names.is_valid(), codes, None))
        called = pc.coalesce(names.take(first_named), called)
    return Dictionary(distinct, called, terms, concept, account)
