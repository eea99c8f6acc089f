"""How results show themselves in a notebook."""

from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Displayed:
    """Gives a result tables in a notebook and a `plot` method. Neither shows patient rows."""

    def plot(self, kind: str | None = None) -> "Figure":
        """A matplotlib figure. An unknown `kind` gets a message that lists this result's kinds."""
        return _notebook().plot(self, kind)

    def _repr_html_(self) -> str:
        return _notebook().as_html(self)


def _notebook() -> ModuleType:
    # The one import against the layers. It is late, so a result never needs the drawing code.
    from phenoloom.reporting import notebook

    return notebook
