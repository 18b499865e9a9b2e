"""What every method's options have in common. The command line reads them, so they load quickly."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def flag(form: str, text: str, default: Any = None) -> Any:
    """An option with a flag. `form` shows in `--help`, and says how the flag's text is read."""
    return field(default=default, metadata={"form": form, "help": text})


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """The base of a method's options: a frozen dataclass with a default for each."""

    def roles(self) -> dict[Hashable, str]:
        """The columns that shape the model without being imputed, each with its option."""
        return {}

    def storable(self, frame: "pd.DataFrame") -> "pd.DataFrame":
        """The data in dtypes that can hold this method's draws."""
        return frame

    def drawn_columns(self) -> list[Hashable]:
        """The columns that these options expect a model to draw, so that none is found derived."""
        return []

    def orders(self, columns: list[Hashable]) -> list[tuple[Hashable, Hashable]]:
        """The pairs of columns whose first these options expect never to exceed the second."""
        return []

    def latent_columns(self, frame: "pd.DataFrame") -> list[Hashable]:
        """The columns that can be imputed though they have no observed value."""
        return []
