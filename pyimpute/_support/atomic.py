"""Writing files whole or not at all."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyimpute._support.errors import InputError, option


@contextmanager
def replacing(paths: Sequence[Path], new: Collection[Path] = ()) -> Iterator[list[Path]]:
    """Temporary paths with the same names, which become `paths` only if the block succeeds.

    Those in `new` must still not exist by then: of two runs that race for one, the later refuses.
    """
    targets = [path.resolve() for path in paths]
    with ExitStack() as stack:
        folders = {}
        for parent in {target.parent for target in targets}:
            scratch = tempfile.TemporaryDirectory(dir=parent, prefix=".pyimpute-")
            folders[parent] = stack.enter_context(scratch)
        drafts = [Path(folders[target.parent], target.name) for target in targets]
        yield drafts
        for draft, target in zip(drafts, targets, strict=True):
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                # A file that was private stays private.
                draft.chmod(target.stat().st_mode)
        with ExitStack() as undo:
            for path in new:
                _claim(path)
                undo.callback(path.unlink)
            for draft, target in zip(drafts, targets, strict=True):
                draft.replace(target)
            undo.pop_all()


def _claim(path: Path) -> None:
    try:
        path.resolve().touch(exist_ok=False)
    except FileExistsError:
        raise InputError(
            f"{str(path)!r} was written by something else meanwhile, and is left as it is. Choose "
            f"another name, or set {option('force')}."
        ) from None


def require_folder(path: Path) -> None:
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"The folder {str(path.parent)!r} does not exist, or cannot be written.")


def require_replaceable(path: Path, *, force: bool) -> None:
    """Only a plain file is ever replaced, and only with `force`."""
    if path.exists() and not path.is_file():
        raise InputError(f"{str(path)!r} is not a plain file. Choose another name.")
    if path.exists() and not force:
        raise InputError(f"{str(path)!r} exists. Choose another name, or set {option('force')}.")


def write_texts(texts: Mapping[Path, str]) -> None:
    """Write several files; none is replaced until all are written."""
    with replacing(list(texts)) as drafts:
        for draft, text in zip(drafts, texts.values(), strict=True):
            draft.write_text(text, encoding="utf-8")


def write_text(path: Path, text: str, *, force: bool) -> None:
    """Write one file, which must be new unless `force` is set."""
    require_folder(path)
    require_replaceable(path, force=force)
    with replacing([path], new=() if force else [path]) as (draft,):
        draft.write_text(text, encoding="utf-8")
