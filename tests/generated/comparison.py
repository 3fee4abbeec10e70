"""Integration and sampling held to brute force, on values, stated errors and refusals.

python -m generated.comparison FIRST LAST, from the folder `tests`, tries those seeds and prints each fault.
"""

import sys
import warnings
from collections import Counter

import numpy as np
from generated.cases import case_of, kind_of
from support import analysis_of, ask

from specrunner.errors import SpecError

# A Monte Carlo error is itself estimated, and many thousands of them are compared.
ERRORS_ALLOWED = 6
SAMPLED_EVERY = 5


def methods_for(seed, case):
    return ("auto", "mcmc") if case.can_be_sampled and seed % SAMPLED_EVERY == 0 else ("auto",)


def faults_of(seed, tally, kind=None):
    """What is wrong in the answers to one generated spec. `tally` counts what was compared."""
    case = case_of(seed, kind)
    tally["specs"] += 1
    for method in methods_for(seed, case):
        try:
            analysis = analysis_of(case.text, method=method, seed=seed)
            trusted = analysis.posterior.trusted
        except SpecError as refusal:
            tally["refused"] += 1
            if case.truths is not None:
                yield f"{method}: refused: {refusal.mistakes[0].message}"
            continue
        tally[f"runs by {analysis.posterior.method}"] += 1
        if not trusted:
            tally["runs withheld"] += 1
        elif case.truths is None:
            yield f"{method}: an improper posterior was answered"
        else:
            for query, truth in case.truths.items():
                if fault := _fault(query, ask(analysis, query), truth, tally, case.rounding):
                    yield f"{method}: {query} {fault}"


def _fault(query, answer, truth, tally, rounding):
    if truth.value is None:
        tally["rightly unanswered"] += answer.value is None
        return None if answer.value is None else f"is {answer.value}, but does not exist"
    if answer.value is None:
        tally["answers withheld"] += np.isfinite(truth.error)
        return None
    found, wanted, errors = answer.value, truth.value, answer.error
    if isinstance(wanted, dict):
        if found["family"] != wanted["family"]:
            return f"is {found}, not {wanted}"
        found, wanted = ([each["arguments"][name] for name in wanted["arguments"]] for each in (found, wanted))
        errors = list(errors["arguments"].values()) if isinstance(errors, dict) else errors
    if not truth.error < 1e-3 * np.max(np.abs(wanted)) + 1e-12 and np.ndim(wanted) == 0:
        tally["beyond brute force"] += 1
        return None
    if np.shape(found) != np.shape(wanted):
        return f"is {str(found)[:80]}, not {wanted}"
    miss, stated = np.max(np.abs(np.subtract(found, wanted))), np.max(errors)
    # A location that is 0 by symmetry has no relative error.
    floor = 1e-14 if query.startswith(("E(t)", "E(log", "Quantile", "Median", "Mode")) else 1e-300
    slack = 4 * truth.error + rounding * np.max(np.abs(wanted)) + floor
    kind = "drawn" if answer.drawn else "integrated"
    tally[f"{kind} answers"] += 1
    for multiple in (1, 2, 3):
        tally[f"{kind} within {multiple} of their errors"] += miss <= multiple * stated + slack
    if not miss <= ERRORS_ALLOWED * stated + slack:
        return f"is {found} ± {stated:.2g} ({kind}), not {wanted} ± {truth.error:.1g}"
    return None


def main(first, last):
    warnings.simplefilter("ignore", RuntimeWarning)
    tally = Counter()
    for seed in range(first, last):
        try:
            faults = list(faults_of(seed, tally))
        except Exception as error:  # One crash must not end a long run.
            faults = [f"crashed: {error!r}"]
        tally["specs with a fault"] += bool(faults)
        for fault in faults:
            print(f"{seed} {kind_of(seed).__name__} {fault}", flush=True)
        if faults:
            print(f"    {case_of(seed).text}", flush=True)
    for name, count in sorted(tally.items()):
        print(f"{count:8,} {name}")
    return bool(tally["specs with a fault"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
