"""What Python callers use."""

from specrunner.api.checking import check
from specrunner.api.loading import load
from specrunner.api.result import Result
from specrunner.api.running import run
from specrunner.outputs.results import read_results

__all__ = ["Result", "check", "load", "read_results", "run"]
