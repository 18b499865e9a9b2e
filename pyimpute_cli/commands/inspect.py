from pyimpute_cli.file_options import DataFile, FileOptions, TypeOptions
from pyimpute_cli.output import AsJson, as_flags, show


def inspect(
    file: DataFile, *, types: TypeOptions, reading: FileOptions, as_json: AsJson = False
) -> None:
    """Show the rules found, each column's type, and the patterns of gaps; or a saved result.

    \b
    Examples:
      pyimpute inspect survey.csv
      pyimpute inspect survey.sav --na Refused --nominal race
      pyimpute inspect survey.xlsx --sheet data --skip-rows 2 --na -99 --na Q12=8,9
    """
    from pyimpute import diagnostics, files
    from pyimpute.data.stacks import stacking_key
    from pyimpute.imputation.preparation import findings_of
    from pyimpute.imputation.ruling import finding_parts

    source = reading.load(file)
    data = source.data
    if (key := stacking_key(data)) is None:
        columns = diagnostics.column_types(data, **types.resolve(data))
        findings = findings_of(data, types.resolve(data))
        rules = [as_flags(part) for part in finding_parts(findings)]
        size = f"{len(data):,} rows by {data.shape[1]} columns"
        summary = "\n\n".join([size, *rules, columns.to_string()])
    else:
        imps = files.from_long(data, imp=key, **types.resolve(data))
        data, columns, summary = imps.data, imps.types, imps.to_text(as_flags)
        findings = list(imps.findings)
    patterns = diagnostics.patterns(data)
    show(
        f"{summary}\n\n{patterns}",
        lambda: {
            "rows": len(data),
            "rules": [vars(each) for each in findings],
            "columns": columns.rename_axis("column"),
            "monotone": patterns.monotone,
            "patterns": [
                {"rows": count, "missing": patterns.observed.columns[~observed]}
                for count, observed in zip(
                    patterns.counts, patterns.observed.to_numpy(), strict=True
                )
            ],
            "notes": [as_flags(note) for note in source.notes],
        },
        as_json=as_json,
    )
