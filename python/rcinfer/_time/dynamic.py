"""Dynamic Bayesian networks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import numpy as np

from rcinfer import _native
from rcinfer._arrays.lag import Lag
from rcinfer._base.checks import as_count
from rcinfer._base.names import Name
from rcinfer._base.progress import Tracker
from rcinfer._drawing import charts, timeline
from rcinfer._dynamic_files import read_dynamic, write_dynamic
from rcinfer._engine import Engine, Frame
from rcinfer._results import Marginals
from rcinfer._rows import frames
from rcinfer._running.arguments import Variables, distinct
from rcinfer._running.derived import noise_of
from rcinfer._time.filter import Filter
from rcinfer._time.limits import engine_for
from rcinfer._time.outline import Cpt, Outline, as_axes, outline
from rcinfer._time.series import Series
from rcinfer.errors import ArgumentError, ImpossibleEvidence, ModelError
from rcinfer.model import Model, PathLike, Values
from rcinfer.noisy import NoisyMax
from rcinfer.table import Table, shaped_table

# An unrolled network with more variables would take gigabytes.
_MOST_UNROLLED = 10_000_000


class _Call(NamedTuple):
    engine: Engine
    rows: frames.Frame
    native: _native.Dynamic
    series: Series
    tracker: Tracker


class DynamicModel:
    """An immutable Bayesian network that repeats at every step of time.

    The `**options` of its queries are `Engine`'s `memory`, `threads`, `seed`, `plan_time`,
    `time_limit` and `progress`.

    Args:
        states: `{variable: [state, ...]}`.
        initial: `{child: (parents, array)}`, as for `Model.bayesian`. They hold at step 0, and at
            any later step for which `transition` has no family.
        transition: The same for later steps, where a parent may be a `Lag`. A child may have a list
            of families, of which a step uses the one with the longest lag that fits.
        static: Variables that keep one value throughout. Their parents must be static too.
    """

    __slots__ = ("_outline",)

    def __init__(
        self,
        states: Mapping[Any, Iterable[Name]],
        initial: Mapping[Any, Cpt],
        transition: Mapping[Any, Cpt | Iterable[Cpt]] | None = None,
        static: Iterable[Name] = (),
    ) -> None:
        self._outline = outline(states, initial, {} if transition is None else transition, static)

    @staticmethod
    def _of(made: Outline) -> DynamicModel:
        dynamic = DynamicModel.__new__(DynamicModel)
        dynamic._outline = made
        return dynamic

    @property
    def variables(self) -> tuple[Name, ...]:
        return self._outline.first.variables

    @property
    def static(self) -> tuple[Name, ...]:
        pairs = zip(self.variables, self._outline.is_static, strict=True)
        return tuple(name for name, is_static in pairs if is_static)

    def states(self, variable: Name) -> tuple[Name, ...]:
        return self._outline.first.states(variable)

    def parents(self, variable: Name, step: int | None = None) -> tuple[Name | Lag, ...]:
        """Those at a step: by default, at any late one."""
        return self._outline.named_parents(self._node(variable, step))

    def cpt(self, variable: Name, step: int | None = None) -> Table:
        """A copy of the CPT at a step: by default, at any late one. Its axes are as `parents`."""
        node, model = self._node(variable, step), self._outline.model
        axes = as_axes([*self._outline.named_parents(node), variable])
        return shaped_table(axes, model._axes(node)[1], model._native.table(node))

    def unroll(self, steps: int) -> Model:
        """The network of so many steps, with variables such as "Rain[0]". Static ones come first,
        and keep their names."""
        made, names = self._outline, self.variables
        static = [v for v in range(len(names)) if made.is_static[v]]
        moving = [v for v in range(len(names)) if not made.is_static[v]]
        steps = as_count(steps, "steps", least=1)
        if steps * len(moving) > _MOST_UNROLLED:
            raise ArgumentError(
                f"{steps} steps would have more than {_MOST_UNROLLED} variables: "
                "`filter`, `smooth` and `viterbi` need no unrolled network"
            )
        places = {v: place for place, v in enumerate(static + moving)}

        def copy(child: int, step: int) -> tuple[Name, list[int], int]:
            node = made.node_at(child, step)
            scope = [
                places[v] + (0 if made.is_static[v] else (step - lag) * len(moving))
                for v, lag in (*made.parents(node), (child, 0))
            ]
            return names[child] if made.is_static[child] else f"{names[child]}[{step}]", scope, node

        copies = [copy(v, 0) for v in static]
        copies += [copy(v, step) for step in range(steps if moving else 0) for v in moving]
        return Model(_native.unrolled(made.model._native, copies))

    def filter(self, **options: Any) -> Filter:
        """A filter that stands before step 0. The limits hold for each of its calls."""
        engine = engine_for(self._outline, options)
        return Filter(self._outline, engine._settings, engine._progress)

    def smooth(self, frame: Frame, variables: Variables | None = None, **options: Any) -> Frame:
        """Posteriors at each step given all steps, in columns `VARIABLE_STATE`.

        A pandas or polars frame has a row for each step. A cell holds a state, a set of states or a
        `Likelihood`, or is empty. `variables` are by default those without a column.
        """
        with self._call(frame, options) as call:
            query = call.engine._row_query("predict_proba", call.rows, variables, None)
            titles, asked = query.titles(), self._outline.first._native.indices(query.variables)
            result = np.zeros((len(titles), call.rows.count))
            call.native.smooth(call.series, asked, result, call.tracker)
        return cast(Frame, call.rows.numbers(titles, result))

    def viterbi(self, frame: Frame, **options: Any) -> Frame:
        """Every variable's state at each step, in the most probable sequence."""
        with self._call(frame, options) as call:
            result = np.zeros((len(self.variables), call.rows.count), np.uint32)
            call.native.viterbi(call.series, result, call.tracker)
        columns = zip(result.view(np.int32), self._outline.first._states, strict=True)
        return cast(Frame, call.rows.labels(self.variables, list(columns)))

    def log_evidence(self, frame: Any, **options: Any) -> float:
        """log P(e) for all the steps of a frame; `-inf` for impossible evidence."""
        try:
            with self._call(frame, options) as call:
                return call.native.log_evidence(call.series, call.tracker)
        except ImpossibleEvidence:
            return -math.inf

    def plot(
        self, posteriors: Any, variables: Variables | None = None, ax: charts.Axes | None = None
    ) -> charts.Axes:
        """Draws posteriors against time: a frame from `smooth`, or a list of a filter's results."""
        asked = self.variables if variables is None else distinct(variables)
        is_frame, bands = frames.is_frame(posteriors), []
        steps = [] if is_frame else list(posteriors)
        if not all(isinstance(step, Marginals) for step in steps):
            raise TypeError("plot takes a frame from `smooth`, or a list of a filter's results")
        for name in asked:
            titles = [f"{name}_{state}" for state in self.states(name)]
            if not is_frame:
                values = np.array([step[name].values for step in steps]).reshape(-1, len(titles))
            elif set(titles) <= set(posteriors.columns):
                values = posteriors[titles].to_numpy()
            elif variables is None:
                continue
            else:
                raise ArgumentError(f"the frame has no posteriors of {name!r}")
            bands.append(timeline.Band(str(name), self.states(name), values))
        return timeline.bands(bands, ax)

    def save(self, path: PathLike, format: str | None = None) -> None:
        """Writes an XDSL file with a temporal plate: the whole file, or nothing."""
        made, noises = self._outline, noise_of(self._outline.model)
        if all(made.is_static):
            raise ModelError("every variable is static, so there is no plate: save `unroll(1)`")

        def cpt(node: int) -> tuple[list[Name | Lag], Values]:
            parents, states = list(made.named_parents(node)), made.model._states[node]
            if node not in noises:
                return parents, made.model._factor(node).values
            levels, causes, leak = noises[node]
            tables = [np.reshape(cause, (-1, len(states))) for cause in causes]
            return parents, NoisyMax(tables, leak, levels=[states[level] for level in levels])

        states = dict(zip(self.variables, made.first._states, strict=True))
        initial = {name: cpt(variable) for variable, name in enumerate(self.variables)}
        transition = {
            name: [cpt(family.node) for family in own[1:]]
            for name, own in zip(self.variables, made.families, strict=True)
            if own[1:]
        }
        write_dynamic(path, states, initial, transition, self.static, format)

    def _node(self, variable: Name, step: int | None) -> int:
        position = self._outline.first._native.index(variable)
        return self._outline.node_at(position, math.inf if step is None else as_count(step, "step"))

    @contextmanager
    def _call(self, frame: Any, options: Mapping[str, Any]) -> Iterator[_Call]:
        engine = engine_for(self._outline, options)
        with Tracker(engine._progress, engine.time_limit) as tracker:
            rows = frames.wrap(frame, engine.model, stacklevel=6)
            series = Series.read([rows], tracker)
            with series.naming_rows([rows]):
                yield _Call(engine, rows, self._outline.native(engine._settings), series, tracker)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DynamicModel):
            return NotImplemented
        return self._outline == other._outline

    def __hash__(self) -> int:
        return hash(self.variables)

    def __repr__(self) -> str:
        longest = max(lag for _, lag in self._outline.stands_for)
        counts = f"{len(self.variables)} variables, {len(self.static)} static"
        return f"<dynamic network: {counts}, lags up to {longest}>"


def load_dynamic(
    path: PathLike,
    format: str | None = None,
    *,
    normalize: bool = False,
    encoding: str | None = None,
) -> DynamicModel:
    """Reads an XDSL file with a temporal plate, or a Netica file with time delays.

    `format`, `normalize` and `encoding` are as for `load`.
    """
    return DynamicModel(**read_dynamic(path, format, normalize=normalize, encoding=encoding))
