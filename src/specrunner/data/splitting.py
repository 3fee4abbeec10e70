"""The former home of `Table`."""

from specrunner.data.tables import Table as TextTable

__all__ = ["TextTable"]
