"""The derivatives of a posterior, the changes that would move it, and its tornado."""

from __future__ import annotations

from numbers import Real
from typing import NamedTuple

import numpy as np

from rcinfer import _native
from rcinfer._base.checks import as_count
from rcinfer._base.names import Name
from rcinfer._base.progress import Tracker
from rcinfer._diagnosis.cases import Findings, by_position, impossible
from rcinfer._diagnosis.curves import Curves, Event
from rcinfer._drawing import analysis, charts
from rcinfer._results import Tables
from rcinfer._running.derived import table_size
from rcinfer._running.engines import Request
from rcinfer._running.runner import Runner
from rcinfer.errors import ArgumentError, ModelError
from rcinfer.table import Table, shaped_table

# The rounding that a change may have: in passing 0 or 1, and in leaving the evidence possible.
_SLACK = 1e-9
# A family that is written out is held in the model, the run, the gradients and the result.
_BYTES_PER_ENTRY = 64
_ALWAYS_HELD = 1 << 20


class Change(NamedTuple):
    """P(variable = state | parents) going from `old` to `new`. The rest of its row follows."""

    variable: Name
    state: Name
    parents: dict[Name, Name]
    old: float
    new: float

    def __str__(self) -> str:
        return f"{_entry(*self[:3])}: {self.old:.6g} -> {self.new:.6g}"


def sensitivity(
    runner: Runner, tracker: Tracker, seen: Findings, variable: Name, state: Name
) -> Sensitivity:
    model = runner.model
    if not model.is_bayesian:
        raise ModelError("sensitivity needs a Bayesian network: a Markov network has `gradients`")
    runner.refuse_checkpoint("sensitivity")
    states, target = model.states(variable), model._native.index(variable)
    wanted = model._state(target, state)
    event = Event(runner, by_position(model, seen), target, wanted)
    title = f"P({variable} = {states[wanted]}{' | evidence' * bool(seen)})"
    curves = Curves(event, tracker)
    if (log_evidence := curves.log_evidence) is None:
        log_evidence = runner.run(Request("log_evidence", None, seen), tracker).log_evidence.item()
    if log_evidence == -np.inf:
        raise impossible()
    return Sensitivity(event, curves, log_evidence, title)


class Sensitivity(Tables):
    """The derivative of a posterior by each CPT entry, keyed like `model.factors`.

    Unless the gates and noisy families are few and small, looking one up takes passes of its own,
    and `changes` and `plot` leave them out.
    """

    def __init__(self, event: Event, curves: Curves, log_evidence: float, title: str) -> None:
        model = event.runner.model
        omitted = set(range(len(model.variables))).difference(curves.held)
        super().__init__(model, curves.derivatives(), log_evidence, omitted)
        self._event, self._curves, self._title = event, curves, title
        room = event.runner.native.memory // _BYTES_PER_ENTRY
        self._most_entries = min(_native.MAX_ENTRIES, max(room, _ALWAYS_HELD))
        self.posterior: float = curves.shares[0]
        """The probability that these are the derivatives of."""

    def __getitem__(self, key: Name) -> Table:
        position, _ = self._find(key)
        size = table_size(self._model, position) if position in self._omitted else None
        if size is None or size > self._most_entries:
            return super().__getitem__(key)
        if position not in self._curves.unwritten:
            # Nothing that is asked or seen descends from it, or the findings screen it off.
            return shaped_table(*self._model._axes(position), np.zeros(size))
        tracker = Tracker(None, self._event.runner.settings.time_limit)
        curves = Curves(self._event, tracker, position)
        return Sensitivity(self._event, curves, self.log_evidence, self._title)[key]

    def changes(self, p: float, limit: int | None = 10) -> list[Change]:
        """The smallest changes of one entry that make the posterior `p`, the smallest first.

        Each row of a CPT gives at most one. They are exact, and not read off the derivative. The
        list is empty if no entry can do it, or if the posterior is `p` already.
        """
        if not isinstance(p, Real) or not 0 <= p <= 1:
            raise ArgumentError(f"p is a probability, not {p!r}")
        limit = None if limit is None else as_count(limit, "limit")
        curves = self._curves
        (a, b), old = curves.slopes, curves.entries
        gap = p * curves.shares[1] - (1 - p) * curves.shares[0]
        if gap == 0 or p == self.posterior:
            return []
        with np.errstate(all="ignore"):
            steps = gap / ((1 - p) * a - p * b)
            new = np.clip(old + steps, 0, 1)
            is_inside = np.abs(old + steps - new) <= _SLACK * np.abs(steps)
            is_possible = 1 + steps * (a + b) > _SLACK
        scores = np.where(is_inside & is_possible, np.abs(steps), np.inf)
        found = curves.best_of_rows(scores, limit)
        changes = [Change(*self._name(*own), old.item(at), new.item(at)) for at, *own in found]
        return sorted(changes, key=lambda change: abs(change.new - change.old))

    def plot(
        self, ax: charts.Axes | None = None, *, top: int = 12, spread: float = 0.2
    ) -> charts.Axes:
        """Draw a tornado: the posterior's range as each of the `top` entries moves up and down.

        An entry moves by `spread` times its distance from 0 or 1, whichever is nearer.
        """
        if not isinstance(spread, Real) or not 0 < spread < 1:
            raise ArgumentError(f"spread must lie between 0 and 1, not {spread!r}")
        curves, p = self._curves, self.posterior
        (a, b), entries = curves.slopes, curves.entries
        steps = spread * np.minimum(entries, 1 - entries)
        down, up = (step * self._values / (1 + step * (a + b)) for step in (-steps, steps))
        swings = np.abs(up - down)
        matters = swings > _SLACK * p * curves.shares[1]
        found = curves.best_of_rows(
            np.where(matters, -swings, np.inf), as_count(top, "top", least=1)
        )
        bars = [
            (f"{_entry(*self._name(*own))} = {entries[at]:.3g}", down.item(at), up.item(at))
            for at, *own in found
        ]
        return analysis.tornado(bars, p, self._title, ax)

    def _name(self, position: int, place: int) -> tuple[Name, Name, dict[Name, Name]]:
        variables, states = self._model._axes(position)
        chosen = []
        for own in reversed(states):
            place, state = divmod(place, len(own))
            chosen.append(own[state])
        return variables[-1], chosen[0], dict(zip(variables[:-1], chosen[:0:-1], strict=True))

    def __repr__(self) -> str:
        return f"<derivatives of {self._title} = {self.posterior:.6g}, in {len(self)} tables>"


def _entry(variable: Name, state: Name, parents: dict[Name, Name]) -> str:
    given = ", ".join(f"{parent} = {own}" for parent, own in parents.items())
    return f"P({variable} = {state}{' | ' * bool(given)}{given})"
