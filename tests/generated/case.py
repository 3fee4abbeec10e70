"""One generated spec, with the true answers to its questions."""

import json
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    """`truths` is by query. It is None if the posterior is improper, so that the spec must be refused.

    `rounding` is the relative miss that is allowed beyond the stated error.
    """

    spec: dict
    truths: dict | None
    can_be_sampled: bool = True
    rounding: float = 1e-8

    @property
    def text(self):
        return json.dumps(self.spec)


def spec_of(data, priors, likelihood):
    texts = {name: getattr(prior, "text", prior).replace("@", name) for name, prior in priors.items()}
    data = {name: np.asarray(values).tolist() for name, values in data.items()}
    return {"data": data, "priors": texts, "likelihood": likelihood}
