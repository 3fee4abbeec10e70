"""What Python callers use: `run`, `check` and `load`."""

from specrunner.api.checking import check
from specrunner.api.loading import load
from specrunner.api.result import Result
from specrunner.api.running import run

__all__ = ["Result", "check", "load", "run"]
