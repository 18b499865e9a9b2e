from pathlib import Path
from typing import Annotated

from pyimpute._support.errors import InputError
from pyimpute_cli.file_options import FileOptions, TypeOptions
from pyimpute_cli.option_groups import Texts, flag, option
from pyimpute_cli.study_options import StudyOptions


def validate(
    *,
    quick: Annotated[bool, flag("--quick", "Run a representative few.")] = False,
    only: Annotated[Texts, option("GROUP", "Run one group, such as norm; repeatable.")] = None,
    require_r: Annotated[bool, flag("--require-r", "Fail unless every R package is live.")] = False,
    record: Annotated[bool, flag("--record", "Refresh the recorded output from live R.")] = False,
    sensitivity: Annotated[
        bool, flag("--sensitivity", "Plant faults, and require that each is caught.")
    ] = False,
    data: Annotated[Path | None, option("FILE", "Run the checks on your data, in live R.")] = None,
    formula: Annotated[str | None, option("FORMULA", "With --data, check this analysis.")] = None,
    study: StudyOptions,
    types: TypeOptions,
    reading: FileOptions,
) -> None:
    """Check that the native methods agree with R. The status is 0 only if all do.

    \b
    Examples:
      pyimpute validate --quick
      pyimpute validate --require-r --out report
      pyimpute validate --sensitivity
      pyimpute validate --data survey.csv --na -99
      pyimpute validate --data survey.csv --only mice --formula "y ~ x"
    """
    import validation

    if data is None and (types, reading) != (TypeOptions(), FileOptions()):
        raise InputError("The options for reading a file and typing its columns need --data.")
    if data is None and formula is not None:
        raise InputError("--formula needs --data.")
    if data is not None and (quick or record or sensitivity):
        raise InputError("--data cannot go with --quick, --record or --sensitivity.")
    if sensitivity and (quick or record):
        raise InputError("--sensitivity cannot go with --quick or --record. Try --only.")

    groups = only or ()
    if data is not None:
        frame = reading.load(data).data
        typed = types.resolve(frame)
        study.run(validation.validate_data, frame, formula=formula, only=groups, **typed)
    elif sensitivity:
        study.run(validation.sensitivity, only=groups, require_r=require_r)
    else:
        study.run(validation.validate, quick=quick, only=groups, require_r=require_r, record=record)
