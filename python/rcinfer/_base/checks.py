"""Checks of the values that a caller passes, and of the optional packages that a call needs."""

import math
import operator
from importlib import import_module
from numbers import Real
from typing import Any

from rcinfer.errors import ArgumentError


def as_seconds(value: float, name: str) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} is a number of seconds, not {value!r}")
    return value


def as_count(value: int, name: str, *, least: int = 0) -> int:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is a whole number, not {value!r}")
    count = operator.index(value)
    if not least <= count < 2**63:
        raise ArgumentError(f"{name} must be at least {least} and below 2**63, not {count}")
    return count


def as_amount(value: object, name: str) -> float:
    """A number of 0 or more. An integer too large for a float counts as infinite."""
    if not isinstance(value, Real) or value < 0 or value != value:
        raise ArgumentError(f"{name} is a number of 0 or more, not {value!r}")
    return float(value) if value < 2**1023 else math.inf


def check_client(client: object) -> None:
    if client is not None and not hasattr(client, "submit"):
        raise TypeError(f"client is a Dask Client, from rcinfer's 'dask' extra, not {client!r}")


def require(module: str, extra: str) -> Any:
    """Import `module`, or say which of rcinfer's extras brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f"this needs {error.name}: install it, or rcinfer with its '{extra}' extra"
        raise ModuleNotFoundError(message, name=error.name) from None
