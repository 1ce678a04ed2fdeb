"""Bayesian and Markov networks."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set, Sized
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from rcinfer import _export, _native
from rcinfer._arrays.gates import Deterministic, Rule
from rcinfer._arrays.scope import Scope
from rcinfer._base.checks import as_amount
from rcinfer._base.names import Matcher, Name
from rcinfer.errors import EvidenceError, ModelError, UnknownName, suggest
from rcinfer.noisy import Array, NoisyMax, NoisyOr, Parameters
from rcinfer.table import Table, shaped_table

if TYPE_CHECKING:
    from rcinfer._drawing.subject import Subject

PathLike: TypeAlias = str | os.PathLike[str]
Values: TypeAlias = Array | NoisyOr | NoisyMax | Deterministic
_Flat: TypeAlias = NDArray[np.float64] | Parameters | Rule


class Model:
    """An immutable network. Make one with `load`, `Model.bayesian` or `Model.markov`."""

    def __init__(self, native: _native.Model) -> None:
        if not isinstance(native, _native.Model):
            raise TypeError("make a Model with load(path), Model.bayesian or Model.markov")
        self._native = native

    @staticmethod
    def bayesian(
        states: Mapping[Any, Iterable[Name]], cpts: Mapping[Any, tuple[Iterable[Name], Values]]
    ) -> Model:
        """`cpts` is `{child: (parents, array)}`; the axes are the parents, then the child.

        An array with labels, such as a `Table` or a frame, goes by them. `NoisyOr`, `NoisyMax`, a
        gate such as `And()`, `Sum()` or `Function(f)` may stand for an array.
        """
        builder = _Builder(states)
        given = dict(_items(cpts, "`cpts`", "{child: (parents, array)}"))
        builder.scope(given, "`cpts`")
        for child in builder.positions:
            if child not in given:
                raise ModelError(f"variable {child!r} has no CPT")
            owner = f"the CPT of {child!r}"
            parents, values = _pair(given[child], owner, "(parents, array)")
            builder.add([*_names(parents, f"the parents in {owner}"), child], values, owner)
        return builder.build(bayesian=True)

    @staticmethod
    def markov(
        states: Mapping[Any, Iterable[Name]], factors: Iterable[tuple[Iterable[Name], Array]]
    ) -> Model:
        """`factors` is `[(scope, array), ...]`, with one axis for each variable of the scope."""
        builder = _Builder(states)
        for position, factor in enumerate(factors):
            owner = f"factor {position}"
            scope, values = _pair(factor, owner, "(scope, array)")
            builder.add(_names(scope, f"the scope of {owner}"), values, owner)
        return builder.build(bayesian=False)

    @cached_property
    def _variables(self) -> tuple[Name, ...]:
        return self._native.names()

    @cached_property
    def _states(self) -> tuple[tuple[Name, ...], ...]:
        return self._native.state_names()

    @cached_property
    def _lone_axes(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """The `variables` and the `states` of each variable's posterior, which answers share."""
        return tuple(zip(self._variables)), tuple(zip(self._states))

    @cached_property
    def _scopes(self) -> list[list[int]]:
        return self._native.scopes()

    @cached_property
    def _known(self) -> Collection[Name]:
        return dict.fromkeys(self._variables)

    @property
    def variables(self) -> tuple[Name, ...]:
        return self._variables

    @property
    def is_bayesian(self) -> bool:
        return self._native.is_bayesian

    @property
    def factors(self) -> Mapping[Name, Table]:
        """The tables, by child in a Bayesian network and by position in a Markov one."""
        return _Factors(self)

    @cached_property
    def _captions(self) -> list[Mapping[Name, Any]]:
        given = list(zip(self._variables, self._native.captions(), strict=False))
        kinds = ({v: own[at] for v, own in given if own[at] is not None} for at in range(3))
        return list(map(MappingProxyType, kinds))

    @property
    def titles(self) -> Mapping[Name, str]:
        """What the model's file calls its variables in pictures, for those that have a title."""
        return self._captions[0]

    @property
    def comments(self) -> Mapping[Name, str]:
        """The file's comments on its variables."""
        return self._captions[1]

    @property
    def positions(self) -> Mapping[Name, tuple[float, float]]:
        """Where the file draws its variables, as (x, y). y grows downward, whatever the format."""
        return self._captions[2]

    def states(self, variable: Name) -> tuple[Name, ...]:
        return self._states[self._native.index(variable)]

    def parents(self, variable: Name) -> tuple[Name, ...]:
        scope = self._scopes[self._child(variable)]
        return tuple(self._variables[parent] for parent in scope[:-1])

    def cpt(self, variable: Name) -> Table:
        """A copy of P(variable | parents). The axes are the parents, then the variable."""
        return self._factor(self._child(variable))

    def with_tables(self, tables: Mapping[Any, Values]) -> Model:
        """This model with other values in some tables, which are keyed like `factors`."""
        changes, checked = [], dict[int, object]()
        for key, values in _items(tables, "`tables`", "{key: array}"):
            position, owner = self._position(key), f"the table of {key!r}"
            scope = Scope(*self._axes(position), owner, self._known, checked=checked)
            changes.append((position, _flatten(values, scope)))
        return Model(self._native.with_tables(changes))

    def do(self, settings: Mapping[Any, Name | Array]) -> Model:
        """The model after an intervention: each variable loses its parents and takes its state.

        In place of a state there may be a distribution: a list, or a mapping by state.
        """
        native, states, tables = self._native, [], {}
        for variable, setting in _items(settings, "`settings`", "{variable: state}"):
            position, state = native.index(variable), 0
            if isinstance(setting, Sized) and not isinstance(setting, str | bytes | Set):
                tables[variable] = setting
            else:
                state = self._state(position, setting)
            states.append((position, state))
        cut = Model(native.intervened(states))
        return cut.with_tables(tables) if tables else cut  # type: ignore[arg-type]

    def save(self, path: PathLike, format: str | None = None, *, fresh: bool = False) -> None:
        """Writes the whole file or nothing. `format` overrides the extension; `.gz` compresses.

        In the format that the model came from, this is its own file with the new tables put in.
        `fresh` writes it anew, with only the titles, positions and comments.
        """
        (self._native.fresh() if fresh else self._native).save(path, format)

    def to_pgmpy(self) -> Any:
        """A `DiscreteBayesianNetwork` or a `DiscreteMarkovNetwork`."""
        states = dict(zip(self._variables, self._states, strict=True))
        return _export.to_pgmpy(states, self.factors.values(), bayesian=self.is_bayesian)

    def to_pyagrum(self) -> Any:
        """A `BayesNet` or a `MarkovRandomField`, in which every name is text."""
        states = dict(zip(self._variables, self._states, strict=True))
        return _export.to_pyagrum(
            states, self.factors.values(), self.titles, bayesian=self.is_bayesian
        )

    def _child(self, variable: Name) -> int:
        if not self.is_bayesian:
            raise ModelError("a Markov network has no parents or CPTs: see its `factors`")
        return self._native.index(variable)

    def _state(self, position: int, label: object) -> int:
        """The position of a variable's state, in any spelling that evidence may have."""
        return self._native.state_index(position, Matcher(self._states[position]).own(label))

    def _key(self, position: int) -> Name:
        return self._variables[position] if self.is_bayesian else position

    def _position(self, key: object) -> int:
        """The position of the factor with this key."""
        if self.is_bayesian:
            return self._native.index(key)
        count = len(self._scopes)
        if not isinstance(key, int | np.integer) or not 0 <= key < count:
            raise EvidenceError(f"the model has no factor {key!r}: it has {count}, numbered from 0")
        return int(key)

    def _factor(self, position: int) -> Table:
        return shaped_table(*self._axes(position), self._native.table(position))

    def _axes(self, position: int) -> tuple[tuple[Name, ...], tuple[tuple[Name, ...], ...]]:
        """The variables of a factor, and their states."""
        scope, names, states = self._scopes[position], self._variables, self._states
        return tuple([names[v] for v in scope]), tuple([states[v] for v in scope])

    def _subject(self) -> Subject:
        from rcinfer._drawing.subject import Subject  # its imports are slow

        captions = self.titles, self.comments, self.positions
        return Subject(self._variables, self._scopes, self.is_bayesian, *captions)

    def _repr_html_(self) -> str:
        advice = ". Draw a part with plot.network(model, around=...)."
        return self._subject().html(repr(self)[1:-1], advice)

    def __eq__(self, other: object) -> bool:
        return self._native.equals(other._native) if isinstance(other, Model) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._variables)

    def __reduce__(self) -> tuple[type[Model], tuple[_native.Model]]:
        return Model, (self._native,)

    def __repr__(self) -> str:
        kind = "Bayesian" if self.is_bayesian else "Markov"
        return f"<{kind} network: {len(self._variables)} variables, {len(self._scopes)} factors>"


