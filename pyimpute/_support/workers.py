"""Running long work on threads and processes, so that it still ends promptly when told to."""

import contextlib
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, TypeVar

from threadpoolctl import ThreadpoolController

from pyimpute._support.errors import import_extra
from pyimpute._support.progress import SILENT, Progress

if TYPE_CHECKING:
    from pyimpute._support.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

_SLICE_SECONDS = 0.1
# Below this, starting threads and sharing the GIL cost more than they save.
_WORTH_THREADS_SECONDS = 0.002


class _Thread(threading.local):
    cancellations: tuple[threading.Event, ...] = ()


_thread = _Thread()
_blas = functools.cache(ThreadpoolController)


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def one_blas_thread() -> contextlib.AbstractContextManager[Any]:
    """BLAS sums in another order on more threads, and no result may depend on where it is made."""
    return _blas().limit(limits=1)


@contextlib.contextmanager
def cluster_of(scheduler: Any) -> Iterator["Cluster | None"]:
    """The Dask cluster at an address or of a `Client`, if one is given."""
    if scheduler is None:
        yield None
        return
    import_extra("distributed", "dask")
    from pyimpute._support.cluster import connect

    with connect(scheduler) as cluster:
        yield cluster


def stop_if_cancelled() -> None:
    """End a worker thread whose caller has failed or been interrupted."""
    for event in _thread.cancellations:
        if event.is_set():
            raise CancelledError


def slices(total: int, first: int = 1) -> Iterator[tuple[int, int]]:
    """Split `total` steps into (start, stop) runs of about 0.1 s, since kernels cannot be stopped.

    The lengths depend on the clock, so the caller's result must not depend on them.
    """
    start, length = 0, max(first, 1)
    while start < total:
        stop_if_cancelled()
        began, stop = time.perf_counter(), min(start + length, total)
        yield start, stop
        growth = _SLICE_SECONDS / max(time.perf_counter() - began, 1e-6)
        start, length = stop, max(1, int(length * min(growth, 100)))


def run_each(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    seconds_each: float = float("inf"),
    progress: Progress = SILENT,
) -> list[Result]:
    """`work(item)` for every item, in order.

    `workers=None` takes every core, unless `seconds_each`, a rough cost, says it would not pay.
    """

    def counted(item: Item) -> Result:
        stop_if_cancelled()
        result = work(item)
        progress.advance()
        return result

    if workers is None:
        workers = usable_cores() if seconds_each > _WORTH_THREADS_SECONDS else 1
    if seconds_each <= _WORTH_THREADS_SECONDS and workers == 1:
        with one_blas_thread():
            return [counted(item) for item in items]

    cancelled = threading.Event()
    inherited = (_thread, "cancellations", (*_thread.cancellations, cancelled))
    with (
        one_blas_thread(),
        ThreadPoolExecutor(workers, initializer=setattr, initargs=inherited) as pool,
    ):
        try:
            return list(pool.map(counted, items))
        finally:
            cancelled.set()


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    """A process started within this is deaf to Ctrl-C while it loads, before `follow_parent`."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def follow_parent(parent: int) -> None:
    """In a worker process: leave Ctrl-C to the parent, and end with it even if it is killed."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            followed = psutil.Process(parent)
            while followed.is_running() and followed.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
