"""Copies the tables and the chart of the last full run into the manual."""

from . import chart, tables
from .benchmark import OUTPUT
from .results import Results
from .rig import ROOT, Failure, run_main

PAGE = ROOT / "docs/benchmarks.md"
BEGIN, END = "<!-- begin: make bench-docs -->\n", "<!-- end: make bench-docs -->\n"


def main() -> int:
    saved = OUTPUT / "full.json"
    if not saved.exists():
        raise Failure("there is no full run to publish; run `make bench` first")
    results = Results.load(saved)
    if results.errors:
        raise Failure(f"the last full run went wrong: {results.errors[0]}")

    before, _, rest = PAGE.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise Failure(f"{PAGE} has lost the comments that mark its results")
    picture = "![CPU, latency and memory of csimux and its peers](benchmarks.svg)\n"
    section = f"{BEGIN}\n{picture}\n{tables.markdown(results)}\n{END}"
    PAGE.write_text(before + section + after, encoding="utf-8")
    PAGE.with_suffix(".svg").write_text(chart.svg(results), encoding="utf-8")
    print("Refreshed docs/benchmarks.md and docs/benchmarks.svg")
    return 0


if __name__ == "__main__":
    run_main(main)
