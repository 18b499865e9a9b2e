"""Progress on standard error, once a run has proved long: a bar, or plain lines in a log."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 1.0
# A log gets a line this often; or, late in a long run, each time it has grown a quarter longer.
_LOG_SECONDS, _LOG_GROWTH = 15.0, 0.25


@dataclass
class Whole:
    """A run of several stages, each with its own count, for each of one or more parts.

    `reached` is the share of the run that ends with the present part, which `part` names.
    """

    began: float = field(default_factory=lambda: time.monotonic())
    part: str = ""
    reached: float = 1.0
    next_line: float = field(default_factory=lambda: _LOG_SECONDS)
    logged: bool = False


_whole: ContextVar[Whole | None] = ContextVar("whole", default=None)


class Progress:
    """Counts finished steps; safe to advance from any thread."""

    def __init__(self, label: str, total: int | None, *, shown: bool, last: bool = False) -> None:
        within = _whole.get()
        self._whole, self._last = within or Whole(), last or within is None
        self._label, self._total, self._shown = self._whole.part + label, total, shown
        self._done = self._skipped = 0
        self._began = time.monotonic()
        self._watched = shown and _is_watched()
        self._lock = threading.Lock()
        self._bar: rich.progress.Progress | None = None

    def advance(self, steps: int = 1) -> None:
        if not self._shown:
            return
        with self._lock:
            self._done += steps
            now = time.monotonic()
            if not self._watched:
                self._log(now)
            elif self._bar is None and now - self._whole.began > _QUIET_SECONDS:
                self._bar = self._open()
            if self._bar is not None:
                self._bar.update(self._bar.task_ids[0], completed=self._done, left=self._left(now))

    def skip(self, steps: int) -> None:
        """Count steps that an earlier run took, which say nothing of the pace."""
        with self._lock:
            self._done, self._skipped = self._done + steps, self._skipped + steps

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _left(self, now: float) -> str:
        """The time left in the whole run, if later parts go at the pace so far."""
        if not self._total or self._done == self._skipped:
            return ""
        pace = (now - self._began) / (self._done - self._skipped)
        here, elapsed = pace * (self._total - self._done), now - self._whole.began
        left = here + (elapsed + here) * (1 / self._whole.reached - 1)
        return f"{'about' if self._last else 'at least'} {_duration(left)} left" if left > 0 else ""

    def _log(self, now: float) -> None:
        whole, elapsed = self._whole, now - self._whole.began
        finished = self._done == self._total and self._last and whole.reached == 1
        if elapsed < whole.next_line and not (finished and whole.logged):
            return
        whole.next_line, whole.logged = elapsed + max(_LOG_SECONDS, elapsed * _LOG_GROWTH), True
        count = f"{self._done:,}" + (f" of {self._total:,}" if self._total else "")
        line = f"{self._label}: {count} in {_duration(now - self._began)}"
        print(", ".join(filter(None, [line, self._left(now)])), file=sys.stderr, flush=True)

    def _open(self) -> "rich.progress.Progress":
        import rich.console
        import rich.progress

        bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TextColumn("{task.fields[left]}"),
            console=rich.console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self._label, total=self._total, left="")
        bar.start()
        return bar


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or sys.stderr.isatty()


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3_600:.1f} h"


SILENT = Progress("", None, shown=False)


@contextmanager
def whole_run() -> Iterator[Whole]:
    """The stages tracked within this share a clock, and tell the time left in them all."""
    token = _whole.set(whole := Whole())
    try:
        yield whole
    finally:
        _whole.reset(token)


def track(
    label: str, total: int | None, shown: bool | None = None, *, last: bool = False
) -> AbstractContextManager[Progress]:
    """Reports on `total` steps, unless `shown` is False. `last`: no stage of its part follows."""
    shown = shown is not False and sys.stderr is not None
    return closing(Progress(label, total, shown=shown, last=last))
