"""Share: what one site sends to the others, and its folder."""

from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from phenoloom.data.atomic import StrPath, atomic_folder
from phenoloom.data.counts import WEIGHT_SCALE, Counts
from phenoloom.data.embedding import Embedding
from phenoloom.data.sealing import seal
from phenoloom.data.storage import matrix_column, save_result
from phenoloom.federation.site import Site

EMBEDDING, PRIVATE_EMBEDDING, COUNTS = "embedding", "private embedding", "counts"


@dataclass(frozen=True, eq=False, repr=False)
class Share:
    """Holds nothing that `save` does not write, so the object is as safe to pass on."""

    kind: str
    # Counts with `site.min_cell` above 1 are as `withheld_cells.withhold` makes them.
    content: Embedding | Counts
    site: Site

    def __repr__(self) -> str:
        return f"Share({self.kind}, {len(self.content.features):,} features)"

    @property
    def statement(self) -> str:
        """What the share holds, withholds and guarantees, in plain words: its README.txt."""
        from phenoloom.federation.statement import share_statement

        return share_statement(self)

    def save(self, path: StrPath) -> None:
        details: dict[str, Any] = {"site": asdict(self.site)}
        if isinstance(self.content, Counts):
            details["weight_scale"] = WEIGHT_SCALE
        settings = {"kind": self.kind, **self.content.settings}
        with atomic_folder(path, "share") as folder:
            save_result(folder, "share", self._tables(), settings, **details)
            seal(folder, self.statement)

    @classmethod
    def load(cls, path: StrPath) -> "Share":
        from phenoloom.federation.receiving import read_share

        return read_share(path)

    def _tables(self) -> dict[str, pa.Table]:
        features = pa.Table.from_pandas(self.content.features, preserve_index=False)
        if isinstance(self.content, Embedding):
            vectors = matrix_column(self.content.vectors)
            return {"vectors": features.append_column("vector", vectors)}
        pairs = pa.table({"a": self.content.a, "b": self.content.b, **self.content.values})
        if self.site.min_cell == 1:
            return {"features": features, "pairs": pairs}
        released = self.content.values["patients"] > 0
        withheld = pairs.select(["a", "b"]).filter(~released)
        return {"features": features, "pairs": pairs.filter(released), "withheld": withheld}
