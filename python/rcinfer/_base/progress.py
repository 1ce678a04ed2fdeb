"""Progress of a long call, and its display on a terminal."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from rcinfer import _native
from rcinfer._base.text import duration
from rcinfer.errors import TooExpensive

Stage: TypeAlias = Literal["planning", "running"]
Result = TypeVar("Result")

_QUIET_SECONDS = 0.5
_REDRAW_SECONDS = 0.2
# A query that a callback asks reports nothing, or each report would start another query.
_in_callback = ContextVar("in_callback", default=False)


class Progress(NamedTuple):
    """What a `progress=` callback receives, several times a second."""

    stage: Stage
    fraction: float | None
    """The share of the stage that is done, where that is known."""
    elapsed: float
    remaining: float | None
    """Seconds left in the stage, at its rate so far."""
    best: float | None
    """While planning: log2 of the lowest cost so far."""
    gap: float | None = None
    """In a search: by how much the log weight of its best assignment may still be beaten."""

    def __str__(self) -> str:
        parts = [f"{self.stage} for {duration(self.elapsed)}"]
        if self.best is not None:
            parts.append(f"best cost 2^{self.best:.1f}")
        if self.gap is not None:
            parts.append(f"gap {self.gap:.3g}")
        if self.fraction is not None:
            parts.append(f"{self.fraction:.0%} done")
        if self.remaining is not None:
            parts.append(f"{duration(self.remaining)} left")
        return ", ".join(parts)


ProgressOption: TypeAlias = bool | Callable[[Progress], object] | None


class Tracker(AbstractContextManager["Tracker"]):
    """Turns the reports of one call into `Progress`, for a callback or standard error.

    A call that goes to the core many times also gives it the `time_limit` for all of them.
    """

    def __init__(
        self,
        option: ProgressOption,
        time_limit: float = math.inf,
        kind: Callable[..., Progress] = Progress,
    ) -> None:
        if _in_callback.get():
            option = None
        self.time_limit, self._kind = time_limit, kind
        self.plan: object = None
        """The plan to name if the time runs out."""
        self._show = option if callable(option) else self._draw if option else lambda _: None
        self._start = time.monotonic()
        # The stage, and the time and fraction at which it was first seen: a resumed run does not
        # start from zero.
        self._first: tuple[Stage, float, float] | None = None
        self._next_draw = _QUIET_SECONDS
        self._drawn = self._entered = 0
        self.span = (0.0, 1.0)
        """The part of the whole run that reported fractions refer to."""

    def __call__(
        self,
        stage: Stage,
        fraction: float | None,
        best: float | None = None,
        gap: float | None = None,
    ) -> None:
        elapsed = time.monotonic() - self._start
        if cause := _native.lateness(stage, elapsed, self.time_limit):
            raise TooExpensive(cause, self.plan)
        remaining = None
        if fraction is not None:
            if stage == "running":
                low, high = self.span
                fraction = low + fraction * (high - low)
            if self._first is None or self._first[0] != stage:
                self._first = (stage, elapsed, fraction)
            _, since, initial = self._first
            if fraction > initial:
                remaining = (elapsed - since) * (1 - fraction) / (fraction - initial)
        token = _in_callback.set(True)
        try:
            self._show(self._kind(stage, fraction, elapsed, remaining, best, gap))
        finally:
            _in_callback.reset(token)

    def __enter__(self) -> "Tracker":
        self._entered += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._entered -= 1
        if self._drawn and not self._entered:
            print(f"\r{'':{self._drawn}}\r", end="", file=sys.stderr, flush=True)

    def _draw(self, progress: Progress) -> None:
        if progress.elapsed >= self._next_draw:
            line = str(progress).ljust(self._drawn)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
            self._next_draw, self._drawn = progress.elapsed + _REDRAW_SECONDS, len(line)


def reported(option: ProgressOption, method: Callable[..., Result], *arguments: object) -> Result:
    """One call into the core, which takes a tracker last if there is progress to show."""
    if not option:
        return method(*arguments, None)
    with Tracker(option) as tracker:
        return method(*arguments, tracker)
