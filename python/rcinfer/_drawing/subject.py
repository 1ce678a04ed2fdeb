"""A model or an influence diagram as its pictures see it. Nodes go by position."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from rcinfer._base.names import Name
from rcinfer._drawing import views
from rcinfer._drawing.layout import Point
from rcinfer._drawing.network import Kind, Node, Scene, scene
from rcinfer._drawing.svg import svg

# Up to so many nodes and factors, a notebook shows the picture at once.
_PICTURED_NODES, _PICTURED_FACTORS = 150, 1000


class Subject(NamedTuple):
    names: Sequence[Name]
    scopes: Sequence[Sequence[int]]
    """If it is `directed`, each is the parents of a node and then that node."""
    directed: bool
    titles: Mapping[Name, str]
    comments: Mapping[Name, str]
    positions: Mapping[Name, Point]
    kinds: Sequence[Kind] = ()
    """In an influence diagram."""

    def joined(self) -> Iterable[Sequence[int]]:
        """Groups of nodes that the graph joins in pairs. An arc has its parent first."""
        if self.directed:
            return ((parent, scope[-1]) for scope in self.scopes for parent in scope[:-1])
        return map(sorted, self.scopes)

    def nodes(self, shown: Iterable[int], *, titles: bool) -> list[Node]:
        nodes = []
        for at in shown:
            name = self.names[at]
            title = self.titles.get(name, str(name)) if titles else str(name)
            hint = f"{name}: {self.comments[name]}" if name in self.comments else str(name)
            nodes.append(Node(title, hint, kind=self.kinds[at] if self.kinds else None))
        return nodes

    def scene(
        self, shown: Sequence[int], nodes: list[Node], positions: Mapping[Name, Point]
    ) -> Scene:
        """The picture of some nodes. It takes their `positions` only if each has one."""
        places = {node: place for place, node in enumerate(shown)}
        groups = {tuple(places[v] for v in group if v in places) for group in self.joined()}
        arcs = sorted({arc for group in groups for arc in combinations(group, 2)})
        names = [self.names[node] for node in shown]
        given = [(float(x), float(y)) for x, y in (positions[v] for v in names if v in positions)]
        return scene(
            nodes, arcs, given if len(given) == len(names) else None, directed=self.directed
        )

    def html(self, caption: str, advice: str = "") -> str:
        """One that is too large to show has its caption and the `advice`."""
        if len(self.names) > _PICTURED_NODES or len(self.scopes) > _PICTURED_FACTORS:
            return views.framed("", caption + advice)
        shown = range(len(self.names))
        whole = self.scene(shown, self.nodes(shown, titles=True), self.positions)
        return views.framed(svg(whole), caption)
