"""Names as they arrive in a cell or on a command line, where 1, 1.0 and "1" mean the same."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from rcinfer.model import Model
    from rcinfer.table import Name

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")
_TRUTH = {True: ("true", "1", "yes"), False: ("false", "0", "no")}


class Matcher:
    """Finds a label among names: exactly, or else by a spelling that only one name has."""

    def __init__(self, names: Iterable[Name], *, any_case: bool = False) -> None:
        self._exact: dict[Hashable, int] = {name: place for place, name in enumerate(names)}
        self._any_case = any_case

    def find(self, label: Hashable) -> int | None:
        """The position of the name that `label` stands for."""
        if label in self._exact:
            return self._exact[label]
        is_truth = isinstance(label, bool | np.bool_)
        spellings = _TRUTH[bool(label)] if is_truth else (self._spell(label),)
        return next((self._spelled[word] for word in spellings if word in self._spelled), None)

    @cached_property
    def _spelled(self) -> dict[str, int | None]:
        spelled: dict[str, int | None] = {}
        for name, place in self._exact.items():
            word = self._spell(name)
            spelled[word] = None if word in spelled else place
        return spelled

    def _spell(self, label: Hashable) -> str:
        word = unicodedata.normalize("NFC", str(label).strip())
        if whole := _WHOLE_NUMBER.fullmatch(word):
            return whole[1]
        folded = word.casefold()
        return folded if self._any_case or folded in ("true", "false", "yes", "no") else word


def find_variables(model: Model, texts: Iterable[str]) -> list[Name]:
    """Raises `EvidenceError`, with the nearest name, for a text that names no variable."""
    matcher = Matcher(model.variables)
    places = ((matcher.find(text), text) for text in texts)
    return [model.variables[model._native.index(text) if at is None else at] for at, text in places]


def find_state(model: Model, index: int, matcher: Matcher, label: Hashable) -> int:
    """Raises `EvidenceError`, with the nearest state, for a label that `matcher` lacks."""
    place = matcher.find(label)
    return model._native.state_index(index, str(label)) if place is None else place
