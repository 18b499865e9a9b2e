"""The flags that ask for contrasts, margins or predictions in place of a result's own table."""

from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pyimpute._support.errors import InputError
from pyimpute_cli import option_values as values
from pyimpute_cli.option_groups import Texts, flag, option
from pyimpute_cli.output import flag_of

if TYPE_CHECKING:
    import pandas as pd

    from pyimpute import Pooled


@dataclass(frozen=True)
class ContrastOptions:
    contrast: Annotated[Texts, option("EXPRESSION", "A function of the terms, to pool.")] = None
    between: Annotated[str | None, option("COLUMN", "Subtract one --by group from the rest.")] = (
        None
    )
    reference: Annotated[str | None, option("LEVEL", "What the others are compared with.")] = None

    def apply(self, pi: ModuleType, pooled: "Pooled", *, reference_used: bool = False) -> "Pooled":
        reference = None if reference_used else self.reference
        if not self.contrast and self.between is None and reference is None:
            return pooled
        return pi.contrast(pooled, *self.contrast or (), between=self.between, reference=reference)


@dataclass(frozen=True)
class MarginOptions:
    margins: Annotated[str | None, option("COLUMN", "A predictor's predictive margins.")] = None
    at: Annotated[Texts, option("[COLUMN=]VALUES", "Where the margins are taken.")] = None
    compare: Annotated[
        Literal["difference", "ratio"] | None,
        option("difference|ratio", "Set each margin against the first."),
    ] = None
    slope: Annotated[bool, flag("--slope", "Average slopes in place of margins.")] = False
    variance: Annotated[
        Literal["auto", "conditional", "unconditional"],
        typer.Option(help="auto is unconditional under a design."),
    ] = "auto"

    def apply(
        self, pi: ModuleType, fit: "Pooled", data: "pd.DataFrame", reference: str | None, time: Any
    ) -> "Pooled":
        if self.margins is None:
            for name, value in vars(self).items():
                if value != getattr(MarginOptions, name):
                    raise InputError(f"{flag_of(name)} needs --margins, the predictor.")
            return fit
        at: dict[str, Any] = {}
        for text in self.at or ():
            named = any(text.startswith(f"{name}=") for name in data)
            name, items = values.assignment("at", text if named else f"{self.margins}={text}", data)
            at[name] = [values.level("at", data[name], item) for item in items]
        options = {"compare": self.compare, "slope": self.slope, "variance": self.variance}
        reference = reference if self.compare else None
        return pi.margins(fit, self.margins, at=at, reference=reference, time=time, **options)


@dataclass(frozen=True)
class AfterFit:
    contrasts: ContrastOptions
    margins: MarginOptions
    predict: Annotated[Path | None, option("FILE", "New rows to predict for.")] = None
    time: Annotated[list[float] | None, option("NUMBER", "After Cox: survival to then.")] = None
    plot: Annotated[Path | None, option("FILE", "Draw the margins: .png, .pdf or .svg.")] = None
    force: Annotated[bool, flag("--force", "Replace a plot that exists.")] = False

    def apply(self, pi: ModuleType, fit: "Pooled", data: "pd.DataFrame") -> "Pooled":
        if self.predict and self.margins.margins is not None:
            raise InputError("Give --predict or --margins, not both.")
        if self.plot and self.margins.margins is None:
            raise InputError("--plot needs --margins, the predictor.")
        if (time := self.time or None) and not self.predict and self.margins.margins is None:
            raise InputError("--time needs --margins or --predict.")
        pooled = self.margins.apply(pi, fit, data, self.contrasts.reference, time)
        if self.predict:
            rows = pi.files.read(self.predict)
            pooled = pi.predict(fit, rows.set_axis(range(1, len(rows) + 1)), time=time)
        result = self.contrasts.apply(pi, pooled, reference_used=bool(self.margins.compare))
        if self.plot:
            self._draw(pi, pooled, self.plot)
        return result

    def _draw(self, pi: ModuleType, margins: "Pooled", path: Path) -> None:
        from pyimpute._support.atomic import replacing, require_folder, require_replaceable
        from pyimpute._support.errors import require_choice

        require_choice("ending of --plot:", path.suffix.lower(), (".png", ".pdf", ".svg"))
        require_folder(path)
        require_replaceable(path, force=self.force)
        with replacing([path], new=() if self.force else [path]) as (draft,):
            pi.plots.margins(margins).savefig(draft, format=path.suffix[1:], dpi=300)
