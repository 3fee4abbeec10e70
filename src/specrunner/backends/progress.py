"""The callback by which slow work reports its progress. Only the command line prints it."""

from collections.abc import Callable

# What is being done, how much of it is finished, and how much there is (0 if that is not known).
type Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    pass
