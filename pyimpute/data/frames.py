"""polars and Arrow tables: in as pandas, and out again in the kind that came."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import pandas as pd

from pyimpute._support.errors import InputError, col, import_extra
from pyimpute.data.stacks import MARK
from pyimpute.data.tracing import stack_mark

# A pandas, polars or Arrow table. Only the first can be named without importing the others.
Frame: TypeAlias = pd.DataFrame | Any

# Where a table keeps what pandas has in `attrs`: in Arrow's metadata, or on a polars object.
_MARK = f"_{MARK}_frame"
_LIBRARIES = ("polars", "pyarrow")
_PANDAS = (pd.DataFrame, pd.Series, pd.Index)
_PLAIN = frozenset([type(None), str, int, list, dict, pd.DataFrame])


@dataclass(frozen=True, eq=False)
class FrameKind:
    """The library that a table came from, with its Arrow `fields` and its own `metadata`."""

    library: Literal["pandas", "polars", "pyarrow"] = "pandas"
    fields: Mapping[Hashable, Any] = field(default_factory=dict)
    metadata: Mapping[bytes, bytes] = field(default_factory=dict)

    def without(self, *names: Hashable) -> "FrameKind":
        """For columns that were computed anew, whose values decide their types."""
        return replace(self, fields={n: f for n, f in self.fields.items() if n not in names})

    def make(self, frame: pd.DataFrame) -> Frame:
        """`frame` as a table of this kind."""
        if self.library == "pandas":
            return frame
        import narwhals

        table, mark = self._table(frame), frame.attrs.get(MARK)
        if self.library == "pyarrow":
            marked = {**self.metadata, _MARK.encode(): mark} if mark else self.metadata
            return table.replace_schema_metadata(marked or None)
        made = narwhals.from_arrow(table, backend=self.library).to_native()
        setattr(made, _MARK, mark)
        return made

    def _table(self, frame: pd.DataFrame) -> Any:
        from pyimpute.data.arrow_columns import to_array

        arrow, arrays, fields = import_extra("pyarrow", "frames"), [], []
        for name, series in frame.items():
            known = self.fields.get(name)
            try:
                arrays.append(array := to_array(series, known and known.type))
            except arrow.ArrowException as error:
                raise InputError(
                    f"Column {col(name)} has no type in {self.library} ({error}). Give it values "
                    "of one kind."
                ) from error
            fits = known and known.type == array.type and (known.nullable or not array.null_count)
            fields.append(known if fits else self._new_field(str(name), array, series))
        return arrow.Table.from_arrays(arrays, schema=arrow.schema(fields))

    def _new_field(self, name: str, array: Any, series: pd.Series) -> Any:
        arrow = import_extra("pyarrow", "frames")
        if self.library == "polars" and getattr(array.type, "ordered", False):
            import narwhals as nw

            # polars takes a dictionary for an Enum only if it described the field itself.
            enum = nw.new_series(name, [], nw.Enum(series.cat.categories), backend="polars")
            return enum.to_frame().to_arrow().field(0).with_type(array.type)
        return arrow.field(name, array.type)


def is_foreign(value: Any) -> bool:
    """Whether it is a table or a column of polars or Arrow, or offers itself as Arrow's."""
    if type(value) in _PLAIN or isinstance(value, _PANDAS):
        return False
    kind = type(value)
    offered = hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "__arrow_c_array__")
    lazy = kind.__name__ in ("LazyFrame", "Expr") and kind.__module__.startswith(_LIBRARIES)
    return offered or lazy


def is_frame(value: Any) -> bool:
    return isinstance(value, pd.DataFrame) or (is_foreign(value) and not _is_column(value))


def kind_of(data: Any) -> FrameKind:
    if not is_foreign(data):
        return FrameKind()
    schema = _as_arrow(data.head(0) if _is_polars(data) else data).schema
    # pandas's account of the index and dtypes, and ours of a file, fit only the table as it came.
    stale = (b"pandas", MARK.encode(), _MARK.encode())
    metadata = {key: text for key, text in (schema.metadata or {}).items() if key not in stale}
    library: Any = "polars" if _is_polars(data) else "pyarrow"
    return FrameKind(library, {each.name: each for each in schema}, metadata)


def as_pandas(value: Any, index: pd.Index | None = None) -> Any:
    """A foreign table or column as pandas's, and anything else as it is.

    Such rows have no labels, so they take those of `index` if they are as many.
    """
    if not is_foreign(value):
        return value
    from pyimpute.data.arrow_columns import to_series

    table = _as_arrow(value)
    columns = [to_series(column) for column in table.columns]
    if polars := _is_polars(value):
        columns = [_sorted_levels(series) for series in columns]
    frame = pd.DataFrame(dict(enumerate(columns)))
    frame.columns = table.column_names
    if index is not None and len(index) == len(frame):
        frame.index = index
    held = (table.schema.metadata or {}).get(_MARK.encode(), b"").decode()
    if mark := (getattr(value, _MARK, None) if polars else held) or stack_mark(frame):
        frame.attrs[MARK] = mark
    return frame.iloc[:, 0].rename(frame.columns[0] or None) if _is_column(value) else frame


def as_matrix(value: Any) -> Any:
    """As `as_pandas`. A first column of text labels the rows; else a square table's names do."""
    if not (is_foreign(value) and is_frame(value)):
        return as_pandas(value).tolist() if is_foreign(value) else value
    frame = as_pandas(value)
    if frame.shape[1] and frame.dtypes.iloc[0].kind not in "biuf":
        return frame.iloc[:, 1:].set_axis(frame.iloc[:, 0].tolist())
    return frame.set_axis(frame.columns) if len(frame) == frame.shape[1] else frame


def _as_arrow(value: Any) -> Any:
    import narwhals as nw

    if type(value).__name__ == "LazyFrame":
        raise InputError("A lazy frame holds no rows yet. Call .collect() on it first.")
    if type(value).__name__ == "Expr":
        raise InputError(
            'A polars expression has no rows of its own. Write it as text, such as "age >= 20", or '
            'as a function of a frame, such as lambda d: d["age"] >= 20.'
        )
    arrow = import_extra("pyarrow", "frames")
    if not _is_polars(value):
        return arrow.table({"": arrow.chunked_array(value)} if _is_column(value) else value)
    frame = nw.from_native(value.to_frame() if _is_column(value) else value, eager_only=True)
    for name, dtype in frame.schema.items():
        if dtype in (nw.Object, nw.Int128, nw.UInt128):
            raise InputError(f"Column {col(name)} is of type {dtype}. Cast it, or drop it.")
    return frame.to_arrow()


def _is_polars(value: Any) -> bool:
    from narwhals.dependencies import is_polars_dataframe, is_polars_series

    return is_polars_dataframe(value) or is_polars_series(value)


def _is_column(value: Any) -> bool:
    kind = type(value)
    return not any(hasattr(kind, name) for name in ("schema", "columns"))


def _sorted_levels(series: pd.Series) -> pd.Series:
    """A polars Categorical lists its levels as it met them, but sorts as text does."""
    if not isinstance(series.dtype, pd.CategoricalDtype) or series.cat.ordered:
        return series
    return series.cat.set_categories(sorted(series.dropna().unique()))
