"""What the commands that analyse imputed files share: their options, reading and printing."""

import sys
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pyimpute_cli import option_values as values
from pyimpute_cli.file_options import DesignOptions, FileOptions, TypeOptions
from pyimpute_cli.option_groups import Texts, flag, option
from pyimpute_cli.output import as_flags

if TYPE_CHECKING:
    import pandas as pd

    from pyimpute import Imputations, Pooled

UNIMPUTED = (
    "No column numbers any imputations, so nothing is pooled. Run pyimpute impute first; or, if "
    "the data are imputed, give every imputation's file, or name that column with --imp."
)

ImputedFiles = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="A long file, or one per imputation.")
]


@dataclass(frozen=True)
class Subpopulations:
    subset: Annotated[str | None, option("CONDITION", "A subpopulation, such as 'age >= 20'.")] = (
        None
    )
    by: Annotated[Texts, option("COLUMNS", "Columns, or an expression, that make groups.")] = None

    def keywords(self, data: "pd.DataFrame") -> dict[str, Any]:
        by: list[str] = []
        for text in self.by or ():
            names = values.names([text], list(data.columns))
            by += names if "(" not in text or set(names) <= set(data.columns) else [text]
        return {"subset": self.subset, "by": by or None}

    def columns(self, data: "pd.DataFrame") -> list[Hashable]:
        """Those that the options read."""
        from pyimpute.formulas import parse_expression

        texts = filter(None, [self.subset, *(self.keywords(data)["by"] or ())])
        return [name for x in texts for name in ([x] if x in data else parse_expression(x).columns)]


# From a file's columns, those that a command reads; None for all.
Needed = Callable[["pd.DataFrame"], Collection[Hashable] | None]


@dataclass(frozen=True, kw_only=True)
class ImputedOptions:
    """How to read imputed files, and the design that they are analysed under."""

    survey: Annotated[bool, flag("--survey/--no-survey", "Use the design that was saved.")] = True
    imp: Annotated[str | None, option("COLUMN", "What numbers the imputations, if not .imp.")] = (
        None
    )
    types: TypeOptions
    design: DesignOptions
    reading: FileOptions

    def read(self, files: list[Path], needed: Needed) -> tuple["Imputations", bool]:
        """The imputations, with the `needed` columns typed, and whether the file holds none."""
        import pandas as pd

        from pyimpute.data.stacks import stacking_key
        from pyimpute.files.long_text import mentioned
        from pyimpute.files.reading import stack
        from pyimpute.imputation.long_format import from_long

        def wanted(names: Sequence[str]) -> Sequence[str]:
            header = pd.DataFrame(columns=names)
            if (used := needed(header)) is None or len(files) > 1:
                return names
            design = self.design.given(header)
            return mentioned(names, str([*used, *design.columns, self.imp, self.types]))

        sources = (self.reading.load(f, quiet=at > 0, wanted=wanted) for at, f in enumerate(files))
        long = stack(list(sources), self.imp)
        kept = self.design.given(long).columns
        long = long.drop(columns=[x for x in self.types.resolve(long)["ignore"] if x not in kept])
        if unimputed := self.imp is None and stacking_key(long) is None and ".imp" not in long:
            long = long.assign(**{".imp": 1})
        typed = replace(self.types, ignore=None).resolve(long, needed=needed(long))
        imps = from_long(long, imp=self.imp or stacking_key(long), **typed)
        del long
        if arrow := sys.modules.get("pyarrow"):
            # Arrow would keep the room that the stack's text took, which the fits need next.
            arrow.default_memory_pool().release_unused()
        return replace(imps, data=imps.data.set_axis(imps.data.index + 1)), unimputed

    def design_keywords(self, imps: "Imputations") -> dict[str, Any]:
        own = imps.design if self.survey else None
        return {"survey": self.survey, **self.design.keywords(imps.data, own)}


def pooled_record(pooled: "Pooled") -> dict[str, Any]:
    return {
        "title": pooled.title,
        "m": pooled.m,
        "level": pooled.level,
        "table": labelled(pooled.table),
        "notes": [as_flags(note) for note in pooled.notes],
    }


def labelled(table: "pd.DataFrame") -> "pd.DataFrame":
    return table if all(table.index.names) else table.rename_axis("term")
