"""A network as shapes and text, in points with y growing downward, for `svg` and `canvas`."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias
from unicodedata import category, combining, east_asian_width

from rcinfer._drawing import charts
from rcinfer._drawing.layout import ARROW, Arc, Point, Route, Shape, arrange

Kind: TypeAlias = Literal["chance", "decision", "utility"]

ARC_COLOUR = "#6b7785"
_INK, _FAINT, _TRACK = "#1c2733", "#5f6b78", "#edf0f4"
_TITLE_SIZE, _SIZE = 9.0, 8.0
_LINE, _PAD, _MARGIN = 11.5, 6.0, 8.0
_SHORTEST_BAR, _PERCENT = 38.0, 34.0
_TITLE_LETTERS, _TITLE_LINES, _STATE_LETTERS, _WORD_LETTERS = 20, 3, 22, 32


class _Colours(NamedTuple):
    fill: str
    edge: str
    bar: str


_PLAIN = _Colours("#e3eefa", "#6f93ba", charts.BLUE)
_OBSERVED = _Colours(charts.ORANGE, "#c47f17", charts.DARK_ORANGE)
# The nodes of an influence diagram: shape, fill, edge, and by how much it must outgrow its text.
_KINDS: dict[str, tuple[Shape, str, str, Point]] = {
    "chance": ("ellipse", _PLAIN.fill, _PLAIN.edge, (1.25, 1.7)),
    "decision": ("box", "#e1f3e4", "#5c9c69", (1.1, 1.5)),
    "utility": ("diamond", "#fbe6ee", "#bf6b8c", (1.55, 2.6)),
}


@dataclass
class Node:
    title: str
    hint: str = ""
    """What a browser shows when the pointer rests on the node."""
    finding: str | None = None
    bars: Sequence[tuple[str, float]] = ()
    is_focus: bool = False
    hidden: int = 0
    """Its neighbours that are not drawn."""
    kind: Kind | None = None
    """In an influence diagram."""


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    fill: str = "none"
    edge: str = "none"
    radius: float = 0.0
    line: float = 0.8
    shape: Shape = "box"

    def midpoints(self) -> list[Point]:
        """Of its sides, which are the corners of a diamond."""
        shares = (0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)
        return [(self.left + x * self.width, self.top + y * self.height) for x, y in shares]


class Label(NamedTuple):
    """`y` is its baseline."""

    x: float
    y: float
    text: str
    align: Literal["left", "center", "right"]
    size: float = _SIZE
    colour: str = _INK
    is_bold: bool = False


@dataclass
class Card:
    """A node as it is drawn. Its parts count from its top left `corner`."""

    size: Point
    hint: str
    corner: Point = (0, 0)
    boxes: list[Box] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)


class Scene(NamedTuple):
    """`bounds` are its left, top, width and height."""

    bounds: tuple[float, float, float, float]
    cards: list[Card]
    curves: list[list[Point]]
    arrows: list[list[Point]]
    dashed: Collection[int] = ()
    """The curves that say what a decision sees."""


def scene(
    nodes: Sequence[Node], arcs: Sequence[Arc], given: Sequence[Point] | None, *, directed: bool
) -> Scene:
    cards = list(map(_card, nodes))
    sizes, shapes = [card.size for card in cards], [card.boxes[-1].shape for card in cards]
    centres, routes = arrange(sizes, shapes, arcs, given, directed=directed)
    points = [point for route in routes for point in route.points]
    for card, (x, y) in zip(cards, centres, strict=True):
        width, height = card.size
        card.corner = x - width / 2, y - height / 2
        points += [card.corner, (x + width / 2, y + height / 2)]
    xs, ys = zip(*points or [(0, 0)], strict=True)
    left, top = min(xs) - _MARGIN, min(ys) - _MARGIN
    bounds = left, top, max(xs) + _MARGIN - left, max(ys) + _MARGIN - top
    curves, arrows = [r.points for r in routes], [_arrow(r) for r in routes if r.tip]
    dashed = {at for at, (_, head) in enumerate(arcs) if nodes[head].kind == "decision"}
    return Scene(bounds, cards, curves, arrows, dashed)


def _arrow(route: Route) -> list[Point]:
    (x, y), tip = route.points[-1], route.tip or route.points[-1]
    angle = math.atan2(tip[1] - y, tip[0] - x)
    across, down = 0.4 * ARROW * math.sin(angle), -0.4 * ARROW * math.cos(angle)
    return [tip, (x + across, y + down), (x - across, y - down)]


def _card(node: Node) -> Card:
    # A long word widens the node before it is broken.
    longest = min(max(map(len, node.title.split()), default=0), _WORD_LETTERS)
    title = textwrap.wrap(_printable(node.title), max(_TITLE_LETTERS, longest)) or [""]
    if len(title) > _TITLE_LINES:
        title[_TITLE_LINES - 1 :] = [title[_TITLE_LINES - 1] + "…"]
    if node.kind is not None:
        return _shaped(title, _printable(node.hint), node.kind)
    notes = [] if node.finding is None else [_shortened(node.finding, _WORD_LETTERS)]
    foot = [f"+{node.hidden} not shown"] if node.hidden else []
    states = [_shortened(state, _STATE_LETTERS) for state, _ in node.bars]
    states_width = max((_width(state, _SIZE) for state in states), default=0)
    width = 2 * _PAD + max(
        *(1.12 * _width(line, _TITLE_SIZE) for line in title),
        *(_width(line, _SIZE) for line in notes + foot),
        states_width + 5 + _SHORTEST_BAR + _PERCENT if states else 24,
    )
    head = _LINE * (len(title) + len(notes)) + (_PAD if states else 1.8 * _PAD)
    height = head + _LINE * (len(states) + len(foot)) + (_PAD if states else 0)
    colours = _PLAIN if node.finding is None else _OBSERVED
    card, radius = Card((width, height), _printable(node.hint)), 4

    card.boxes.append(Box(0, 0, width, height, colours.fill, radius=radius))
    y = (head - _LINE * (len(title) + len(notes))) / 2 - 2.7
    for line in title:
        card.labels.append(
            Label(width / 2, y := y + _LINE, line, "center", _TITLE_SIZE, _INK, True)
        )
    for line in notes:
        card.labels.append(Label(width / 2, y := y + _LINE, line, "center"))
    if states:
        card.boxes.append(Box(0, head, width, height - head, "white", radius=radius))
        card.boxes.append(Box(0, head, width, radius, "white"))
        y = head + _PAD / 2 - 2.8
    left = _PAD + states_width + 5
    length = width - _PAD - _PERCENT - left
    for state, (_, probability) in zip(states, node.bars, strict=True):
        y += _LINE
        card.labels.append(Label(_PAD, y, state, "left"))
        card.labels.append(Label(width - _PAD, y, _percent(probability), "right"))
        card.boxes.append(Box(left, y - 6.6, length, 7.4, _TRACK))
        card.boxes.append(Box(left, y - 6.6, length * probability, 7.4, colours.bar))
    for line in foot:
        card.labels.append(Label(width / 2, y + _LINE, line, "center", _SIZE - 1, _FAINT))
    edge, line_width = (_INK, 1.8) if node.is_focus else (colours.edge, 0.8)
    card.boxes.append(Box(0, 0, width, height, "none", edge, radius, line_width))
    return card


def _shaped(title: list[str], hint: str, kind: str) -> Card:
    shape, fill, edge, (across, down) = _KINDS[kind]
    width = across * (1.12 * max(_width(line, _TITLE_SIZE) for line in title) + 2 * _PAD)
    height = down * (_LINE * len(title) + _PAD / 2)
    card, y = Card((max(width, height), height), hint), (height - _LINE * len(title)) / 2 - 2.7
    card.boxes += [
        Box(0, 0, *card.size, fill, shape=shape),
        Box(0, 0, *card.size, edge=edge, shape=shape),
    ]
    for line in title:
        y += _LINE
        card.labels.append(Label(card.size[0] / 2, y, line, "center", _TITLE_SIZE, _INK, True))
    return card


def _percent(probability: float) -> str:
    """Only certainty shows as 0 or 100."""
    if probability in (0, 1):
        return f"{probability:.0%}"
    if probability < 0.0005:
        return "<0.1%"
    return ">99.9%" if probability >= 0.9995 else f"{probability:.1%}"


def _printable(text: str) -> str:
    return "".join(" " if category(c) in ("Cc", "Cn", "Zl", "Zp") else c for c in text)


def _shortened(text: str, letters: int) -> str:
    """Names that are alike mostly differ at one of their ends."""
    if len(text) > letters:
        text = text[: letters // 2] + "…" + text[1 - letters // 2 :]
    return _printable(text)


def _width(text: str, size: float) -> float:
    """About that in matplotlib's font, which is wider than most."""

    def share(letter: str) -> float:
        if letter in "MWmw@%…—" or east_asian_width(letter) in "WF":
            return 1
        if letter in " .,:;'!|()[]-/fijlrtIJ":
            return 0.36
        return 0.84 if letter in "<>=+#~^" else 0.73 if letter.isupper() else 0.63

    return size * sum(share(letter) for letter in text if not combining(letter))
