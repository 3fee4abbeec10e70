"""What the writer of an unknown key probably meant."""

from specrunner.errors import SpecError, listed, suggestion
from specrunner.spec.yaml import traps as yaml_traps
from specrunner.spec.yaml.nodes import Scalar, described

_OTHER_WORDS = {
    "model": "likelihood",
    "parameters": "priors",
    "observed": "likelihood",
    "deterministic": "derived",
    "queries": "questions",
    "actions": "decisions",
    "choices": "decisions",
    "plots": "outputs",
    "tune": "warmup",
    "burnin": "warmup",
    "burn_in": "warmup",
    "iter": "draws",
    "iterations": "draws",
    "samples": "draws",
    "adapt_delta": "target_accept",
    "random_seed": "seed",
    "delimiter": "separator",
    "sep": "separator",
    "filter": "where",
    "subset": "where",
    "query": "answer",
    "type": "kind",
}


_MISPLACED_KEYS = {
    **dict.fromkeys(("method", "draws", "warmup", "chains", "target_accept", "seed"), "It belongs under inference."),
    **dict.fromkeys(("summary", "derivation", "predict", "plot"), "It belongs under outputs, after a dash."),
    **dict.fromkeys(("loss", "utility"), "It belongs under derived, in terms of a name under decisions."),
    "file": "It belongs under data.",
    "posterior": "The posterior is worked out for you. To ask for it, write q: Posterior(theta) under questions.",
    "thin": "Draws are never thinned: leave it out.",
}


def unknown_key(key: Scalar, keys: list[str]) -> SpecError:
    """The error for a key that is not among `keys`, with the likeliest remedy."""
    misspelt = yaml_traps.misspelt_entry(key.source, key.span.line - 1)
    if misspelt and key.text and key.text in key.span.excerpt:
        return misspelt
    meant = _OTHER_WORDS.get(key.text.casefold())
    hint = f"Did you mean {meant}?" if meant in keys else suggestion(key.text, keys, "keys")
    if key.text in _MISPLACED_KEYS and ("priors" in keys or key.text == "thin"):
        hint = _MISPLACED_KEYS[key.text]
    elif hint.startswith("The keys") and "priors" in keys and key.span.column > 1:
        hint = f"In a scenario, an entry goes under the name of its section: {listed(keys, 'or')}."
    elif hint.startswith("The keys") and key.span.column == 1:
        hint = f"If it belongs to the section above, indent it. The sections are {listed(keys, most=len(keys))}."
    return SpecError(key.span, f"There is no key {described(key)} here.", hint or "It takes no options.")
