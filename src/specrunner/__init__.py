"""Bayesian analyses from a short YAML spec."""

from typing import TYPE_CHECKING, Any

from specrunner.errors import SpecError

if TYPE_CHECKING:
    from specrunner.api import Result, check, load, read_results, run

__all__ = ["Result", "SpecError", "check", "load", "read_results", "run"]


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that the command starts at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from specrunner import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