def load(
    path: PathLike,
    format: str | None = None,
    *,
    as_factors: bool = False,
    normalize: bool = False,
    encoding: str | None = None,
    mission_time: float | None = None,
) -> Model:
    """Reads a model file, which may be gzipped.

    `format` overrides the extension: bif, xmlbif, net, xdsl, dsc, dne, uai, openpsa or dimacs.
    `normalize` divides every CPT row by its sum. With `as_factors`, the tables are used as written,
    as the factors of a Markov network. `encoding` names the text's encoding, such as
    "windows-1252". `mission_time` is that of a fault tree, in hours: by default 8760, one year.
    Other files refuse it.
    """
    hours = None if mission_time is None else as_amount(mission_time, "mission_time")
    return Model(_native.Model.load(path, format, as_factors, normalize, encoding, hours))


class _Factors(Mapping[Name, Table]):
    """Copies a table only when it is asked for."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._keys = model._known if model.is_bayesian else range(len(model._scopes))

    def __getitem__(self, key: Name) -> Table:
        try:
            return self._model._factor(self._model._position(key))
        except EvidenceError as error:
            raise UnknownName(str(error)) from None

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[Name]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<factors of {self._model!r}>"


class _Builder:
    """Turns names and arrays into the positions and flat tables that the core takes."""

    def __init__(self, states: Mapping[Any, Iterable[Name]]) -> None:
        named = dict(_items(states, "`states`", "{variable: [state, ...]}"))
        self._axes = [_names(names, f"the states of {key!r}") for key, names in named.items()]
        self.positions = {variable: position for position, variable in enumerate(named)}
        self._factors: list[tuple[list[int], _Flat]] = []
        self._checked: dict[int, object] = {}

    def scope(self, variables: Iterable[Name], owner: str) -> list[int]:
        try:
            return [self.positions[variable] for variable in variables]
        except (KeyError, TypeError) as error:
            hint = suggest(error.args[0], self.positions)
            raise ModelError(f"{owner} names a variable with no states: {error}{hint}") from None

    def add(self, variables: Sequence[Name], values: Values, owner: str) -> None:
        scope = self.scope(variables, owner)
        axes = [self._axes[variable] for variable in scope]
        flat = _flatten(values, Scope(variables, axes, owner, self.positions, (), self._checked))
        self._factors.append((scope, flat))

    def build(self, *, bayesian: bool) -> Model:
        states = list(zip(self.positions, self._axes, strict=True))
        return Model(_native.Model.build(states, self._factors, bayesian))


def _items(mapping: Mapping[Any, Any], what: str, form: str) -> Iterable[tuple[Any, Any]]:
    if not hasattr(mapping, "items"):
        raise ModelError(f"{what} must be a mapping {form}")
    return mapping.items()


def _names(names: Iterable[Name], what: str) -> Sequence[Name]:
    # A string would be split into letters, and a set has no order to match the axes.
    if isinstance(names, (str, bytes, set, frozenset)) or not hasattr(names, "__iter__"):
        raise ModelError(f"{what} must be a list of names, not {names!r}")
    return tuple(names)


def _pair(pair: object, owner: str, form: str) -> tuple[Any, Any]:
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise ModelError(f"{owner} must be a pair {form}")
    return pair[0], pair[1]


def _flatten(values: Values, scope: Scope) -> _Flat:
    if isinstance(values, NoisyOr | NoisyMax | Deterministic):
        if not scope.variables:
            raise ModelError(f"{scope.owner} is {type(values).__name__}, but has no variable")
        return values._parameters(scope)
    if isinstance(values, type) and issubclass(values, NoisyOr | NoisyMax | Deterministic):
        raise ModelError(f"{scope.owner} is the class {values.__name__}: call it to make one")
    return scope.flatten(values)
