"""One chain's state: the imputed cells, and the features that they imply."""

import numpy as np

from pyimpute._support.arrays import Floats, Ints
from pyimpute.chained.cases import Cases
from pyimpute.chained.extras import View
from pyimpute.chained.kernels.features import put_rows
from pyimpute.chained.links import Link
from pyimpute.chained.sheet import Sheet
from pyimpute.chained.skips import UNKNOWN, Memory
from pyimpute.chained.ties import Visit
from pyimpute.data.codes import group_means


class ChainState:
    """Works on `cells`, in the table's order of gaps. Fresh cells need not obey the rules.

    `values` holds whole the columns that a questionnaire's rules or a formula read. Only the
    `pilot` adapts the sheet's tries, since a chain that adapts is no longer exact.
    """

    def __init__(
        self,
        sheet: Sheet,
        cells: Floats,
        rng: np.random.Generator,
        *,
        fresh: bool,
        pilot: bool = False,
    ) -> None:
        self.sheet, self.cells, self.rng, self.fresh = sheet, cells, rng, fresh
        observed = sheet.cases.features
        features = np.zeros((len(sheet.layout.sources), sheet.cases.count), np.float32)
        features[: len(observed)] = observed
        self.cases = Cases(features, sheet.cases.clusters)
        self.pilot, self._stale_means = pilot, set[int]()
        held = sheet.logic.tracked | sheet.layout.read_whole
        self.values = {j: sheet.table.values[:, j].copy() for j in held}
        self._states, self._memory = sheet.rules.all_states(sheet.table.values), Memory()
        table = sheet.table
        for column, (rows, gaps) in enumerate(zip(table.gap_rows, table.gap_slices, strict=True)):
            self._store(column, rows, cells[gaps], refresh=False)
            if fresh and column in self._states:
                self._states[column][rows] = UNKNOWN
        sheet.layout.refresh(self._view(slice(None)))
        for column in sheet.logic.order:
            self._follow(column, np.arange(len(table.values)))
        self._refresh_means()

    def learned(self, visit: Visit, link: Link) -> Floats | None:
        """The imputed values that a visit's model is fitted to, beside the observed ones.

        Censored cells are among them. A model that leaves out tied columns also learns from the
        cells imputed with their help: otherwise gaps that depend on those columns would bias it.
        """
        if not (link.learns_from_others or len(link.censored) or link.learns_from_all):
            return None
        table = self.sheet.table
        if not len(table.gap_rows[visit.target]):
            return None
        learned, rows = np.full(len(table.values), np.nan), table.gap_rows[visit.target]
        learned[rows] = self.cells[table.gap_slices[visit.target]]
        censored = learned[link.censored]
        if not link.learns_from_all:
            learned[self.sheet.visits[visit] if link.learns_from_others else rows] = np.nan
        if visit.target in self._states:
            # Several threads read the pilot at once.
            memory = {} if self.pilot else self._memory
            learned[rows[link.dictated(self._states, visit, rows, memory)]] = np.nan
        learned[link.censored] = censored
        return learned

    def _refresh_means(self) -> None:
        """A mean of the answers alone would hold a row's own value only where it has no gap."""
        layout, features, clusters = self.sheet.layout, self.cases.features, self.cases.clusters
        while self._stale_means:
            score = features[layout.places[column := self._stale_means.pop()].start]
            features[layout.mean_of[column]] = group_means(clusters, np.s_[:], score)[0][clusters]

    def write(self, column: int, rows: Ints, values: Floats) -> None:
        """Set a tracked column's cells, and all that rests on them."""
        self._set(column, rows, values.round() if column in self.sheet.logic.whole else values)
        for follower in self.sheet.logic.followers[column]:
            self._follow(follower, rows)

    def skips_broken(self, rows: Ints) -> Ints:
        states = {column: held[rows] for column, held in self._states.items()}
        return self.sheet.rules.broken(states).sum(axis=0) if states else np.zeros_like(rows)

    def _follow(self, column: int, rows: Ints) -> None:
        """Blank what no longer applies, and derive. What has come to apply waits to be drawn."""
        logic, layout = self.sheet.logic, self.sheet.layout
        if not len(rows) or (column not in logic.varying and column not in logic.identities):
            return
        applies = logic.applies(self.values, column, rows)
        if column in logic.varying and (source := layout.presence_of.get(column)) is not None:
            presence = layout.codings[source].features(applies.astype(float))
            self.cases.features[layout.places[source], rows] = presence
        imputed = logic.open[column][rows]
        if not imputed.any():
            return
        rows, applies = rows[imputed], applies[imputed]
        values = self.values[column][rows]
        if column in logic.identities:
            values = logic.derived(column, lambda part: self.values[part][rows], rows)
        self._set(column, rows, np.where(applies, values, np.nan))

    def _set(self, column: int, rows: Ints, values: Floats) -> None:
        table = self.sheet.table
        self.cells[table.gap_slices[column]][table.gap_rows[column].searchsorted(rows)] = values
        self._store(column, rows, values)

    def _view(self, rows: Ints | slice) -> View:
        values, fixed = self.values, self.sheet.logic.fixed
        return View(self.cases.features, rows, rows, lambda column: values[column][rows], fixed)

    def _store(self, column: int, rows: Ints, values: Floats, *, refresh: bool = True) -> None:
        layout = self.sheet.layout
        coding = layout.codings[column]
        if column in self.values:
            self.values[column][rows] = values
        features = coding.with_blanks(values) if column in self.values else coding.features(values)
        put_rows(self.cases.features, layout.places[column].start, rows, features)
        if column in layout.mean_of and len(rows):
            self._stale_means.add(column)
        if refresh and len(rows):
            layout.refresh(self._view(rows), (column,))
        if column in self._states:
            self._states[column][rows] = self.sheet.rules.states(column, values)
