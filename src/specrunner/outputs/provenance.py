"""What a report's numbers rest on: versions, the seed and the data."""

import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from specrunner.outputs.analysis import Analysis
from specrunner.outputs.results import Provenance

_version = cache(version)


def provenance_of(analyses: Sequence[Analysis]) -> Provenance:
    packages = ["specrunner", "numpy", "scipy", *(name for each in analyses for name in each.posterior.libraries)]
    return Provenance({name: _version(name) for name in packages}, analyses[0].posterior.seed, _data_hash(analyses))


def _data_hash(analyses: Sequence[Analysis]) -> str:
    """A SHA-256 of the values as read, the same however the file was saved. Empty if there are no data."""
    digest, is_empty = hashlib.sha256(), True
    for analysis in analyses:
        for name, datum in sorted(analysis.model.scope.data.items()):
            values, is_empty = datum.values, False
            digest.update(repr((name, values.shape, [each.labels for each in datum.dimensions])).encode())
            digest.update(repr(values.tolist()).encode() if datum.is_text else values.astype("<f8").tobytes())
    return "" if is_empty else digest.hexdigest()
