"""What an expert would run instead of specrunner: sample a model of models/, summarise it and draw the same figures.

    python peer.py ENGINE MODEL DATA.csv DRAWS [trace]

It prints its summary and answers as JSON. Like specrunner, it spares itself garbage collection and teardown.
"""

import gc
import json
import os
import sys
from importlib import import_module

gc.disable()


def main(engine, name, path, draws, *figures):
    import engines
    import numpy as np
    import reporting
    from models.hard import PEERS

    model = PEERS.get(name) or import_module(f"models.{name}")
    table = np.atleast_1d(np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8"))
    data = {column: np.ascontiguousarray(table[column]) for column in table.dtype.names}
    drawn = getattr(engines, engine)(name, model, data, int(draws))
    shown, answers = model.finish(drawn, data, np.random.default_rng(1))
    summary = {name: reporting.summary(values) for name, values in shown.items()}
    reporting.plot_posterior(shown, summary)
    if "trace" in figures:
        reporting.plot_trace(shown)
    print(json.dumps({"summary": summary, "answers": answers, "sampling": engines.SAMPLING_SECONDS}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
