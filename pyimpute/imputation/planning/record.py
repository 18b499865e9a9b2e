"""The plan itself."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from pyimpute._support.atomic import write_text
from pyimpute._support.display import Part, Printable, bullets
from pyimpute._support.errors import listed
from pyimpute._support.messages import Noted
from pyimpute.data.rules import Finding
from pyimpute.imputation.registry import RULES
from pyimpute.imputation.ruling import finding_parts, said

BY_COLUMN = (*RULES, "models", "predictors")


@dataclass(frozen=True)
class Decision:
    """What was decided of a column when the plan was made. Editing the plan leaves it as it was."""

    kind: str
    reason: str
    gaps: int = 0
    not_asked: int = 0
    model: str = ""
    predictors: str = ""


@dataclass(eq=False, repr=False)
class Plan(Noted, Printable):
    """What `impute(data, plan=)` will do. Edit its dicts and lists in place, or its file.

    Attributes:
        method: The method's name.
        types: Each column's: "continuous", "ordinal", "nominal" or "ignored".
        levels: For the ordinal columns whose order was given, their levels from the lowest.
        applies, derived, bounds, censored, cluster_level, skips: The rules, declared or found, as
            `impute` takes them. Delete an entry to drop its rule.
        models, predictors: Those that were chosen. `table` shows the defaults too.
        options: The other options of `impute`, such as the design's.
        findings: The rules as they were found, each with its evidence.
        decisions: Each column as it stood when the plan was made.
        notes: What else will be done to the data.
    """

    method: str = "chained"
    types: dict[Hashable, str] = field(default_factory=dict)
    levels: dict[Hashable, list[Any]] = field(default_factory=dict)
    applies: dict[Hashable, Any] = field(default_factory=dict)
    derived: dict[Hashable, Any] = field(default_factory=dict)
    bounds: dict[Hashable, Any] = field(default_factory=dict)
    censored: dict[Hashable, Any] = field(default_factory=dict)
    cluster_level: dict[Hashable, bool] = field(default_factory=dict)
    skips: list[Any] = field(default_factory=list)
    models: dict[Hashable, Any] = field(default_factory=dict)
    predictors: dict[Hashable, Any] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    decisions: Mapping[Hashable, Decision] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> "Plan":
        """The plan in a TOML file. Reading it runs no code."""
        from pyimpute.imputation.planning.toml import read_plan

        return read_plan(Path(path).expanduser())

    def to_toml(self) -> str:
        """The plan as commented TOML."""
        from pyimpute.imputation.planning.toml import plan_text

        return plan_text(self)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write the plan as commented TOML. `force` replaces a file, and any edits in it."""
        write_text(Path(path).expanduser(), self.to_toml(), force=force)

    @property
    def standing(self) -> list[Finding]:
        """The findings that no edit has changed."""
        return [each for each in self.findings if self._stands(each)]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each column: its type and why, its blanks, its model and its predictors."""
        rows = []
        for name, kind in self.types.items():
            was = self.decisions.get(name, Decision(kind, "as planned"))
            was = was if was.kind == kind else Decision(kind, "as edited", was.gaps, was.not_asked)
            model = self.models.get(name, was.model)
            chosen = self.predictors.get(name)
            predictors = was.predictors if chosen is None else listed(chosen, 4, quote=str)
            rows.append((kind, was.reason, was.gaps, was.not_asked, str(model), predictors))
        heads = ["type", "reason", "gaps", "not_asked", "model", "predictors"]
        table = pd.DataFrame(rows, pd.Index(list(self.types), tupleize_cols=False), heads)
        return table if self.decisions else table.drop(columns=["gaps", "not_asked"])

    def _stands(self, finding: Finding) -> bool:
        match finding.option:
            case "skips":
                return finding.value in self.skips
            case "groups":
                return self.options.get("groups") == finding.column
            case "ignore":
                return self.types.get(finding.column) == "ignored"
        return getattr(self, finding.option).get(finding.column) == finding.value

    def _declared(self) -> Iterator[str]:
        found = [(each.option, each.column, each.value) for each in self.standing]
        for keyword in RULES:
            for name, value in getattr(self, keyword).items():
                if (keyword, name, value) not in found:
                    yield f"{keyword}: {name}: {value}"
        for pair in self.skips:
            if pair not in [value for _, _, value in found]:
                yield said(Finding("skips", None, pair, ""))

    def _parts(self) -> Iterator[Part]:
        yield f"A plan for {len(self.types)} columns: {self.method}"
        yield from finding_parts(self.standing)
        if declared := list(self._declared()):
            yield "Rules declared:"
            yield from bullets(declared)
        if self.options:
            shown = {
                name: f"a {type(value).__name__}" if hasattr(value, "shape") else repr(value)
                for name, value in self.options.items()
            }
            yield "Options: " + ", ".join(f"{name} = {text}" for name, text in shown.items())
        yield self.table
        yield from bullets(self.notes)
