"""Numba's cache of compiled code, made so that a bad one costs time and nothing else."""

import contextlib
import pickle
import zlib
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would crash or miscalculate, with no exception to catch."""

    def reduce(self, cres: Any) -> tuple[int, bytes]:
        saved = serialize.dumps(super().reduce(cres))
        return zlib.crc32(saved), saved

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, saved = payload
        if zlib.crc32(saved) != checksum:
            raise ValueError("The compiled code is damaged.")
        return super().rebuild(target_context, pickle.loads(saved))


class _Cache(caching.FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # Numba would first import its whole compiler, which costs more than importing pandas.
            # Compiled code needs only the runtime.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:
            # Emptying the index lets the code that is compiled next take the damaged code's place.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # Saving reads the index first, so more than a full or read-only disk can fail here.
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


def keep_on_disk(dispatcher: Any) -> None:
    """As `cache=True`, which raises RuntimeError on import where no folder can be written."""
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(dispatcher.__wrapped__)
