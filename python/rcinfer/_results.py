"""What queries return."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import (
    Callable,
    Container,
    ItemsView,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    Sized,
    ValuesView,
)
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rcinfer import _native
from rcinfer._base.checks import as_count
from rcinfer._base.names import Matcher, Name
from rcinfer._base.text import columns, weight
from rcinfer._drawing import charts, views
from rcinfer._evidence import Evidence, respelled
from rcinfer.errors import ArgumentError, ModelError, UnknownName, suggest
from rcinfer.model import Model
from rcinfer.table import Table, shaped_table

# Naming so many samples of a variable takes as long as a look at the clock.
_QUICKLY_NAMED = 300
_SHOWN_VARIABLES = 40
_BAR_CHARACTERS = 30

_Group: TypeAlias = tuple[Name, list[tuple[str, float]]]
"""A variable, and the states and probabilities of its bars."""


class Assignment(NamedTuple):
    """States of some variables, and the natural log of P(states, evidence)."""

    states: dict[Name, Name]
    log_weight: float


def assignments(
    model: Model, answer: _native.Answer, variables: Sequence[Name] | None
) -> list[Assignment]:
    """Names the states, which are a `[variable][rank]` array. No `variables` stands for all."""
    if variables is None:
        variables, names = model.variables, model._states
    else:
        names = tuple(map(model._states.__getitem__, model._native.indices(variables)))
    count, best = len(answer.log_weights), []
    for rank, log_weight in enumerate(answer.log_weights.tolist()):
        chosen = zip(variables, names, answer.states[rank::count].tolist(), strict=True)
        best.append(Assignment({v: own[state] for v, own, state in chosen}, log_weight))
    return best


class Samples(dict[Name, NDArray[Any]]):
    """For each variable, its state in every sample. `pandas.DataFrame` accepts it."""

    log_evidence: float


def samples(model: Model, answer: _native.Answer, count: int, check: Callable[[], None]) -> Samples:
    """Names the states. That can take as long as drawing them, so it calls `check` on the way."""
    result = Samples()
    result.log_evidence = answer.log_evidence.item()
    drawn = answer.states.reshape(len(model.variables), count)
    for variable, names, column in zip(model.variables, model._states, drawn, strict=True):
        if count > _QUICKLY_NAMED:
            check()
        numeric = str not in map(type, names)
        result[variable] = np.array(names, dtype=np.int64 if numeric else object).take(column)
    return result


class _Results(Mapping[Name, Table]):
    """Tables whose values lie end to end in one array, until they are asked for."""

    _model: Model
    _keys: Sequence[Name]
    _values: NDArray[np.float64]
    _built: dict[Name, Any] | None = None
    log_evidence: float

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Name]:
        return iter(self._keys)

    def __contains__(self, key: object) -> bool:
        return key in self._indexed()

    def _find(self, key: Name) -> Any:
        try:
            return (self._built or self._indexed())[key]
        except KeyError:
            raise UnknownName(f"no result for {key!r}{suggest(key, self._keys)}") from None

    def _indexed(self) -> dict[Name, Any]:
        # A small query would notice the lock of a `cached_property`.
        if self._built is None:
            self._built = self._build()
        return self._built

    @abstractmethod
    def _build(self) -> dict[Name, Any]:
        """What `_find` gives for each key."""


class Tables(_Results):
    """One `Table` for each factor, keyed like `model.factors`.

    Looking up a family that is too wide to write out raises `ModelError`.
    """

    # A default, for pickles that lack it.
    _omitted: frozenset[int] = frozenset()

    def __init__(
        self, model: Model, values: NDArray[np.float64], log_evidence: float, omitted: Iterable[int]
    ) -> None:
        self._model, self._values, self.log_evidence = model, values, log_evidence
        self._keys, self._omitted = tuple(model.factors), frozenset(omitted)

    def __getitem__(self, key: Name) -> Table:
        position, (start, stop) = self._find(key)
        variables, states = self._model._axes(position)
        if position in self._omitted:
            raise ModelError(
                f"the table of {key!r}, over {len(variables)} variables, is too wide to write out "
                "within the memory budget: ask for `marginals`, or the `joint` of a few of them"
            )
        return shaped_table(variables, states, self._values[start:stop].copy())

    def _build(self) -> dict[Name, Any]:
        spans = pairwise(accumulate(factor_sizes(self._model, self._omitted), initial=0))
        return dict(zip(self._keys, enumerate(spans), strict=True))

    def __repr__(self) -> str:
        return f"<{len(self)} tables, log_evidence={self.log_evidence}>"


def factor_sizes(model: Model, omitted: Container[int]) -> Iterator[int]:
    """The entries that each factor takes in a result."""
    cards = model._native.cards
    for position, scope in enumerate(model._scopes):
        yield 0 if position in omitted else math.prod(cards[variable] for variable in scope)


class Marginals(_Results):
    """The posterior of each variable."""

    __getitem__ = _Results._find
    # A default, for pickles that lack it.
    _given: Evidence = None

    def __init__(
        self,
        model: Model,
        variables: Sequence[Name] | None,
        values: NDArray[np.float64],
        log_evidence: float,
        evidence: Evidence = None,
    ) -> None:
        """No `variables` stands for all."""
        self._model, self._values, self.log_evidence = model, values, log_evidence
        self._keys = model._variables if variables is None else variables
        self._given = None if evidence is None else dict(evidence)

    @property
    def evidence(self) -> dict[Name, Any]:
        """The findings that these posteriors rest on."""
        return respelled(self._model, self._given)

    def values(self) -> ValuesView[Table]:
        return self._indexed().values()

    def items(self) -> ItemsView[Name, Table]:
        return self._indexed().items()

    def _build(self) -> dict[Name, Table]:
        model, keys = self._model, self._keys
        if keys is model._variables:
            scopes, axes = model._lone_axes
        else:
            scopes, axes = tuple(zip(keys)), tuple(zip(map(model.states, keys)))
        return _native.posteriors(Table, scopes, axes, self._values)

    def to_dict(self) -> dict[Name, dict[Name, float]]:
        """`{variable: {state: probability}}`."""
        return {name: table.to_dict() for name, table in self.items()}

    def to_text(self, limit: int | None = None) -> str:
        """The posteriors of the first `limit` variables, aligned and with bars."""
        rows = [
            (name, state, _probability(p), "#" * round(p * _BAR_CHARACTERS))
            for name, state, p in self._bars(limit)
        ]
        return f"{columns(rows)}\n\n{self._footer(limit)}".lstrip("\n")

    def plot(
        self,
        ax: charts.Axes | None = None,
        *,
        sort: bool = False,
        top: int | None = None,
        state: Name | None = None,
    ) -> charts.Axes:
        """Draw one bar for each state, grouped by variable, with the evidence in orange.

        `sort` puts the likeliest states first. `top` keeps so many of them, and adds up the rest.
        With `state`, the variables that have it get one bar each, and those are sorted and kept.
        """
        top = None if top is None else as_count(top, "top", least=1)
        if state is None:
            groups = [
                (name, charts.likeliest(table.states[0], table.values, top, sort=sort))
                for name, table in self.items()
            ]
        else:
            groups = self._ranked(state, top, sort)
        bars = [
            ("" if place else str(name), *bar)
            for name, own in groups
            for place, bar in enumerate(own)
        ]
        return charts.posteriors(bars, ax, self._observed(groups))

    def _ranked(self, state: Name, top: int | None, sort: bool) -> list[_Group]:
        groups = []
        for name, table in self.items():
            if (at := Matcher(table.states[0]).find(state)) is not None:
                groups.append((name, [(str(table.states[0][at]), table.values.item(at))]))
        if not groups:
            known = {own for table in self.values() for own in table.states[0]}
            raise ArgumentError(f"no variable here has the state {state!r}{suggest(state, known)}")
        kept = sorted(range(len(groups)), key=lambda at: -groups[at][1][0][1])[:top]
        return [groups[at] for at in (kept if sort else sorted(kept))]

    def _observed(self, groups: Iterable[tuple[Name, Sized]]) -> set[int]:
        """The positions of the findings' bars."""
        evidence, names = self.evidence, (name for name, bars in groups for _ in range(len(bars)))
        return {place for place, name in enumerate(names) if name in evidence}

    def _bars(self, limit: int | None) -> Iterator[charts.Bar]:
        """A variable's name stands beside its first state only."""
        for name, posterior in islice(self.items(), limit):
            for place, (state, probability) in enumerate(posterior.items()):
                yield "" if place else str(name), str(state), probability

    def _footer(self, limit: int | None) -> str:
        hidden = 0 if limit is None else len(self) - limit
        total = f"{'P(e)' if self._model.is_bayesian else 'Z'} = {weight(self.log_evidence)}"
        return f"{hidden} more variables; {total}" if hidden > 0 else total

    def __repr__(self) -> str:
        return self.to_text(_SHOWN_VARIABLES)

    def _repr_html_(self) -> str:
        bars, footer = list(self._bars(_SHOWN_VARIABLES)), self._footer(_SHOWN_VARIABLES)
        return views.posteriors(
            bars, self._observed(islice(self.items(), _SHOWN_VARIABLES)), footer
        )


def _probability(p: float) -> str:
    """Six decimals, unless those would leave fewer than three digits."""
    return f"{p:.6g}" if 0 < p < 1e-4 else f"{p:.6f}"
