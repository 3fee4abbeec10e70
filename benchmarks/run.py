"""Time specrunner beside its peers, as whole processes, and check that their answers agree.

Each case's rows are saved in the working folder as it ends. docs/performance.md has the method.
"""

import argparse
import math
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from cases import CASES, Row
from contenders import HERE, INSTALLED

_HEADER = "| Work | Ours | Against | Theirs | Ratio | Target | |\n|---|--:|---|--:|--:|---|---|"


def line(row: Row) -> str:
    ours, other = (
        f"{run.seconds:.2f} s" + ("" if math.isnan(run.megabytes) else f", {run.megabytes:,.0f} MB")
        for run in (row.ours, row.other)
    )
    verdict = {True: "met", False: "**missed**", None: ""}[row.met]
    return f"| {row.work} | {ours} | {row.against} | {other} | {row.ratio:.2f}× | {row.target} | {verdict} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=3, help="rounds, of which the quickest counts (default: 3)")
    parser.add_argument("--work", type=Path, default=HERE.parent / "build" / "benchmarks", help="the working folder")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {', '.join(unknown)}")
    saved = options.work.resolve() / "rows"
    saved.mkdir(parents=True, exist_ok=True)
    package = Path(find_spec("specrunner").origin).parent
    subprocess.run([sys.executable, "-m", "compileall", "-q", package, HERE], check=True)
    if absent := [engine for engine, found in INSTALLED.items() if not found]:
        print(f"Not installed, and so left out: {', '.join(absent)}.", file=sys.stderr)
    print(_HEADER)
    failed = False
    for name in options.cases or CASES:
        try:
            rows = "".join(f"{line(row)}\n" for row in CASES[name](saved.parent, options.repeats))
        except RuntimeError as error:
            rows, failed = f"| {name} | | | | | | **failed** |\n", True
            print(f"{name}: {error}", file=sys.stderr)
        (saved / f"{name}.md").write_text(rows, encoding="utf-8")
        print(rows, end="", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
