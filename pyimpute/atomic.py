"""Writing files whole or not at all."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path with the same name, which becomes `path` only if the block succeeds."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".pyimpute-") as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            # A file that was private stays private.
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def write_texts(texts: Mapping[Path, str]) -> None:
    """Write several files; none is replaced until all are written."""
    with ExitStack() as stack:
        for path, text in texts.items():
            stack.enter_context(replacing(path)).write_text(text, encoding="utf-8")
