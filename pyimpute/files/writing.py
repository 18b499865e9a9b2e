"""Writing imputations to a file of any known kind, whole or not at all."""

from pathlib import Path

import pandas as pd

from pyimpute._support.atomic import replacing, require_folder, require_replaceable
from pyimpute._support.errors import InputError, cols, warn
from pyimpute.files.embedding import beside
from pyimpute.files.formats import WRITABLE, format_of
from pyimpute.files.output import Output
from pyimpute.files.reading import FilePath
from pyimpute.files.source import FileWarning, Source
from pyimpute.imputation.result import Imputations
from pyimpute.imputation.reworking import with_member_flags


def write(
    imps: Imputations,
    path: FilePath,
    *,
    source: Source | None = None,
    separate: bool = False,
    force: bool = False,
) -> list[Path]:
    """Write mice's long format, with the incomplete data as imputation 0.

    The design, types, settings and notes are saved too: inside the file, or for delimited text in
    a small file beside it, such as `long.csv.pyimpute.json`.

    Args:
        path: Its ending gives the format: .csv, .tsv, .xlsx, .parquet, .sav, .dta or .rds.
        source: What `load` returned. Observed cells then keep their spelling, codes and labels,
            and that file is never replaced.
        separate: Write a file for each imputation: for `imp.csv`, `imp_1.csv` and so on.
        force: Replace files that exist.

    Returns:
        The paths of the data files that were written.

    >>> imps = pi.impute(pi.datasets.tyrbs(), "norm", m=5, seed=1)
    >>> [path.name for path in pi.files.write(imps[:2], "imp.csv", separate=True)]
    ['imp_1.csv', 'imp_2.csv']
    """
    if not isinstance(imps, Imputations):
        raise InputError(f"write takes the result of impute, not a {type(imps).__name__}.")
    paths = plan(imps.data, imps.m, path, source=source, separate=separate, force=force)
    if lost := [name for name in imps.data.index.names if name not in (None, *imps.data)]:
        warn(
            f"The index ({cols(lost)}) is not written. To keep it, make it a column: with "
            "reset_index before imputing, or with assign afterwards.",
            FileWarning,
        )
    kind = format_of(paths[0], WRITABLE)
    imps = imps if imps.design else imps.without_outsiders()
    if subset := imps.members is not None:
        imps = with_member_flags(imps)
    outputs = (
        [Output(imps, [number], (), source, subset) for number in range(1, imps.m + 1)]
        if separate
        else [Output(imps, range(imps.m + 1), kind.KEYS, source, subset)]
    )
    descriptions = [beside(each) for each in paths] if hasattr(kind, "BESIDE") else []
    try:
        with replacing([*paths, *descriptions], new=() if force else paths) as drafts:
            for draft, output in zip(drafts, outputs, strict=False):
                kind.write(draft, output)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    return paths


def plan(
    data: pd.DataFrame,
    m: int,
    path: FilePath,
    *,
    source: Source | None = None,
    separate: bool = False,
    force: bool = False,
) -> list[Path]:
    """The paths that `write` would write. Whatever it would refuse is refused before imputing."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise InputError(f"{str(path)!r} is a folder. Name a file in it, such as 'long.csv'.")
    kind = format_of(path, WRITABLE)
    require_folder(path)
    paths = [path]
    if separate:
        *paths, following = (path.with_stem(f"{path.stem}_{each + 1}") for each in range(m + 1))
        if following.exists():
            raise InputError(
                f"{str(following)!r} exists and would pass for one more imputation. Remove the "
                "earlier files, or choose another name."
            )
    elif taken := [key for key in kind.KEYS if key in data]:
        raise InputError(
            f"Long format adds the column {cols(taken)}, which the data have. If they are already "
            "imputed, start from the incomplete data; otherwise rename it."
        )
    for target in filter(Path.exists, paths):
        if source and source.path.exists() and target.samefile(source.path):
            raise InputError(f"{str(target)!r} is the input, which is never replaced. Rename one.")
        require_replaceable(target, force=force)
    if hasattr(kind, "check"):
        kind.check(data, len(data) * (1 if separate else m + 1))
    return paths
