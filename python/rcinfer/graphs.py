"""What an ordering search sees of a model or a graph."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rcinfer import _native
from rcinfer._evidence import Evidence, Likelihood, respelled, weights_of
from rcinfer.errors import ArgumentError, suggest
from rcinfer.model import Model, PathLike


@dataclass(eq=False, repr=False)
class Graph:
    """Named vertices and the cliques that join them. Make one with `load_graph`."""

    _native: _native.Structure
    vertices: Sequence[Any]
    #: Names that an order may hold although they are no vertices.
    _fixed: Sequence[Any] = ()

    @cached_property
    def _positions(self) -> dict[Any, int | None]:
        return dict.fromkeys(self._fixed) | {name: i for i, name in enumerate(self.vertices)}

    def _numbered(self, order: Iterable[Any]) -> list[int]:
        """The vertices in a user's order."""
        seen: dict[Any, int | None] = {}
        for name in order:
            if name not in self._positions:
                known = (other for other in self._positions if isinstance(other, str))
                hint = suggest(name, known)
                raise ArgumentError(f"the order names {name!r}, which is unknown{hint}")
            if name in seen:
                raise ArgumentError(f"the order names {name!r} twice")
            seen[name] = self._positions[name]
        return [position for position in seen.values() if position is not None]

    def __repr__(self) -> str:
        return f"<graph: {len(self.vertices)} vertices>"


def load_graph(path: PathLike) -> Graph:
    """Read a PACE `.gr` file, which may be gzipped. Its vertices count from 1."""
    return _pace(_native.Structure.load_pace(path))


def parse_graph(content: bytes, name: str = "<bytes>") -> Graph:
    """Read the content of a PACE `.gr` file. Errors call it `name`."""
    return _pace(_native.Structure.parse_pace(content, name))


def _pace(native: _native.Structure) -> Graph:
    return Graph(native, range(1, len(native) + 1))


def as_graph(source: Any, evidence: Evidence) -> Graph:
    if isinstance(source, Model):
        return _of_model(source, respelled(source, evidence))
    if evidence:
        raise ArgumentError("evidence needs a model, and a graph has no states to observe")
    if isinstance(source, Graph):
        return source
    if isinstance(source, str | bytes | os.PathLike) or not isinstance(source, Iterable):
        raise TypeError(
            "expected a Model, a networkx graph or a list of edges, such as load(path) or "
            f"load_graph(path), not {type(source).__name__}"
        )
    if hasattr(source, "nodes") and hasattr(source, "edges"):
        return _of_edges(source.edges(), source.nodes)
    if isinstance(source, Mapping):
        return _of_edges(((v, w) for v, around in source.items() for w in around), source)
    return _of_edges(source.tolist() if hasattr(source, "tolist") else source, ())


def _of_edges(edges: Iterable[Any], vertices: Iterable[Hashable]) -> Graph:
    positions = {name: position for position, name in enumerate(vertices)}
    scopes = []
    for edge in edges:
        try:
            first, second = edge
            scopes.append([positions.setdefault(end, len(positions)) for end in (first, second)])
        except (TypeError, ValueError):
            raise ArgumentError(f"an edge is a pair of hashable vertices, not {edge!r}") from None
    return Graph(_native.Structure([2] * len(positions), scopes), tuple(positions))


def _of_model(model: Model, evidence: Mapping[Any, Any]) -> Graph:
    """A variable with one state left is a constant of its tables, and joins nothing."""
    native, cards = model._native, model._native.cards
    for name, finding in evidence.items():
        if not isinstance(finding, Likelihood) and weights_of(model, name, finding).sum() == 1:
            cards[native.index(name)] = 1
    kept = [v for v, card in enumerate(cards) if card > 1]
    positions = {v: position for position, v in enumerate(kept)}
    scopes = [[positions[v] for v in scope if v in positions] for scope in model._scopes]
    return Graph(
        _native.Structure([cards[v] for v in kept], scopes),
        tuple(model.variables[v] for v in kept),
        tuple(name for name, card in zip(model.variables, cards, strict=True) if card == 1),
    )
