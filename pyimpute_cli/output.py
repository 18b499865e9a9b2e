"""Printing: results on standard output, as text or JSON; messages on standard error."""

import re
from collections.abc import Callable
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

# A Python option, such as `skip_rows=`, that is not inside a quoted name or label.
_QUOTED_OR_OPTION = re.compile(
    r"""(?<!\w)('[^']*'|"[^"]*")|(?<![\w-])([a-z][a-z_]*)=(?=[\s,.;:)]|$)"""
)


def as_flags(message: str) -> str:
    """Reword the library's `skip_rows=` as the command line's `--skip-rows`."""
    return _QUOTED_OR_OPTION.sub(
        lambda found: found[1] or "--" + found[2].replace("_", "-"), message
    )


def tell(message: str) -> None:
    typer.echo(as_flags(message), err=True)


def show(text: object, record: Callable[[], Any], *, as_json: bool) -> None:
    """Print `text`, or with `--json` what `record` returns."""
    from pyimpute.records import to_json

    typer.echo(to_json(record()) if as_json else str(text))
