"""The table that one model is given: of all the rows, or of one group of `by`."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyimpute._support.arrays import Bools, Floats, Ints
from pyimpute._support.engine import Engine
from pyimpute._support.errors import FitError, InputError
from pyimpute._support.messages import marked
from pyimpute.data.columns import Column
from pyimpute.data.questionnaire import Questionnaire
from pyimpute.data.rules import Finding, FoundSkip
from pyimpute.data.screening import Screened, screen_table
from pyimpute.data.table import Table, encode
from pyimpute.sampling.job import Job, Run
from pyimpute.sampling.options import MethodOptions
from pyimpute.survey.design import DesignArrays


@dataclass(frozen=True, eq=False)
class Group:
    """Rows that share a model: all of them, or one group of `by`."""

    label: str
    rows: Ints
    frame: pd.DataFrame
    screened: Screened
    design: DesignArrays | None
    known: Questionnaire
    options: MethodOptions

    def job(self, run: Run, engine: Engine) -> Job:
        return Job(self.screened.varying, run, engine, self.design, self.frame, self.known)


@contextmanager
def naming_group(label: str) -> Iterator[None]:
    """Errors within this say which group of `by` they are about."""
    try:
        yield
    except (InputError, FitError) as error:
        if not label:
            raise
        kind = InputError if isinstance(error, InputError) else FitError
        raise kind(f"Where {label}: {marked(error)}") from error


@dataclass(frozen=True, eq=False)
class Grouper:
    """What every group is prepared from. `encoded` is the frame's table, if it is at hand."""

    frame: pd.DataFrame
    columns: Sequence[Column]
    known: Questionnaire
    where: Mapping[Hashable, Bools]
    obeys: Sequence[str]
    cuts: Mapping[Hashable, Floats]
    latent: Sequence[Hashable]
    findings: Sequence[Finding]
    as_stored: bool
    encoded: Table | None

    def group(
        self, label: str, rows: Ints, arrays: DesignArrays | None, options: MethodOptions
    ) -> Group:
        frame = self.frame.iloc[rows] if label else self.frame.copy(deep=False)
        known = self.known.take(rows) if label else self.known
        again = {n: cells[rows] & frame[n].notna().to_numpy() for n, cells in self.where.items()}
        for name in () if "where" in self.obeys else again:
            frame[name] = frame[name].mask(again[name])
        columns = [
            each for column in self.columns if (each := self._modelled(column, frame, known, label))
        ]
        with naming_group(label):
            table = self.encoded
            modelled = tuple(each for each in columns if each.kind != "ignored")
            if label or again or not table or table.columns != modelled:
                table = encode(frame, columns)
            if self.as_stored:
                # Such a method has its own rules for constant columns and unchosen levels.
                screened = Screened(table, table.select([]), [])
            else:
                screened = screen_table(table, self.cuts, self.latent)
        if known.blank or again:
            tables = []
            for table in (screened.varying, screened.constant):
                wanted = np.isnan(table.values)
                for position, name in enumerate(table.names):
                    # A method that knows no rules fills every blank, and those draws are dropped.
                    if name in known.blank and "applies" in self.obeys:
                        wanted[:, position] &= ~known.blank[name]
                    wanted[:, position] |= again.get(name, False)
                    if self.as_stored and name in self.where:
                        wanted[:, position] = self.where[name][rows]
                tables.append(replace(table, wanted=wanted))
            screened = replace(screened, varying=tables[0], constant=tables[1])
        design = arrays.take(rows) if arrays and label else arrays
        options = self._with_skips(options, screened)
        return Group(label, rows, frame, screened, design, known, options)

    def _modelled(
        self, column: Column, frame: pd.DataFrame, known: Questionnaire, label: str
    ) -> Column | None:
        """A derived column is modelled only to predict others, and as numbers if it is numbers."""
        if (identity := known.identities.get(column.name)) is None:
            empty = label and frame[column.name].isna().all()
            return None if empty and not known.gaps(frame[column.name]).any() else column
        predicts = "derived" in self.obeys or self.as_stored
        if not predicts or column.kind == "ignored" or frame[column.name].nunique() < 2:
            return None
        return Column(column.name, "continuous", "derived") if identity.numeric else column

    def _with_skips(self, options: Any, screened: Screened) -> MethodOptions:
        """With the found skips that this group's own answers bear on."""
        if not (pairs := [FoundSkip(*f.value) for f in self.findings if f.option == "skips"]):
            return options
        drawn = {c.name: c for c in screened.varying.columns if c.name not in self.known.identities}

        def occurs(name: Hashable, values: Any) -> bool:
            if (column := drawn.get(name)) is None:
                return False
            answers = pd.Index(np.ravel(np.array(values, dtype=object)))
            return not column.categorical or answers.isin(column.levels).all()

        pairs = [p for p in pairs if all(occurs(*each) for side in p for each in side.items())]
        return replace(options, skips=[*(options.skips or ()), *pairs]) if pairs else options
