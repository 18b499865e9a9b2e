"""Work on a Dask cluster, with the data sent to each worker once. Importing this needs Dask.

The data travel as a worker plugin rather than as a task's result. Dask drops spare copies of a
result between rounds of tasks, and loses a scattered one with its workers; but it gives a plugin
to every worker that joins or restarts.
"""

import asyncio
import pickle
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cloudpickle
import dask
import distributed

from pyimpute import __version__
from pyimpute._support.errors import InputError, PyimputeError, option, warn
from pyimpute._support.workers import one_blas_thread

_CONNECT_SECONDS = 10
_DELIVERIES = 3


class Cluster:
    """A client, and the one function that its workers hold."""

    def __init__(self, client: distributed.Client) -> None:
        self._client = client
        self._work: Callable[[Any], Any] | None = None
        self._name = ""

    @property
    def threads(self) -> int:
        return sum(self._client.nthreads().values())

    def run(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[tuple[int, Any]]:
        """Each item's position and `work(item)`, as they finish, with its warnings given here.

        `work` holds the data. It is not sent again while later calls give an equal one.
        """
        if work != self._work:
            self._send(work)
        places: dict[distributed.Future, int] = {}
        try:
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1PB"}):
                for place, item in enumerate(items):
                    task = (self._name, _packed(item))
                    places[self._client.submit(_pyimpute, *task, pure=False)] = place
            for future in distributed.as_completed(places, loop=self._client.loop):
                result, warned = pickle.loads(future.result())
                for warning in warned:
                    warn(warning)
                yield places.pop(future), result
                future.release()
        except distributed.KilledWorker as error:
            raise PyimputeError(
                "One piece of work killed every worker that tried it, most likely for lack of "
                "memory. Give each worker more memory, or fewer threads."
            ) from error
        finally:
            self._client.cancel(list(places))

    def clear(self) -> None:
        """Take the data off the workers."""
        if name := self._name:
            self._work, self._name = None, ""
            # A worker that has just died holds nothing.
            with suppress(OSError):
                self._client.unregister_worker_plugin(name)
            with suppress(OSError):
                self._client.unregister_scheduler_plugin(name)

    def _send(self, work: Callable[[Any], Any]) -> None:
        self.clear()
        parcel, name = _Parcel(_packed(work)), f"pyimpute-{uuid.uuid4().hex}"
        self._client.register_plugin(_Sweeper(self._client.id, name), name)
        self._work, self._name = work, name
        for left in reversed(range(_DELIVERIES)):
            try:
                self._client.register_plugin(parcel, name)
                return
            except OSError:  # A worker died during the delivery.
                if not left:
                    raise


@contextmanager
def connect(scheduler: Any) -> Iterator[Cluster]:
    """The cluster at an address; or that of a `Client`, which is left open."""
    with ExitStack() as stack:
        if not isinstance(client := scheduler, distributed.Client):
            client = stack.enter_context(_client_of(scheduler))
        elif client.status != "running":
            raise InputError(f"The Client in {option('scheduler')} is closed. Open another.")
        cluster = Cluster(client)
        stack.callback(cluster.clear)
        yield cluster


def _client_of(scheduler: Any) -> distributed.Client:
    address = getattr(scheduler, "scheduler_address", scheduler)
    if not (isinstance(address, str) and address):
        raise InputError(
            f"{option('scheduler')} takes a Dask scheduler's address or a Client, not "
            f"{scheduler!r}."
        )
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask "
            f"scheduler`, or leave out {option('scheduler')} to use local cores."
        ) from error


def _packed(value: Any) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"A model or function of yours cannot be sent to the workers ({error}). Keep files, "
            f"locks and connections out of it, or leave out {option('scheduler')}."
        ) from error


class _Parcel(distributed.WorkerPlugin):
    """Opened by the first task that needs it, so that a failure reaches the caller."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._version = packed, __version__

    def setup(self, worker: distributed.Worker) -> None:
        self._lock = threading.Lock()

    def opened(self) -> Callable[[Any], Any]:
        if self._version != __version__:
            raise InputError(
                f"A worker has pyimpute {__version__}, and this is {self._version}. Install the "
                "same version everywhere."
            )
        with self._lock:
            if self._packed:
                self._work, self._packed = pickle.loads(self._packed), b""
        return self._work


class _Sweeper(distributed.SchedulerPlugin):
    """Takes the data off the cluster if the client that sent them is killed."""

    def __init__(self, client: str, name: str) -> None:
        self._client, self.name = client, name

    def remove_client(self, scheduler: distributed.Scheduler, client: str) -> None:
        if client == self._client:
            self._sweeping = asyncio.ensure_future(self._sweep(scheduler))

    async def _sweep(self, scheduler: distributed.Scheduler) -> None:
        with suppress(ValueError, OSError):
            await scheduler.unregister_worker_plugin(None, self.name)
        scheduler.remove_plugin(self.name)


class _Tasks:
    """BLAS's threads and the warning filters belong to the process, so its tasks share them."""

    def __init__(self) -> None:
        self._lock, self._held = threading.Lock(), ExitStack()
        self._warned: dict[int, list[Warning]] = {}

    @contextmanager
    def running(self) -> Iterator[list[Warning]]:
        """One BLAS thread, as on the caller's machine; and the warnings of this task."""
        with self._lock:
            if not self._warned:
                self._held.enter_context(one_blas_thread())
                self._held.enter_context(warnings.catch_warnings(action="always"))
                self._show, warnings.showwarning = warnings.showwarning, self._record
            warned = self._warned[threading.get_ident()] = []
        try:
            yield warned
        finally:
            with self._lock:
                del self._warned[threading.get_ident()]
                if not self._warned:
                    self._held.close()

    def _record(self, message: Any, *place: Any, **named: Any) -> None:
        if (warned := self._warned.get(threading.get_ident())) is None:
            self._show(message, *place, **named)
        else:
            warned.append(message)


_TASKS = _Tasks()


def _pyimpute(name: str, item: bytes) -> bytes:
    """One task. Dask's dashboard shows this function's name."""
    parcel: Any = distributed.get_worker().plugins[name]
    work = parcel.opened()
    with _TASKS.running() as warned:
        result = work(pickle.loads(item))
    return _packed((result, warned))
